"""The recent messages of one topic."""

import time
from collections import deque
from typing import Any

_MOST = 10_000


class Window:
    def __init__(self, seconds: float) -> None:
        self.seconds = float(seconds)
        self._entries: deque[tuple[float, dict[str, Any]]] = deque(maxlen=_MOST)
        self._last_heard = time.monotonic()

    def _push(self, payload: Any) -> None:
        self._last_heard = time.monotonic()
        entry = dict(payload) if isinstance(payload, dict) else {"value": payload}
        self._entries.append((self._last_heard, entry))

    def _recent(self) -> deque[tuple[float, dict[str, Any]]]:
        oldest = time.monotonic() - self.seconds
        while self._entries and self._entries[0][0] < oldest:
            self._entries.popleft()
        return self._entries

    def values(self, key: str = "value") -> list[Any]:
        return [entry[key] for _, entry in self._recent() if key in entry]

    def latest(self, key: str | None = None) -> Any:
        """The newest payload, or with a key its newest value. None when there is none."""
        found = [entry for _, entry in self._recent()] if key is None else self.values(key)
        return found[-1] if found else None

    def count(self) -> int:
        return len(self._recent())

    def mean(self, key: str = "value") -> Any:
        values = self.values(key)
        return sum(values) / len(values) if values else None

    def min(self, key: str = "value") -> Any:
        return min(self.values(key), default=None)

    def max(self, key: str = "value") -> Any:
        return max(self.values(key), default=None)

    def rising(self, key: str = "value", threshold: float = 1.0) -> bool:
        values = self.values(key)
        return len(values) > 1 and values[-1] - values[0] >= threshold

    def falling(self, key: str = "value", threshold: float = 1.0) -> bool:
        values = self.values(key)
        return len(values) > 1 and values[0] - values[-1] >= threshold

    def stable(self, key: str = "value", tolerance: float = 0.5) -> bool:
        values = self.values(key)
        return len(values) < 2 or max(values) - min(values) <= tolerance

    def absent_for(self, seconds: float) -> bool:
        """Whether that long has passed since the last message, or since the window was opened."""
        return time.monotonic() - self._last_heard >= seconds

    def event_count(self, key: str | None = None, value: Any = None, seconds: float | None = None) -> int:
        oldest = time.monotonic() - (seconds or self.seconds)
        return sum(
            key is None or (key in entry and (value is None or entry[key] == value))
            for heard, entry in self._recent()
            if heard >= oldest
        )
