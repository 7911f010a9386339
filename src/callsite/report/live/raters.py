"""Agreement between each two raters, and between the raters and the automatic checks."""

from collections.abc import Sequence
from itertools import combinations

from callsite.core.chat import Json
from callsite.core.live import CRITERIA, LiveTrial, Verdict
from callsite.stats.agreement import agreement, cohen_kappa


def rater_agreement(trials: Sequence[LiveTrial]) -> list[Json]:
    """An entry for each pair with a case in common. `second` is None for the automatic checks."""
    raters = sorted({rater for trial in trials for rater in trial.human})
    entries = []
    for first, second in [*combinations(raters, 2), *((rater, None) for rater in raters)]:
        both = [
            (trial.human[first], other)
            for trial in trials
            if first in trial.human and (other := trial.human.get(second) if second else trial.automatic)
        ]
        if both:
            criteria = {name: _agreement(both, name) for name in CRITERIA}
            entries.append(
                {"first": first, "second": second, **_agreement(both, "passed"), "criteria": criteria}
            )
    return entries


def _agreement(both: Sequence[tuple[Verdict, Verdict]], field: str) -> Json:
    marks = [(getattr(a, field), getattr(b, field)) for a, b in both]
    pairs = [pair for pair in marks if None not in pair]
    return {"cases": len(pairs), "agreement": agreement(pairs), "kappa": cohen_kappa(pairs)}
