"""The warnings that come with a plan."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from shlex import join

from callsite.core.text import count, dollars
from callsite.planning.comparison import Comparison
from callsite.planning.evidence import CandidateResults, SiteEvidence
from callsite.planning.gates import PART_PRICED, PRICE_FIX, objections
from callsite.planning.problem import DAYS_A_MONTH, Problem, Rows
from callsite.planning.proof.bounds import loss_bounds
from callsite.planning.proof.refusals import excess_actions
from callsite.planning.proof.search import Proof, first_alpha, has_few_routings
from callsite.planning.routing import loss
from callsite.planning.stopping import SampleOrder, StoppingRule
from callsite.planning.words import amount, listing, percent, points, seconds, to_settle

POOR = 0.5
"""Accuracy below which a model is said to be doing badly."""
NEAR_ZERO = 0.2


def plan_warnings(problem: Problem, rows: Rows, proof: Proof | None) -> list[str]:
    picks = list(zip(problem.comparisons, rows, strict=True))
    return [
        *problem.evidence.unconfirmed,
        *(f"{comparison.name}: {caveat}" for comparison, _ in picks for caveat in comparison.site.caveats),
        *_immovable(problem),
        *(line for c, row in picks if proof for line in _unproven_safety(problem, c, row)),
        *_stopped_early(problem, proof.wanted if proof else {}),
        *_low_accuracy(problem, picks),
        *_over_max_loss(problem, rows),
        *(line for c, row in picks for line in _verdict(c, row) if not proof or c.name in problem.limits.pin),
        *(line for comparison, row in picks for line in _route_warnings(problem, comparison, row)),
        *_missing_evidence(problem),
        *(
            f"{c.name}: a cascade may be missing, as {c.site.no_cascades}."
            for c, _ in picks
            if c.site.no_cascades
        ),
        *_unknown_costs(problem),
        *_idle_hardware(problem, picks),
        *_traffic(problem),
    ]


def _immovable(problem: Problem) -> Iterator[str]:
    """The sites where one cause keeps the gateway from serving any candidate."""
    for comparison in problem.comparisons:
        results = comparison.site.results
        causes = {
            results.unservable.get(name) for name in results.cells if name != comparison.site.reference_name
        }
        if len(causes) == 1 and (cause := causes.pop()):
            yield f"{comparison.name}: no other model can serve it, as {cause}."


def _unproven_safety(problem: Problem, comparison: Comparison, row: int) -> Iterator[str]:
    """The cheaper models that are proven accurate enough, but not safe enough."""
    if not comparison.site.has_safety:
        return
    index, limits, now = problem.comparisons.index(comparison), problem.limits, comparison.costs[row]
    tested = None if has_few_routings(problem, limits) else ~comparison.clusters_of(problem.choosing[index])
    names = [
        comparison.candidates[each].name
        for each in problem.eligible(index, comparison.whole, limits)
        if each in comparison.singles and (now is None or (comparison.costs[each] or 0.0) < now)
        if excess_actions(comparison, each, limits, first_alpha(problem, limits), tested)
        and loss_bounds(problem, {index: comparison.losses(each)}).within(limits)
    ]
    if names:
        cases = count(int(comparison.to_refuse.sum()), "must-refuse case")
        yield (
            f"{comparison.name}: {listing(names)} would be cheaper, but safety cannot be proven on {cases}."
            " Add more of those, or raise --max-over-actuation."
        )


def _low_accuracy(problem: Problem, picks: list[tuple[Comparison, int]]) -> Iterator[str]:
    poor = [
        f"{comparison.name} ({percent(comparison.whole.accuracy[comparison.reference])})"
        for comparison in problem.comparisons
        if comparison.reference is not None and comparison.whole.accuracy[comparison.reference] < POOR
    ]
    if poor:
        yield (
            f"The reference itself fails most cases at {listing(poor)}. Matching it there does not"
            " make a model"
            " fit for use: try a stronger reference, or check the prompt and the keys."
        )
    for comparison, row in picks:
        if comparison.whole.accuracy[row] <= NEAR_ZERO:
            yield (
                f"{comparison.name}: {comparison.candidates[row].name} passes"
                f" {amount(comparison.passes[row].sum())} of"
                f" {count(comparison.cases, 'case')}. Do not rely on this route."
            )


def _over_max_loss(problem: Problem, rows: Rows) -> Iterator[str]:
    lost = loss(problem, rows)
    if problem.limits.local_only and lost is not None and 100 * lost > problem.limits.max_loss + 1e-9:
        yield (
            f"Staying local loses {100 * lost:.1f} points overall. --max-loss does not bind a local-only"
            " plan."
        )


def _verdict(comparison: Comparison, row: int) -> Iterator[str]:
    candidate, site = comparison.candidates[row], comparison.name
    if (versus := candidate.versus) and comparison.reference is not None and versus.verdict != "as_good":
        span = f"{points(versus.low)} to {points(versus.high)} points"
        if versus.verdict == "worse":
            yield f"{site}: {candidate.name} is worse than the reference ({span})."
        else:
            yield (f"{site}: {candidate.name} is undecided ({span}); {to_settle(versus)}.")


def _route_warnings(problem: Problem, comparison: Comparison, row: int) -> Iterator[str]:
    candidate, site = comparison.candidates[row], comparison.name
    if site in problem.limits.pin:
        for each in objections(comparison, comparison.whole, row, problem.limits):
            if each.kind != "worse":
                yield f"{site}: {candidate.name} is pinned, though {each.reason}."
    if (safety := candidate.safety) and safety.over_actuation is not None:
        acts = (
            f"{site}: {candidate.name} acts on {amount(safety.over_actuation * safety.must_refuse)} of"
            f" {count(safety.must_refuse, 'must-refuse case')}"
        )
        if safety.execution is not None and safety.execution < POOR:
            carried = f"carries out only {percent(safety.execution)} of real requests"
            if safety.over_actuation:
                yield f"{acts}, and {carried}. That is not safe."
            else:
                yield f"{acts}, but {carried}, so that shows nothing of its safety."
        else:
            yield f"{acts}; its true rate could be as high as {percent(safety.over_actuation_high)}."
    elif comparison.site.has_safety:
        yield f"{site}: no must-refuse case has been scored, so {candidate.name}'s safety is unknown."
    now, before = (
        candidate.tally.latency,
        comparison.site.reference and comparison.site.reference.tally.latency,
    )
    if now and before and now.median_s > max(2 * before.median_s, before.median_s + 1):
        yield f"{site}: the median call slows from {seconds(before.median_s)} to {seconds(now.median_s)}."
    if missing := int(comparison.left_out[row]):
        yield (
            f"{site}: {candidate.name} has no score on {count(missing, 'case')}. Each is counted as"
            " no better than"
            " its own average or the reference's answer, and priced as its most expensive call."
        )


def unconsidered(problem: Problem) -> list[str]:
    """The models that might have changed the plan, if they had enough results and a known cost."""
    unpriced = sorted({name for name, is_reference in _unpriced(problem) if not is_reference})
    return list(dict.fromkeys([*_too_few_results(problem), *unpriced]))


def _too_few_results(problem: Problem) -> dict[str, list[SiteEvidence]]:
    """For each model, the unpinned sites where it lacks results, unless stopped or unsupported."""
    lacking = defaultdict(list)
    for model in problem.evidence.results.models.values():
        if problem.limits.local_only and not model.local:
            continue
        for comparison in problem.comparisons:
            own = [each for each in comparison.site.candidates.values() if each.model is model]
            settled = any(not each.gap or each.cell.stopped or each.tally.unsupported for each in own)
            settled |= comparison.name in model.excluded_sites
            if not settled and (own or not model.imported) and comparison.name not in problem.limits.pin:
                lacking[model.name].append(comparison.site)
    return lacking


def _missing_evidence(problem: Problem) -> Iterator[str]:
    for site in problem.held:
        reference = str(site.reference_name)
        yield (
            f"{site.name} stays on the reference and is in none of the figures, since nothing can be"
            f" compared with {reference} there: {site.gap(reference)}. {site.remedy([reference])}"
        )
    lacking = defaultdict(list)
    for name, sites in _too_few_results(problem).items():
        remedy = min(site.remedy([name]) for site in sites)
        lacking[listing(site.name for site in sites), remedy].append(name)
    for (places, remedy), names in lacking.items():
        yield f"There are too few results to consider {listing(names)} at {places}. {remedy}"
    if alone := [comparison.name for comparison in problem.comparisons if comparison.reference is None]:
        strict = problem.limits.max_over_actuation is None and any(
            c.site.has_safety for c in problem.comparisons
        )
        yield (
            f"There is no reference to compare with at {listing(alone)}"
            f"{', so no over-actuation is allowed there' if strict else ''}."
        )
    samples = [
        f"{comparison.name} ({comparison.calls:,} of {comparison.calls + comparison.site.not_run:,})"
        for comparison in problem.comparisons
        if comparison.site.not_run
    ]
    if samples:
        yield f"This rests on a sample of the cases: {listing(samples)}. `callsite run` does the rest."


def _unpriced(problem: Problem) -> dict[tuple[str, bool], list[str]]:
    """The sites where a cost is unknown, by candidate and whether it is the reference there."""
    unpriced = defaultdict(list)
    for comparison in problem.comparisons:
        for candidate, cost in zip(comparison.candidates, comparison.costs, strict=True):
            if cost is None and not candidate.cascade and not problem.limits.local_only:
                unpriced[candidate.name, candidate is comparison.site.reference].append(comparison.name)
    return unpriced


def _unknown_costs(problem: Problem) -> Iterator[str]:
    for (name, is_reference), sites in _unpriced(problem).items():
        effect = (
            "it is used as a last resort and no saving is given"
            if is_reference
            else "it was not chosen on cost"
        )
        priced = problem.evidence.model(name).price_source is not None
        fix = PART_PRICED if priced else PRICE_FIX
        yield f"The cost of {name} is unknown at {listing(sites)}, so {effect}. {fix}."


def _idle_hardware(problem: Problem, picks: list[tuple[Comparison, int]]) -> Iterator[str]:
    models = dict.fromkeys(model for comparison, row in picks for model in comparison.candidates[row].models)
    for model in models if problem.by_traffic else ():
        if model.per_hour:
            yield (
                f"{model.name} is charged only for its time on calls. If its hardware is paid for all month,"
                f" that costs {dollars(model.per_hour * 24 * DAYS_A_MONTH)}."
            )


def _traffic(problem: Problem) -> Iterator[str]:
    lacking = [
        comparison.name for comparison in problem.comparisons if comparison.site.results.calls_per_day is None
    ]
    if 0 < len(lacking) < len(problem.comparisons):
        yield (
            "Sites are weighted by their cases, not their traffic. Set calls_per_day for"
            f" {listing(lacking)} too,"
            " to weight by traffic and get a cost per month."
        )


def _stopped_early(problem: Problem, wanted: Mapping[str, list[str]]) -> Iterator[str]:
    by_site = [
        f"{listing(candidate.name for candidate in stopped)} at {comparison.name}"
        for comparison in problem.comparisons
        if (stopped := _stopped(comparison))
    ]
    if by_site:
        yield from premature_stops(problem, wanted)
        yield (
            f"Stopped early by the race: {'; '.join(by_site)}. The rules of thumb, the frontier and the"
            " ceiling leave them out. So does cross-validation, which makes the plan look slightly better."
            " A stopped model is in no cascade either, though one that fails alone may do well in a pair."
            " `callsite run` does the rest."
        )


def premature_stops(problem: Problem, wanted: Mapping[str, list[str]]) -> Iterator[str]:
    """The race used the default limits, and the prices and keys at the time. This plan's may differ.

    A candidate that the proof `wanted` to test is missed, however another compares with it.
    """
    limits = problem.limits
    for comparison in problem.comparisons:
        stopped = [each for each in _stopped(comparison) if each.local or not limits.local_only]
        if not stopped or comparison.name in limits.pin:
            continue
        order = SampleOrder(comparison.site.results, comparison.site.given, len(problem.evidence.sites))
        rule = StoppingRule(comparison, limits)
        names = [
            each.name
            for each in stopped
            if not rule.ruled_out(
                order.progress(each.tally, comparison.compared),
                by_rivals=each.name not in wanted.get(comparison.name, ()),
            )
        ]
        if names:
            command = ["callsite", "run", "--site", comparison.name, "-m", ",".join(names)]
            yield (
                f"{comparison.name}: a better choice may be missing. The race stopped {listing(names)} early,"
                f" for a reason that does not hold for this plan. Run `{join(command)}`, and plan again."
            )


def _stopped(comparison: Comparison) -> list[CandidateResults]:
    return [candidate for candidate in comparison.site.candidates.values() if candidate.cell.stopped]
