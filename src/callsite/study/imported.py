"""Setting imported sites and models beside the configured ones."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

from callsite.core.case import Case
from callsite.core.chat import Reply, ToolCall, Usage
from callsite.core.results import Cell, ModelInfo, Observation, Results, SiteResults
from callsite.core.score import Score, Scorer
from callsite.core.site import Site
from callsite.core.text import count
from callsite.scoring.registry import BUILT_IN
from callsite.store.database import Database
from callsite.store.imported import Record, SiteRow, read_records, read_sites
from callsite.study.keys import case_key, digest

_NO_SCORER = Scorer(name="unknown", grade=lambda answer, case: Score(passed=None), version="1")
_MOST_NAMED = 5
_STAND_IN = "the system prompt is a stand-in, not the one that the imported models had"


@dataclass(frozen=True, kw_only=True)
class ImportedSite(Site):
    """Its `cases` are those that can be run. The rest, in `row`, have only imported answers."""

    row: SiteRow

    @property
    def has_stand_in(self) -> bool:
        return bool(self.cases) and self.system is not None and self.system == self.row.system


def run_notes(sites: Iterable[Site]) -> list[str]:
    """What someone who runs these sites should know about the imported ones."""
    imported = [site for site in sites if isinstance(site, ImportedSite)]
    notes = []
    if skipped := sum(len(site.row.cases) - len(site.cases) for site in imported):
        notes.append(
            f"Skipping {count(skipped, 'imported case')} with a withheld prompt, no key or no scorer."
        )
    if names := ", ".join(site.name for site in imported if site.has_stand_in):
        notes.append(f"At {names}, {_STAND_IN}. For a fair comparison, set system under [sites.NAME].")
    return notes


def is_runnable(case: Case) -> bool:
    return case.expected is not None and (case.prompt is not None or case.messages is not None)


def _beside(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name = f"imported:{name}"
    return name


def imported_sites(folder: Path, taken: Collection[str] = ()) -> dict[str, Site]:
    """A name that the config has taken gets a prefix: other cases under one name would not be comparable."""
    with contextlib.closing(Database(folder, create=False)) as database:
        rows = read_sites(database)
    sites: dict[str, Site] = {}
    for row in rows.values():
        name = _beside(row.name, {*taken, *sites})
        scorer = BUILT_IN.get(row.scorer or "", _NO_SCORER)
        site = ImportedSite(
            name=name, row=row, cases=(), scorer=scorer, system=row.system, max_tokens=row.max_tokens
        )
        sites[name] = with_runnable_cases(site)
    return sites


def with_runnable_cases(site: Site) -> Site:
    """Applied again once the config has had its say, since it may supply the scorer."""
    if not isinstance(site, ImportedSite) or site.scorer is _NO_SCORER:
        return site
    return replace(site, cases=[case for case in site.row.cases.values() if is_runnable(case)])


def add_imported(
    results: Results,
    sites: Iterable[Site],
    database: Database,
    find_clusters: Callable[[Sequence[Case], Sequence[bytes]], list[int]],
) -> None:
    """An imported answer's `Observation.trial` is its record's id, negated."""
    imported = [site for site in sites if isinstance(site, ImportedSite)]
    if not imported:
        return
    records = read_records(database, answers=False)
    names = _add_models(results, records)
    by_site: dict[str, list[Record]] = defaultdict(list)
    for record in records:
        by_site[record.site].append(record)
    for site in imported:
        shown = results.sites[site.name]
        places = _widen(shown, site)
        inputs = [digest(c.messages or c.prompt, c.tools, None if c.text else c.id) for c in shown.cases]
        shown.clusters = find_clusters(shown.cases, inputs)
        _add_cells(shown, by_site[site.row.name], places, names)
        verdicts = sorted((*r.key, str(r.score and r.score.passed)) for r in by_site[site.row.name])
        keys = sorted(case_key(case).hex() for case in shown.cases)
        shown.fingerprint = digest(shown.fingerprint, keys, verdicts).hex()


def _add_models(results: Results, records: Sequence[Record]) -> dict[str, str]:
    """Returns the name that each goes by here."""
    by_model: dict[str, list[Record]] = defaultdict(list)
    for record in records:
        by_model[record.model.partition("+")[0]].append(record)
    names = {}
    for given, own in by_model.items():
        name = names[given] = _beside(given, results.models)
        results.models[name] = ModelInfo(
            name=name,
            model=own[-1].spec or given,
            local=all(record.local for record in own),
            price_source="imported costs" if any(r.cost_usd is not None for r in own) else None,
            fingerprint=digest("imported", given).hex(),
        )
    return names


def _widen(shown: SiteResults, site: ImportedSite) -> dict[str, int]:
    """Goes from the cases that can be run to all of them. Returns each id's place."""
    places = {name: index for index, name in enumerate(site.row.cases)}
    for cell in shown.cells.values():
        for observation in cell.observations:
            observation.case = places[site.cases[observation.case].id]
        if site.has_stand_in and site.with_variant(cell.variant).system == site.system:
            cell.adjustments.append(_STAND_IN)
    shown.cases = list(site.row.cases.values())
    return places


