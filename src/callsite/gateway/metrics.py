"""Counts per site and model, in Prometheus's text format."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Mapping
from itertools import accumulate

from callsite.gateway.exchange import Exchange

MOST_UNKNOWN_SITES = 100
_BUCKETS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)
_TOKENS = ("input", "output", "cache_read", "cache_write")
_HELP = {
    "requests_total": "Requests, by the model that answered or failed last, and the status.",
    "fallbacks_total": "Times that a model was passed over for the next in its route, by cause.",
    "tokens_total": "Tokens. Input includes those read from and written to a cache.",
    "cost_usd_total": "Dollars spent on the calls whose cost is known.",
    "unpriced_total": "Answers whose cost is not known.",
    "request_seconds": "From the request to the end of its answer.",
    "in_flight": "Requests being served.",
    "spent_today_usd": "Dollars counted against the daily budget.",
    "upstream_up": "0 while every replica of the model is being skipped.",
    "routes_ok": "0 while the routes on disk are broken, and older ones are serving.",
}

Labels = tuple[tuple[str, object], ...]


class Metrics:
    def __init__(self) -> None:
        self._counters: dict[str, dict[Labels, float]] = {
            name: defaultdict(int) for name in _HELP if name.endswith("_total")
        }
        self._buckets: dict[Labels, Counter[int]] = defaultdict(Counter)
        self._seconds: dict[Labels, float] = defaultdict(float)
        self._strangers: set[str] = set()

    def labels(self, site: str | None, model: str | None, known: Container[str]) -> Labels:
        """Clients choose site names, so only so many that the config lacks get a series of their own."""
        if site and site not in known and site not in self._strangers:
            if len(self._strangers) < MOST_UNKNOWN_SITES:
                self._strangers.add(site)
            else:
                site = "(other)"
        return ("site", site or ""), ("model", model or "")

    def passed_over(self, labels: Labels, cause: str) -> None:
        self._counters["fallbacks_total"][(*labels, ("cause", cause))] += 1

    def observe(self, labels: Labels, exchange: Exchange, seconds: float) -> None:
        counters = self._counters
        if exchange.usage:
            for kind in _TOKENS:
                counters["tokens_total"][(*labels, ("kind", kind))] += getattr(
                    exchange.usage, f"{kind}_tokens"
                )
        if exchange.cost is not None:
            counters["cost_usd_total"][labels] += exchange.cost
        elif exchange.status == 200:
            counters["unpriced_total"][labels] += 1
        if not exchange.superseded:
            counters["requests_total"][(*labels, ("status", exchange.status))] += 1
            self._buckets[labels][bisect_left(_BUCKETS, seconds)] += 1
            self._seconds[labels] += seconds

    def render(self, gauges: Mapping[str, Mapping[Labels, float]]) -> str:
        lines = []
        for kind, families in (("counter", self._counters), ("gauge", gauges)):
            for name, series in families.items():
                lines += [*_heading(name, kind), *(_sample(name, *each) for each in series.items())]
        return "\n".join([*lines, *self._histogram("request_seconds"), ""])

    def _histogram(self, name: str) -> Iterator[str]:
        yield from _heading(name, "histogram")
        for labels, counts in self._buckets.items():
            totals = accumulate(counts[place] for place in range(len(_BUCKETS) + 1))
            for bound, total in zip((*_BUCKETS, "+Inf"), totals, strict=True):
                yield _sample(f"{name}_bucket", (*labels, ("le", bound)), total)
            yield _sample(f"{name}_sum", labels, self._seconds[labels])
            yield _sample(f"{name}_count", labels, counts.total())


def _heading(name: str, kind: str) -> list[str]:
    return [f"# HELP callsite_{name} {_HELP[name]}", f"# TYPE callsite_{name} {kind}"]


def _sample(name: str, labels: Labels, value: float) -> str:
    pairs = ",".join(f'{label}="{_escaped(str(text))}"' for label, text in labels)
    return f"callsite_{name}{{{pairs}}} {value}" if pairs else f"callsite_{name} {value}"


def _escaped(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
