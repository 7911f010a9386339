"""The outcome of `callsite check`, as Markdown for a CI summary."""

from callsite.core.text import count, dollars
from callsite.planning.check import Check
from callsite.planning.words import amount, percent, points
from callsite.report.document import Block, Bullets, Heading, Paragraph
from callsite.report.formats import markdown


def render_check(check: Check) -> str:
    blocks: list[Block] = [
        Heading(f"callsite check: {'failed' if check.failures else 'passed'}"),
        Bullets(check.failures) if check.failures else Paragraph("The routes meet their limits."),
    ]
    if (routing := check.routing) and routing.accuracy is not None:
        against = "" if check.loss is None else f", {points(-check.loss)} points against the reference"
        mere = " agreement" if check.measure == "agreement" else ""
        unit, weighted = (
            ("for one pass", "") if routing.monthly_cost_usd is None else ("a month", " weighted by traffic")
        )
        before = f", against {dollars(check.baseline.cost)} for the reference" if check.baseline else ""
        blocks.append(
            Paragraph(
                f"They pass {amount(routing.passed)} of {count(routing.cases, 'case')}"
                f" ({percent(routing.accuracy)}{mere}{weighted}{against})."
                f" Cost {unit}: {dollars(routing.cost)}{before}."
            )
        )
        if check.failures:
            blocks.append(Paragraph("Run `callsite plan` to choose routes that meet the limits."))
    if check.notes:
        blocks += [Paragraph("Notes:"), Bullets(check.notes)]
    return markdown.render(blocks)
