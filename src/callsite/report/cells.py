"""The figures for one candidate at one site. The fields are those of the JSON report."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from math import fsum
from statistics import fmean

import numpy as np

from callsite.core.chat import Outcome
from callsite.planning.evidence import Candidate, SiteEvidence
from callsite.planning.routing import whole_if_whole
from callsite.planning.tally import Latency, per_case
from callsite.stats.clusters import by_cluster
from callsite.stats.paired import Comparison, holm
from callsite.stats.rates import clustered_rate, wilson
from callsite.stats.safety import Safety

_REASONS = 5


@dataclass(frozen=True, kw_only=True)
class Versus(Comparison):
    p_holm: float
    """Adjusted for the number of candidates compared with the reference at this site."""


@dataclass(frozen=True, kw_only=True)
class Repeats:
    cases: int
    """Those scored more than once."""
    disagreement: float
    """The share of them that both passed and failed."""


@dataclass(frozen=True, kw_only=True)
class Group:
    cases: int
    passed: float
    accuracy: float


@dataclass(frozen=True, kw_only=True)
class CellFigures:
    site: str
    model: str
    cases: int
    clusters: int
    passed: float
    accuracy: float | None
    low: float | None
    high: float | None
    score: float | None
    outcomes: dict[str, int]
    cut_off_failures: float
    unscored: int
    unscored_reasons: list[str]
    not_run: int
    cost_usd: float | None
    spent_usd: float | None
    latency: Latency | None
    input_tokens: float | None
    output_tokens: float | None
    safety: Safety | None
    versus: Versus | None
    repeats: Repeats | None
    parts: dict[str, float]
    part_answers: dict[str, int]
    groups: dict[str, Group]
    adjustments: list[str]
    errors: dict[str, str]


def site_cells(site: SiteEvidence) -> list[CellFigures]:
    compared = {name: each.versus for name, each in site.candidates.items() if each.versus}
    adjusted = holm([comparison.p_value for comparison in compared.values()])
    versus = {
        name: Versus(**asdict(comparison), p_holm=p_holm)
        for (name, comparison), p_holm in zip(compared.items(), adjusted, strict=True)
    }
    groups = defaultdict(list)
    for index, case in enumerate(site.results.cases):
        if case.group:
            groups[case.group].append(index)
    return [_cell(site, each, versus.get(name), groups) for name, each in site.candidates.items()]


def _cell(
    site: SiteEvidence, candidate: Candidate, versus: Versus | None, groups: dict[str, list[int]]
) -> CellFigures:
    tally, observations = candidate.tally, candidate.cell.observations
    size, cases = len(tally.passed), int((tally.repeats > 0).sum())
    sums, sizes = by_cluster(tally.passed, site.clusters)
    low, high = wilson(*clustered_rate(sums, sizes)) if cases else (None, None)
    passed = float(sums.sum())

    scored = [seen for seen in observations if seen.scored]
    scores = [seen.score for seen in scored if seen.score]
    values = per_case(scored, [score.value for score in scores], size)
    parts = defaultdict(list)
    for seen in observations:
        if seen.score and seen.score.parts:
            for name, value in seen.score.parts.items():
                parts[name].append(value)
    cut = [
        seen for seen in scored if seen.outcome is Outcome.CUT_OFF and seen.score and not seen.score.passed
    ]
    unscored = [seen for seen in observations if seen.score and seen.score.passed is None]
    reasons = Counter(seen.score.reason for seen in unscored if seen.score and seen.score.reason)
    outcomes = Counter(seen.outcome for seen in observations)
    spent = [seen.cost_usd for seen in observations]
    answers = [seen for seen in observations if seen.outcome in (Outcome.ANSWERED, Outcome.CUT_OFF)]

    return CellFigures(
        site=site.name,
        model=candidate.name,
        cases=cases,
        clusters=int((sizes > 0).sum()),
        passed=whole_if_whole(passed),
        accuracy=passed / cases if cases else None,
        low=low,
        high=high,
        score=float(np.nansum(values)) / cases if cases else None,
        outcomes={outcome.value: outcomes[outcome] for outcome in Outcome if outcome in outcomes},
        cut_off_failures=whole_if_whole(fsum(1 / int(tally.repeats[seen.case]) for seen in cut)),
        unscored=len({seen.case for seen in unscored if not tally.repeats[seen.case]}),
        unscored_reasons=[reason for reason, _ in reasons.most_common(_REASONS)],
        not_run=int((~tally.given).sum()),
        cost_usd=None if tally.cost is None else float(np.nansum(tally.cost)),
        spent_usd=None if None in spent else fsum(cost or 0.0 for cost in spent),
        latency=tally.latency,
        input_tokens=_mean([seen.input_tokens for seen in answers]),
        output_tokens=_mean([seen.output_tokens for seen in answers]),
        safety=candidate.safety,
        versus=versus,
        repeats=_repeats(candidate),
        parts={name: fmean(values) for name, values in parts.items()},
        part_answers={name: len(values) for name, values in parts.items()},
        groups={name: group for name, members in groups.items() if (group := _group(candidate, members))},
        adjustments=list(candidate.cell.adjustments),
        errors={outcome.value: cause for outcome, cause in candidate.cell.errors.items()},
    )


def _mean(tokens: Sequence[int | None]) -> float | None:
    known = [number for number in tokens if number is not None]
    return sum(known) / len(known) if known else None


def _repeats(candidate: Candidate) -> Repeats | None:
    rates = candidate.tally.passed[candidate.tally.repeats > 1]
    if not len(rates):
        return None
    return Repeats(cases=len(rates), disagreement=float(((rates > 0) & (rates < 1)).mean()))


def _group(candidate: Candidate, members: list[int]) -> Group | None:
    rates = candidate.tally.passed[members]
    rates = rates[~np.isnan(rates)]
    if not len(rates):
        return None
    return Group(cases=len(rates), passed=whole_if_whole(float(rates.sum())), accuracy=float(rates.mean()))
