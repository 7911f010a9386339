"""From an upstream's reply, whole or streamed, to the bytes that a client gets."""

import time
from collections.abc import Callable

from callsite.core.chat import Json
from callsite.wire.base import ClientRequest, Wire
from callsite.wire.codec import MALFORMED, Frames, dumps, loads
from callsite.wire.writer import Completion, Writer

KEEP_ALIVE_S = 5.0


class BadEvent(Exception):
    """An event that reports a failure, or that cannot be read."""

    def __init__(self, payload: bytes, *, is_error: bool) -> None:
        self.payload, self.is_error = payload, is_error


class StreamRelay:
    """Takes an upstream's stream in, and gives a client's out. Within one protocol, events are relayed."""

    def __init__(
        self,
        upstream: Wire,
        client: ClientRequest,
        model_id: str,
        *,
        unopened: bool,
        restore: Callable[[Json], Json] | None = None,
    ) -> None:
        """`restore` undoes, in each of the upstream's events, what was changed in the request."""
        self._restore = restore
        self._spoke_at = time.monotonic()
        self.reader = upstream.stream_reader(unopened=unopened)
        self.writer = client.writer(model_id)
        self.characters = 0
        self._same = upstream.protocol == client.wire.protocol
        self._frames = Frames(sse=self.reader.sse)
        self._waiting: list[Json] = []

    def feed(self, chunk: bytes) -> bool:
        """Whether it held more than keep-alives. An empty chunk is the end.

        The events before a `BadEvent` can still be taken.
        """
        has_news = False
        for payload in self._frames.feed(chunk):
            if self.reader.ended:
                break
            if payload == b"[DONE]":
                self.reader.done()
                continue
            try:
                event = loads(payload)
                if (error := self.reader.error_in(event)) is not None:
                    raise BadEvent(dumps(error), is_error=True)
                has_news = has_news or not self.reader.is_idle(event)
                self._queue(self.reader.feed(self._restore(event) if self._restore else event))
            except MALFORMED as cause:
                raise BadEvent(payload, is_error=False) from cause
        return has_news

    @property
    def keep_alive_in(self) -> float | None:
        """Seconds until one is due. Only a translated stream needs them, as it holds its tool calls back."""
        if self._same or not self.reader.begun:
            return None
        return self._spoke_at + KEEP_ALIVE_S - time.monotonic()

    def take(self) -> bytes:
        """Nothing is given out before the answer has begun, so that another model can still take over."""
        if not self._waiting and (due := self.keep_alive_in) is not None and due <= 0:
            self._waiting = self.writer.keep_alive()
        if not (self.reader.begun and self._waiting):
            return b""
        events, self._waiting, self._spoke_at = self._waiting, [], time.monotonic()
        return self.writer.frames(events)

    def close(self) -> Json:
        """The body that the server would have sent unstreamed."""
        try:
            self._queue(self.reader.close())
            return self.reader.whole()
        except MALFORMED as cause:
            raise BadEvent(b"a stream with no answer in it", is_error=False) from cause

    def ending(self, completion: Completion) -> bytes:
        closing = [] if self._same else self.writer.ending(completion)
        return self.writer.frames([*self._waiting, *closing], last=True)

    def _queue(self, events: list[Json]) -> None:
        deltas = self.reader.take_deltas()
        self.characters += sum(len(thought) + len(text) for thought, text in deltas)
        self._waiting += events if self._same else [e for pair in deltas for e in self.writer.deltas(*pair)]


def encode_reply(client: ClientRequest, writer: Writer, completion: Completion) -> bytes:
    """A whole reply. A client that asked for a stream gets one, all at once."""
    if client.streams:
        reply = completion.reply
        events = [*writer.deltas(reply.reasoning, reply.text), *writer.ending(completion)]
        return writer.frames(events, last=True)
    if completion.protocol != client.wire.protocol or completion.body is None:
        return dumps(writer.whole(completion))
    if completion.verbatim and completion.raw:
        return completion.raw
    try:
        patched = writer.patched(completion, completion.body)
    except MALFORMED:
        patched = None
    return completion.raw if patched is None and completion.raw else dumps(patched or completion.body)
