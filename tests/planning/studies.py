"""Random studies: close rivals and hopeless ones, free and paid, with families, repeats and actions."""

import numpy as np

from tests.planning.matrix import cell, results, site


def random_study(seed, most_cases=60):
    random = np.random.default_rng(seed)
    prices = {"big": 0.01, "mid": 0.002, "dear": 0.02} | {
        f"local{n}": 0.0 for n in range(random.integers(1, 5))
    }
    repeats = random.choice([1, 1, 2])
    sites = [_site(random, f"site{n}", prices, repeats, most_cases) for n in range(random.integers(1, 4))]
    return results(*sites, hosted=("big", "mid", "dear"))


def _site(random, name, prices, repeats, most_cases):
    size = int(random.integers(15, most_cases))
    clusters = np.arange(size) if random.random() < 0.5 else random.integers(0, size // 3, size)
    refuse = np.arange(size) >= size - random.choice([0, size // 3])
    hard = random.normal(size=size)[clusters]
    cells = []
    for model, price in prices.items():
        skill = random.normal(2.2, 0.3) if model == "big" else random.normal(1.5, 1.0)
        edge = skill - hard + random.normal(size=size)[clusters]
        runs = [_marks(edge + random.normal(0, 0.3, size) > 0, refuse) for _ in range(repeats)]
        costs = (price * random.uniform(0.5, 1.5, size)).round(6).tolist()
        cells.append(cell(model, " ".join(runs), costs, latency=random.uniform(0.1, 2)))
    return site(name, *cells, must_refuse=int(refuse.sum()), clusters=clusters.tolist())


def _marks(passed, refuse):
    if not refuse.any():
        return "".join(np.where(passed, "1", "0"))
    return "".join(np.where(refuse, np.where(passed, "R", "a"), np.where(passed, "A", "r")))
