"""Reading a study's trials out of the store, scoring those that need it, and pricing them."""

import contextlib
import logging
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from callsite.core.case import Case
from callsite.core.chat import Reply
from callsite.core.results import Cell, ModelInfo, Observation, Results, SiteResults
from callsite.core.score import Score
from callsite.core.text import count
from callsite.providers.pricing import Tariff
from callsite.scoring.grade import grade
from callsite.store.database import Database, StoreError
from callsite.store.scores import ScoreKey, drop_scores, save_scores, scores_of
from callsite.store.trials import TrialRow, read_replies, trials_of
from callsite.study.imported import add_imported, imported_replies
from callsite.study.judging import Panel, bias, lack, panels
from callsite.study.keys import case_key, digest, rules_key, scorer_key, source_key
from callsite.study.study import Asking, Study, StudySite

log = logging.getLogger(__name__)

_BATCH = 200
_QUIET_S = 5.0


class _Marking:
    """How the answers to one asking are scored."""

    def __init__(self, site: StudySite, asking: Asking, case_keys: Sequence[bytes]) -> None:
        self.scorer = site.scorer
        self.asking = asking
        self._case_keys = case_keys

    @cached_property
    def bases(self) -> list[bytes] | None:
        """What each case's score is stored under. Code with no version could have changed, so gets none."""
        if self.scorer.version is None or self.asking.site.postprocess is not None:
            return None
        rules = scorer_key(self.scorer) + rules_key()
        return [digest((rules + key).hex()) for key in self._case_keys]

    def fingerprint(self) -> bytes:
        postprocess = self.asking.site.postprocess
        requests = b"".join(sorted(map(bytes.__add__, self.asking.keys, self._case_keys)))
        return digest(self.asking.variant, requests.hex(), postprocess and source_key(postprocess))


@dataclass(slots=True)
class _Unscored:
    observation: Observation
    marking: _Marking
    basis: bytes | None


def collect(study: Study) -> Results:
    sites: dict[str, SiteResults] = {}
    wanted: dict[bytes, list[tuple[_Marking, int]]] = defaultdict(list)
    markings = []
    for name, entry in study.sites.items():
        case_keys = [case_key(case) for case in entry.site.cases]
        ways = [_Marking(entry, asking, case_keys) for asking in entry.askings]
        sites[name] = _empty_site(entry, ways)
        markings += ways
        for marking in ways:
            for index, key in enumerate(marking.asking.keys):
                wanted[key].append((marking, index))

    models = {}
    with contextlib.closing(Database(study.folder, create=False)) as database:
        for name, model in study.models.items():
            keys = model.keys(database)
            cells = {marking: Cell(model=name, variant=marking.asking.variant) for marking in markings}
            _fill(database, keys, model.tariff, wanted, cells)
            for marking, cell in cells.items():
                if cell.observations:
                    cell.observations.sort(key=lambda each: (each.case, each.repeat))
                    sites[marking.asking.site.name].cells[cell.name] = cell
            models[name] = ModelInfo(
                name=name,
                model=model.model.model,
                local=model.tariff.local,
                price_source=model.tariff.source,
                fingerprint=keys[0].hex(),
            )
        for name, panel in panels(study, database).items():
            _judge(study, panel, sites[name])
        results = Results(
            reference=study.reference, models=models, sites=sites, replies=partial(_replies, study.folder)
        )
        add_imported(results, [entry.site for entry in study.sites.values()], database, find_clusters)
    return results


def _judge(study: Study, panel: Panel, site: SiteResults) -> None:
    ways = {asking.variant: asking.site for asking in panel.entry.askings}
    cells = site.cells.values()
    lacking = [cause for cell in cells for cause in panel.apply(ways[cell.variant], cell.observations)]
    site.judging = panel.summary(lacking, partial(trial_cost, panel.model.tariff))
    warning = bias(study, panel, dict.fromkeys(cell.model for cell in cells))
    site.caveats = [*site.caveats, *filter(None, [warning]), *lack(site.judging, lacking)]
    site.fingerprint = digest(site.fingerprint, panel.keys[0].hex(), panel.entry.site.rubric).hex()


def trial_cost(tariff: Tariff, row: TrialRow | Reply) -> float | None:
    if isinstance(row, TrialRow) and row.bills:
        costs = [cost for bill in row.bills if (cost := tariff.cost(*bill)) is not None]
        return sum(costs) if len(costs) == len(row.bills) else None
    if row.error is not None and row.latency_s is None:  # Turned away, so not billed.
        return None if tariff.source is None else 0.0
    return tariff.cost(row.usage, row.busy_s)


