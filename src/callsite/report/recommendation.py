"""A plan in plain sentences and a few tables."""

import re
from collections import defaultdict
from collections.abc import Iterator
from math import ceil

from callsite.core.candidate import Candidate
from callsite.core.text import count, dollars
from callsite.planning.plan import Plan, SiteChoice
from callsite.planning.routing import RoutingFigures
from callsite.planning.settings import settings_sentences
from callsite.planning.warnings import POOR
from callsite.planning.words import amount, listing, percent, points, roughly
from callsite.report import cascades
from callsite.report.document import NOTHING, Block, Bullets, Paragraph, Table

_FRONTIER_ROWS = 8
_AUDITED = 0.054
"""Of the reference's cost: two of its calls for each of the 2.7% that a sound route has audited."""


def headline(plan: Plan) -> str:
    moved = by_model({site: model for site, model in plan.routes.items() if plan.moves(site)})
    kept = by_model({site: model for site, model in plan.routes.items() if not plan.moves(site)})
    if not moved:
        return f"Keep every site on {next(iter(kept)) if len(kept) == 1 else 'its reference'}."
    if not plan.evidence.references:
        return f"Use {'; '.join(f'{model} for {listing(sites)}' for model, sites in moved.items())}."
    moves = "; ".join(f"{listing(sites)} to {_in_words(model)}" for model, sites in moved.items())
    stays = "; ".join(f"{listing(sites)} on {model}" for model, sites in kept.items())
    return f"Move {moves}." + (f" Keep {stays}." if kept else "")


def _in_words(name: str) -> str:
    if not (candidate := Candidate.parse(name)).is_cascade:
        return name
    first, last = candidate.stages
    who = f"a {first.name[1:]}" if first.in_process else first.name
    return f"{who}{f' and {first.partner.name}' if first.partner else ''}, backed by {last.name}"


def by_model(routes: dict[str, str]) -> dict[str, list[str]]:
    sites = defaultdict(list)
    for site, model in routes.items():
        sites[model].append(site)
    return dict(sites)


def sentences(plan: Plan) -> list[str]:
    """What follows the headline: accuracy, cost, and how far to trust them."""
    chosen, baseline = plan.chosen, plan.baseline
    if chosen.accuracy is None:
        return ["There is too little evidence to compare any model with it."]
    moved = [choice for choice in plan.choices if plan.moves(choice.site)]
    mere = " agreement" if plan.evidence.measure == "agreement" else ""
    weighted = " weighted by traffic" if plan.by_traffic else ""
    passes = (
        f"That passes {amount(chosen.passed)} of {count(chosen.cases, 'case')}"
        f" ({percent(chosen.accuracy)}{mere}{weighted})"
    )
    poor = [choice.site for choice in plan.choices if choice.accuracy < POOR]
    weak = [f"It is not fit for use at {listing(poor)}, where it fails most cases."] if poor else []
    gaps = list(_gaps(plan))
    if not moved:
        best = (
            "No local routing does better."
            if plan.limits.local_only
            else "No cheaper routing meets the limits."
        )
        return [f"{passes}, and costs {_cost(plan, chosen)}.", *([*_forgone(plan), *gaps] or [best]), *weak]
    against = (
        f", against {amount(baseline.passed)} ({percent(baseline.accuracy)}) for the reference"
        if baseline
        else ""
    )
    if plan.proven:
        return [f"{passes}{against}.", *weak, _saving(plan), *gaps, _proof(plan, moved), *_forgone(plan)]
    first = unproven_label(plan)
    if chosen.cross_validated_accuracy is not None:
        theirs = f", against {percent(baseline.accuracy)} for the reference" if baseline else ""
        first.append(
            f"On cases that it was not chosen on, it scores {percent(chosen.cross_validated_accuracy)}"
            f" (cross-validated){theirs}."
        )
    if first:
        passes = passes.replace("That passes", "As measured, it passes")
    return [*first, f"{passes}{against}.", *weak, _saving(plan), *gaps, *_verdicts(plan, moved)]


