"""Booking finished calls: learning their sites, and writing counts and recordings. One thread at a time."""

import json
import logging
import sqlite3
import time
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import astuple, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeAlias

from callsite.core.record import CallRecord
from callsite.store import traffic as store
from callsite.store.database import Database, StoreError, storable
from callsite.store.sightings import Sighting, keep_latest, save_sightings
from callsite.store.traffic import SiteRow, Tallies, Tally
from callsite.traffic.discovery.learner import MOST_SITES, OVERFLOW, Example, Learner
from callsite.traffic.discovery.sketch import Sketch, Sketcher
from callsite.traffic.discovery.templates import FREE_FORM, Found, Template
from callsite.traffic.overlap import PromptSampler
from callsite.traffic.recorder import Recorder, expire
from callsite.traffic.records import read_records
from callsite.traffic.roster import Roster
from callsite.traffic.sightings import GATEWAY, Match, match

log = logging.getLogger(__name__)

_REST_PER_LESSON = 100
"""Regrouping waits this many times as long as it took, so it takes at most 1% of a core."""
_EAGER_TRACED = 5000
"""Traced calls are regrouped after each batch at first, and then once in this many."""
_FOLLOWED_RECORDS = 200
_FOLLOWED_TRACED = 1000
_EXPIRY_S = 3600.0
_MOST_MODELS = 300
_BYTES_PER_SIGHTING = 2000
"""A gateway keeps one for each so many bytes of the recording limit, which adds about 4% to it."""
_USUAL_LIMIT = 500e6


class Entry(NamedTuple):
    site: str | Sketch
    day: str
    model: str
    tally: Tally
    call: CallRecord | None = None
    """None when its text is not to be looked at."""
    sighting: Sighting | None = None


_Heard: TypeAlias = tuple[str, Example | None, CallRecord, Sighting | None]


