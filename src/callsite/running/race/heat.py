"""One site's part of a race: who is stopped, and who waits to see how the others do."""

from collections.abc import Sequence
from dataclasses import replace

from callsite.core.results import Results, SiteResults
from callsite.planning.contest import Contest
from callsite.planning.evidence import SiteEvidence
from callsite.planning.limits import Limits
from callsite.planning.prospects import HAIR, Course, Prospects
from callsite.running.race.lane import Lane

_LIMITS = Limits()


class Heat:
    def __init__(self, results: Results, site: SiteResults, course: Course, lanes: Sequence[Lane]) -> None:
        self.site = site
        self.lanes = lanes
        self.reference = next((lane for lane in lanes if lane.name == results.reference), None)
        self._results = results
        self._course = course
        self._compared = course.cases
        self._has_conduct = True
        self._prospects: Prospects | None = None

    def review(self, moved: Lane | None = None) -> list[Lane]:
        """Takes in one lane's news, or everyone's. Returns the lanes that this stops."""
        if moved is None or moved.finished:
            self._set_bars()
            news = [lane for lane in self.lanes if lane.running]
        else:
            news = [moved] if moved.running else []
        stopped = []
        for lane in news:
            lane.look(self._course, self._compared, has_conduct=self._has_conduct)
            if self._prospects and lane is not self.reference and lane.queue:
                lane.stopped = self._prospects.ruled_out(lane.progress)
                stopped += [lane] if lane.stopped else []
        for lane in self.lanes:
            if lane.running and (lane.waiting or lane in news):
                lane.waiting = self._should_wait(lane)
        return stopped

    def _set_bars(self) -> None:
        """Nothing is known to be eligible, and so nothing is stopped, until the reference has finished."""
        if not (self.reference and self.reference.finished):
            return
        cells = {lane.name: lane.cell for lane in self.lanes if lane.cell.observations}
        evidence = SiteEvidence(
            replace(self.site, cells=cells), self._results.models, self.reference.name, _LIMITS.margin / 100
        )
        for lane in self.lanes:
            if lane.name in cells and not lane.finished:
                evidence.candidates[lane.name].gap = "it has not finished"
        self._prospects = None
        if not evidence.gap(self.reference.name) and evidence.given[self._course.cases].all():
            contest = Contest(evidence)
            self._prospects = Prospects(contest, _LIMITS)
            self._compared, self._has_conduct = contest.compared, evidence.has_conduct

    def _should_wait(self, lane: Lane) -> bool:
        """Whether it would be stopped if those still running went on as they have.

        A lane waits only for the reference, which never waits, or for one with a better outlook. So some lane
        always runs.
        """
        reference, failures = self.reference, lane.progress.failures
        if reference is None or lane is reference or not (reference.running or self._prospects):
            return False
        if lane.progress.tally.unsupported:
            return reference.running
        if reference.running:
            margin = _LIMITS.margin / 100 * int(self._course.cases.sum())
            actions = reference.hope(reference.progress.actions.seen)
            if lane.progress.actions.exceeds(actions + HAIR) or failures.exceeds(
                reference.outlook[0] + margin
            ):
                return True
        cost = lane.outlook[1]
        better = [
            rival.outlook
            for rival in self.lanes
            if rival.running and rival.outlook < lane.outlook and rival.outlook[1] <= cost
        ]
        # A tie in accuracy goes to the cheaper.
        bars = [hoped + (-HAIR if its_cost < cost else HAIR) for hoped, its_cost in better]
        return bool(bars and failures.exceeds(min(bars)))
