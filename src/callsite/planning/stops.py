"""What a plan must say about the candidates that a race stopped early."""

from collections.abc import Iterator
from shlex import join

from callsite.planning.contest import Contest
from callsite.planning.evidence import Candidate
from callsite.planning.problem import Problem
from callsite.planning.prospects import Course, Prospects
from callsite.planning.words import listing


def stopped_early(problem: Problem) -> Iterator[str]:
    by_site = [
        f"{listing(candidate.name for candidate in stopped)} at {contest.name}"
        for contest in problem.contests
        if (stopped := _stopped(contest))
    ]
    if by_site:
        yield from unsettled(problem)
        yield (
            f"Stopped early by the race: {'; '.join(by_site)}. The rules of thumb, the frontier and the"
            " ceiling leave them out. So does cross-validation, which flatters the plan a little."
            " `callsite run` does the rest."
        )


def unsettled(problem: Problem) -> Iterator[str]:
    """The race had the default limits, and the prices and keys of its day. This plan may have others."""
    limits = problem.limits
    for contest in problem.contests:
        stopped = [each for each in _stopped(contest) if each.model.local or not limits.local_only]
        if not stopped or contest.name in limits.pin:
            continue
        course = Course(contest.site.results, contest.site.given, len(problem.evidence.sites))
        prospects = Prospects(contest, limits)
        names = [
            each.name
            for each in stopped
            if not prospects.ruled_out(course.progress(each.tally, contest.compared))
        ]
        if names:
            command = ["callsite", "run", "--site", contest.name, "-m", ",".join(names)]
            yield (
                f"{contest.name}: a better choice may be missing. The race stopped {listing(names)} early,"
                f" for a reason that does not hold for this plan. Run `{join(command)}`, and plan again."
            )


def _stopped(contest: Contest) -> list[Candidate]:
    return [candidate for candidate in contest.site.candidates.values() if candidate.cell.stopped]