def unproven_label(plan: Plan) -> list[str]:
    if plan.proven or not plan.evidence.references:
        return []
    if plan.limits.proves_plan:
        return ["This plan is unproven: the cases do not prove the pins, so no other site moves."]
    return ["This plan is unproven: on new calls it may lose more than it does here."]


def _proof(plan: Plan, moved: list[SiteChoice]) -> str:
    pinned = [choice.site for choice in moved if choice.site in plan.limits.pin]
    sites = f", and at most {plan.limits.margin:g} at any site" + (
        f" but {listing(pinned)}" if pinned else ""
    )
    acts = any(plan.evidence.sites[each.site].has_safety for each in moved if each.site not in pinned)
    return (
        f"It is proven: with 95% confidence, it loses at most {plan.limits.max_loss:g} points overall"
        f"{sites if len(pinned) < len(moved) else ''}."
    ) + acts * f" Its over-actuation is proven to be at most {plan.limits.margin:g} points above the limit."


def _forgone(plan: Plan) -> Iterator[str]:
    if plan.unproven:
        yield (
            f"Nothing cheaper could be proven. The measured optimum costs {_cost(plan, plan.unproven)},"
            " but may lose more than the limits allow (`--no-require-proof`)."
        )


def promising(plan: Plan) -> Iterator[Block]:
    if not plan.promising:
        return
    timed = any(move.days_of_traffic is not None for move in plan.promising)
    yield Table(
        f"Promising moves, not yet proven: what each would save {unit(plan)}, and about how many more"
        " cases or recorded calls would settle it",
        ["Site", "Model", "Saves", "Points", "More cases", *["Days of traffic"] * timed],
        [
            [
                move.site,
                move.model,
                dollars(move.saving_usd),
                points(move.difference),
                f"{roughly(move.more_cases):,}",
                *[NOTHING if move.days_of_traffic is None else f"{ceil(move.days_of_traffic):,}"] * timed,
            ]
            for move in plan.promising
        ],
        words=(0, 1),
    )


def _gaps(plan: Plan) -> Iterator[str]:
    measured = {choice.site for choice in plan.choices}
    if held := [site for site in plan.routes if site not in measured]:
        yield f"These figures leave out {listing(held)}, where the reference has too few results."
    if unjudged := [name for name, site in plan.evidence.sites.items() if not site.can_tell]:
        yield f"The scorer can give no verdict at {listing(unjudged)}."
    if plan.unconsidered:
        yield (
            f"A better routing may exist: {listing(plan.unconsidered)} could not be considered at every site."
        )


def _cost(plan: Plan, routing: RoutingFigures) -> str:
    if routing.cost is None:
        return "an unknown amount"
    return f"{dollars(routing.cost)} {unit(plan)}"


def unit(plan: Plan) -> str:
    return "a month" if plan.by_traffic else "for one pass over the cases"


def _saving(plan: Plan) -> str:
    cost = f"It costs {_cost(plan, plan.chosen)}"
    if plan.baseline is None or plan.chosen.cost is None:
        return f"{cost}."
    if plan.baseline.cost is None:
        return f"{cost}; the reference's cost is unknown, and so is the saving."
    saved = plan.baseline.cost - plan.chosen.cost
    if saved == 0:
        return f"{cost}, the same as the reference."
    if saved < 0:
        return f"{cost}, which is {dollars(-saved)} more than the reference."
    return (
        f"{cost} instead of {dollars(plan.baseline.cost)}, a saving of {dollars(saved)}"
        f" ({percent(plan.saving)}).{_audits_sentence(plan)}"
    )


def audit_cost(plan: Plan) -> float:
    """In the unit of the savings, and at the default settings."""
    cost = 0.0
    for choice in () if plan.limits.local_only else plan.choices:
        site, own = choice.site, choice.monthly_cost_usd if plan.by_traffic else choice.cost_usd
        recorded = any(case.recorded for case in plan.evidence.sites[site].results.cases[:1])
        if recorded and plan.moves(site) and site not in plan.limits.pin and own is not None:
            cost += _AUDITED * (own + (choice.saving_usd or 0.0)) * next(iter(choice.stages.values()), 1.0)
    return cost