def _empty_site(entry: StudySite, markings: Sequence[_Marking]) -> SiteResults:
    site = entry.site
    scorer = entry.scorer
    families = sorted((case.id, case.family) for case in site.cases if case.family)
    caveats = Counter(filter(None, map(scorer.caveat, site.cases))) if scorer.caveat else {}
    return SiteResults(
        name=site.name,
        caveats=[f"on {count(cases, 'case')}, {caveat}." for caveat, cases in caveats.items()],
        cases=site.cases,
        clusters=find_clusters(site.cases, markings[0].asking.keys),
        cells={},
        calls_per_day=site.calls_per_day,
        max_tokens=site.max_tokens,
        fingerprint=digest(
            scorer.name,
            scorer.version or source_key(scorer.grade),
            families,
            [marking.fingerprint().hex() for marking in markings],
        ).hex(),
    )


def find_clusters(cases: Sequence[Case], requests: Sequence[bytes]) -> list[int]:
    """Cases that share a family or a request, directly or through others, are one piece of evidence."""
    leaders = list(range(len(cases)))

    def leader(index: int) -> int:
        while leaders[index] != index:
            leaders[index] = leaders[leaders[index]]
            index = leaders[index]
        return index

    first: dict[str | bytes, int] = {}
    for index, (case, request) in enumerate(zip(cases, requests, strict=True)):
        for link in (request, case.family) if case.family else (request,):
            leaders[leader(index)] = leader(first.setdefault(link, index))
    numbers: dict[int, int] = {}
    return [numbers.setdefault(leader(index), len(numbers)) for index in range(len(cases))]


def _fill(
    database: Database,
    keys: list[bytes],
    tariff: Tariff,
    wanted: dict[bytes, list[tuple[_Marking, int]]],
    cells: dict[_Marking, Cell],
) -> None:
    stored = scores_of(database, keys)
    outdated = set(stored)
    unscored = []
    for row in trials_of(database, keys):
        for marking, index in wanted.get(row.request, ()):
            observation = _observe(row, index, tariff, cells[marking])
            if row.outcome.counts:
                basis = marking.bases[index] if marking.bases else None
                if basis and (row.id, basis) in stored:
                    observation.score = stored[row.id, basis]
                    outdated.discard((row.id, basis))
                else:
                    unscored.append(_Unscored(observation, marking, basis))
    _score(database, unscored)
    rescored = {each.observation.trial for each in unscored if each.basis}
    if superseded := [key for key in outdated if key[0] in rescored]:
        with contextlib.suppress(StoreError):
            drop_scores(database, superseded)


def _observe(row: TrialRow, index: int, tariff: Tariff, cell: Cell) -> Observation:
    observation = Observation(
        case=index,
        repeat=row.repeat,
        outcome=row.outcome,
        score=None,
        cost_usd=trial_cost(tariff, row),
        latency_s=row.latency_s,
        input_tokens=row.usage.input_tokens if row.usage else None,
        output_tokens=row.usage.output_tokens if row.usage else None,
        concurrency=row.concurrency,
        effort=row.effort,
        trial=row.id,
    )
    cell.observations.append(observation)
    if row.adjustments:
        cell.adjustments += [line for line in row.adjustments.splitlines() if line not in cell.adjustments]
    if row.error:
        cell.errors.setdefault(row.outcome, row.error)
    return observation


def _score(database: Database, unscored: list[_Unscored]) -> None:
    last_word = time.monotonic()
    for start in range(0, len(unscored), _BATCH):
        batch = unscored[start : start + _BATCH]
        replies = read_replies(database, {each.observation.trial for each in batch})
        fresh: dict[ScoreKey, Score] = {}
        try:
            for done, each in enumerate(batch, start):
                score = each.observation.score = _grade(each, replies.get(each.observation.trial))
                if each.basis and score and score.passed is not None:
                    fresh[each.observation.trial, each.basis] = score
                if time.monotonic() - last_word > _QUIET_S:
                    last_word = time.monotonic()
                    log.info("Scoring: %d of %d answers", done + 1, len(unscored))
        finally:
            with contextlib.suppress(StoreError):  # Scores can be made again, so a full disk stops no report.
                save_scores(database, fresh)


def _grade(each: _Unscored, reply: Reply | None) -> Score | None:
    if reply is None:
        return Score(passed=None, reason="a run replaced this answer while it was being read")
    site = each.marking.asking.site
    with contextlib.redirect_stdout(sys.stderr):  # A scorer's print must not break the JSON.
        return grade(each.marking.scorer, site.cases[each.observation.case], reply, site.postprocess)


def _replies(folder: Path, ids: Iterable[int]) -> dict[int, Reply]:
    with contextlib.closing(Database(folder, create=False)) as database:
        trials = list(ids)
        return read_replies(database, trials) | imported_replies(database, trials)
