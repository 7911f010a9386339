"""The `agent` object that generated code is given."""

import asyncio
import itertools
import json
from collections.abc import Callable
from typing import Any, Protocol

from callsite.packs.home.agents.guest.window import Window

_ids = itertools.count(1)


class Host(Protocol):
    """What an agent needs of the process that runs it."""

    fresh_windows: bool
    stored: dict[str, str]
    listeners: dict[int, Callable[[Any], None]]
    """Who gets the parent's messages for each id."""

    def tell(self, op: str, **fields: Any) -> None: ...

    def spawn(self, callback: Callable[[Any], Any], payload: Any) -> None: ...


def as_json(value: Any) -> str:
    return json.dumps(value, allow_nan=False)


def _given(one: Any, other: Any) -> Any:
    """An argument that goes by two names."""
    return other if one is None else one


def _topic(topic: Any) -> str:
    if not isinstance(topic, str) or not topic:
        raise TypeError(f"a topic is a non-empty string, not {topic!r}")
    return topic


def _topics(topics: Any) -> list[str]:
    return [topics] if isinstance(topics, str) else [_topic(topic) for topic in topics or ()]


async def _ask(host: Host, op: str, timeout: float | None, **fields: Any) -> Any:
    """The first thing that the parent sends back."""
    answer = asyncio.get_running_loop().create_future()
    number = next(_ids)
    host.listeners[number] = lambda value: None if answer.done() else answer.set_result(value)
    host.tell(op, id=number, **fields)
    try:
        return await asyncio.wait_for(answer, timeout)
    finally:
        host.listeners.pop(number, None)
        host.tell("forget", id=number)


class Llm:
    def __init__(self, host: Host) -> None:
        self.__host = host

    async def chat(self, prompt: str, system: str = "") -> str:
        answer = await _ask(self.__host, "chat", None, prompt=str(prompt), system=str(system))
        if "error" in answer:
            raise RuntimeError(f"agent.llm.chat failed: {answer['error']}")
        return str(answer["text"])


class Agent:
    # Generated code keeps its own attributes here too, so ours have names that cannot collide.
    def __init__(self, name: str, host: Host) -> None:
        self.name = name
        self.state: dict[str, Any] = {}
        self.llm = Llm(host)
        self.__host = host
        self.__receivers: dict[str, list[Callable[[Any], None]]] = {}
        self.__windows: dict[tuple[str, float], Window] = {}

    async def publish(self, topic: str, data: Any) -> None:
        if isinstance(data, bytes):
            data = data.decode()
        if isinstance(data, str) and data.lstrip().startswith(("{", "[")):
            # On the wire, JSON that the code encoded itself is the same message.
            try:
                data = json.loads(data)
            except ValueError:
                data = str(data)
        self.__host.tell("publish", topic=_topic(topic), payload=json.loads(as_json(data)))

    async def mqtt_get(self, topic: str, timeout: float = 10.0) -> Any:
        """The topic's retained message, or else its next one. None when the time runs out."""
        try:
            # Even with no time to wait, a retained message has to arrive.
            seconds = None if timeout is None else max(timeout, 0.05)
            return await _ask(self.__host, "subscribe", seconds, topic=_topic(topic))
        except TimeoutError:
            return None

    # The prompts call the argument `text`, and Wactorz's own API `message`.
    async def log(self, text: Any = None, level: str = "info", *, message: Any = None) -> None:
        self.__host.tell("log", text=str(_given(text, message)), level=str(level))

    async def alert(self, text: Any = None, severity: str = "warning", *, message: Any = None) -> None:
        self.__host.tell("alert", text=str(_given(text, message)), level=str(severity))

    def subscribe(self, topic: str, callback: Callable[[Any], Any]) -> None:
        if not callable(callback):
            raise TypeError("subscribe needs a callback: an async function of the payload")
        self.__listen(topic, lambda payload: self.__host.spawn(callback, payload))

    def window(self, topic: str, seconds: float = 300) -> Window:
        if self.__host.fresh_windows or (topic, seconds) not in self.__windows:
            self.__windows[topic, seconds] = window = Window(seconds)
            self.__listen(topic, window._push)
        return self.__windows[topic, seconds]

    def __listen(self, topic: str, receiver: Callable[[Any], None]) -> None:
        # One subscription a topic, so that a callback finds its message already in the window.
        if _topic(topic) not in self.__receivers:
            receivers = self.__receivers[topic] = []

            def deliver(payload: Any) -> None:
                text = json.dumps(payload)
                for each in receivers:
                    each(json.loads(text))

            number = next(_ids)
            self.__host.listeners[number] = deliver
            self.__host.tell("subscribe", id=number, topic=topic)
        self.__receivers[topic].append(receiver)

    def persist(self, key: str, value: Any = None, *, json_value: Any = None) -> None:
        text = as_json(_given(value, json_value))
        if self.__host.stored.get(str(key)) != text:
            self.__host.stored[str(key)] = text
            self.__host.tell("persist", key=str(key), value=json.loads(text))

    def recall(self, key: str, default: Any = None) -> Any:
        text = self.__host.stored.get(str(key))
        return default if text is None else json.loads(text)

    def declare_contract(self, publishes: Any = None, subscribes: Any = None, **_: Any) -> None:
        self.__host.tell("declare", publishes=_topics(publishes), subscribes=_topics(subscribes))
