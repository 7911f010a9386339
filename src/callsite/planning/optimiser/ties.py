"""Among routings that tie on cost and gain: the fewest distinct models, then the lowest latency."""

from collections.abc import Iterator

from callsite.planning.optimiser.knapsack import Item, Steps, Total


def break_ties(steps: Steps) -> list[Item]:
    offers = sorted(({item.model for item in step.items} for step in steps), key=len)
    everyone = frozenset[str]().union(*offers)

    def routings(chosen: frozenset[str], barred: frozenset[str], room: int) -> Iterator[list[Item]]:
        unserved = [offer - barred for offer in offers if offer.isdisjoint(chosen)]
        if not unserved and (routing := _fastest(steps, chosen)):
            yield routing
        elif room >= max(1, _disjoint(unserved)):
            # Some model of the narrowest offer has to be added. Barring each once tried visits no set twice.
            for model in sorted(min(unserved, key=len) if unserved else everyone - chosen - barred):
                yield from routings(chosen | {model}, barred, room - 1)
                barred |= {model}

    for size in range(1, len(everyone) + 1):
        if best := min(routings(frozenset(), frozenset(), size), key=latency, default=None):
            return best
    raise AssertionError("the steps hold no routing")


def latency(routing: list[Item]) -> float:
    return sum(item.latency for item in routing)


def _disjoint(offers: list[set[str]]) -> int:
    """A number of offers that share no model, and so a number of models still needed."""
    taken: set[str] = set()
    found = 0
    for offer in offers:
        if offer.isdisjoint(taken):
            taken |= offer
            found += 1
    return found


def _fastest(steps: Steps, models: frozenset[str]) -> list[Item] | None:
    best: dict[Total, tuple[float, list[Item]]] = {(0, 0): (0.0, [])}
    for step in steps:
        before, best = best, {}
        for item in step.items:
            for (cost, gain), (seconds, routing) in before.items() if item.model in models else ():
                end = (cost + item.cost, gain + item.gain)
                if end in step.totals and (end not in best or seconds + item.latency < best[end][0]):
                    best[end] = (seconds + item.latency, [*routing, item])
    return next((routing for _, routing in best.values()), None)
