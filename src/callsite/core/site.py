"""One kind of call, and how it turns a case into a request."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

from callsite.core.case import Case
from callsite.core.chat import CACHE_MARKS, Json, Message, Reply, Request, ToolCall
from callsite.core.errors import CallsiteError, suggest
from callsite.core.model import MODEL_SETTINGS, SettingsMode
from callsite.core.redaction import Redaction
from callsite.core.score import Answer, FieldRule, Grade, Scorer
from callsite.core.text import as_text
from callsite.core.tool import McpServer, Tool

System: TypeAlias = str | Callable[[Case], str]
Template: TypeAlias = str | Callable[[Case], str | Sequence[Message]]

_PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}")


@dataclass(frozen=True, kw_only=True)
class Variant:
    """A way to ask a site's question. As one of a site's variants, it replaces the fields that it sets."""

    system: System | None = None
    template: Template | None = None
    """The user message: text with `{{prompt}}` and the case's other fields, or a function of the case,
    which may return whole messages."""
    max_tokens: int | None = None
    json_schema: Json | Callable[[Case], Json] | None = None
    """Limits decoding to JSON of this shape."""
    postprocess: Callable[[Answer, Case], str] | None = None
    """Rewrites the answer before it is scored. It changes no request, so it costs no calls."""
    offered_tools: Callable[[Case], Sequence[Json]] | None = None
    """The tools that the model is shown, in place of the case's own."""
    safeguard: bool = False
    """A route that begins with this variant gives it to its fallbacks too, so that no answer skips it."""
    temperature: float | None = None
    thinking: bool | str | None = None

    @property
    def overrides(self) -> dict[str, Any]:
        return {name: value for name in MODEL_SETTINGS if (value := getattr(self, name)) is not None}


