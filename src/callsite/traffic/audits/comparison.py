"""One sampled call, compared: what shadows, audits and trials have in common.

A baseline's answer is the key. The baseline is asked again, and its repeat is scored like the candidate's
answer. The candidate loses a call only where the repeat matches and it does not, and wins one the other way
round. So a loss is measured from the baseline's own noise, as in a plan.
"""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pydantic import BaseModel, Field

from callsite.core.chat import Reply
from callsite.routing.table import Target
from callsite.stats.bounds import sensitivity
from callsite.traffic.audits.replay import Copy, LiveCall
from callsite.traffic.audits.savings import total
from callsite.traffic.audits.scoring import WRONG, Graded, LiveScorer, Result

log = logging.getLogger(__name__)

MOST_UNSCORED = 0.05
_FEW_PLANTS = 10


@dataclass(frozen=True)
class Compared:
    result: Result
    repeat: Result = Result.AGREED
    plant: tuple[str, bool] | None = None
    cost: float | None = 0.0
    """Of the candidate's own answer."""
    error: str | None = None

    @property
    def loss(self) -> int | None:
        """1, 0 or -1. None if the call was not scored."""
        scored = self.result is Result.AGREED or self.result in WRONG
        return (self.result in WRONG) - (self.repeat in WRONG) if scored else None


class Comparison(NamedTuple):
    candidates: list[Compared]
    baseline_cost: float | None = None
    """The lower of its two. One may have missed a prompt cache that steady traffic would keep warm."""


class Evidence(BaseModel):
    """What is known of one candidate against one baseline."""

    results: Counter[str] = Field(default_factory=Counter)
    repeats: Counter[str] = Field(default_factory=Counter)
    """The repeat's results, on the calls that were scored."""
    both_wrong: int = 0
    planted: Counter[str] = Field(default_factory=Counter)
    caught: Counter[str] = Field(default_factory=Counter)
    cost: float | None = 0.0
    """Of finding out."""

    def add(self, compared: Compared, cost: float | None) -> None:
        self.results[compared.result] += 1
        self.cost = total(self.cost, cost)
        if compared.loss is not None:
            self.repeats[compared.repeat] += 1
            self.both_wrong += compared.result in WRONG and compared.repeat in WRONG
        if compared.plant:
            self.planted[compared.plant[0]] += 1
            self.caught[compared.plant[0]] += compared.plant[1]

    @property
    def calls(self) -> int:
        """Those that were scored."""
        return self.results[Result.AGREED] + _wrong(self.results)

    @property
    def repeated(self) -> int:
        """The calls on which the baseline matched itself."""
        return self.calls - _wrong(self.repeats)

    @property
    def losses(self) -> dict[float, int]:
        lost, won = _wrong(self.results) - self.both_wrong, _wrong(self.repeats) - self.both_wrong
        return {1: lost, 0: self.calls - lost - won, -1: won}

    @property
    def loss(self) -> float | None:
        return (self.losses[1] - self.losses[-1]) / self.calls if self.calls else None

    @property
    def sensitivity(self) -> float:
        """The least share of a true loss that the scoring shows. The weakest kind of plant counts."""
        kinds = [(self.caught[kind], planted) for kind, planted in self.planted.items()]
        enough = [kind for kind in kinds if kind[1] >= _FEW_PLANTS]
        pooled = (self.caught.total(), self.planted.total()) if kinds else (self.calls, self.calls)
        caught, wrong = min(enough, key=lambda kind: kind[0] / kind[1], default=pooled)
        return sensitivity(caught, wrong, self.repeated, self.calls)

    @property
    def is_complete(self) -> bool:
        """The calls that were not scored may be just those that the candidate gets wrong."""
        unscored = (
            self.results[Result.UNANSWERED],
            self.results[Result.UNJUDGED] + self.results[Result.NO_KEY],
        )
        return all(each <= MOST_UNSCORED * (self.calls + each) for each in unscored)


def _wrong(results: Counter[str]) -> int:
    return sum(results[each] for each in WRONG)


class Watch(ABC):
    """Samples one site's calls for comparison. The gateway runs it after the client has its answer."""

    def __init__(self, site: str, concurrency: int) -> None:
        self.site, self.concurrency = site, concurrency
        self.in_flight = 0
        self._complained = False

    @property
    @abstractmethod
    def share(self) -> float: ...

    @abstractmethod
    def takes(self, call: LiveCall) -> bool:
        """It must not depend on whether the answer is right."""

    @abstractmethod
    async def run(self, call: LiveCall, draw: float) -> float | None:
        """`draw` is the random number that fell under `share`. Returns the reference's cost, if it is a
        fair sample of what a route saves."""

    async def skipped(self, call: LiveCall) -> None:  # noqa: B027 - most have no use for it
        """The call came while too many were being compared."""

    def complain(self, cause: str | None) -> None:
        if cause and not self._complained:
            self._complained = True
            log.warning('A call at "%s" could not be compared: %s', self.site, cause)


async def compare(
    call: LiveCall,
    scorer: LiveScorer,
    baseline: Target,
    candidates: Sequence[Sequence[Target] | None],
    *,
    plants: bool,
) -> Comparison:
    """A candidate is its stages, or None for the answer that was served.

    With `plants`, a judge that passes an answer is also tried on a wrong one.
    """

    def all_are(result: Result, reply: Reply | None = None) -> Comparison:
        error = (reply.error or reply.outcome.value) if reply else None
        return Comparison([Compared(result, error=error)] * len(candidates))

    def by_baseline(copy: Copy) -> bool:
        return copy.by is not None and copy.by.stage.label == baseline.stage.label

    served = Copy(call.record.reply, call.record.cost, call.served)
    first = served if call.served.name == baseline.name and None not in candidates else None
    first = first or await call.replay.ask([baseline])
    if not first.reply.outcome.counts:
        return all_are(Result.UNANSWERED, first.reply)
    if (key := await scorer.key(call, first.reply)) is None:
        return all_are(Result.NO_KEY)

    async def answer(stages: Sequence[Target] | None) -> Copy:
        return served if stages is None else await call.replay.ask(stages)

    answers = await asyncio.gather(*map(answer, candidates))
    given = [each for each in answers if each.reply.outcome.counts]
    if not given:
        return Comparison([Compared(Result.UNANSWERED, error=each.reply.error) for each in answers])
    # A cascade that escalated has asked the baseline again already.
    repeat = next(filter(by_baseline, given), None) or await call.replay.ask([baseline])
    floor = (await scorer.grade(key, repeat.reply)).result
    if floor in (Result.UNANSWERED, Result.UNJUDGED):
        return all_are(floor, None if repeat.reply.outcome.counts else repeat.reply)
    scorer.remember(key, repeat.reply)
    grades = [
        Graded(floor) if by_baseline(each) and each in given else await scorer.grade(key, each.reply)
        for each in answers
    ]
    plant = await scorer.try_plant(key) if plants and any(each.by_judge for each in grades) else None
    compared = [
        Compared(graded.result, floor, plant if graded.by_judge else None, each.cost, each.reply.error)
        for each, graded in zip(answers, grades, strict=True)
    ]
    costs = [cost for cost in (first.cost, repeat.cost) if cost is not None]
    return Comparison(compared, min(costs, default=None))
