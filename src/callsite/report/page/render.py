"""Filling the page's template."""

import re
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from callsite.core.text import count, dollars, printable
from callsite.planning.plan import Plan
from callsite.planning.words import percent
from callsite.report import recommendation, tables
from callsite.report.document import filled
from callsite.report.figures import Figures
from callsite.report.findings import Finding
from callsite.report.page import charts
from callsite.report.page.answers import browse


def render_page(figures: Figures, plan: Plan | None, no_plan: str, findings: list[Finding]) -> str:
    environment = Environment(
        loader=PackageLoader(__package__ or __name__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_visible,
    )
    environment.filters |= {
        "percent": percent,
        "dollars": dollars,
        "count": count,
        "prose": _prose,
        "name": _name,
    }
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    folder = files(__package__ or __name__) / "templates"
    script = (folder / "cases.js").read_text(encoding="utf-8")
    return environment.get_template("report.html").render(
        figures=figures,
        plan=plan,
        no_plan=no_plan,
        findings=findings,
        words=recommendation,
        tables=tables,
        charts=charts,
        filled=filled,
        cases=browse(figures),
        style=Markup((folder / "report.css").read_text(encoding="utf-8")),
        script=Markup(script),
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )


def _visible(value: Any) -> Any:
    return printable(value) if type(value) is str else value


def _prose(text: str) -> Markup:
    """A sentence, with what it quotes in backticks set as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(printable(text)))))


def _name(text: str) -> Markup:
    """A name that a narrow column may break after its punctuation."""
    return Markup("<wbr>").join(re.split(r"(?<=[:/+])(?=[^\W\d])", printable(text)))
