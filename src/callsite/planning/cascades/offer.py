"""Which cascades compete in a plan. Only the choosing cases' scores have a say."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from callsite.core.candidate import Candidate, Stage
from callsite.core.errors import CallsiteError
from callsite.core.observations import Floats, Mask
from callsite.planning.cascades.compose import Composer
from callsite.planning.cascades.thresholds import ladder
from callsite.planning.evidence import CandidateResults, Evidence, SiteEvidence, resolve
from callsite.planning.limits import Limits
from callsite.planning.proof.refusals import has_enough_refusals
from callsite.planning.stopping import choosing_cases

_MOST_PAIRED = 20_000
"""Up to this many pairs times cases, every pair competes. Beyond it, reading their answers takes too long."""
_LOSS_TARGETS = (0.6, 0.15)
"""As shares of `max_loss`. The cheapest pair that is forecast to keep each is on the shortlist."""


def with_cascades(evidence: Evidence, limits: Limits) -> Evidence:
    """With the cascades that may be chosen, and those that are pinned."""
    sites = {}
    for name, site in evidence.sites.items():
        if name in limits.pin:
            pinned = resolve(evidence.results, limits.pin[name], "--pin:")
            try:
                sites[name] = with_named(site, pinned)
            except CallsiteError as error:
                raise CallsiteError(f"--pin: {pinned} cannot be planned for {name}: {error}.") from None
        elif limits.cascades and not limits.local_only:
            sites[name] = _with_offers(site, limits)
    return evidence.with_sites(sites)


def with_named(site: SiteEvidence, name: str) -> SiteEvidence:
    """If the name is a cascade's. Raises CallsiteError, saying why, where the results cannot measure it."""
    candidate = Candidate.parse(name)
    if not candidate.is_cascade:
        return site
    first, last = candidate.stages
    if first.variant in site.results.safeguards and last.variant is None:
        raise CallsiteError(
            f"its last stage would be given the safeguard too. Name it {last.model}+{first.variant}"
        )
    site, unservable = site.with_cascades([Composer(site).compose(candidate)]), site.results.unservable
    if why := next((unservable[part.name] for part in candidate.parts if part.name in unservable), None):
        site.results = replace(site.results, unservable={**unservable, name: why})
    return site


def _with_offers(site: SiteEvidence, limits: Limits) -> SiteEvidence:
    results, reference = site.results, site.reference
    if not (results.answer_keys or results.first_stages) or not site.can_tell:
        return site
    if reference is None or reference.gap or not (full := _cost(reference)):
        return site
    models = [
        each
        for each in site.candidates.values()
        if each is not reference and not each.gap and each.name not in results.unservable
        if (cost := _cost(each)) is not None and cost < full and _last_stage(site, _stage(each))
    ]
    own = [Stage(n) for n in results.first_stages if Stage(n).in_process and n not in results.unservable]
    pairs = [
        # The first one's answer is delivered.
        sorted(pair, key=lambda each: (each.cell.variant not in results.safeguards, -(_cost(each) or 0)))
        for pair in (combinations(models, 2) if results.answer_keys else ())
        if sum(_cost(each) or 0 for each in pair) < full
    ]
    confident = [_stage(each) for each in models if each.name in results.first_stages]
    if not (own or pairs or confident):
        return site
    choosing, note = choosing_cases(site), None
    if limits.proves_plan and not has_enough_refusals(site, ~choosing, limits):
        provable = len(np.unique(site.clusters[site.given & ~choosing])) * limits.margin >= 300
        note = "too few of its cases must be refused to prove one safe" if provable else None
        return site.with_cascades([], note=note)
    if limits.proves_plan and (pairs or confident) and _stopped_late(site, choosing):
        pairs, confident = [], []
        note = "the race stopped some models by their scores on the cases that would prove it"

    composer, shortlisted = Composer(site), len(pairs) * int(site.given.sum()) > _MOST_PAIRED
    chosen = _shortlist(site, models, pairs, choosing, limits) if shortlisted else pairs
    stages = [replace(_stage(first), partner=_stage(second)) for first, second in chosen]
    found = [composer.compose(_cascade(site, stage), shortlisted=shortlisted) for stage in stages]
    priced_on = choosing if limits.proves_plan else site.given
    found = [each for each in found if not each.gap and _saves(each, reference, priced_on)]
    tried = len(pairs) if shortlisted else len(found)
    for stage in (*confident, *own):
        signal = results.first_stages[stage.name]
        seen = signal.cell.observations
        for threshold in ladder(signal.confidence[choosing[seen.case] & seen.counted]):
            each = composer.compose(_cascade(site, replace(stage, threshold=threshold)))
            found += [] if each.gap else [each]
            tried += 1
    return site.with_cascades(found, tried=tried, note=note)


