"""The sites that the gateway has seen, as the user sees and names them."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from itertools import permutations
from pathlib import Path
from typing import TYPE_CHECKING

from callsite.config.schema import check_name
from callsite.core.errors import CallsiteError, suggest
from callsite.core.text import count
from callsite.store import traffic as store
from callsite.store.recordings import read_state
from callsite.store.traffic import Tally
from callsite.traffic.discovery.learner import OVERFLOW
from callsite.traffic.discovery.pieces import is_instruction, weight
from callsite.traffic.discovery.templates import FREE_FORM

if TYPE_CHECKING:
    from callsite.traffic.audits.savings import Savings

EMBEDDINGS, UNREAD = "(embeddings)", "(unread)"
"""Where calls are counted that are not chats."""

_DAY_S = 86_400
_WORTH_CACHING_TOKENS = 200
_WORTH_CACHING_SHARE = 0.2
_MOSTLY = 0.9


@dataclass
class SeenSite:
    name: str
    keys: list[str] = field(default_factory=list)
    """What its calls are counted under."""
    templates: list[str] = field(default_factory=list)
    """Those keys that are discovered templates, and not names that a client gave."""
    named: bool = True
    tally: Tally = field(default_factory=Tally)
    models: Counter[str] = field(default_factory=Counter)
    by_model: dict[str, Tally] = field(default_factory=lambda: defaultdict(Tally))
    asked_for: Counter[str] = field(default_factory=Counter)
    """The models that its recorded calls would have gone to with no route."""
    unfollowed: str | None = None
    """Why its route is not being followed."""
    withdrawn: str | None = None
    savings: "Savings | None" = None
    recorded: int = 0
    compared: int = 0
    stranded: int = 0
    extends: str | None = None
    """The site whose whole prompt this one has, with a little more."""

    @property
    def cost(self) -> float | None:
        return None if self.tally.unpriced else max(self.tally.cost, 0.0)

    @property
    def saved(self) -> float | None:
        """By its routes so far, less what audits and shadows cost. None if that is unknown."""
        if self.savings is None:
            return 0.0
        usual = self.by_model.get(self.savings.reference or "")
        answered = usual.calls - usual.failed if usual and not usual.unpriced else 0
        return self.savings.net(usual.cost / answered if usual and answered > 0 else None)

    @property
    def cacheable_tokens(self) -> int | None:
        """Input tokens a call that stay the same, but stand after something that changes. None if few."""
        counted = self.tally.calls - self.tally.failed - self.tally.uncounted
        if not self.compared or counted <= 0:
            return None
        share = min(self.stranded / self.compared, 1.0)
        tokens = round(share * self.tally.input_tokens / counted)
        return tokens if tokens >= _WORTH_CACHING_TOKENS and share >= _WORTH_CACHING_SHARE else None


@dataclass
class Seen:
    sites: dict[str, SeenSite]
    """The most expensive first."""
    span_s: float
    days: float
    """What calls are divided by to give a day's. Never under 1: a few minutes say nothing of the rest."""
    over_limit: int = 0
    """The calls that recording had no room for."""

    @property
    def limit_note(self) -> str | None:
        if not self.over_limit:
            return None
        return (
            f"Recording has reached its size limit, and lacks {count(self.over_limit, 'call')}. Raise max_mb "
            "under [gateway.record], or run `callsite sites forget`."
        )

    def calls_per_day(self, site: SeenSite) -> float:
        return site.tally.calls / self.days

    def share_of_spend(self, site: SeenSite) -> float | None:
        """Of the cost that is known."""
        total = sum(each.tally.cost for each in self.sites.values())
        known = site.cost is not None or site.tally.cost > 0
        return max(site.tally.cost, 0.0) / total if known and total > 0 else None

    def find(self, name: str) -> SeenSite:
        if name not in self.sites:
            raise CallsiteError(f'The gateway has seen no site "{name}". {suggest(name, self.sites)}')
        return self.sites[name]


