"""Booking the calls in rows of traces, a batch at a time, and accounting for every row."""

import hashlib
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from callsite.config.schema import Config
from callsite.core.errors import CallsiteError
from callsite.core.record import CallRecord
from callsite.core.text import count
from callsite.store.files import STATE_FOLDER
from callsite.store.traffic import Tally
from callsite.traffic.discovery.sketch import Sketcher
from callsite.traffic.ledger import Entry, Ledger, tally_of
from callsite.traffic.sightings import sighting_of
from callsite.traffic.traces.files import read_rows, reader_of
from callsite.traffic.traces.records import RecordMaker
from callsite.traffic.traces.traced import NOT_A_CALL, UNKNOWN_FORMAT, Skipped, TracedCall
from callsite.wire.codec import MALFORMED

_BATCH_CALLS = 500
_BATCH_CHARACTERS = 8_000_000
_MALFORMED = "a field is missing, or is not as its format defines it"


@dataclass
class Summary:
    imported: int = 0
    known: int = 0
    also_seen: int = 0
    """Calls that the gateway or another tracer has reported too."""
    notes: Counter[str] = field(default_factory=Counter)
    """How many of the imported calls each remark is true of."""
    skipped: Counter[str] = field(default_factory=Counter)
    places: dict[str, str] = field(default_factory=dict)
    """Where each reason for skipping first came up."""

    @property
    def problems(self) -> dict[str, int]:
        return {reason: rows for reason, rows in self.skipped.most_common() if reason != NOT_A_CALL}

    def lines(self) -> Iterator[str]:
        known = f", and passed over {self.known:,} imported before" if self.known else ""
        yield f"Imported {count(self.imported, 'call')}{known}."
        if self.also_seen:
            yield f"  {self.also_seen:,} more had come through the gateway or another trace, and count once."
        yield from (f"  {calls:,} {note}." for note, calls in self.notes.most_common())
        for reason, rows in self.skipped.most_common():
            place = "" if reason == NOT_A_CALL else f" First at {self.places[reason]}."
            yield f"Left out {rows:,}: {reason}.{place}"


class Importer:
    """`book` stores the entries whose keys are new, and says of each whether its call is new too."""

    def __init__(self, config: Config, book: Callable[[Mapping[bytes, Entry]], dict[bytes, bool]]) -> None:
        self._maker, self._sketcher, self._book = RecordMaker(config), Sketcher(), book

    def take(self, rows: Iterable[tuple[str, Any]], summary: Summary, label: str) -> None:
        batch: dict[bytes, Entry] = {}
        notes: dict[bytes, list[str]] = {}
        size, now = 0, time.time()
        for number, (place, row) in enumerate(rows):
            try:
                key, entry, remarks = self._entry(row, number, now)
            except (Skipped, *MALFORMED) as error:
                reason = str(error) if isinstance(error, Skipped) else _MALFORMED
                summary.skipped[reason] += 1
                summary.places.setdefault(reason, f"{label}, {place}")
                continue
            summary.known += key in batch
            batch.setdefault(key, entry)
            notes.setdefault(key, remarks)
            size += len(str(entry.call and (entry.call.request, entry.call.reply.text)))
            if len(batch) >= _BATCH_CALLS or size >= _BATCH_CHARACTERS:
                self._flush(batch, notes, summary)
                batch, notes, size = {}, {}, 0
        if batch:
            self._flush(batch, notes, summary)

    def _entry(self, row: Any, number: int, now: float) -> tuple[bytes, Entry, list[str]]:
        if isinstance(row, Skipped):
            raise row
        if isinstance(row, CallRecord):
            traced, call = None, self._maker.priced(row)
            identity = repr((call.time, call.request.messages, call.reply.text))
        elif read := reader_of(row, number):
            traced = read(row)
            identity, call = traced.id, self._maker.record(traced, now)
        else:
            raise Skipped(UNKNOWN_FORMAT)
        if (site := call.site or self._sketcher.of(call.request)) is None:
            raise Skipped(_MALFORMED)
        key = hashlib.blake2b(identity.encode(errors="replace"), digest_size=16).digest()
        day = time.strftime("%Y-%m-%d", time.localtime(call.time))
        tally = tally_of(call)
        if traced:
            whole = not (traced.may_lack_schema or traced.may_lack_settings)
            sighting = sighting_of(call, None, traced.tracer, timed=traced.time is not None, whole=whole)
        else:
            sighting = sighting_of(call, call.site)
        return key, Entry(site, day, call.model or "", tally, call, sighting), _notes(traced, tally)

    def _flush(self, batch: dict[bytes, Entry], notes: dict[bytes, list[str]], summary: Summary) -> None:
        new = self._book(dict(sorted(batch.items(), key=lambda pair: pair[1].tally.first)))
        summary.imported += sum(new.values())
        summary.also_seen += len(new) - sum(new.values())
        summary.known += len(batch) - len(new)
        summary.notes.update(note for key in new if new[key] for note in notes[key])


def _notes(traced: TracedCall | None, tally: Tally) -> list[str]:
    remarks = {
        "had failed": tally.failed,
        "have no cost: the price or the token counts are unknown": tally.unpriced,
        "have no time, and count as made now": traced and traced.time is None,
        "asked for JSON, and these traces do not keep a schema. Routes will pass over calls that set "
        "one: use `callsite serve --record`, or trace with Traceloop": traced and traced.may_lack_schema,
        "were answered with thinking or in JSON, and these traces keep neither `thinking` nor a schema. "
        "Routes will pass over calls that set one: use `callsite serve --record`, or trace with "
        "OpenInference": traced and traced.may_lack_settings,
    }
    return [remark for remark, holds in remarks.items() if holds]


def import_traces(files: Iterable[Path], folder: Path, config: Config) -> Summary:
    summary = Summary()
    with closing(Ledger(folder, config.gateway.record.max_mb * 1e6)) as ledger:
        ledger.roster.known = config.sites
        importer = Importer(config, ledger.book_traced)
        for file in files:
            if file.resolve().parent == (folder / STATE_FOLDER).resolve():
                raise CallsiteError(f"{file}: it is this project's own store. Give another machine's.")
            importer.take(read_rows(file), summary, str(file))
        if summary.imported or summary.also_seen:
            ledger.book_traced({}, final=True)
    return summary
