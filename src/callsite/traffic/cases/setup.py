"""Bringing a project up to date with its traffic: names, cases, call rates and models to try.

It remembers what it has written, so that what the user has since changed or deleted stays that way.
"""

import contextlib
import sqlite3
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from callsite.config.editing import with_value
from callsite.config.load import load_config
from callsite.core.errors import CallFailed
from callsite.core.model import DEFAULT_NUM_CTX, Model
from callsite.core.text import count
from callsite.learning.answers import is_fixed_set
from callsite.learning.split import cases_wanted
from callsite.models.registry import is_self_hosted
from callsite.routing.servers import bare
from callsite.store.database import Database
from callsite.store.files import write_file
from callsite.store.notes import read_note, save_note
from callsite.store.traffic import read_offered, record_ids
from callsite.traffic.cases import candidates
from callsite.traffic.cases.candidates import Needs, Offer
from callsite.traffic.cases.names import name_sites
from callsite.traffic.cases.project import (
    NO_THINKING,
    SITES_COMMENT,
    CaseWriter,
    Written,
    may_think_unasked,
    rate_basis,
)
from callsite.traffic.cases.redact import Redactor
from callsite.traffic.cases.references import References
from callsite.traffic.discovery.templates import FREE_FORM
from callsite.traffic.records import read_records
from callsite.traffic.sites import Seen, SeenSite, read_seen, reading

MOST_CASES = 1000
LEAST_CALLS = 30
"""With fewer, a site's template may still change, and making its cases would fix it as it stands."""
_NOTE = "optimize"


@dataclass
class History:
    """What earlier runs of `optimize` did."""

    rates: dict[str, float] = field(default_factory=dict)
    """Each site that it has set up, with the `calls_per_day` that it last worked out."""
    suggested: dict[str, list[str]] = field(default_factory=dict)
    """By site, each `provider:name` that it has suggested."""
    spent_usd: float = 0.0
    unpriced_calls: int = 0
    redacts: bool = False

    @classmethod
    def read(cls, folder: Path) -> "History":
        with contextlib.closing(Database(folder, create=False)) as database:
            return cls(**read_note(database, _NOTE) or {})

    def save(self, folder: Path) -> None:
        with contextlib.closing(Database(folder, create=True)) as database:
            save_note(database, _NOTE, asdict(self))


@dataclass
class Setup:
    seen: Seen
    notes: list[str]
    """What the user should know, each with the site or model that it is about."""


def set_up(path: Path, *, most: int | None, redact: bool | None) -> Setup:
    """With `redact` None, it redacts if it did last time."""
    history, notes = History.read(path.parent), []
    if redact not in (None, history.redacts):
        history.redacts = bool(redact)
        history.save(path.parent)
    configured = load_config(path).sites
    with reading(path.parent) as connection:
        seen = read_seen(connection).sites.values()
        young = [each for each in seen if 0 < each.recorded < LEAST_CALLS and each.name not in configured]
        waiting = {each.name for each in young}
        name_sites(connection, {*configured, *history.rates, *waiting})
        connection.commit()
        writer = CaseWriter(path, connection, Redactor(()) if history.redacts else None, optimizing=True)
        for site in writer.choose(()):
            if site.name in waiting:
                continue
            if site.name == FREE_FORM and site.name not in configured:
                notes.append(
                    f"{FREE_FORM}: left out, as its {site.tally.calls:,} calls share no prompt by which"
                    " a route could know them. Send a site's name in their X-Callsite header."
                )
            elif site.name in configured or site.name not in history.rates:
                lines = writer.write(site, most or _cases_wanted(connection, site))
                notes += [f"{site.name}: {each.strip()}" if each[0] == " " else each for each in lines]
        notes += _retire_renamed(path, connection, writer.seen, history)
    if young:
        notes.append(
            f"Left out, with under {LEAST_CALLS} recorded calls each: {count(len(young), 'site')} and"
            f" {count(sum(each.recorded for each in young), 'call')} in all. `callsite sites` lists them."
        )
    suggester = _Suggester(path, history)
    try:
        for name, written in writer.written.items():
            if name in configured:
                _follow_rate(path, name, configured[name].calls_per_day, written, history, writer.seen)
            history.rates[name] = written.calls_per_day
            suggester.suggest(name, written, is_new=name not in configured)
    finally:
        history.save(path.parent)
    return Setup(writer.seen, [*notes, *suggester.notes])


