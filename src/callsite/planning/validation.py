"""How a way of choosing does on cases that it did not choose on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from callsite.planning.contest import Contest
from callsite.planning.problem import Problem

FOLDS = 10


def cross_validate(problem: Problem) -> float | None:
    """Plans again without each tenth of the clusters, and scores that plan on the tenth.

    None when a site has one cluster, or when nothing fits in most of the folds.
    """
    contests = problem.contests
    if not contests or any(len(contest.sizes) < 2 for contest in contests):
        return None
    # The cheapest routing is the same with a cost cap as without, which can only veto it.
    limits = problem.limits if problem.limits.local_only else replace(problem.limits, max_cost=None)
    # Few cases make one split noisy, and make more splits cheap.
    answers = sum(contest.by_case.size for contest in contests)
    splits = 5 if answers <= 5000 and sum(len(contest.candidates) for contest in contests) <= 100 else 1
    random = np.random.default_rng(0)
    passed, cases = np.zeros(len(contests)), np.zeros(len(contests))
    for _ in range(splits):
        folds = [random.permutation(len(contest.sizes)) % FOLDS for contest in contests]
        for fold in range(FOLDS):
            standings = [
                contest.standing(each != fold) for contest, each in zip(contests, folds, strict=True)
            ]
            for index, row in enumerate(problem.choose(limits, standings, every_tie=False) or ()):
                held_out = folds[index] == fold
                passed[index] += contests[index].passes[row, held_out].sum()
                cases[index] += contests[index].sizes[held_out].sum()
    if any(2 * scored < splits * contest.cases for scored, contest in zip(cases, contests, strict=True)):
        return None
    return problem.mean(passed / cases)


def best_of(contest: Contest, rows: Sequence[int]) -> float | None:
    """The leave-one-cluster-out accuracy of "take the most accurate of these", with ties shared evenly."""
    if len(rows) > 1 and len(contest.sizes) < 2:
        return None
    passes = contest.passes[list(rows)]
    without = passes.sum(axis=1, keepdims=True) - passes
    best = without >= without.max(axis=0) - 1e-9
    return float(((passes * best).sum(axis=0) / best.sum(axis=0)).sum()) / contest.cases
