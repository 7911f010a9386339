"""The chunks of a chat completion."""

import json
from typing import Any

from callsite.core.case import content_text
from callsite.core.chat import Json
from callsite.wire.codec import merged
from callsite.wire.messages import new_call_id
from callsite.wire.reasoning import ReasoningFilter
from callsite.wire.stream import StreamReader, has_content, split_delta

_TEXT_FIELDS = ("content", "refusal", "reasoning_content", "reasoning")


class _Choice:
    def __init__(self, reasoning_filter: ReasoningFilter) -> None:
        self.reasoning_filter = reasoning_filter
        self.finish: str | None = None
        self._texts: dict[str, list[str]] = {}
        self._others: Json = {}
        self._calls: list[Json] = []
        self._places: dict[Any, int] = {}

    def add(self, delta: Json) -> None:
        for name, value in delta.items():
            if name in _TEXT_FIELDS:
                self._texts.setdefault(name, []).append(content_text(value))
            elif name == "tool_calls":
                for call in value or ():
                    self._add_call(call)
            elif isinstance(value, list):
                self._others.setdefault(name, []).extend(value)
            elif value is not None:
                self._others = merged(self._others, {name: value})

    def _add_call(self, delta: Json) -> None:
        function = delta.get("function") or {}
        if not isinstance(function.get("arguments"), str | None):
            function["arguments"] = json.dumps(function["arguments"])
        place = self._place(delta, function)
        if place is None:
            place = len(self._calls)
            delta |= {"id": delta.get("id") or new_call_id(), "type": delta.get("type") or "function"}
            self._calls.append({"id": delta["id"], "function": {"name": "", "arguments": ""}})
        self._places[delta.get("index")] = delta["index"] = place
        unknown = {k: v for k, v in delta.items() if k not in ("index", "id", "function") and v is not None}
        call = self._calls[place] = merged(self._calls[place], unknown)
        if function.get("name") != call["function"]["name"]:
            call["function"]["name"] += function.get("name") or ""
        call["function"]["arguments"] += function.get("arguments") or ""
        call["function"] |= {k: v for k, v in function.items() if k not in ("name", "arguments")}

    def _place(self, delta: Json, function: Json) -> int | None:
        """Which call a delta continues. Some servers number every call 0, so the id has the last word."""
        place = self._places.get(delta.get("index"))
        if delta.get("id"):
            same = [n for n, call in enumerate(self._calls) if call["id"] == delta["id"]]
            return place if place in same else same[0] if same and place is not None else None
        if (
            place is not None
            and function.get("name")
            and _is_json(self._calls[place]["function"]["arguments"])
        ):
            return None if function.get("arguments") or function["name"] != self._name(place) else place
        return place

    def _name(self, place: int) -> str:
        return str(self._calls[place]["function"]["name"])

    def finished(self, reason: str) -> str:
        self.finish = "tool_calls" if reason == "stop" and self._calls else reason
        return self.finish

    def whole(self) -> Json:
        texts = {name: text for name, pieces in self._texts.items() if (text := "".join(pieces))}
        message = {"role": "assistant", "content": None, **self._others, **texts}
        if self._calls:
            message["tool_calls"] = self._calls
        return {"message": message, "finish_reason": self.finish}


def _is_json(text: str) -> bool:
    """Asked after each piece of a call's arguments, so the parser runs only where they could have ended."""
    if not text.rstrip().endswith(("}", "]")):
        return False
    try:
        json.loads(text)
    except ValueError:
        return False
    return True


class OpenAIStream(StreamReader):
    def __init__(self, *, unopened: bool = False) -> None:
        super().__init__(unopened=unopened)
        self._choices: dict[int, _Choice] = {}
        self._usage: Any = None
        self._last: Json = {}
        self._tier: Any = None

    def feed(self, event: Json) -> list[Json]:
        """Usage is taken off whichever chunk brings it, and follows the answer on a chunk of its own."""
        if usage := event.get("usage"):
            self._usage, event["usage"] = usage, None
        self._last = event
        if "service_tier" in event:
            self._tier = event["service_tier"] or self._tier
        for choice in event.get("choices") or ():
            self._feed_choice(choice)
        return [] if usage and not event.get("choices") else [event]

    def _feed_choice(self, choice: Json) -> None:
        index = choice.get("index") or 0
        if (state := self._choices.get(index)) is None:
            state = self._choices[index] = _Choice(self._new_filter())
        delta = choice["delta"] = choice.get("delta") or {}
        state.add(delta)
        if reason := choice.get("finish_reason"):
            if reason == "error":
                raise ValueError("the server gave up part-way")
            choice["finish_reason"] = state.finished(reason)
        self.complete = all(each.finish for each in self._choices.values())
        piece = content_text(delta.get("content"))
        thought, text = split_delta(state.reasoning_filter, piece, last=bool(reason))
        if text != piece:
            delta["content"] = text
        if thought:
            delta["reasoning_content"] = (delta.get("reasoning_content") or "") + thought
        self.begun = self.begun or has_content(delta)
        if index == 0:
            reasoning = content_text(delta.get("reasoning_content") or delta.get("reasoning"))
            self._add_delta(reasoning, text or content_text(delta.get("refusal")))

    def is_idle(self, event: Json) -> bool:
        return not any(
            choice.get("finish_reason") or has_content(choice.get("delta"))
            for choice in event.get("choices") or ()
        )

    def done(self) -> None:
        self.ended, self.complete = True, self.complete or self.begun

    def close(self) -> list[Json]:
        envelope: Json = {
            name: self._last[name] for name in ("id", "object", "created", "model") if name in self._last
        }
        counts = {
            **(envelope if self._last.get("choices") else self._last),
            "choices": [],
            "usage": self._usage,
        }
        events = []
        for index in [index for index, state in self._choices.items() if state.finish is None]:
            events += self.feed({**envelope, "choices": [{"index": index, "finish_reason": "stop"}]})
        return [*events, counts] if self._usage else events

    def whole(self) -> Json:
        whole = {"choices": [self._choices[n].whole() for n in sorted(self._choices)], "usage": self._usage}
        return {**whole, "service_tier": self._tier} if self._tier else whole
