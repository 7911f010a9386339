"""The part that runs on the event loop. It only matches and queues; a thread does the rest."""

import asyncio
import logging
import os
import threading
import time
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from callsite.config.schema import Config
from callsite.core.chat import Request
from callsite.core.days import Today
from callsite.core.record import CallRecord
from callsite.store.sightings import Sighting
from callsite.store.traffic import SHADOW, Tally
from callsite.traffic.books import Books, Unfollowed
from callsite.traffic.discovery.learner import MOST_SITES
from callsite.traffic.discovery.sketch import Sketch, Sketcher
from callsite.traffic.discovery.templates import Matcher
from callsite.traffic.ledger import Entry, tally_of
from callsite.traffic.sightings import sighting_of

log = logging.getLogger(__name__)

FLUSH_S = 0.4
_SAMPLE_BYTES = 500_000
_FLUSH_BYTES = 2_000_000
_MOST_BYTES = 256_000_000
"""Of calls that wait to be recorded. A burst of photos needs this much for a moment."""
_MOST_ENTRIES = 10_000
_UNREADABLE = "malformed"


class Tracker:
    is_audited = True
    """Whether the gateway makes shadow and audit calls."""

    def __init__(self, folder: Path, config: Config, *, record: bool, books: Books | None = None) -> None:
        """A worker has its supervisor's `books`."""
        self._owns_books = books is None
        self._books = Books(folder, config.gateway.record, record=record) if books is None else books
        self.note_sites(config.sites)
        self._unfollowed: Unfollowed | None = None
        self._noted: Unfollowed | None = None
        self._said: set[str] = set()
        self._sketcher = Sketcher()
        self._record = record
        self._today = Today()
        self.spent_before = self._books.spent_on(str(self._today()))
        """Dollars that earlier processes spent today, shadow calls included."""
        self._queue: list[Entry] = []
        self._queued_bytes = 0
        self._lock = threading.Lock()
        self._version, self._matcher = 0, Matcher()
        self._follow_sites()
        self._wake = threading.Event()
        self._closing = False
        self._thread = threading.Thread(target=self._work, name="callsite-traffic", daemon=True)
        self._thread.start()

    def identify(self, request: Request) -> tuple[str | None, Sketch | None]:
        """The site that the prompt belongs to, and its sketch, which `observe` need not make again."""
        sketch = self._sketcher.of(request)
        return self._site_for(sketch) if sketch else None, sketch

    def _site_for(self, sketch: Sketch) -> str | None:
        matcher = self._matcher
        site, certain = matcher.match(sketch)
        if site:
            return site.label if certain else None
        # The id that it is about to be given, which no route can have yet.
        return matcher.new_id(sketch.instructions) if len(matcher.sites) < MOST_SITES else None

    def tells_apart(self, call: Sketch, others: Sequence[Sketch]) -> bool:
        """Whether the call is of one site that has been seen, and the others of another."""
        match = self._matcher.match
        if (site := match(call)[0]) is None:
            return False
        labels = (found.label for each in others if (found := match(each)[0]))
        return next(labels, site.label) != site.label and site.label not in labels

    def observe(self, call: CallRecord, sketch: Sketch | None = None) -> None:
        """Never raises or blocks."""
        labelled = call.site if call.found_by != "prompt" else None
        site = labelled or sketch or self._sketcher.of(call.request) or _UNREADABLE
        kept = None if call.superseded or site is _UNREADABLE or call.found_by == "path" else call
        sighting = sighting_of(kept, labelled) if kept else None
        self._enqueue(site, call.model or "", tally_of(call), kept, sighting)

    def count_copy(self, model: str, cost: float) -> None:
        """A shadow's or an audit's call counts as spend, and belongs to no site."""
        now = time.time()
        self._enqueue(SHADOW, model, Tally(cost=cost, first=now, last=now), None, None)

    def take_spans(self, spans: Sequence[Any], config: Config) -> dict[str, int]:
        """Blocks until they are stored, or raises `StoreError`. Returns how many were left out, and why."""
        return self._books.take_spans(spans, config)

    def note_sites(self, names: Collection[str]) -> None:
        """Those of the config and the routes. They are counted apart, however many others there are."""
        self._known = names

    def note_unfollowed(self, routes: Unfollowed) -> None:
        """All those that are not being followed now."""
        self._unfollowed = routes

    async def close(self) -> None:
        self._closing = True
        self._wake.set()
        await asyncio.to_thread(self._thread.join)

    def _enqueue(
        self, site: str | Sketch, model: str, tally: Tally, call: CallRecord | None, sighting: Sighting | None
    ) -> None:
        if not self._record and self._queued_bytes > _SAMPLE_BYTES:
            call = None  # Its text would only be compared with the last, and a sample does for that.
        size = call.size if call else 0
        with self._lock:
            if self._queued_bytes > _MOST_BYTES or len(self._queue) >= _MOST_ENTRIES:
                call = None
                self._say_once("Calls are arriving faster than they can be stored, so some go unrecorded.")
            if len(self._queue) < _MOST_ENTRIES:
                self._queue.append(Entry(site, str(self._today()), model, tally, call, sighting))
                self._queued_bytes += size if call else 0
        if self._queued_bytes > _FLUSH_BYTES and not self._wake.is_set():
            self._wake.set()

    def _work(self) -> None:
        final = False
        while not final:
            self._wake.wait(FLUSH_S)
            self._wake.clear()
            final = self._closing
            try:
                self._flush(final=final)
            except Exception as error:  # noqa: BLE001 - no call, however odd, may end the counting
                self._say_once(f"Some calls could not be counted ({type(error).__name__}).")
        if self._owns_books:
            self._books.close()

    def _flush(self, *, final: bool = False) -> None:
        with self._lock:
            entries, self._queue, self._queued_bytes = self._queue, [], 0
        if (unfollowed := self._unfollowed) is not None and unfollowed is not self._noted:
            self._books.note_unfollowed(os.getpid(), unfollowed)
            self._noted = unfollowed
        self._books.book(entries, set(self._known), final)
        self._follow_sites()

    def _follow_sites(self) -> None:
        if changed := self._books.sites_since(self._version):
            self._version, self._matcher = changed[0], Matcher(changed[1])

    def _say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            log.warning("%s", message)