def _audits_sentence(plan: Plan) -> str:
    if not (cost := audit_cost(plan)):
        return ""
    return f" Audits will spend about {dollars(cost)} of that, or more if a judge must compare free text."


def _verdicts(plan: Plan, moved: list[SiteChoice]) -> Iterator[str]:
    verdicts = defaultdict(list)
    for choice in moved:
        if choice.versus:
            verdicts[choice.versus.verdict].append(choice.site)
    margin = f"{plan.limits.margin:g} points"
    if sites := verdicts["worse"]:
        yield f"It is worse than the reference by over {margin} at {listing(sites)}."
    if sites := verdicts["undecided"]:
        yield f"There are too few cases to rule out a loss of {margin} at {listing(sites)}."
    if sites := verdicts["as_good"]:
        yield f"Before allowing for the choosing, it is within {margin} of the reference at {listing(sites)}."


def summary(plan: Plan) -> Iterator[Block]:
    yield Paragraph(" ".join([headline(plan), *sentences(plan)]))
    yield routes_table(plan)
    yield from cascades.explanations(plan)
    yield Paragraph(" ".join([limits_sentence(plan), *settings_sentences(plan.settings)]))
    yield from promising(plan)
    yield Bullets(plan.warnings)


def scorer_notes(plan: Plan) -> list[str]:
    """Those of its warnings that say how each site was scored."""
    sites = plan.evidence.sites
    notes = {f"{name}: {caveat}" for name, site in sites.items() for caveat in site.caveats}
    return [warning for warning in plan.warnings if warning in notes]


def routes_table(plan: Plan) -> Table:
    choices = {choice.site: choice for choice in plan.choices}
    rows = []
    for site, model in plan.routes.items():
        if (choice := choices.get(site)) is None:
            rows.append([site, model, NOTHING, NOTHING, NOTHING, NOTHING, "no evidence"])
            continue
        before = NOTHING if choice.reference_accuracy is None else percent(choice.reference_accuracy)
        verdict = (
            "proven"
            if plan.proven and plan.moves(site) and site not in plan.limits.pin
            else choice.versus.verdict.replace("_", " ")
            if choice.versus
            else NOTHING
            if plan.moves(site)
            else "stays"
        )
        cost = choice.monthly_cost_usd if plan.by_traffic else choice.cost_usd
        rows.append(
            [site, model, percent(choice.accuracy), before, dollars(cost), saves(plan, choice), verdict]
        )
    per = "A month" if plan.by_traffic else "Cost"
    header = ["Site", "Model", plan.evidence.measure.title(), "Reference", per, "Saves", "Verdict"]
    return Table("Routes", header, rows, words=(0, 1, 6))


def saves(plan: Plan, choice: SiteChoice) -> str:
    if not plan.moves(choice.site) or choice.reference_accuracy is None:
        return NOTHING
    saving = choice.saving_usd
    return f"{dollars(-saving)} more" if saving and saving < 0 else dollars(saving)


