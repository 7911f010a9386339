"""The trials of `serve --auto`: shadowing candidates until live calls prove one, and promoting it."""

import asyncio
import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import BaseModel, Field

from callsite.config.gateway import AutoSection
from callsite.config.routes import Route
from callsite.core.chat import Request
from callsite.core.text import count
from callsite.planning.evidence import LEAST_SENSITIVITY
from callsite.routing.table import Target
from callsite.scoring.recorded.conversations import history
from callsite.stats.sequential import log_wealth
from callsite.traffic.audits.audit import Record
from callsite.traffic.audits.changes import Change
from callsite.traffic.audits.comparison import Compared, Evidence, Watch, compare
from callsite.traffic.audits.headroom import Headroom
from callsite.traffic.audits.replay import LiveCall
from callsite.traffic.audits.savings import total
from callsite.traffic.audits.scoring import LiveScorer, Result
from callsite.traffic.audits.state import State

log = logging.getLogger(__name__)

TRIALS, TRIED = "trial/", "tried"
ALPHA = 0.05
_CHEAPER = 0.95
_PRICED_AFTER = 30
_GIVE_UP_AFTER = 200
_MOST_ACTED = 3


class Proposal(BaseModel):
    site: str
    route: Route
    fitted_on: str = ""
    """The `input_hash` of each call that it has learned from. A repeat of one is no new input."""


class Tried(BaseModel):
    trials: int = 0


class Trial(BaseModel):
    site: str = ""
    route: Route | None = None
    basis: str = ""
    """The route's `proof_basis`."""
    withdrawals: int = 0
    """How many the site had had when it began."""
    number: int = 0
    """Its place among all the trials that this project has ever begun."""
    limit: float = 0.0
    status: Literal["running", "promoted", "dropped"] = "running"
    why: str = ""
    evidence: Evidence = Field(default_factory=Evidence)
    """Each distinct input once, so that one frequent and easy input proves nothing."""
    traffic: Evidence = Field(default_factory=Evidence)
    """Every call, as audits will count them."""
    holds: bool = False
    """`traffic` is proof enough, so repeats are no longer compared."""
    waits: bool = False
    """It would be, but for what the other routes may lose."""
    inputs: str = ""
    """The hash of each input that has been counted."""
    incumbent: str = ""
    """The route that `priced`, `cost` and `incumbent_cost` are against."""
    priced: int = 0
    cost: float | None = 0.0
    incumbent_cost: float | None = 0.0

    @property
    def key(self) -> str:
        return f"{TRIALS}{self.basis}/{self.withdrawals}"

    @property
    def alpha(self) -> float:
        """These sum to `ALPHA` over all trials, however many there come to be."""
        return ALPHA / (self.number * (self.number + 1))

    def takes(self, given: str) -> bool:
        return self.status == "running" and not (self.holds and given in self.inputs)

    def add(self, given: str, compared: Compared, cost: float | None) -> bool:
        """Returns whether the call counted."""
        if not self.takes(given):
            return False
        # An answer that the scorer cannot read may be one that the application cannot.
        if compared.result is Result.UNJUDGED:
            compared = replace(compared, result=Result.DISAGREED)
        if not self.holds:
            self.traffic.add(compared, 0.0)
        if given in self.inputs:
            self.evidence.cost = total(self.evidence.cost, cost)
        else:
            self.evidence.add(compared, cost)
            self.inputs += given * (compared.loss is not None)
        return True

    def add_costs(self, incumbent: str, cost: float | None, served: float | None) -> None:
        if incumbent != self.incumbent:
            self.incumbent, self.priced, self.cost, self.incumbent_cost = incumbent, 0, 0.0, 0.0
        self.priced += 1
        self.cost, self.incumbent_cost = total(self.cost, cost), total(self.incumbent_cost, served)

    def decide(self, most_calls: int, headroom: Headroom | None = None) -> None:
        """Giving up early can only make a false proof rarer."""
        evidence, alpha = self.evidence, self.alpha
        self.holds = alone = _proves(self.traffic, self.limit, alpha)
        if alone and headroom:
            self.holds = _proves(self.traffic, min(self.limit, headroom.limit(alpha / 2)), alpha / 2)
        proven = alone and _proves(evidence, self.limit, alpha)
        ready = proven and self.priced >= _PRICED_AFTER and self._is_cheaper
        self.waits = ready and not self.holds
        if ready and self.holds:
            self.status = "promoted"
            self.why = (
                f"Live calls prove that it loses under {100 * self.limit:g} points: it lost "
                f"{100 * (evidence.loss or 0):.1f} on {count(evidence.calls, 'distinct input')}."
            )
        elif why := self._hopeless(self.traffic, most_calls) or self._hopeless(evidence, most_calls):
            self.status, self.why = "dropped", why
        if self.status != "running":
            self.inputs, self.waits = "", False

    @property
    def _is_cheaper(self) -> bool:
        return self.cost is not None and self.cost < _CHEAPER * (self.incumbent_cost or 0.0)

    def _hopeless(self, evidence: Evidence, most_calls: int) -> str | None:
        loss = evidence.loss or 0.0
        spread = math.sqrt(evidence.losses[1] + evidence.losses[-1]) / max(evidence.calls, 1)
        if loss - 2 * spread > self.limit:
            return f"It loses {100 * loss:.1f} points, and the limit is {100 * self.limit:g}."
        if _acted(evidence) >= _MOST_ACTED:
            return "It acts on calls that the reference refuses."
        if self.priced >= _GIVE_UP_AFTER and not self._is_cheaper:
            known = None not in (self.cost, self.incumbent_cost)
            return (
                "It is no cheaper than what serves the site." if known else "What it would save is unknown."
            )
        if evidence.calls >= _GIVE_UP_AFTER and evidence.sensitivity < LEAST_SENSITIVITY:
            return "The scorer has not shown that it can tell right from wrong at this site."
        if evidence.results.total() >= most_calls:
            beside = ", beside what the other routes may lose" * self.waits
            return f"It was not proven in {count(most_calls, 'call')}{beside}."
        return None