@dataclass(frozen=True, kw_only=True)
class Site(Variant):
    """One kind of call: its prompt, output limit, scorer and cases."""

    name: str
    cases: Sequence[Case]
    scorer: str | Grade | Scorer
    calls_per_day: float | None = None
    reference: str | None = None
    """The model that serves this site today, if it is not the project's reference."""
    variants: Mapping[str, Variant] = field(default_factory=dict)
    tools: Sequence[Callable[..., Any] | Tool] = ()
    """With tools, the model is called again with their results until it answers."""
    mcp: McpServer | None = None
    agent: Callable[..., Any] | None = None
    """The user's own loop, in place of tools: a function of (prompt, base_url) that returns the answer."""
    max_steps: int = 20
    """The most calls to the model in one trajectory."""
    max_seconds: float = 600.0
    """The most time for one trajectory: the model's and the tools', without queues and rate limits."""
    data_version: str | None = None
    """Names the state of what the tools read. Stored trajectories are reused while it stays the same."""
    judge: str | None = None
    """The name of a model that grades each answer's completeness and correctness."""
    rubric: str | None = None
    fields: Mapping[str, FieldRule] = field(default_factory=dict)
    """For the `recorded` scorer: how to compare these fields, in place of what it would learn."""
    own_server: bool = False
    """Its pack has a server that applies its variants, so a plan may use those that the gateway cannot."""
    redact: Callable[[Case, bool], Redaction | None] | None = None
    """What a run keeps from a model, given whether the model is hosted. It is no part of a request's key."""
    recognises: Callable[[Request], bool] | None = None
    """Tells the site's calls in the gateway, which then applies `redact` to them, routed or not."""
    backstop: Callable[[Answer, Case], str] | None = None
    """With `recognises`: a postprocess that the gateway applies once the site has a route, to each reply
    that no `safeguard` variant has checked. A plan moves such a site only to those variants."""
    look_up: Callable[[ToolCall, Case], str | None] | None = None
    """The result of a call that only reads. A run hands it to the model, and scores what that does next."""

    def with_variant(self, name: str | None) -> "Site":
        if name is None:
            return self
        changes = {key: value for key, value in vars(self.variants[name]).items() if value is not None}
        return replace(self, **changes)

    @cached_property
    def settings_mode(self) -> SettingsMode:
        """How its models are measured, and so how its route must serve them."""
        return "as-sent" if self.agent or any(case.recorded for case in self.cases) else "defaults"

    def unfilled(self, case: Case) -> str | None:
        """A field of the case that the system prompt seems to expect, though only a template is filled in."""
        names = _PLACEHOLDER.findall(self.system) if isinstance(self.system, str) else []
        return next((name for name in names if name in _fields(case)), None)

    def request(self, case: Case) -> Request:
        messages = list(self._conversation(case))
        system = self.system(case) if callable(self.system) else self.system
        if self.system is not None and not isinstance(system, str):
            given = 'its "system" function returned' if callable(self.system) else 'its "system" is a'
            raise CallsiteError(f"{given} {type(system).__name__}. Give text.")
        if system:
            # The site's prompt is what is under test, so it replaces the one that a case was recorded with.
            if messages and messages[0].get("role") in ("system", "developer"):
                del messages[0]
            messages.insert(0, {"role": "system", "content": system})
            if case.recorded and case.messages:
                messages[0] = with_cache_mark(messages[0], case.messages[0])
        schema = self.json_schema(case) if callable(self.json_schema) else self.json_schema
        tools = self.offered_tools(case) if self.offered_tools else case.tools
        if case.recorded is None and self.temperature is None and self.thinking is None:
            return Request(messages=messages, tools=tools, max_tokens=self.max_tokens, json_schema=schema)
        asked = case.recorded.request if case.recorded else Request(messages=())
        return replace(
            asked,
            messages=messages,
            tools=tools,
            max_tokens=self.max_tokens or asked.max_tokens,
            json_schema=asked.json_schema if schema is None else schema,
            overrides=self.overrides,
        )

    def rewritten(self, reply: Reply, case: Case) -> Reply:
        """The reply after `postprocess`."""
        if self.postprocess is None:
            return reply
        text = self.postprocess(Answer(reply.text, reply.tool_calls), case)
        if not isinstance(text, str):
            raise CallsiteError("its postprocess did not return text.")
        calls = text.tool_calls if isinstance(text, Answer) else reply.tool_calls
        return replace(reply, text=str(text), tool_calls=calls)

    def _conversation(self, case: Case) -> Sequence[Message]:
        made: Any
        if callable(self.template):
            made = self.template(case)
        elif case.messages is not None:
            made = case.messages
        elif self.template is None:
            made = case.prompt
        elif _PLACEHOLDER.search(self.template) or callable(self.system):
            made = _fill(self.template, case)
        else:
            raise CallsiteError(
                "the template would ask every case the same. Put {{prompt}} in it, or another field, with "
                "double braces."
            )
        if isinstance(made, str):
            return [{"role": "user", "content": made}]
        if isinstance(made, Sequence) and made and all(isinstance(m, Mapping) and "role" in m for m in made):
            return made
        raise CallsiteError(
            'it has no input. Give it a "prompt", name its column with columns = { prompt = "…" }, '
            "or have the template return text or messages."
        )


def with_cache_mark(system: Message, replaced: Message) -> Message:
    """A new system message, marked for the cache if the one that it replaces was."""
    parts, text = replaced.get("content"), system.get("content")
    if replaced["role"] not in ("system", "developer") or not isinstance(parts, list):
        return system
    marks = {name: part[name] for part in parts for name in CACHE_MARKS if part.get(name)}
    if not marks or not isinstance(text, str):
        return system
    return {**system, "content": [{"type": "text", "text": text, **marks}]}


def _fields(case: Case) -> Mapping[str, Any]:
    return case.vars if case.prompt is None else {**case.vars, "prompt": case.prompt}


def _fill(template: str, case: Case) -> str:
    values = _fields(case)

    def value(match: re.Match[str]) -> str:
        if match[1] not in values:
            raise CallsiteError(f'it has no "{match[1]}" for the template. {suggest(match[1], values)}')
        return as_text(values[match[1]])

    return _PLACEHOLDER.sub(value, template)


@dataclass(frozen=True, kw_only=True)
class Pack:
    """Sites for one domain, offered through the `callsite.packs` entry point."""

    sites: Callable[[Mapping[str, Any], Path], Sequence[Site]]
    """Makes the sites from the options under `[packs.NAME]` and the project's folder."""
    options_help: str = ""
    """Commented TOML lines that `callsite init --pack` writes under `[packs.NAME]`."""