def _retire_renamed(path: Path, connection: sqlite3.Connection, seen: Seen, history: History) -> list[str]:
    """The calls of a site that was renamed or merged now count under its new name, and not twice."""
    notes = []
    for name, section in load_config(path).sites.items():
        is_ours = section.calls_per_day and section.calls_per_day == history.rates.get(name)
        if is_ours and name not in seen.sites and read_offered(connection, name):
            history.rates[name] = 0.0
            keys = ("sites", name, "calls_per_day")
            write_file(path, with_value(path, keys, 0.0, "Its calls now count under another site."))
            notes.append(f"{name}: its calls now count under another site. You can delete [sites.{name}].")
    return notes


def _cases_wanted(connection: sqlite3.Connection, site: SeenSite) -> int:
    """A student can be proven on more of its calls, the more cases it has."""
    if (wanted := cases_wanted(site.recorded)) <= MOST_CASES:
        return MOST_CASES
    ids = record_ids(connection, site.keys)
    sample = read_records(connection, ids[:: max(len(ids) // MOST_CASES, 1)])
    return wanted if is_fixed_set(each.reply for each in sample if each.status == 200) else MOST_CASES


def _follow_rate(
    path: Path, name: str, in_config: float | None, written: Written, history: History, seen: Seen
) -> None:
    """A rate that the user has set stays."""
    if in_config == history.rates.get(name) != written.calls_per_day:
        keys = ("sites", name, "calls_per_day")
        write_file(path, with_value(path, keys, written.calls_per_day, rate_basis(seen)))


class _Suggester:
    def __init__(self, path: Path, history: History) -> None:
        self._path, self._history = path, history
        self._references = References(path)
        self._hosted: dict[Hashable, list[Offer]] = {}
        self._local: list[Offer] | None = None
        self.notes: list[str] = []

    def suggest(self, site: str, written: Written, *, is_new: bool) -> None:
        """The cheaper models that the site has, or has had, count towards its number."""
        models = [section.build(name) for name, section in self._references.config.models.items()]
        if (reference := next((each for each in models if each.name == written.reference), None)) is None:
            return
        needs, before = Needs.of(written.cases), self._history.suggested.setdefault(site, [])
        tried = [
            each for each in models if not each.judge_only and (each.sites is None or site in each.sites)
        ]
        had = {*before, *(each.model for each in tried if candidates.is_cheaper(each, reference, needs))}
        had_local = sum(is_self_hosted(Model(name=spec, model=spec)) for spec in had)
        chosen: list[Offer] = []
        if (room := candidates.MOST_HOSTED - (len(had) - had_local)) > 0:
            cheaper = candidates.cheaper_offers(self._hosted_beside(reference), reference, needs)
            chosen += list(_without(cheaper, had))[:room]
        if (room := candidates.MOST_LOCAL - had_local) > 0 and not is_self_hosted(reference):
            self._local = candidates.local_offers() if self._local is None else self._local
            chosen += list(_without((each for each in self._local if each.fits(needs)), had))[:room]
        for offer in chosen:
            self._add(site, offer.model, reference, needs, models)
            before.append(offer.model.model)
        section = self._references.config.sites[site]
        if is_new and not section.variants and any(may_think_unasked(each.model) for each in chosen):
            self._set(("sites", site, "variants"), {NO_THINKING: {"thinking": False}})

    def _hosted_beside(self, reference: Model) -> list[Offer]:
        if reference.server not in self._hosted:
            try:
                self._hosted[reference.server] = candidates.hosted_offers(reference)
            except CallFailed as failure:
                self._hosted[reference.server] = []
                self.notes.append(
                    f"{reference.name}: its server suggests no models. {failure} To try one anyway, add a"
                    f" [models.NAME] table to {self._path}."
                )
        return self._hosted[reference.server]

    def _add(self, site: str, model: Model, reference: Model, needs: Needs, models: Sequence[Model]) -> None:
        is_local = is_self_hosted(model)
        for held in models:
            holds = not is_local or (held.num_ctx or DEFAULT_NUM_CTX) >= needs.context
            if (held.server, bare(held.model_id)) == (model.server, model.model_id) and holds:
                if held.sites is not None and site not in held.sites:
                    self._set(("models", held.name, "sites"), [*held.sites, site])
                return
        settings, comments = self._references.server_of(model.model, reference.name), {"sites": SITES_COMMENT}
        if is_local:
            settings = {"base_url": model.base_url, "price": {"input": 0.0, "output": 0.0}}
            comments["price"] = "To count your hardware, write { per_hour = DOLLARS }."
            if needs.context > DEFAULT_NUM_CTX:
                settings["num_ctx"] = needs.context
        self._references.add(model.model, settings | {"sites": [site]}, comments)

    def _set(self, keys: Sequence[str], value: Any) -> None:
        write_file(self._path, with_value(self._path, keys, value))
        self._references.config = load_config(self._path)


def _without(offers: Iterable[Offer], specs: set[str]) -> Iterator[Offer]:
    return (each for each in offers if each.model.model not in specs)
