"""MQTT's topic rules, and a bus that lives in one process."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from callsite.packs.home.agents.world import STATE_CHANGES, Cancel, Clock


@lru_cache(maxsize=4096)
def topic_matches(pattern: str, topic: str) -> bool:
    levels = topic.split("/")
    for index, wanted in enumerate(parts := pattern.split("/")):
        if wanted == "#":
            return True
        if index >= len(levels) or wanted not in ("+", levels[index]):
            return False
    return len(parts) == len(levels)


def check_pattern(pattern: str) -> str:
    levels = _check_text(pattern).split("/")
    if "#" in levels[:-1] or any(len(level) > 1 and ("#" in level or "+" in level) for level in levels):
        raise ValueError(f'"{pattern}" is not a topic filter: + is a whole level, and # the last one')
    return pattern


def check_topic(topic: str) -> str:
    """A topic that an agent may publish to."""
    if "#" in _check_text(topic) or "+" in topic:
        raise ValueError(f'"{topic}" has a wildcard, so it cannot be published to')
    if topic.startswith((STATE_CHANGES, "$")):
        raise ValueError(f'agents may not publish to "{topic}"')
    return topic


def _check_text(topic: str) -> str:
    if not 0 < len(topic) <= 1000 or not topic.isprintable():
        raise ValueError("a topic is 1 to 1,000 printable characters")
    return topic


class LocalBus:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._subscribers: dict[object, tuple[str, Callable[[Any], object]]] = {}
        self._retained: dict[str, Any] = {}

    def publish(self, topic: str, payload: Any, *, retain: bool = False) -> None:
        if retain:
            # A later subscriber gets the retained copy, and must not get this one too.
            self._retained[topic] = payload
            self._clock.call_later(0, partial(self._deliver, topic, payload, list(self._subscribers)))
        else:
            self._clock.call_later(0, partial(self._deliver, topic, payload))

    def subscribe(self, pattern: str, callback: Callable[[Any], object]) -> Cancel:
        key = object()
        self._subscribers[key] = (pattern, callback)
        for topic, payload in self._retained.items():
            self._clock.call_later(0, partial(self._deliver, topic, payload, [key]))
        return lambda: self._subscribers.pop(key, None)

    def _deliver(self, topic: str, payload: Any, keys: list[object] | None = None) -> None:
        for key in list(self._subscribers) if keys is None else keys:
            if (subscriber := self._subscribers.get(key)) and topic_matches(subscriber[0], topic):
                subscriber[1](payload)
