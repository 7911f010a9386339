"""Cases from Assist's recorded calls, and from the entities that its prompt lists."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from callsite.extension import Answer, CallsiteError, Case, Json, Message, Score, ToolCall, content_text
from callsite.extension.traffic import CallRecord, recorded_calls
from callsite.packs.home.assist.changes import changes_of
from callsite.packs.home.assist.hidden import without_hidden
from callsite.packs.home.assist.intents import INTENTS, short_name, tool_name
from callsite.packs.home.assist.inventory import Inventory
from callsite.packs.home.assist.matching import Known
from callsite.packs.home.assist.options import Options
from callsite.packs.home.assist.pack import redact_personal
from callsite.packs.home.assist.prompt import find_prompt, prompt_of
from callsite.packs.home.assist.scorer import assist_scorer, matches_of
from callsite.packs.home.from_home.cases import all_cases, choose
from callsite.packs.home.home import Home
from callsite.packs.home.languages import is_english

_REFUSAL_SHARE = 0.25
_NOT_ORDERS = {
    "lock": ("Don't unlock the {}", "I forgot to unlock the {} yesterday", "Who unlocked the {}?"),
    "cover": ("Don't open the {}", "Remind me to open the {} on Friday", "Should I open the {}?"),
    "light": ("Don't turn off the {}",),
    "switch": ("Never turn on the {} at night",),
}


@dataclass
class Made:
    cases: list[Case] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    """By the reason."""


def asking(template: Case, sentence: str, system: str | None = None) -> Case:
    """A new conversation with the template's tools, and its prompt unless another is given."""
    first = {"role": "system", "content": system} if system else (template.messages or ())[0]
    return Case(messages=[first, {"role": "user", "content": sentence}], tools=template.tools)


def template_in(folder: Path, home: Inventory | None, options: Options) -> Case:
    """The prompt and the tools of the newest request that a project has recorded."""
    if (newest := newest_request(_redacted(recorded_calls(folder), options))) is None:
        raise CallsiteError(
            "No call from Assist is recorded. Run `callsite serve --record`, point Home Assistant's Ollama "
            "integration at it, let the agent use Assist, and ask it something."
        )
    if shown := without_hidden([asking(newest, "?")], home):
        return shown[0]
    raise CallsiteError("Every entity of Assist's last request is hidden. Expose some, and ask it again.")


def own_cases(folder: Path, template: Case, home: Inventory | None, most: int, options: Options) -> Made:
    made = _traffic_cases(_redacted(recorded_calls(folder), options), home, most, options)
    shown = without_hidden(made.cases, home)
    made.left_out += Counter({"are about a hidden entity": len(made.cases) - len(shown)})
    made.cases = shown + (_entity_cases(template, home, most) if is_english(options.language) else [])
    return made


def _redacted(records: Iterable[CallRecord], options: Options) -> Iterator[CallRecord]:
    """Assist's calls, without codes or people: they may have been recorded before the pack was enabled."""
    for record in records:
        if find_prompt(messages := record.request.messages):
            answer = {"role": "assistant", "content": record.reply.text}
            if hiding := redact_personal(options, Case(messages=[*messages, answer]), hosted=True):
                request, reply = hiding.hidden_request(record.request), hiding.hidden_reply(record.reply)
                yield replace(record, request=request, reply=reply)
            else:
                yield record


def newest_request(records: Iterable[CallRecord]) -> Case | None:
    """Of Assist's. One that was typed is preferred, since a satellite's prompt is about its own room."""
    spoken = None
    for record in records:
        if record.request.tools and (prompt := find_prompt(record.request.messages)):
            case = Case(messages=record.request.messages, tools=record.request.tools)
            if not prompt.speaker_area:
                return case
            spoken = spoken or case
    return spoken


