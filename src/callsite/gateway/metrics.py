"""Prometheus metrics for each site and model."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, repeat
from math import inf
from operator import add, attrgetter
from types import SimpleNamespace
from typing import cast

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.samples import Sample
from prometheus_client.utils import floatToGoString

from callsite.core.candidate import Stage
from callsite.core.record import CallRecord

MOST_UNKNOWN_SITES = 100
_BY = ("site", "model")
_BUCKETS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, inf)
_TOKENS = ("input", "output", "cache_read", "cache_write")
_tokens_of = attrgetter(*(f"{kind}_tokens" for kind in _TOKENS))
_COMBINED: dict[str, Callable[[float, float], float]] = {
    **{f"callsite_{name}": min for name in ("routes_ok", "route_followed", "upstream_up", "state_up")},
    **{
        f"callsite_{name}": max
        for name in ("spent_today_usd", "route_withdrawn", "audits", "audit_loss", "audit_limit")
    },
}
"""Each worker knows these for them all. The rest are summed."""


@dataclass(slots=True)
class _Series:
    """One model's counts at one site. Plain numbers cost a call a fraction of what locked counters do."""

    statuses: dict[int, int] = field(default_factory=lambda: defaultdict(int))
    fallbacks: dict[str, int] = field(default_factory=lambda: defaultdict(int))
    tokens: tuple[int, ...] = ()
    cost: float | None = None
    unpriced: int = 0
    buckets: list[int] = field(default_factory=lambda: [0] * len(_BUCKETS))
    seconds: float = 0.0


class Metrics:
    def __init__(self, audits: Collector) -> None:
        self._audits = audits
        self._series: dict[tuple[str, str], _Series] = defaultdict(_Series)
        self._unknown_sites: set[str] = set()
        self._unknown_models: set[str] = set()

    def site_label(self, site: str | None, known: Container[str]) -> str:
        """Clients choose site names, so only so many that the config lacks get a series of their own."""
        return site if site and site in known else _bounded(site or "", self._unknown_sites)

    def passed_over(self, site: str, model: str, cause: str) -> None:
        self._series[site, model].fallbacks[cause] += 1

    def observe(self, site: str, record: CallRecord, seconds: float, models: Container[str]) -> None:
        """`models` are the config's."""
        model = record.model or ""
        if model not in models and Stage.parse(model).model not in models:
            model = _bounded(model, self._unknown_models)
        series = self._series[site, model]
        if usage := record.reply.usage:
            series.tokens = tuple(map(add, _tokens_of(usage), series.tokens or repeat(0)))
        if record.cost is not None:
            series.cost = (series.cost or 0.0) + record.cost
        elif record.status == 200:
            series.unpriced += 1
        if not record.superseded:
            series.statuses[record.status] += 1
            series.buckets[bisect_left(_BUCKETS, seconds)] += 1
            series.seconds += seconds

    def collect(
        self,
        *,
        in_flight: int,
        spent: float,
        routes_ok: bool,
        followed: Mapping[str, bool],
        up: Mapping[str, bool],
        state_up: bool | None,
    ) -> list[Metric]:
        families = [
            *self._audits.collect(),
            *self._counts(),
            _gauge("in_flight", "Requests being served.", in_flight),
            _gauge("spent_today_usd", "Dollars counted against the daily budget.", spent),
            _gauge("routes_ok", "0 while the routes are broken, or one is not followed.", routes_ok),
            _gauges("route_followed", "0 while the route is not being followed.", "site", followed),
            _gauges("upstream_up", "0 while every replica of the model is skipped.", "model", up),
        ]
        if state_up is not None:
            meaning = "0 while the state that machines share cannot be reached."
            families.append(_gauge("state_up", meaning, state_up))
        return families

    def _counts(self) -> list[Metric]:
        requests = _counter("requests", "Requests, by the model that answered or failed last.", "status")
        fallbacks = _counter(
            "fallbacks", "Times that a model was passed over for the next in its route.", "cause"
        )
        tokens = _counter("tokens", "Tokens. Input includes the cached ones.", "kind")
        cost = _counter("cost_usd", "Dollars spent on the calls whose cost is known.")
        unpriced = _counter("unpriced", "Answers whose cost is not known.")
        seconds = HistogramMetricFamily(
            "callsite_request_seconds", "From the request to the end of its answer.", labels=_BY
        )
        for by, series in self._series.items():
            by_kind = dict(zip(_TOKENS, series.tokens, strict=False))
            for family, counts in (
                (requests, series.statuses),
                (fallbacks, series.fallbacks),
                (tokens, by_kind),
            ):
                for label, value in counts.items():
                    family.add_metric([*by, str(label)], value)
            if series.cost is not None:
                cost.add_metric(by, series.cost)
            if series.unpriced:
                unpriced.add_metric(by, series.unpriced)
            if series.statuses:
                bounds = map(floatToGoString, _BUCKETS)
                seconds.add_metric(
                    by, [*zip(bounds, accumulate(series.buckets), strict=True)], series.seconds
                )
        return [requests, fallbacks, tokens, cost, unpriced, seconds]


def _counter(name: str, meaning: str, *labels: str) -> CounterMetricFamily:
    return CounterMetricFamily(f"callsite_{name}", meaning, labels=[*_BY, *labels])


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"callsite_{name}", meaning, float(value))


def _gauges(name: str, meaning: str, label: str, values: Mapping[str, bool]) -> Metric:
    family = GaugeMetricFamily(f"callsite_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], float(value))
    return family


def merged(own: Sequence[Metric], others: Sequence[Metric]) -> list[Metric]:
    """As one gateway's."""
    families: dict[str, Metric] = {}
    samples: dict[str, dict[object, Sample]] = defaultdict(dict)
    for family in (*own, *others):
        families.setdefault(family.name, Metric(family.name, family.documentation, family.type))
        combine, known = _COMBINED.get(family.name, add), samples[family.name]
        for sample in family.samples:
            before = known.get(key := (sample.name, *sorted(sample.labels.items())))
            known[key] = sample._replace(value=combine(before.value, sample.value)) if before else sample
    for name, family in families.items():
        family.samples = list(samples[name].values())
    return list(families.values())


def rendered(families: Sequence[Metric]) -> bytes:
    return generate_latest(cast(CollectorRegistry, SimpleNamespace(collect=lambda: families)))


def _bounded(name: str, seen: set[str]) -> str:
    if name and name not in seen:
        if len(seen) >= MOST_UNKNOWN_SITES:
            return "(other)"
        seen.add(name)
    return name
