"""How often a default plan truly breaks a limit, and what it saves, on simulated models of known accuracy.

python -m benchmarks.proof [--seeds 200] [--field NAME] [--no-require-proof] [--looks 1]
"""

import argparse
from dataclasses import dataclass, field, replace

import numpy as np

from callsite.core.case import Case
from callsite.core.chat import Outcome
from callsite.core.observations import OUTCOME_CODES, Observations
from callsite.core.results import Cell, ModelInfo, Results, ScorerCheck, SiteResults
from callsite.core.score import Score
from callsite.planning.evidence import Evidence
from callsite.planning.limits import Limits
from callsite.planning.optimiser.solve import Option, cheapest_routing
from callsite.planning.plan import choose
from callsite.planning.problem import Problem

REFERENCE = 0.93
SCORES = (Score(passed=False), Score(passed=True))
PLANTED = 100


@dataclass(frozen=True, kw_only=True)
class Field:
    """Each candidate passes `wins` points of cases that the reference fails, and loses that plus its loss."""

    cases: list[int]
    losses: list[list[float]]
    """In points, by site and candidate."""
    costs: list[float]
    """By candidate, as a share of the reference's."""
    wins: float = 2.0
    traffic: list[float] | None = None
    families: list[int] = field(default_factory=lambda: [1])
    """The sizes that a family may have. Its cases pass and fail together."""
    catches: float | None = None
    """The share of a candidate's own mistakes that the scorer catches, where it is not perfect."""

    @property
    def shares(self):
        weights = np.array(self.traffic or self.cases)
        return weights / weights.sum()


LADDER, PRICES = [1, 3, 4, 5, 6, 8], [0.4, 0.2, 0.15, 0.1, 0.05, 0.02]
FIELDS = {
    **{
        f"ladder-{cases}": Field(cases=[cases] * 5, losses=[LADDER] * 5, costs=PRICES)
        for cases in (56, 200, 1000, 3000)
    },
    "near-equal": Field(
        cases=[1000] * 3, losses=[[2.1] * 20] * 3, costs=np.linspace(0.12, 0.1, 20).tolist(), wins=1
    ),
    "just-over": Field(cases=[600], losses=[[2.05] * 12], costs=[0.1] * 12, wins=0.2),
    "over-margin": Field(
        cases=[600] * 8,
        losses=[[5.1] * 4] * 2 + [[0, 0.5, 5.1, 5.1]] * 6,
        costs=[0.3, 0.2, 0.1, 0.05],
        wins=0.5,
    ),
    "uneven-traffic": Field(
        cases=[400, 600, 1000, 2000, 2000],
        traffic=[7000, 2000, 600, 300, 100],
        losses=[[0, 2.9, 4], [0.5, 2.5, 5.2], [0, 1, 5.2], [1, 1, 3], [0, 4, 5.2]],
        costs=[0.4, 0.15, 0.05],
        wins=0.5,
    ),
    "families": Field(
        cases=[3000] * 3,
        losses=[[0.5, 2.2, 3, 5.2]] * 3,
        costs=[0.4, 0.2, 0.1, 0.05],
        wins=1,
        families=[1, 1, 1, 1, 2, 2, 3, 5, 8, 12],
    ),
    "shuffled": Field(
        cases=[1000] * 6,
        losses=[np.roll([0, 1, 2.5, 4, 5.2, 15], site).tolist() for site in range(6)],
        costs=PRICES,
    ),
    "lenient-scorer": Field(
        cases=[1500] * 3, losses=[[0.3, 2.2, 2.6]] * 3, costs=[0.4, 0.2, 0.1], wins=0, catches=0.7
    ),
}


