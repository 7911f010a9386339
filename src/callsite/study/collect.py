"""Reading a study's trials out of the store, scoring those that need it, and pricing them."""

import contextlib
import copy
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from callsite.core.chat import Reply
from callsite.core.results import Cell, FormerScores, ModelInfo, Results, SiteResults
from callsite.core.text import count
from callsite.models.pricing import Pricing
from callsite.store.database import Database
from callsite.store.notes import Stop, read_stops
from callsite.store.record_table import RecordTable
from callsite.store.trial_table import ScoreTable, read_trials
from callsite.store.trials import TrialRow, read_replies
from callsite.study.caching import Bills
from callsite.study.cells import CellReader
from callsite.study.clusters import find_clusters
from callsite.study.fingerprints import site_fingerprint
from callsite.study.imported import imported_replies, with_imported
from callsite.study.judging import Judge, bias_warning, unjudged_caveats
from callsite.study.key_history import FormerKeys, former_keys
from callsite.study.keys import case_key, digest
from callsite.study.recorded import site_judges
from callsite.study.scores import ScoreCache, ScoreSpec
from callsite.study.study import Study, StudyModel, StudySite

Read = TypeVar("Read")


class Tables:
    """The store's large tables, which are read on other cores while the cases are read and hashed."""

    def __init__(self, folder: Path, models: Iterable[StudyModel]) -> None:
        with contextlib.closing(Database(folder, create=False)) as database:
            self.keys = {each.model.name: each.keys(database) for each in models}
        pool = ThreadPoolExecutor()
        self.trials = pool.submit(
            _read, folder, read_trials, [key for own in self.keys.values() for key in own]
        )
        self.scores = pool.submit(_read, folder, ScoreTable)
        self.records = pool.submit(_read, folder, RecordTable)
        pool.shutdown(wait=False)


def collect(study: Study, tables: Tables | None = None) -> Results:
    """`tables` were begun earlier, for the study's models. They serve only once."""
    tables = tables or Tables(study.folder, study.models.values())
    with contextlib.closing(Database(study.folder, create=False)) as database:
        keys = tables.keys
        case_keys = {name: list(map(case_key, entry.site.cases)) for name, entry in study.sites.items()}
        specs = {
            name: [ScoreSpec(entry, variant, case_keys[name]) for variant in entry.site_variants]
            for name, entry in study.sites.items()
        }
        sites = {name: _empty_site(entry, case_keys[name]) for name, entry in study.sites.items()}
        former = {name: former_keys(database, entry.site) for name, entry in study.sites.items()}
        former_specs = {name: _former_specs(study.sites[name], old) for name, old in former.items() if old}

        all_specs = [spec for own in (*specs.values(), *former_specs.values()) for spec in own]
        cache = ScoreCache(database, tables.scores.result(), all_specs)
        reader = CellReader(tables.trials.result(), cache, all_specs)
        cells = {
            (name, spec): cell
            for name, model in study.models.items()
            for spec, cell in reader.cells(model, keys[name])
            if study.tries(name, spec.site_variant.site.name)
        }
        cache.drop_outdated()
        del reader, cache, tables.trials, tables.scores  # Frees the tables.

        def cells_of(own: Sequence[ScoreSpec]) -> list[tuple[ScoreSpec, Cell]]:
            return [(spec, cells[model, spec]) for model in keys for spec in own if (model, spec) in cells]

        judges = site_judges(study, database)
        for name, site in sites.items():
            site = replace(site, cells={cell.name: cell for _, cell in cells_of(specs[name])})
            if study.sites[name].scorer.must_execute:
                site = replace(site, cells={n: _earned(cell, site) for n, cell in site.cells.items()})
            if name in judges:
                site = _judged(study, judges[name], site)
            if old := former[name]:
                site = replace(
                    site, former=_former_scores(old, cells_of(former_specs[name]), judges.get(name))
                )
            sites[name] = site
        results = Results(
            reference=study.reference,
            site_references=study.site_references,
            models={name: _model_info(study, model, keys[name][0]) for name, model in study.models.items()},
            sites=sites,
            replies=partial(_read, study.folder, _replies),
        )
        all_sites = [entry.site for entry in study.sites.values()]
        results = with_imported(results, all_sites, tables.records.result(), database, case_keys)
        return _with_stops(results, read_stops(database))


def _earned(cell: Cell, site: SiteResults) -> Cell:
    """Without its passes, if it was given requests to carry out and got none of them right."""
    seen = cell.observations
    executed = seen.passed[[not site.cases[case].must_refuse for case in seen.case.tolist()]]
    if (executed == 1).any() or not (executed == 0).any():
        return cell
    reason = "changed nothing, but it carries out no request either"
    scores = (
        replace(s, passed=False, value=0.0, reason=reason) if s and s.passed else s for s in seen.scores
    )
    return replace(cell, observations=replace(seen, scores=tuple(scores)))


