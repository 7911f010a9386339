"""What a call costs. A price that is not known is None, never 0."""

from dataclasses import asdict
from functools import lru_cache
from typing import Any

from callsite.core.chat import Usage
from callsite.core.model import Model, Price
from callsite.providers.location import served_privately

_MILLION = 1_000_000


class Tariff:
    """A model's price: the user's own, else the list price of the service that hosts it."""

    def __init__(self, model: Model) -> None:
        self._price = model.price
        self._listed = None if model.price or model.local else _find_listed(model)
        self.source: str | None = None
        if model.price:
            self.source = "your price"
        elif self._listed:
            self.source = f"list price of {self._listed[1].id} at {self._listed[0].name}"
        elif model.provider == "embedded":
            self._price, self.source = Price(per_hour=0), "no fee; hardware is not counted"
        self.by_token = bool(self._listed or (self._price and (self._price.input or self._price.output)))
        # A price by the token at a private address means a proxy to a hosted model.
        self.local = model.local if model.local is not None else served_privately(model) and not self.by_token
        self._token_cost = lru_cache(maxsize=65_536)(self._cost_of_tokens)

    def cost(self, usage: Usage | None, busy_s: float | None) -> float | None:
        """Dollars for one call. Calls are priced one by one, since long prompts may fall in a dearer tier."""
        hourly = self._price.per_hour if self._price else None
        if self.source is None or (self.by_token and usage is None) or (hourly and busy_s is None):
            return None
        tokens = self._token_cost(usage) if self.by_token and usage else 0.0
        return tokens + (hourly or 0) * (busy_s or 0) / 3600

    def _cost_of_tokens(self, usage: Usage) -> float:
        fresh = max(usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens, 0)
        if self._price is None:
            return self._list_cost(usage, fresh)
        price, rate = self._price, self._price.input or 0.0
        return (
            fresh * rate
            + usage.cache_read_tokens * (rate if price.cache_read is None else price.cache_read)
            + usage.cache_write_tokens * (rate if price.cache_write is None else price.cache_write)
            + usage.output_tokens * (price.output or 0.0)
        ) / _MILLION

    def _list_cost(self, usage: Usage, fresh: int) -> float:
        import genai_prices

        assert self._listed is not None
        counts = asdict(usage)
        del counts["reasoning_tokens"]  # Already inside the output.
        counts["input_tokens"] = fresh + usage.cache_read_tokens + usage.cache_write_tokens
        counts["cache_write_1h_tokens"] = min(usage.cache_write_1h_tokens, usage.cache_write_tokens)
        provider, info = self._listed
        return float(info.calc_price(genai_prices.Usage(**counts), provider).total_price)


def _find_listed(model: Model) -> tuple[Any, Any] | None:
    """The hosting service and its entry for this model.

    The service is always named: by model name alone, a local deepseek-r1:8b would get a cloud price.
    """
    if model.provider not in ("openai", "anthropic"):
        return None
    from genai_prices import Usage as Counts
    from genai_prices import calc_price

    places: list[dict[str, Any]] = [{"provider_api_url": url} for url in model.replicas[:1]]
    # At a private address, a maker's closed model can only be a proxy to that maker.
    if not model.replicas or (served_privately(model) and "oss" not in model.model_id.lower()):
        places = [{"provider_id": model.provider}]
    for place in places:
        try:
            found = calc_price(Counts(input_tokens=1000, output_tokens=1000), model.model_id, **place)
        except LookupError:
            continue
        if found.total_price:  # An entry with no prices in it is not a free model.
            return found.provider, found.model
    return None
