"""A plan, in each format."""

from collections.abc import Iterator

from callsite.planning.plan import Choice, Plan
from callsite.report import recommendation
from callsite.report.build import Report
from callsite.report.document import Block, Bullets, Heading, as_json, check_format
from callsite.report.figures import Figures
from callsite.report.formats import latex, markdown, spreadsheet, terminal


def render_plan(plan: Plan, format: str = "table", *, width: int = 80) -> str:
    match check_format(format):
        case "json":
            return as_json(plan.to_dict())
        case "csv":
            sites = {site["site"]: {**site, "ruled_out": {}} for site in plan.to_dict()["sites"]}
            rows = [sites.get(site, {"site": site, "model": model}) for site, model in plan.routes.items()]
            return spreadsheet.render(rows, spreadsheet.columns(Choice))
        case "html":
            return Report(Figures(plan.evidence), plan).render("html")
        case "markdown":
            return markdown.render(_blocks(plan))
        case "latex":
            return latex.render(_blocks(plan))
    return terminal.render(_blocks(plan), width)


def _blocks(plan: Plan) -> Iterator[Block]:
    yield Heading("Plan")
    yield from recommendation.summary(plan)
    if reasons := recommendation.ruled_out(plan):
        yield Heading("Ruled out")
        yield Bullets(reasons)
    if plan.chosen.accuracy is not None:
        yield Heading("Alternatives")
        yield from recommendation.alternatives(plan)