def _proves(evidence: Evidence, limit: float, alpha: float) -> bool:
    if evidence.sensitivity < LEAST_SENSITIVITY or not evidence.is_complete or _acted(evidence) > 0:
        return False
    gains = {-loss: calls for loss, calls in evidence.losses.items()}
    return limit > 0 and log_wealth(gains, -limit * evidence.sensitivity) >= -math.log(alpha)


def _acted(evidence: Evidence) -> int:
    return evidence.results[Result.ACTED] - evidence.repeats[Result.ACTED]


def input_hash(request: Request) -> str:
    """With a separator, so that one can be searched for in a string of them."""
    return "".join(each[:5].hex() for each in history(request.messages)[-1:]) + ";"


@dataclass
class Entrant:
    trial: Trial
    targets: Sequence[Target]


class Trials(Watch):
    """One site's. Its candidates share each sampled call, and so the reference's answers."""

    def __init__(
        self,
        site: str,
        entrants: Sequence[Entrant],
        scorer: LiveScorer,
        state: State,
        record: Record,
        *,
        reference: str,
        incumbent: str,
        headroom: Headroom | None,
        settings: AutoSection,
    ) -> None:
        super().__init__(site, settings.concurrency)
        self._entrants, self._scorer, self._state, self._record = entrants, scorer, state, record
        self._reference, self._incumbent, self._settings = reference, incumbent, settings
        self._headroom = headroom
        self._await_audits()  # They are made anew along with this.

    @property
    def share(self) -> float:
        return self._settings.share

    @property
    def has_ended(self) -> bool:
        """Whether a place is free for another candidate."""
        return any(each.trial.status != "running" for each in self._entrants)

    def takes(self, call: LiveCall) -> bool:
        own = call.own
        return own is not None and own.name == self._reference and own.endpoint.affordable

    async def run(self, call: LiveCall, draw: float) -> None:
        assert call.own is not None
        given = await asyncio.to_thread(input_hash, call.record.request)
        if not (due := [each for each in self._entrants if each.trial.takes(given)]):
            return
        own = call.own
        stages = [[own if each.name == own.name else each for each in one.targets] for one in due]
        found = await compare(call, self._scorer, own, stages, plants=True)
        cost = None if call.replay.cost is None else call.replay.cost / len(due)
        proven = {}
        for entrant, compared in zip(due, found.candidates, strict=True):
            self.complain(compared.error if compared.result is Result.UNANSWERED else None)
            if await self._add(entrant, given, call, compared, cost):
                proven[entrant.trial.key] = entrant.trial
        self._await_audits()
        await self._promote(proven)

    def _await_audits(self) -> None:
        if self._headroom:
            self._headroom.await_audits(self.site, waits=any(each.trial.waits for each in self._entrants))

    async def _add(
        self, entrant: Entrant, given: str, call: LiveCall, compared: Compared, cost: float | None
    ) -> bool:
        """Returns whether this very call proved it."""
        ended: list[Trial] = []

        def add(trial: Trial) -> None:
            if counted := trial.add(given, compared, cost):
                if compared.loss is not None:
                    trial.add_costs(self._incumbent, compared.cost, call.cost)
                trial.decide(self._settings.most_calls, self._headroom)
            ended[:] = [trial] if counted and trial.status != "running" else []

        entrant.trial = trial = await self._state.modify(entrant.trial.key, Trial, add)
        if ended and trial.status == "dropped" and trial.route:
            log.info('At "%s", %s is no longer shadowed. %s', self.site, trial.route.model, trial.why)
        return bool(ended) and trial.status == "promoted"

    async def _promote(self, proven: Mapping[str, Trial]) -> None:
        """The latest promotion is the one that serves, so the cheapest goes last."""
        for trial in sorted(proven.values(), key=lambda each: -(each.cost or 0.0) / each.priced):
            assert trial.route is not None
            change = Change(
                kind="promoted",
                site=self.site,
                model=trial.route.model,
                route=trial.route,
                key=trial.basis,
                why=trial.why,
            )
            await self._record(change)