class Ledger:
    """A store that fails is said once, and tried again. Counts wait in memory meanwhile."""

    def __init__(self, folder: Path, record_limit: float | None, keep_days: float | None = None) -> None:
        self.roster = Roster()
        self.learner = Learner()
        self.unfollowed: Mapping[str, tuple[str, str]] | None = None
        """Set to a new object each time."""
        self._saved_unfollowed: object = None
        self._folder = folder
        self._recorder = None if record_limit is None else Recorder(record_limit)
        self._most_sightings = int((record_limit or _USUAL_LIMIT) / _BYTES_PER_SIGHTING)
        self._keep_days, self._next_expiry = keep_days, 0.0
        self._database: Database | None = None
        self._version: int | None = None
        self._saved: dict[str, Found] = {}
        self._counts: dict[str, Tallies] = defaultdict(dict)
        self._changes: list[Callable[[sqlite3.Connection], None]] = []
        self._labels: set[str] = set()
        self._models: set[str] = set()
        self._prompts = PromptSampler()
        self._next_lesson = 0.0
        self._said: set[str] = set()
        self._traced = 0
        self._traced_sites: OrderedDict[tuple[float, int], str | Sketch] = OrderedDict()
        """Of the latest traced calls, whose spans may have overtaken the gateway's own report."""
        self._joined: sqlite3.Connection | None = None
        """While it is set, all is written in its one transaction."""

    def spent_on(self, day: str) -> float:
        with self._tolerated(), self.transaction() as connection:
            return store.spent_on(connection, day)
        return 0.0

    def book(self, entries: Sequence[Entry], *, final: bool = False) -> None:
        matches: dict[Sighting, Match] = {}
        # Opening one also picks up what the user has named or merged.
        with self._tolerated(), self.transaction() as connection:
            matches = match(connection, [each.sighting for each in entries if each.sighting])
        heard = self._enter_once(entries, matches)
        if heard or matches:
            with self._tolerated(), self.transaction(write=True) as connection:
                self._record(connection, heard, matches)
                keep_latest(connection, self._most_sightings)
        if self.learner.has_news and (final or time.monotonic() >= self._next_lesson):
            self._revise()
        if (unfollowed := self.unfollowed) is not None and unfollowed is not self._saved_unfollowed:
            self._changes.append(partial(store.save_unfollowed, routes=unfollowed))
            self._saved_unfollowed = unfollowed
        if self._counts or self._changes or self._saved != self.learner.matcher.sites:
            with self._tolerated():
                self._save()
        if self._keep_days is not None and (final or time.monotonic() >= self._next_expiry):
            self._next_expiry = time.monotonic() + _EXPIRY_S
            with self._tolerated(), self.transaction() as connection:
                expire(connection, self._keep_days)

    def book_traced(self, entries: Mapping[bytes, Entry], *, final: bool = False) -> dict[bytes, bool]:
        """Books those whose keys are new, all or none. Raises `StoreError`.

        Returns those keys, each with whether its call is new too.
        """
        try:
            with self.transaction(write=True) as connection:
                self._joined = connection
                self._save()
                new = {key: entries[key] for key in store.unseen_traces(connection, list(entries))}
                matches = match(connection, [each.sighting for each in new.values() if each.sighting])
                found = {key: each.sighting and matches[each.sighting] for key, each in new.items()}
                counted = [new[key] for key, each in found.items() if not each or each.counts]
                for entry in counted:
                    if entry.sighting and GATEWAY not in entry.sighting.sources:
                        entry.sighting.tally = json.dumps(astuple(entry.tally)[:-2], separators=(",", ":"))
                        self._traced_sites[entry.sighting.time, entry.sighting.content] = entry.site
                while len(self._traced_sites) > _FOLLOWED_TRACED:
                    self._traced_sites.popitem(last=False)
                spent = [(each.day, each.tally.cost) for each in counted]
                self._changes.append(partial(store.add_traced, keys=list(new), spent=spent))
                self._record(connection, self._enter_once(list(new.values()), matches), matches)
                # Going by calls and not by the clock, the same file always gives the same sites.
                before, self._traced = self._traced, self._traced + len(new)
                is_due = before < _EAGER_TRACED or before // _EAGER_TRACED < self._traced // _EAGER_TRACED
                if self.learner.has_news and (final or is_due):
                    self._revise()
                self._save()
        except StoreError:
            self._version = None
            if self._recorder:
                self._recorder.forget_text()
            raise
        finally:
            self._joined = None
        return {key: not each or (each.counts and not each.replaced) for key, each in found.items()}

    def close(self) -> None:
        if self._database:
            self._database.close()

    def say_once(self, topic: str, message: str) -> None:
        if topic not in self._said:
            self._said.add(topic)
            log.warning("%s", message)

    @contextmanager
    def _tolerated(self) -> Iterator[None]:
        try:
            yield
        except StoreError as error:
            if self._recorder:
                self._recorder.forget_text()
            self.say_once("store", f"{error} Calls are still served, but may not be counted or recorded.")

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[sqlite3.Connection]:
        if self._joined:
            yield self._joined
            return
        self._database = self._database or self._open()
        with self._database.transaction() as connection:
            if write:
                connection.execute("BEGIN IMMEDIATE")
            if (version := connection.execute("PRAGMA data_version").fetchone()[0]) != self._version:
                self._adopt(connection)
                self._version = version
            yield connection

    def _open(self) -> Database:
        database = store.open_traffic_store(self._folder, create=True)
        with database.transaction() as connection:
            connection.execute(
                "PRAGMA secure_delete = ON"
            )  # Moving a recording leaves no copy to outlive it.
            discovered = {row.id for row in store.read_sites(connection)}
            for site, calls in store.calls_by_site(connection):
                self.roster.count(site, calls)
                if site not in discovered and site not in (store.SHADOW, OVERFLOW):
                    self._labels.add(site)
        return database

    def _adopt(self, connection: sqlite3.Connection) -> None:
        """Another process has written: the user named a site, or deleted the recordings."""
        stored = {
            row.id: Found(row.id, Template(frozenset(row.constant), row.has_slot, row.evidence), row.name)
            for row in store.read_sites(connection)
        }
        theirs = {key: site for key, site in stored.items() if site != self._saved.get(key)}
        if theirs:
            self.learner.adopt((self.learner.matcher.sites | theirs).values())
        self._saved = stored

    def _enter_once(self, entries: Sequence[Entry], matches: Mapping[Sighting, Match]) -> list[_Heard]:
        """Counts each call by its fullest report, and returns those to record."""
        heard = []
        for entry in entries:
            found = matches.get(entry.sighting) if entry.sighting else None
            if found and found.replaced:
                self._take_back(found.replaced, entry)
            elif found and not found.counts:
                kept = found.kept
                if kept.id is None or kept.record is not None or not (self._recorder and entry.call):
                    continue
                # It was counted and not recorded. Only its text is new: a trace does not know what answered.
                call, kept.record = replace(entry.call, model=kept.model, cause=kept.cause), 0
                entry = Entry(kept.site or entry.site, entry.day, kept.model, Tally(), call, kept)
            if (each := self._enter(entry)) and self._recorder:
                heard.append(each)
        return heard

    def _take_back(self, traced: Sighting, better: Entry) -> None:
        assert traced.tally is not None
        day, tally = time.strftime("%Y-%m-%d", time.localtime(traced.time)), Tally()
        tally.add(Tally(*json.loads(traced.tally)), -1)
        self._enter(Entry(self._sketch_of(traced, better), day, traced.model, tally))
        self._changes.append(partial(store.add_traced, keys=(), spent=[(day, tally.cost)]))
        if traced.record:
            self._changes.append(partial(store.mark_replaced, record=traced.record, time=traced.time))

    def _sketch_of(self, traced: Sighting, better: Entry) -> str | Sketch:
        """It leads to wherever regrouping has moved the call. A trace that drops a schema has its own."""
        if site := self._traced_sites.get((traced.time, traced.content)):
            return site
        calls = [better.call] if better.call else []
        with self._tolerated(), self.transaction() as connection:
            calls += [
                each for each in read_records(connection, [traced.record or 0]) if each.time == traced.time
            ]
        return (Sketcher().of(calls[-1].request) if calls else None) or better.site

    def _enter(self, entry: Entry) -> _Heard | None:
        if isinstance(entry.site, Sketch):
            site, example = self._learn(entry.site)
        else:
            site, example = self._label(entry.site), None
        self.roster.count(site)
        key = (entry.day, self._model(entry.model))
        _add(self._counts[site], key, entry.tally)
        if example:
            _add(example.tallies, key, entry.tally)
        if entry.call is None:
            return None
        if overlap := self._prompts.compare(site, entry.call):
            self._changes.append(
                partial(store.add_overlap, site=site, length=overlap[0], stranded=overlap[1])
            )
        return site, example, entry.call, entry.sighting

    def _learn(self, sketch: Sketch) -> tuple[str, Example | None]:
        if (found := self.learner.add(sketch))[0] != OVERFLOW:
            return found
        sites = self.learner.matcher.sites
        weak = self.roster.weakest(key for key, site in sites.items() if not site.name and key != FREE_FORM)
        if not weak:
            return found
        for site in weak:
            self._retire(site, OVERFLOW)
        self.learner.adopt(site for site in sites.values() if site.id not in weak)
        return self.learner.add(sketch)

    def _label(self, name: str) -> str:
        name = storable(name)
        if name in self._labels or name in self.roster.known or name in (store.SHADOW, OVERFLOW):
            return name
        if len(self._labels) >= MOST_SITES:
            if not (weak := self.roster.weakest(self._labels - self._names_in_use())):
                return OVERFLOW
            for site in weak:
                self._labels.remove(site)
                self._retire(site, OVERFLOW)
        self._labels.add(name)
        return name

    def _names_in_use(self) -> set[str]:
        """A client may also send the id or the name of a site that was discovered."""
        return {name for site in self.learner.matcher.sites.values() for name in (site.id, site.label)}

    def _model(self, name: str) -> str:
        """Clients choose these names too."""
        if name not in self._models:
            if len(self._models) >= _MOST_MODELS:
                return OVERFLOW
            self._models.add(name)
        return storable(name)

    def _record(
        self, connection: sqlite3.Connection, heard: list[_Heard], matches: Mapping[Sighting, Match]
    ) -> None:
        if heard and self._recorder:
            self._write(connection, heard, self._recorder)
        save_sightings(connection, list(dict.fromkeys(each.kept for each in matches.values())))

    def _write(self, connection: sqlite3.Connection, heard: list[_Heard], recorder: Recorder) -> None:
        ids = recorder.write(connection, [(site, call) for site, _, call, _ in heard])
        for record, (_, example, _, sighting) in zip(ids, heard, strict=True):
            if sighting:
                sighting.record = record
            if record and example and len(example.records) < _FOLLOWED_RECORDS:
                example.records.append(record)
        if recorder.is_full:
            self.say_once(
                "limit",
                f"Recording has reached its limit of {recorder.limit / 1e6:g} MB, and now goes on only for "
                "sites with less than their share. Calls are still counted. Raise max_mb under "
                "[gateway.record], or run `callsite sites forget`.",
            )

    def _retire(self, site: str, heir: str) -> None:
        for key, tally in self._counts.pop(site, {}).items():
            _add(self._counts[heir], key, tally)
        self._changes.append(partial(store.retire_site, site=site, heir=heir))
        self.roster.count(heir, self.roster.drop(site))
        self._prompts.forget(site)

    def _revise(self) -> None:
        started = time.thread_time()
        revision = self.learner.revise()
        self._next_lesson = time.monotonic() + (time.thread_time() - started) * _REST_PER_LESSON
        for example, old, new in revision.moved:
            calls = sum(tally.calls for tally in example.tallies.values())
            self.roster.count(old, -calls)
            self.roster.count(new, calls)
            for key, tally in example.tallies.items():
                _add(self._counts[old], key, tally, -1)
                _add(self._counts[new], key, tally)
            if example.records:
                self._changes.append(partial(store.move_records, ids=list(example.records), site=new))
        for site, heir in revision.retired.items():
            self._retire(site, heir)

    def _save(self) -> None:
        with self.transaction(write=True) as connection:
            sites = self.learner.matcher.sites
            for change in self._changes:
                change(connection)
            for name, tallies in self._counts.items():
                store.add_counts(connection, name, tallies)
            for site in sites.values():
                if site != self._saved.get(site.id):
                    made = site.template
                    row = SiteRow(site.id, site.name, sorted(made.constant), made.has_slot, made.evidence)
                    store.save_site(connection, row)
        self._saved, self._counts, self._changes = dict(sites), defaultdict(dict), []


def tally_of(call: CallRecord) -> Tally:
    usage, answered = call.reply.usage, call.status == 200 and not call.superseded
    return Tally(
        calls=not call.superseded,
        failed=not call.superseded and not answered,
        input_tokens=usage.input_tokens if usage else 0,
        output_tokens=usage.output_tokens if usage else 0,
        uncounted=answered and usage is None,
        cost=call.cost or 0.0,
        unpriced=answered and call.cost is None,
        first=call.time,
        last=call.time,
    )


def _add(tallies: Tallies, key: tuple[str, str], tally: Tally, sign: int = 1) -> None:
    if key not in tallies:
        tallies[key] = Tally()
    tallies[key].add(tally, sign)