def limits_sentence(plan: Plan) -> str:
    limits = plan.limits
    over = "no more over-actuation than the reference"
    if limits.max_over_actuation is not None or not plan.evidence.references:
        over = f"at most {limits.max_over_actuation or 0:g}% over-actuation"
    over += " on these cases"
    terms = [
        (limits.require_proof and limits.local_only, "each move proven as good by itself"),
        (not limits.local_only and not limits.require_proof, "no site worse"),
        (any(site.has_safety for site in plan.evidence.sites.values()), over),
        (limits.max_cost is not None, f"a cost of at most {dollars(limits.max_cost)} {unit(plan)}"),
        (limits.max_latency is not None, f"a p95 latency of at most {limits.max_latency or 0:g} s"),
        (
            limits.max_local_models is not None,
            f"at most {count(limits.max_local_models or 0, 'local model')}",
        ),
    ]
    goal = (
        f"{'most accurate' if plan.evidence.measure == 'accuracy' else 'best agreeing'} local routing"
        if limits.local_only
        else f"cheapest routing {'proven' if limits.proves_plan and plan.proven else 'measured'} to be"
        f" within {limits.max_loss:g} points of the reference"
    )
    held = [text for applies, text in terms if applies]
    pins = [f"{site} pinned to {model}" for site, model in limits.pin.items()]
    text = f"Apart from {listing(pins)}, this" if pins else "This"
    text += f" is the {goal}{f', with {listing(held)}' if held else ''}."
    if plan.wrong_action_cost_usd is not None:
        text += (
            f" At {dollars(limits.wrong_action_cost)} each, its wrong actions add"
            f" {dollars(plan.wrong_action_cost_usd)} {unit(plan)}."
        )
    if plan.interval and not plan.proven:
        low, high = map(points, plan.interval)
        text += f" Overall, it differs from the reference by {low} to {high} points (95% interval)."
    return text


def alternatives(plan: Plan) -> Iterator[Block]:
    if plan.chosen.accuracy is None:
        return
    acts, measure = plan.chosen.over_actuation is not None, plan.evidence.measure
    weighted = f" and their {measure} weighted by traffic" if plan.by_traffic else ""
    yield Table(
        f"Other routings, with their cost {unit(plan)}{weighted}. Held out is the {measure} on cases left"
        " out of the choice" + ("; over is over-actuation." if acts else "."),
        ["Routing", "Passed", measure.title(), "Held out", "Cost", *["Over"] * acts],
        [
            [
                routing.name,
                amount(routing.passed),
                percent(routing.accuracy),
                NOTHING
                if routing.cross_validated_accuracy is None
                else percent(routing.cross_validated_accuracy),
                dollars(routing.cost),
                *[percent(routing.over_actuation)] * acts,
            ]
            for routing in (plan.chosen, *filter(None, [plan.unproven]), *plan.policies)
        ],
    )
    if len(plan.frontier) > 1:
        yield _frontier(plan)
    cost = plan.ceiling.monthly_cost_usd if plan.by_traffic else plan.ceiling.cost_usd
    price = "" if cost is None else f" for {dollars(cost)}"
    yield Paragraph(
        "The ceiling: a router that always knew the cheapest model to pass each case would reach"
        f" {percent(plan.ceiling.accuracy)}{price}."
    )


def _frontier(plan: Plan) -> Table:
    last, most = len(plan.frontier) - 1, _FRONTIER_ROWS
    shown = sorted({round(step * last / (most - 1)) for step in range(most)})
    rows, before = [], dict[str, str]()
    for point in (plan.frontier[index] for index in shown):
        changes = by_model({site: model for site, model in point.routes.items() if before.get(site) != model})
        text = "; ".join(f"{listing(sites)} on {model}" for model, sites in changes.items())
        worse = f" (worse at {listing(point.worse_sites)})" if point.worse_sites else ""
        rows.append([dollars(point.cost), percent(point.accuracy), text + worse])
        before = point.routes
    return Table(
        f"The frontier: the most {plan.evidence.measure} that each cost buys"
        + " with no cascade" * bool(plan.cascades)
        + ", within the safety limit" * (plan.chosen.over_actuation is not None),
        ["Cost", plan.evidence.measure.title(), "Change from the row above"],
        rows,
        words=(2,),
    )


def ruled_out(plan: Plan) -> list[str]:
    """Each objection once, with all the sites that it holds at."""
    sites = defaultdict(list)
    for choice in plan.choices:
        for reason, models in by_model(choice.ruled_out).items():
            if len(models) > 1:
                reason = re.sub(r"^it(s?) ", lambda it: "each one's " if it[1] else "each ", reason)
            sites[f"not {listing(models, 'or')}, as {reason}."].append(choice.site)
    return [f"{listing(names)}: {objection}" for objection, names in sites.items()]