@contextmanager
def reading(folder: Path) -> Iterator[sqlite3.Connection]:
    with (
        closing(store.open_traffic_store(folder, create=False)) as database,
        database.transaction() as opened,
    ):
        yield opened


def read_seen(connection: sqlite3.Connection) -> Seen:
    templates = {row.id: row for row in store.read_sites(connection)}
    recorded, overlap = store.count_records(connection), store.read_overlap(connection)
    counts = defaultdict(list)
    days, whole = set(), Tally()
    for key, day, model, tally in store.read_counts(connection):
        if key != store.SHADOW:
            counts[key].append((model, tally))
            days.add(day)
            whole.add(tally)
    sites: dict[str, SeenSite] = {}
    for key in dict.fromkeys([*templates, *counts]):
        name = (templates[key].name if key in templates else None) or key
        site = sites.setdefault(name, SeenSite(name))
        site.keys.append(key)
        if key in templates:
            site.templates.append(key)
            site.named = templates[key].name is not None
        for model, tally in counts[key]:
            site.tally.add(tally)
            site.models[model] += tally.calls
            site.by_model[model].add(tally)
        site.recorded += recorded.get(key, 0)
        length, stranded = overlap.get(key, (0, 0))
        site.compared += length
        site.stranded += stranded
    used = [site for site in sites.values() if site.tally.calls > 0]
    used.sort(key=lambda site: (-round(site.tally.cost, 9), -site.tally.input_tokens, site.name))
    _find_extensions(used, templates)
    span_s = max(whole.last - whole.first, 0.0)
    days_seen = max(1.0, min(span_s / _DAY_S, len(days)))
    return Seen({site.name: site for site in used}, span_s, days_seen, read_state(connection).over_limit)


def _find_extensions(sites: list[SeenSite], templates: dict[str, store.SiteRow]) -> None:
    """One more sentence may be another task, or an optional section. Only the user can say."""
    prompts = [
        (site, frozenset(filter(is_instruction, templates[key].constant)))
        for site in sites
        for key in site.templates
    ]
    for (site, longer), (other, shorter) in permutations(prompts, 2):
        undecided = not (site.named and other.named)
        if undecided and shorter < longer and weight(shorter) >= _MOSTLY * weight(longer):
            site.extends = other.name


def name_site(connection: sqlite3.Connection, site: str, name: str) -> None:
    """`site` may also be one id within a merged site, which takes it out again."""
    try:
        check_name(name)
    except ValueError as error:
        raise CallsiteError(str(error)) from None
    seen = read_seen(connection)
    inside = [site for each in seen.sites.values() if site in each.templates and site not in seen.sites]
    ids = inside or _templates(seen.find(site))
    if name != site and name in seen.sites:
        raise CallsiteError(
            f'There is already a site "{name}". To join them, run `callsite sites merge {site} {name}`.'
        )
    if name != site and name in (FREE_FORM, OVERFLOW):
        raise CallsiteError(f'"{name}" is kept for calls that fit no template. Choose another name.')
    store.name_sites(connection, ids, name)


def merge_sites(connection: sqlite3.Connection, sites: Sequence[str], into: str) -> None:
    seen = read_seen(connection)
    ids = [each for site in sites if site != into for each in _templates(seen.find(site))]
    ids += seen.find(into).templates
    if FREE_FORM in ids and len(set(ids)) > 1:
        raise CallsiteError(
            f'"{FREE_FORM}" holds every call that has no template, so the merged site would take unrelated '
            "calls too. Send the site's name in the X-Callsite header of the calls that belong to it."
        )
    store.name_sites(connection, ids, into)


def _templates(site: SeenSite) -> list[str]:
    if not site.templates:
        raise CallsiteError(
            f'"{site.name}" was not discovered, so it cannot be renamed or merged here. Change it where '
            "it is given: in the X-Callsite header, as the request's model, or in the config."
        )
    return site.templates


def describe_span(seconds: float) -> str:
    for unit, size in (("days", _DAY_S), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return "under 2 minutes"
