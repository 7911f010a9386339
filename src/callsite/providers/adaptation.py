"""Learning from a 400 which parameters a model does not take."""

import json
import re
from collections.abc import Callable, Collection
from typing import Any, TypeAlias

from callsite.core.chat import Json, Outcome
from callsite.providers.base import Rejected

Change: TypeAlias = tuple[str, Any] | None
"""The name and value to send in place of a refused parameter. None leaves it out."""

MOST_STEPS = 8
_MOST_LESSONS = 256
# A value that is merely wrong is its sender's to mend.
_BAD_VALUE = re.compile(r"(less|greater) than|(above|below) m|between \d|range|invalid type|valid number")


class Adaptations:
    """A new name holds for every value. Any other lesson holds only for the value that was refused."""

    def __init__(self, optional: Collection[str], substitute: Callable[[str, Any, str], Change]) -> None:
        self._optional = optional
        self._substitute = substitute
        self.renamed: dict[str, str] = {}
        self._replaced: dict[tuple[str, str], Change] = {}

    def apply(self, body: Json) -> tuple[Json, list[str]]:
        """The body as the model takes it, and each change in words."""
        if not self.renamed and not self._replaced:
            return body, []
        body, notes = dict(body), {}
        for name, other in self.renamed.items():
            if name in body:
                body[other] = body.pop(name)
                notes[name] = f"{name} was sent as {other}"
        for name in self._optional:
            for _ in range(MOST_STEPS):
                if name not in body or (lesson := (name, repr(body[name]))) not in self._replaced:
                    break
                if (change := self._replaced[lesson]) is None:
                    del body[name]
                    notes[name] = f"{name} was refused, and left out"
                else:
                    body[name] = change[1]
                    notes[name] = f"{name} was sent as {json.dumps(change[1])}, as ours was refused"
        return body, list(notes.values())

    def learn(self, sent: Json, failure: Rejected) -> bool:
        """Changes the parameter that the server refused. False when it named none that may be changed."""
        ours = [name for name in self._optional if name in sent]
        message = failure.error["message"]
        if not ours or failure.outcome is not Outcome.PROTOCOL or _BAD_VALUE.search(message.lower()):
            return False
        if not (named := re.search(rf"\b({'|'.join(ours)})\b", f"{failure.error.get('param')} {message}")):
            return False
        name = named[1]
        change = self._substitute(name, sent[name], message)
        if change == (name, sent[name]):
            return False
        if change is not None and change[0] != name:
            self.renamed[name] = change[0]
        else:
            if len(self._replaced) >= _MOST_LESSONS:
                del self._replaced[next(iter(self._replaced))]
            self._replaced[name, repr(sent[name])] = change
        return True
