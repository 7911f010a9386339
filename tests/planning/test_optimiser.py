"""The optimiser against brute force, on figures coarse enough for ties to be common."""

import random
from itertools import combinations, product

import pytest

from callsite.planning.optimiser.solve import Option, best_routing, cheapest_routing, frontier

UNKNOWN = 1e6


def instance(seed):
    draw = random.Random(seed)
    local = {f"m{n}": draw.random() < 0.7 for n in range(draw.randint(1, 6))}
    coarse = draw.choice([2, 4, 1000])
    unknown = draw.choice([0, 0, 0.2])
    options = [
        [
            Option(
                model=model,
                local=local[model],
                cost=None
                if draw.random() < unknown
                else draw.randint(0, coarse) / 10 * (seed % 2 or not local[model]),
                gain=draw.randint(0, coarse) / 10,
                latency=draw.randint(1, 9),
            )
            # A model drawn twice stands for its variants.
            for model in draw.choices(list(local), k=draw.randint(1, 5))
        ]
        for _ in range(draw.randint(1, 5))
    ]
    return draw, options, draw.choice([None, 0, 1, 1, 2, 2, 3])


def figures(routing):
    return (
        round(sum(UNKNOWN if option.cost is None else option.cost for option in routing), 6),
        round(-sum(option.gain for option in routing), 6),
        len({option.model for option in routing}),
        sum(option.latency for option in routing),
    )


def every_routing(options, most):
    routings = product(*options)
    return [figures(r) for r in routings if most is None or len({o.model for o in r if o.local}) <= most]


def found(options, picks, most=None):
    if picks is None:
        return None
    routing = [site[pick] for site, pick in zip(options, picks, strict=True)]
    assert most is None or len({option.model for option in routing if option.local}) <= most
    return figures(routing)


@pytest.mark.parametrize("batch", range(4))
def test_the_cheapest_routing_is_the_one_that_brute_force_finds(batch):
    for seed in range(250 * batch, 250 * (batch + 1)):
        draw, options, most = instance(seed)
        floor = sum(draw.choice(site).gain for site in options) + draw.choice([0, 0, 0.05, -0.1, -1e4])
        best = min((each for each in every_routing(options, most) if -each[1] >= floor - 1e-9), default=None)
        assert found(options, cheapest_routing(options, floor, most), most) == best, seed


@pytest.mark.parametrize("batch", range(4))
def test_the_most_accurate_routing_is_the_one_that_brute_force_finds(batch):
    for seed in range(250 * batch, 250 * (batch + 1)):
        draw, options, most = instance(seed)
        cap = draw.choice([None, 0, sum(draw.choice(site).cost or 0 for site in options), 1e5])
        fitting = [each for each in every_routing(options, most) if cap is None or each[0] <= cap + 1e-9]
        best = min(fitting, key=lambda each: (each[1], each), default=None)
        assert found(options, best_routing(options, cap, most), most) == best, seed


def test_the_frontier_is_every_routing_that_nothing_beats():
    for seed in range(150):
        _, options, _ = instance(seed)
        unbeaten = []
        for each in sorted(every_routing(options, None)):
            if not unbeaten or each[1] < unbeaten[-1][1]:
                unbeaten.append(each)
        points = [found(options, picks)[:2] for picks in frontier(options, 10_000)]
        assert points == [each[:2] for each in unbeaten], seed


@pytest.mark.parametrize("seed", range(12))
def test_a_memory_limit_gives_the_best_of_every_set_of_local_models(seed):
    draw = random.Random(seed)
    options = [
        [
            Option(
                model=f"m{n}",
                local=n > 0,
                cost=draw.random() * 0.6**n,
                gain=draw.randint(70, 90) - n,
                latency=1,
            )
            for n in range(8)
        ]
        for _ in range(10)
    ]
    most, floor = 2 + seed % 3, sum(site[0].gain for site in options) - 15
    subsets = [
        [[site[n] for n in (0, *held)] for site in options] for held in combinations(range(1, 8), most)
    ]
    assert found(options, cheapest_routing(options, floor, most), most) == min(
        found(each, cheapest_routing(each, floor)) for each in subsets
    )
    assert found(options, best_routing(options, None, most), most) == min(
        (found(each, best_routing(each)) for each in subsets), key=lambda each: (each[1], each)
    )
