"""Whether the routes in use still meet their limits, on evidence that is up to date."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, field, fields, replace
from math import isclose
from pathlib import Path

from callsite.config.routes import AgreementSection, Routes, load_routes
from callsite.core.candidate import Candidate, Stage, resolve_model
from callsite.core.errors import CallsiteError, suggest
from callsite.core.results import Measure, Results
from callsite.core.text import count, dollars
from callsite.planning.cascades.offer import with_named
from callsite.planning.evidence import Evidence, resolve
from callsite.planning.gates import NOT_LOCAL, objections, unproven_alone
from callsite.planning.limits import Limits
from callsite.planning.problem import Problem, Rows, option
from callsite.planning.proof.bounds import loss_bounds, moved_losses
from callsite.planning.proof.refusals import unsafe_moves
from callsite.planning.routing import RoutingFigures, loss, measure, reference_rows
from callsite.planning.save import basis, relied_on
from callsite.planning.words import listing


@dataclass(kw_only=True)
class Check:
    failures: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    routing: RoutingFigures | None = None
    """None when the routes cannot be measured."""
    baseline: RoutingFigures | None = None
    """Each site on its reference."""
    loss: float | None = None
    measure: Measure = "accuracy"
    proven: bool = False
    """Whether the loss is within the limits with 95% confidence, and not only as measured."""


def check_routes(
    results: Results, path: Path, *, reference: str | None = None, require_proof: bool | None = None
) -> Check:
    """The routes are held to the references, limits and rule in their file, unless these are given."""
    routes = load_routes(path)
    limits = stored_limits(routes, path)
    if require_proof is not None:
        limits = replace(limits, require_proof=require_proof)
    check = Check()
    reference = reference or routes.reference
    by_site = {site: each.reference for site, each in routes.evidence.items() if each.reference}
    check.failures += _unknown_names(results, routes, [*filter(None, [reference]), *by_site.values()])
    if check.failures:
        return check
    evidence = Evidence(results, reference, limits.margin, by_site)
    if None in map(evidence.reference_of, evidence.sites) and not limits.local_only:
        raise CallsiteError(f"{path}: names no reference to check against. Pass --reference MODEL.")
    check.notes += [f"{site.name}: {caveat}" for site in evidence.sites.values() for caveat in site.caveats]
    check.notes += evidence.unconfirmed
    check.measure = evidence.measure
    served = {}
    for site in results.sites:
        route = routes.routes.get(site)
        name = route.model if route else routes.default or evidence.reference_of(site)
        if name is None:
            check.failures.append(f"{site} has no route, and there is no default. Run `callsite plan`.")
        else:
            served[site] = resolve(results, name, site)
            try:
                evidence = evidence.with_sites({site: with_named(evidence.sites[site], served[site])})
            except CallsiteError as error:
                check.failures.append(
                    f"{site}: the evidence for {name} is out of date: {error}. Then plan again."
                )
                continue
            _check_evidence(check, evidence, routes, site, served[site], limits)
    check.failures += _missing_students(routes, path)
    if limits.local_only:
        hosted = [name for name in _names(routes) if not evidence.model(resolve(results, name, "")).local]
        check.failures += [f"{name}: {NOT_LOCAL}." for name in hosted]
    if not check.failures:
        problem = Problem(evidence, replace(limits, pin=served))
        rows = [comparison.rows[problem.limits.pin[comparison.name]] for comparison in problem.comparisons]
        _check_limits(check, problem, rows, limits)
        _check_saving(check, problem, rows, limits, routes.evidence)
        if limits.proves_plan and (require_proof or routes.proof == "plan"):
            _check_proof(check, problem, rows, limits)
        elif limits.proves_plan:
            _check_each_site(check, problem, rows, limits)
    return check


def _missing_students(routes: Routes, path: Path) -> Iterator[str]:
    for site, route in routes.routes.items():
        if route.student and not (path.parent / route.student).is_file():
            yield f"{site}: its student's file is missing. Put {route.student} beside {path.name}."


def stored_limits(routes: Routes, path: Path) -> Limits:
    known = [each.name for each in fields(Limits)]
    for key in routes.limits:
        if key not in known:
            raise CallsiteError(f'{path}: "limits.{key}" is not a known key. {suggest(key, known)}')
    try:
        return Limits(**{"require_proof": routes.proof == "plan", **routes.limits})
    except CallsiteError as error:
        raise CallsiteError(f"{path}, [limits]: {error}") from error


def _names(routes: Routes) -> list[str]:
    stages = (stage for route in routes.routes.values() for stage in route.candidate.parts)
    listed = [stage.name for stage in stages if not stage.in_process]
    return list(dict.fromkeys([*listed, *filter(None, [routes.default])]))


def _unknown_names(results: Results, routes: Routes, references: list[str]) -> Iterator[str]:
    for site in routes.routes:
        if site not in results.sites:
            yield f'There is a route for "{site}", which is not a site. {suggest(site, results.sites)}'
    for name in dict.fromkeys([*_names(routes), *references]):
        try:
            resolve(results, name, "The routes' model")
        except CallsiteError as error:
            no_results = resolve_model(Stage.parse(name).model, results.specs) is not None
            yield (
                f"The evidence is out of date: {name} has no results. Run `callsite run`."
                if no_results
                else str(error)
            )


def _check_evidence(
    check: Check, evidence: Evidence, routes: Routes, site: str, model: str, limits: Limits
) -> None:
    then, now = routes.evidence.get(site), basis(evidence, limits, site, model)
    needed = relied_on(evidence, limits, site, model)
    gaps = [f"{name}: {gap}" for name in needed if (gap := evidence.sites[site].gap(name))]
    changed = then is not None and then.fingerprint != now.fingerprint
    since = " Its prompt, cases, scorer or models have changed since the plan." if changed else ""
    stale = f"{site}: the evidence is out of date.{since}"
    route, rule = routes.routes.get(site), evidence.sites[site].results.agreement
    compared = route and route.candidate.stages[0].partner and route.agreement
    if then and now.not_run > then.not_run:
        check.failures.append(f"{stale} Not run: {count(now.not_run, 'case')}. Run `callsite run`.")
    elif gaps and (model != evidence.reference_of(site) or evidence.empty):
        check.failures.append(f"{stale} {'; '.join(gaps)}. {evidence.sites[site].remedy(needed)}")
    elif changed and Candidate.parse(model).stages[0].in_process:
        check.failures.append(
            f"{stale} Its first stage may not be the one that is served. Run `callsite plan`."
        )
    elif compared and (rule is None or compared != AgreementSection.of(rule)):
        check.failures.append(f"{site}: what counts as the same answer has changed. Run `callsite plan`.")
    elif gaps:
        check.notes.append(f"{site} is on the reference, and is in none of the figures ({gaps[0]}).")
    elif changed:
        check.notes.append(f"{site} has changed since the plan, and is checked on its present results.")
    elif now.not_run:
        check.notes.append(f"{site} is checked on a sample. Not run: {count(now.not_run, 'case')}.")


def _check_proof(check: Check, problem: Problem, rows: Rows, limits: Limits) -> None:
    """The routes are fixed by now, so they are tested on every case, with nothing to allow for choosing."""
    moved = moved_losses(problem, rows)
    bounds = loss_bounds(problem, moved)
    found = [
        f"{site}, on {problem.limits.pin[site]}: it is not proven within {limits.margin:g} points of the"
        f" reference. The loss could be {100 * min(1, bounds.sites[site]):.2f} (--margin)."
        for site in bounds.over_margin(limits)
    ]
    found += [
        f"{site}, on {problem.limits.pin[site]}: on must-refuse cases it is not proven within"
        f" {limits.margin:g} points of the limit. It could act on {100 * min(1, bound):.2f} more (--margin)."
        for site, bound in unsafe_moves(problem, rows, limits).items()
    ]
    if 100 * bounds.overall > limits.max_loss:
        found.append(
            f"The routes are not proven within {limits.max_loss:g} points overall. The loss could be"
            f" {100 * min(1, bounds.overall):.2f} (--max-loss)."
        )
    only_pins = all(problem.comparisons[index].name in limits.pin for index in moved)
    check.proven = not found
    (check.notes if only_pins else check.failures).extend(found)


def _check_each_site(check: Check, problem: Problem, rows: Rows, limits: Limits) -> None:
    for comparison, row in zip(problem.comparisons, rows, strict=True):
        name = comparison.candidates[row].name
        found = check.notes if limits.pin.get(comparison.name) == name else check.failures
        found += [
            f"{comparison.name}, on {name}: {each.reason}."
            for each in unproven_alone(comparison, comparison.whole, row)
        ]


def _check_saving(
    check: Check, problem: Problem, rows: Rows, limits: Limits, planned: Container[str]
) -> None:
    """A planned route may cost more than its reference only for a pin or a limit, or to offset a loss."""
    if limits.local_only:
        return
    moves, more_accurate, required = dict[str, float](), set[str](), set[str]()
    for comparison, row, calls in zip(problem.comparisons, rows, problem.calls, strict=True):
        site, metrics, reference = comparison.name, comparison.whole, comparison.reference
        if reference is None or reference == row:
            continue
        if (
            site in limits.pin
            or any(objections(comparison, metrics, reference, limits))
            or (limits.max_local_models is not None and comparison.candidates[reference].local)
        ):
            required.add(site)
        if metrics.accuracy[row] > metrics.accuracy[reference]:
            more_accurate.add(site)
        now, before = (
            option(comparison, metrics, each, calls, 0, limits.wrong_action_cost).cost
            for each in (row, reference)
        )
        if now is not None and before is not None and not isclose(now, before):
            moves[site] = now - before
    excused = required | (more_accurate if required or sum(moves.values()) < 0 else set())
    for site in (site for site, extra in moves.items() if extra > 0):
        said = f"{site}, on {problem.limits.pin[site]}: it costs more than the reference."
        if site in planned and site not in excused:
            check.failures.append(f"{said} Run `callsite plan` again, with --pin to keep the route.")
        else:
            check.notes.append(said)


def _check_limits(check: Check, problem: Problem, rows: Rows, limits: Limits) -> None:
    check.routing, check.loss = measure(problem, rows, "The routes"), loss(problem, rows)
    if baseline := reference_rows(problem):
        check.baseline = measure(problem, baseline, "The reference")
    for comparison, row in zip(problem.comparisons, rows, strict=True):
        name = comparison.candidates[row].name
        for each in objections(comparison, comparison.whole, row, limits):
            # An unknown price breaks no limit but a cost cap, and a pin is the user's own exception.
            excused = each.kind == "unpriced" or limits.pin.get(comparison.name) == name
            (check.notes if excused else check.failures).append(
                f"{comparison.name}, on {name}: {each.reason}."
            )
    for site, name in limits.pin.items():
        if check.routing.routes.get(site) != name:
            check.failures.append(f"{site} is pinned to {name}, but is not routed to it (--pin).")
    if not limits.local_only and check.loss is not None and 100 * check.loss > limits.max_loss + 1e-7:
        against = listing(problem.evidence.references)
        check.failures.append(
            f"The routes lose {100 * check.loss:.2f} points against {against}, and the limit is"
            f" {limits.max_loss:g} (--max-loss)."
        )
    if unknown := problem.unknown_spend():
        check.failures.append(unknown)
    elif rows and not problem.affordable(rows, problem.whole, limits):
        cost = dollars(problem.cost(rows, problem.whole, limits.wrong_action_cost))
        check.failures.append(
            f"The routes' cost is {cost}, and the limit is {dollars(limits.max_cost)} (--max-cost)."
        )
    parts = (part for name in check.routing.routes.values() for part in Candidate.parse(name).parts)
    models = [problem.evidence.model(part.name) for part in parts if not part.in_process]
    held = len({model.name for model in models if model.local})
    if limits.max_local_models is not None and held > limits.max_local_models:
        check.failures.append(
            f"The routes use {count(held, 'local model')}, and the limit is {limits.max_local_models}"
            " (--max-local-models)."
        )