def _add_cells(
    shown: SiteResults, records: Iterable[Record], places: Mapping[str, int], names: Mapping[str, str]
) -> None:
    by_model: dict[str, list[Record]] = defaultdict(list)
    for record in records:
        by_model[record.model].append(record)
    for name, own in by_model.items():
        model, plus, variant = name.partition("+")
        own.sort(key=lambda record: (places[record.case_id], record.repeat))
        cell = Cell(
            model=names[model],
            variant=variant if plus else None,
            observations=[_observation(record, places[record.case_id]) for record in own],
            adjustments=_disputes(own),
            errors={record.outcome: record.error for record in own if record.error},
        )
        shown.cells[cell.name] = cell


def _observation(record: Record, case: int) -> Observation:
    return Observation(
        case=case,
        repeat=record.repeat,
        outcome=record.outcome,
        score=record.score,
        cost_usd=record.cost_usd,
        latency_s=record.latency_s,
        input_tokens=record.input_tokens,
        output_tokens=record.output_tokens,
        trial=-record.id,
    )


def _disputes(records: Sequence[Record]) -> list[str]:
    """The report repeats what the import said, since its reader may not have seen that."""
    cases = list(dict.fromkeys(r.case_id for r in records if r.disputed and not r.rescore))
    if not cases:
        return []
    before, after = rates_by_verdict_and_key(records)
    named = ", ".join(cases[:_MOST_NAMED]) + (", …" if len(cases) > _MOST_NAMED else "")
    return [
        f"the imported verdicts disagree with the keys on {count(len(cases), 'case')} ({named}); "
        f"with `callsite import --rescore` it passes {after:.1%}, not {before:.1%}"
    ]


def rates_by_verdict_and_key(records: Sequence[Record]) -> tuple[float, float]:
    judged = [record for record in records if record.outcome.counts and record.passed is not None]
    by_key = [record.passed if record.by_key is None else record.by_key for record in judged]
    return fmean(bool(record.passed) for record in judged), fmean(map(bool, by_key))


def imported_replies(database: Database, trials: Iterable[int]) -> dict[int, Reply]:
    records = read_records(database, [-trial for trial in trials if trial < 0], answers=True)
    return {-record.id: reply_of(record) for record in records}


def reply_of(record: Record) -> Reply:
    tokens = (record.input_tokens, record.output_tokens)
    return Reply(
        text=record.output or "",
        tool_calls=[ToolCall(**call) for call in record.tool_calls or ()],
        outcome=record.outcome,
        usage=None if None in tokens else Usage(input_tokens=tokens[0] or 0, output_tokens=tokens[1] or 0),
        error=record.error,
        latency_s=record.latency_s,
    )