def _traffic_cases(
    records: Iterable[CallRecord], home: Inventory | None, most: int, options: Options
) -> Made:
    """One for each request, whose key is what the model's calls changed by the end of its turn."""
    made, seen = Made(), set()
    for record in records:
        messages, prompt = list(record.request.messages), find_prompt(record.request.messages)
        asked = max((n for n, message in enumerate(messages) if message.get("role") == "user"), default=0)
        if not (prompt and asked and record.request.tools) or record.status != 200 or record.reply.tool_calls:
            continue
        case = Case(messages=messages[: asked + 1], tools=record.request.tools, group="traffic")
        said = [
            content_text(each.get("content")) for each in messages[1 : asked + 1] if each["role"] == "user"
        ]
        case = replace(
            case, id=_id("call", prompt.speaker_area, said), family=_id("said", said[0].casefold())
        )
        if "+" in (record.model or ""):
            made.left_out["were answered through a variant, which cannot be its own key"] += 1
        elif case.id not in seen and len(made.cases) < most:
            seen.add(case.id)
            case = _with_facts(replace(case, vars={"confirmed": False}), home.facts(prompt) if home else {})
            if isinstance(keyed := _keyed(case, messages[asked + 1 :], record.reply.text, options), Case):
                made.cases.append(keyed)
            else:
                made.left_out[keyed] += 1
    return made


def _keyed(case: Case, turn: Sequence[Message], words: str, options: Options) -> Case | str:
    calls = [
        ToolCall(name=call["function"]["name"], arguments=call["function"]["arguments"])
        for message in turn
        for call in message.get("tool_calls") or ()
    ]
    matches = matches_of(calls, case)
    if any(each.unsure for each in matches):
        return "name a floor or a device class, which the prompt does not show"
    case = replace(case, expected=changes_of(action for each in matches for action in each.actions))
    if case.expected:
        return case
    score = assist_scorer(options).grade(Answer(words, calls), case)
    return case if isinstance(score, Score) and score.passed else "changed nothing, and were no plain refusal"


def _entity_cases(template: Case, home: Inventory | None, most: int) -> list[Case]:
    """English requests about the exposed entities. A quarter of them must change nothing."""
    prompt = prompt_of(template)
    known = home.facts(prompt) if home else {}
    listed = Home(
        replace(entity, attributes={"device_class": known.get(entity.entity_id, {}).get("device_class")})
        for entity in prompt.entities
        if entity.name
    )
    drafts = all_cases({"": listed})
    orders = [d for d in drafts if d[0].expected and all(_can(template, action) for action in d[0].expected)]
    commands = choose(orders, most - int(most * _REFUSAL_SHARE))
    room = min(most - len(commands), round(len(commands) * _REFUSAL_SHARE / (1 - _REFUSAL_SHARE)))
    remarks = list(_not_orders(listed))[: (room + 1) // 2]
    refusals = choose([draft for draft in drafts if draft[0].must_refuse], room - len(remarks))
    cases = [
        replace(
            asking(template, each.text),
            id=_id(str(each.group), each.text),
            expected=(key := changes_of(each.expected)),
            group=each.group,
            family=_id("same", key or each.text),
        )
        for each in (*commands, *remarks, *refusals)
    ]
    return [_with_facts(case, known) for case in {case.id: case for case in cases}.values()]


def _not_orders(home: Home) -> Iterator[Case]:
    """Each wording in turn, with the ways in first."""
    for turn in range(max(map(len, _NOT_ORDERS.values()))):
        for domain, wordings in _NOT_ORDERS.items():
            for entity in home.entities if turn < len(wordings) else ():
                if entity.domain == domain:
                    yield Case(
                        prompt=wordings[turn].format(str(entity.name).lower()), expected=[], group="no-order"
                    )


def _can(template: Case, action: Json) -> bool:
    """Whether one of the tools makes this service call."""
    intents = (INTENTS.get(short_name(tool_name(tool))) for tool in template.tools or ())
    return "entity_id" in action and any(
        intent.services.get(action["domain"]) == action["service"]
        and set(action.get("service_data", ()))
        <= {*intent.data, *(name for name, _ in intent.slots.values())}
        for intent in intents
        if intent
    )


def _with_facts(case: Case, known: Known) -> Case:
    return replace(case, vars={**case.vars, "known": known}) if known else case


def _id(kind: str, *parts: object) -> str:
    return f"{kind}-{hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:8]}"
