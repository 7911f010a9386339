"""`callsite optimize`"""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from callsite.cli.common import (
    STOPPED_EARLY,
    BudgetOption,
    ConfigOption,
    UpstreamOption,
    read_upstreams,
    recording_config,
    save_upstreams,
    say,
    terminal_width,
    warn,
)
from callsite.core.candidate import Stage
from callsite.core.errors import CallsiteError
from callsite.core.text import count, dollars

if TYPE_CHECKING:
    from callsite.config.routes import Routes
    from callsite.planning.limits import Limits
    from callsite.planning.plan import Plan
    from callsite.project import Project
    from callsite.report.document import Block
    from callsite.running.run import Estimate
    from callsite.running.workloads import Spared
    from callsite.study.study import Study
    from callsite.traffic.cases.setup import Setup

_REPORT_TITLE = b"<title>callsite report</title>"


def command(
    config: ConfigOption = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Make the calls without asking.")] = False,
    budget: BudgetOption = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Write the config and the cases, show the cost, and stop.")
    ] = False,
    max_loss: Annotated[
        float | None,
        typer.Option(metavar="POINTS", help="Overall loss to allow. [default: that of routes.toml, else 2]"),
    ] = None,
    max_cases: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1,
            help="The most cases that a site gets. [default: 1000, or what a student needs]",
        ),
    ] = None,
    redact: Annotated[
        bool | None,
        typer.Option(
            "--redact/--no-redact",
            help="Replace addresses, telephone and card numbers, and secrets. [default: as last time]",
        ),
    ] = None,
    upstream: UpstreamOption = None,
) -> None:
    """Go from recorded or imported traffic to proven, cheaper routes."""
    from callsite.project import Project
    from callsite.report.formats import terminal
    from callsite.running.reuse import spared_calls
    from callsite.running.run import estimate_run
    from callsite.running.workloads import RunOptions
    from callsite.study.collect import collect
    from callsite.traffic.cases.setup import set_up

    path = recording_config(config)
    everything, (routes, limits) = RunOptions(budget=budget), _last_plan(path.parent, max_loss)
    save_upstreams(path, read_upstreams(upstream))
    setup = set_up(path, most=max_cases, redact=redact)
    project = Project.load(path)
    if not project.study.sites:
        raise CallsiteError("\n".join(["No site can be studied yet.", *setup.notes]))
    spared = spared_calls(project.study, collect(project.study))
    likely = estimate_run(project.study, RunOptions(spared=spared))
    most = estimate_run(project.study, everything) if spared and likely else likely
    warn(terminal.render(_proposal(project, setup, spared, likely, most, budget), terminal_width()) + "\n")
    if dry_run:
        warn(f"No model was called (--dry-run). To change what is tried, edit {path}.")
        return
    if likely and not yes:
        _confirm(path)
    _measure(project, routes, spared, budget)
    for learned in project.learn():
        if learned.student or learned.failed:
            warn(learned.describe())
    _finish(project, limits, setup)


def _last_plan(folder: Path, max_loss: float | None) -> tuple["Routes", "Limits"]:
    """Running again keeps its limits and pins."""
    from callsite.config.routes import ROUTES_FILE
    from callsite.planning.check import stored_limits
    from callsite.planning.limits import Limits
    from callsite.traffic.audits.changes import filed_routes

    routes = filed_routes(folder)
    limits = stored_limits(routes, folder / ROUTES_FILE) if routes.limits else Limits()
    return routes, limits if max_loss is None else replace(limits, max_loss=max_loss)


def _proposal(
    project: "Project",
    setup: "Setup",
    spared: "Spared",
    likely: Sequence["Estimate"],
    most: Sequence["Estimate"],
    budget: float | None,
) -> Iterator["Block"]:
    from callsite.report.document import NOTHING, Bullets, Paragraph, Table
    from callsite.traffic.students import may_get_student

    study = project.study
    rows = []
    for name, entry in study.sites.items():
        reference = study.reference_of(name)
        others = [model for model in study.models if model != reference and study.tries(model, name)]
        others += [f"+{variant}" for variant in entry.site.variants if _is_run(study, name, variant, spared)]
        others += ["a student"] * may_get_student(entry)
        cost = _cost([each for each in likely if each.site == name])
        rows.append(
            [name, f"{len(entry.site.cases):,}", reference or NOTHING, ", ".join(others) or NOTHING, cost]
        )
    if judging := [each for each in likely if each.site not in study.sites]:
        rows.append(["(judging free text)", "", "", "", _cost(judging)])
    yield Table("To measure", ["Site", "Cases", "Today", "To try", "Cost"], rows, words=(0, 2, 3))
    yield Bullets(setup.notes)
    if not likely:
        yield Paragraph("Every answer is already stored.")
        return
    text = f"That is {count(sum(each.calls for each in likely), 'call')}, for about {_cost(likely)}."
    if _cost(most) != _cost(likely):
        text += (
            f" It may come to {_cost(most)}, if today's models vary too much for their recorded answers to"
            " be reused, or others need a trial with thinking off."
        )
    if budget is not None:
        short = budget < sum(each.cost_usd or 0.0 for each in likely)
        text += f" It stops at {dollars(budget)} (--budget){', which may be before it can plan' * short}."
    yield Paragraph(text)