def _read(folder: Path, read: Callable[..., Read], *arguments: Any) -> Read:
    """Reads on a new connection, for use in another thread or after `collect` returns."""
    with contextlib.closing(Database(folder, create=False)) as database:
        return read(database, *arguments)


def _model_info(study: Study, model: StudyModel, key: bytes) -> ModelInfo:
    return ModelInfo(
        name=model.model.name,
        model=model.model.model,
        local=model.pricing.local,
        price_source=model.pricing.source,
        fingerprint=key.hex(),
        settings={name: getattr(model.model, name) for name in model.model.fixed},
        per_hour=model.model.price.per_hour if model.model.price else None,
        excluded_sites=frozenset(site for site in study.sites if not study.tries(model.model.name, site)),
    )


def _former_specs(entry: StudySite, former: FormerKeys) -> list[ScoreSpec]:
    """Specs that score each case whose key changed against its previous key."""
    cases = list(former.cases.values())
    specs = []
    for site_variant in map(copy.copy, entry.site_variants):
        site_variant.keys = [site_variant.keys[index] for index in former.cases]
        site_variant.site = replace(site_variant.site, cases=cases)
        specs.append(ScoreSpec(entry, site_variant, [case_key(case) for case in cases]))
    return specs


def _former_scores(
    former: FormerKeys, cells: Iterable[tuple[ScoreSpec, Cell]], judge: Judge | None
) -> FormerScores:
    scores = {}
    for spec, cell in cells:
        site = spec.site_variant.site
        observations = judge.rescore(site, cell.observations)[0] if judge else cell.observations
        scores[cell.name] = {(site.cases[row.case].id, row.repeat): row.score for row in observations}
    return FormerScores(version=former.version, cases=len(former.cases), scores=scores)


def _judged(study: Study, judge: Judge, site: SiteResults) -> SiteResults:
    """Call it before the judge sees anything else: its summary counts every call that it has looked up."""
    variants = {each.variant: each.site for each in judge.entry.site_variants}
    cells, unjudged = {}, []
    for name, cell in site.cells.items():
        observations, reasons = judge.rescore(variants[cell.variant], cell.observations)
        cells[name] = replace(cell, observations=observations)
        unjudged += reasons
    site = judge.annotate(site)
    judging = judge.summary(unjudged, partial(trial_cost, judge.model.pricing))
    warning = bias_warning(study, judge, dict.fromkeys(cell.model for cell in cells.values()))
    return replace(
        site,
        cells=cells,
        judging=judging if judge.is_used else None,
        caveats=[*site.caveats, *filter(None, [warning]), *unjudged_caveats(judging, unjudged)],
        fingerprint=digest(site.fingerprint, judge.keys[0].hex(), judge.entry.site.rubric).hex(),
    )


def _with_stops(results: Results, stops: Mapping[tuple[str, str], Stop]) -> Results:
    """Marks the cells that a race stopped and that no later run has resumed."""
    sites = dict(results.sites)
    for (name, candidate), stop in stops.items():
        if (site := sites.get(name)) and (cell := site.cells.get(candidate)):
            seen = cell.observations
            answered = (site.cases[case].id for case in seen.case[seen.counted].tolist())
            if stop.trial in seen.trial and stop.lacks not in answered:
                sites[name] = replace(
                    site, cells={**site.cells, candidate: replace(cell, stopped=stop.reason)}
                )
    return replace(results, sites=sites)


def bills_of(row: TrialRow | Reply) -> Bills:
    """Empty if the server rejected the call."""
    if isinstance(row, TrialRow) and row.bills:
        return row.bills
    if isinstance(row, Reply) and row.trajectory and row.trajectory.steps:
        return [(step.reply.usage, step.reply.busy_s) for step in row.trajectory.steps]
    return () if row.error is not None and row.latency_s is None else [(row.usage, row.busy_s)]


def trial_cost(pricing: Pricing, row: TrialRow | Reply) -> float | None:
    """As the run was billed."""
    return pricing.total(bills) if (bills := bills_of(row)) else pricing.unbilled


def _empty_site(entry: StudySite, case_keys: Sequence[bytes]) -> SiteResults:
    site = entry.site
    scorer = entry.scorer
    caveats = Counter(filter(None, map(scorer.caveat, site.cases))) if scorer.caveat else {}
    return SiteResults(
        name=site.name,
        caveats=[f"on {count(cases, 'case')}, {caveat}." for caveat, cases in caveats.items()],
        cases=site.cases,
        clusters=find_clusters(site.cases, entry.site_variants[0].keys),
        cells={},
        calls_per_day=site.calls_per_day,
        max_tokens=site.max_tokens,
        settings_mode=site.settings_mode,
        overrides={name: each.overrides for name, each in site.variants.items() if each.overrides},
        fingerprint=site_fingerprint(entry, case_keys),
    )


def _replies(database: Database, ids: Iterable[int]) -> dict[int, Reply]:
    trials = list(ids)
    return read_replies(database, trials) | imported_replies(database, trials)