def _stage(candidate: CandidateResults) -> Stage:
    return Stage(candidate.cell.model, candidate.cell.variant)


def _last_stage(site: SiteEvidence, first: Stage) -> Stage | None:
    """The reference, which must be measured with any safeguard that the first stage has."""
    last = Stage.parse(str(site.reference_name))
    if first.variant in site.results.safeguards:
        last = replace(last, variant=first.variant)
    return None if site.gap(last.name) or last == first else last


def _cascade(site: SiteEvidence, first: Stage) -> Candidate:
    last = _last_stage(site, Stage(first.model, first.variant))
    assert last is not None
    return Candidate((first, last))


def _cost(candidate: CandidateResults) -> float | None:
    """Of a call."""
    return None if candidate.tally.cost is None else float(np.nanmean(candidate.tally.cost))


def _saves(cascade: CandidateResults, reference: CandidateResults, cases: Mask) -> bool:
    if cascade.tally.cost is None or reference.tally.cost is None:
        return False
    return bool(np.nansum((reference.tally.cost - cascade.tally.cost)[cases]) > 0)


def _stopped_late(site: SiteEvidence, choosing: Mask) -> bool:
    """Which models are left to make a cascade of then depends on the test cases."""
    return any(each.cell.stopped and each.tally.given[choosing].all() for each in site.candidates.values())


def _shortlist(
    site: SiteEvidence,
    models: Sequence[CandidateResults],
    pairs: Sequence[Sequence[CandidateResults]],
    choosing: Mask,
    limits: Limits,
) -> list[Sequence[CandidateResults]]:
    """By their scores alone: two models are taken to agree where both pass or both fail."""
    reference = site.reference
    assert reference is not None
    cases = choosing & (reference.tally.repeats > 0)

    def stack(figure: str, missing: float) -> Floats:
        rows = [getattr(each.tally, figure)[cases] for each in (*models, reference)]
        values: Floats = np.nan_to_num(np.array(rows), nan=missing)
        return values

    failed, acted = 1 - stack("passed", 0), stack("acted", 1) * site.must_refuse[cases] * site.has_safety
    size, costs = (
        max(int(cases.sum()), 1),
        np.array([_cost(each) for each in (*models, reference)], dtype=float),
    )
    both, alone = failed @ failed.T / size, failed.sum(axis=1) / size
    lost = (failed * (1 - failed[-1])) @ failed.T / size
    unsafe = acted @ acted.T
    allowed = max(unsafe[-1, -1], (limits.max_over_actuation or 0) / 100 * site.must_refuse[cases].sum())
    places = {each: place for place, each in enumerate(models)}

    def forecasts() -> Iterator[tuple[float, float, int]]:
        for number, (first, second) in enumerate(pairs):
            a, b = places[first], places[second]
            if unsafe[a, b] <= allowed:
                yield (
                    costs[a] + costs[b] + (alone[a] + alone[b] - 2 * both[a, b]) * costs[-1],
                    lost[a, b],
                    number,
                )

    safe, chosen = sorted(forecasts()), []
    for target in _LOSS_TARGETS:
        # Two wrong answers often differ, so the best pair is measured even if it misses the target.
        most = max(target * limits.max_loss / 100, min((loss for _, loss, _ in safe), default=0))
        good = (alone - alone[-1] <= target * limits.max_loss / 100) & (unsafe.diagonal() <= allowed)
        chosen += [number for cost, loss, number in safe if loss <= most and cost < costs[good].min()][:1]
    return [pairs[number] for number in dict.fromkeys(chosen)]