def simulate(field, seed):
    random = np.random.default_rng(seed)
    names = ["reference", *(f"m{n}" for n in range(len(field.costs)))]
    sites = {}
    for index, (size, losses) in enumerate(zip(field.cases, field.losses, strict=True)):
        clusters = np.repeat(np.arange(size), random.choice(field.families, size))[:size]
        reference = random.random(size) < REFERENCE
        passed = [reference]
        for loss in losses:
            draw, shown = random.random(size), field.catches or 1
            lost, won = shown * (field.wins + loss) / 100, field.wins / 100
            passed.append(np.where(reference, draw >= lost / REFERENCE, draw < won / (1 - REFERENCE)))
        check = field.catches and ScorerCheck(
            wrong=PLANTED, caught=int(random.binomial(PLANTED, field.catches)), right=PLANTED, passed=PLANTED
        )
        sites[f"s{index}"] = SiteResults(
            name=f"s{index}",
            cases=_CASES[:size],
            clusters=clusters.tolist(),
            cells={
                name: simulated_cell(name, each[clusters], cost)
                for name, each, cost in zip(names, passed, [1, *field.costs], strict=True)
            },
            calls_per_day=field.traffic and field.traffic[index],
            scorer_check=check,
        )
    models = {
        name: ModelInfo(name=name, model=f"openai:{name}", local=False, price_source="") for name in names
    }
    return Results(reference="reference", models=models, sites=sites, replies=lambda trials: {})


_CASES = [Case(id=f"c{n}", prompt=f"request {n}", expected="yes") for n in range(3000)]


def simulated_cell(name, passed, cost):
    zeros, ones = np.zeros(len(passed), dtype=np.intp), np.ones(len(passed))
    observations = Observations(
        case=np.arange(len(passed)),
        repeat=zeros,
        trial=zeros,
        concurrency=zeros,
        outcome=zeros + OUTCOME_CODES[Outcome.ANSWERED],
        score=passed.astype(np.intp),
        scores=SCORES,
        cost_usd=ones * cost,
        latency_s=ones,
        input_tokens=ones,
        output_tokens=ones,
        effort=np.full(len(passed), None),
    )
    return Cell(model=name, observations=observations)


def truth(field, picks, limits):
    """Whether the routing breaks a limit, its overall loss in points, and its saving. The reference is 0."""
    losses = np.array([[0, *site][pick] for site, pick in zip(field.losses, picks, strict=True)])
    loss = float(field.shares @ losses)
    broken = loss > limits.max_loss + 1e-9 or losses.max() > limits.margin
    return broken, loss, 1 - float(field.shares @ np.array([1, *field.costs])[list(picks)])


def first_cases(results, share):
    """The results of a study that has only this share of each site's cases so far."""

    def cut(site):
        size = round(share * len(site.cases))
        cells = {
            name: replace(cell, observations=cell.observations.take(np.arange(size)))
            for name, cell in site.cells.items()
        }
        return replace(site, cases=site.cases[:size], clusters=site.clusters[:size], cells=cells)

    return replace(results, sites={name: cut(site) for name, site in results.sites.items()})


def measure(field, seeds, limits, looks=1):
    """The studies in which any plan breaks a limit, and their last plans' mean loss and saving.

    A study plans `looks` times, as its cases grow in equal steps.
    """
    rows = []
    for seed in range(seeds):
        results, plans = simulate(field, seed), []
        for look in range(1, looks + 1):
            problem = Problem(Evidence(first_cases(results, look / looks), None, limits.margin), limits)
            plans.append(truth(field, choose(problem, limits), limits))
        rows.append((any(broken for broken, *_ in plans), *plans[-1][1:]))
    broken, loss, saving = np.array(rows).T
    return int(broken.sum()), loss.mean(), saving.mean()


def best_saving(field, limits):
    options = [
        [
            Option(model="", local=False, cost=share * cost, gain=share * (100 - loss), latency=0)
            for loss, cost in zip([0, *losses], [1, *field.costs], strict=True)
            if loss <= limits.margin
        ]
        for share, losses in zip(field.shares.tolist(), field.losses, strict=True)
    ]
    picks = cheapest_routing(options, 100 - limits.max_loss, every_tie=False)
    return 1 - sum(site[pick].cost for site, pick in zip(options, picks, strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--field", choices=FIELDS, action="append")
    parser.add_argument("--require-proof", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--looks", type=int, default=1)
    arguments = parser.parse_args()
    limits = Limits(require_proof=arguments.require_proof)
    print("| Field | Break a limit | Mean true loss | Saved | Best possible |\n|---|--:|--:|--:|--:|")
    for name in arguments.field or FIELDS:
        broken, loss, saving = measure(FIELDS[name], arguments.seeds, limits, arguments.looks)
        best = best_saving(FIELDS[name], limits)
        print(
            f"| {name} | {broken} of {arguments.seeds} | {loss:.1f} | {saving:.1%} | {best:.0%} |", flush=True
        )


if __name__ == "__main__":
    main()