def _is_run(study: "Study", site: str, variant: str, spared: "Spared") -> bool:
    names = (Stage(model, variant).name for model in study.models if study.tries(model, site))
    return any((site, name) not in spared for name in names)


def _cost(estimates: Sequence["Estimate"]) -> str:
    known = sum(each.cost_usd or 0.0 for each in estimates)
    if all(each.cost_usd is not None for each in estimates):
        return dollars(known)
    return f"{dollars(known)} + unknown" if known else "unknown"


def _confirm(path: Path) -> None:
    print("Go on? [y/N] ", end="", file=sys.stderr, flush=True)
    if not (answer := sys.stdin.readline()):
        warn("")
        raise CallsiteError("There is no input to answer with, so no model was called. Add --yes.")
    if answer.strip().lower() not in ("y", "yes"):
        warn(f"No model was called. To change what is tried, edit {path}.")
        raise typer.Exit(STOPPED_EARLY)


def _measure(project: "Project", routes: "Routes", spared: "Spared", budget: float | None) -> None:
    """Runs until the answers call for no more. A model that is not in use may fail, and is then left out."""
    from callsite.cli.progress import run_with_progress
    from callsite.running.reuse import spared_calls, store_recorded_answers
    from callsite.running.workloads import RunOptions
    from callsite.study.collect import collect
    from callsite.traffic.cases.setup import History

    study, history = project.study, History.read(project.folder)
    in_use = {stage.model for route in routes.routes.values() for stage in route.candidate.stages}
    in_use.update(filter(None, map(study.reference_of, study.sites)))
    while True:
        summary = run_with_progress(project, RunOptions(budget=budget, spared=spared))
        history.spent_usd += summary.priced_usd
        history.unpriced_calls += summary.unpriced_calls
        history.save(project.folder)
        if summary.planned:
            warn(f"{summary}\n")
        if summary.interrupted or summary.over_budget or in_use & summary.stopped.keys():
            warn("The routes were left as they are.")
            raise typer.Exit(STOPPED_EARLY)
        budget = None if budget is None else max(budget - summary.priced_usd, 0.0)
        still = spared_calls(study, collect(study)) if summary.calls else spared
        if spared.keys() <= still.keys():
            break
        spared = {cell: cases for cell, cases in spared.items() if cell in still}
    store_recorded_answers(study, spared)


def _finish(project: "Project", limits: "Limits", setup: "Setup") -> None:
    from callsite.cli.plan import deploy
    from callsite.config.routes import ROUTES_FILE
    from callsite.planning.plan import make_plan
    from callsite.report import glance
    from callsite.report.document import Paragraph
    from callsite.report.formats import terminal
    from callsite.report.plan_text import render_plan
    from callsite.store.files import write_file

    pins = {site: model for site, model in limits.pin.items() if site in project.study.sites}
    plan = make_plan(project.results(), replace(limits, pin=pins))
    routes, page = project.folder / ROUTES_FILE, _report_path(project.folder)
    warnings = deploy(project, plan, routes)
    write_file(page, render_plan(plan, "html") + "\n", private=True, ignored=True)
    *blocks, rest = glance.blocks(plan, str(page))
    say(terminal.render([*blocks, Paragraph(_payback(project, plan, setup)), rest], terminal_width()))
    for warning in warnings:
        warn(warning)
    warn(f"Wrote {routes}. {glance.next_step(plan)}")


def _report_path(folder: Path) -> Path:
    """A report.html that is not ours is left alone."""
    page = folder / "report.html"
    is_free = not page.exists() or (page.is_file() and _REPORT_TITLE in page.read_bytes())
    return page if is_free else folder / "callsite-report.html"


def _payback(project: "Project", plan: "Plan", setup: "Setup") -> str:
    from callsite.report.glance import payback
    from callsite.traffic.cases.setup import History
    from callsite.traffic.sites import describe_span

    history = History.read(project.folder)
    text = payback(plan, None if history.unpriced_calls else history.spent_usd)
    sites = project.study.sites
    own = any(sites[name].site.calls_per_day == rate for name, rate in history.rates.items() if name in sites)
    if setup.seen.days <= 1 and own:
        text += (
            f" The traffic spans {describe_span(setup.seen.span_s)}, and is counted as one day's. For true"
            " figures by the day and month, record longer or correct calls_per_day in the config."
        )
    return text
