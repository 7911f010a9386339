"""The chunks of `:streamGenerateContent`. Each is a whole response that holds the next parts."""

from callsite.core.chat import Json
from callsite.wire.gemini.parts import parts_of, text_of, with_text
from callsite.wire.reasoning import ReasoningFilter
from callsite.wire.stream import StreamReader, has_content, split_delta


class GeminiStream(StreamReader):
    def __init__(self, *, unopened: bool = False) -> None:
        super().__init__(unopened=unopened)
        self._response: Json = {}
        self._candidates: dict[int, Json] = {}
        self._parts: dict[int, list[Json]] = {}
        self._filters: dict[int, ReasoningFilter] = {}
        self._ending: list[Json] = []

    def feed(self, event: Json) -> list[Json]:
        self._response |= event  # Its token counts are running totals.
        for candidate in event.get("candidates") or ():
            self._feed_candidate(candidate)
        finished = [candidate.get("finishReason") for candidate in self._candidates.values()]
        blocked = (self._response.get("promptFeedback") or {}).get("blockReason")
        self.complete = bool(blocked or (finished and all(finished)))
        if not self.complete:
            return [event]
        self._ending.append(event)
        return []

    def _feed_candidate(self, candidate: Json) -> None:
        index, parts = candidate.get("index") or 0, parts_of(candidate.get("content"))
        if index not in self._candidates:
            self._candidates[index], self._parts[index], self._filters[index] = {}, [], self._new_filter()
        self._candidates[index] |= candidate
        self._parts[index] += parts
        piece = text_of(parts)
        thought, text = split_delta(self._filters[index], piece, last=bool(candidate.get("finishReason")))
        if text != piece:
            candidate["content"] = {"role": "model", "parts": with_text(parts, text)}
        self.begun = self.begun or bool(text) or any("text" not in part for part in parts)
        if index == 0:
            self._add_delta(text_of(parts, thought=True) + thought, text)

    def is_idle(self, event: Json) -> bool:
        return not any(
            each.get("finishReason") or any(map(has_content, parts_of(each.get("content"))))
            for each in event.get("candidates") or ()
        )

    def close(self) -> list[Json]:
        return self._ending

    def whole(self) -> Json:
        candidates = [
            {**self._candidates[index], "content": {"role": "model", "parts": self._parts[index]}}
            for index in sorted(self._candidates)
        ]
        return {**self._response, "candidates": candidates}
