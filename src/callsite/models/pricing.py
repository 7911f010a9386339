"""What a call costs. A price that is not known is None, never 0."""

import re
from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime, time
from functools import cached_property
from itertools import pairwise
from math import inf, isnan, nan
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

from callsite.core.chat import Fees, Usage
from callsite.core.model import Model, Price
from callsite.models.location import served_privately
from callsite.models.registry import is_self_hosted, service_of

if TYPE_CHECKING:
    from callsite.core.observations import Floats

Amount = TypeVar("Amount", float, "Floats")

_MILLION = 1_000_000
_STANDARD = Fees()
_CACHE_RATES = ("cache_read", "cache_write", "cache_write_1h")
_REGIONAL = re.compile(r"(?<=^https://)[a-z]{2}\.(?=api\.openai\.com(?:[:/]|$))")
_REGIONAL_UPLIFT = 1.1
_BEFORE_UPLIFT = re.compile(r"(chat)?gpt-[34]|o\d|gpt-5(\.[1-3])?(-|$)|text-embedding")
"""OpenAI's regional addresses charge more only for the models that came out on or after 5 March 2026."""
_COUNTS: Callable[[Usage], tuple[float, float, float, float, float]] = attrgetter(
    "input_tokens", "cache_read_tokens", "cache_write_tokens", "cache_write_1h_tokens", "output_tokens"
)


class _Tier(NamedTuple):
    """Dollars per million tokens, for prompts of more than `above` tokens and at most `up_to`."""

    above: float
    up_to: float
    input: float
    cache_read: float
    cache_write: float
    cache_write_1h: float
    output: float
    fee: float
    """Dollars for each call."""

    def times(self, factor: float) -> "_Tier":
        return _Tier._make([*self[:2], *(rate * factor for rate in self[2:])])


class _Rates(NamedTuple):
    tiers: list[_Tier]
    web_search: float | None
    """Dollars per thousand, like `file_search`."""
    file_search: float | None


class Pricing:
    """A model's price: the user's own, else the list price of the service that hosts it.

    A list price that varies with the time of day is taken at its highest, unless the call's time is given.
    """

    def __init__(self, model: Model) -> None:
        self._model, self._price, self.name = model, model.price, model.name
        self._asked_tier = model.params.get("service_tier")
        self._listed = None if model.price or model.local else _find_listed(model)
        self.source: str | None = None
        self._uplift = 1.0
        if model.price:
            self.source = "your price"
        elif self._listed:
            self.source = f"list price of {self._listed[1].id} at {self._listed[0].name}"
            if any(map(_REGIONAL.search, model.replicas)) and not _BEFORE_UPLIFT.match(self._listed[1].id):
                self._uplift, self.source = _REGIONAL_UPLIFT, f"{self.source}, plus 10% for its region"
        elif model.provider == "embedded":
            self._price, self.source = Price(per_hour=0), "no fee; hardware is not counted"
        self.by_token = bool(self._listed or (self._price and (self._price.input or self._price.output)))
        self.by_hour = bool(self._price and self._price.per_hour)
        # A price by the token at a private address means a proxy to a hosted model.
        private = served_privately(model) and not self.by_token
        self.may_be_local = private if model.local is None else model.local
        self._cached_rates: dict[tuple[str, int], _Rates | None] = {}
        self._peaks: dict[date, datetime] = {}

    @cached_property
    def local(self) -> bool:
        """Whether its prompts are known to stay on the user's hardware.

        A private address does not show that, since a proxy has one too. A price with no fee for tokens does.
        """
        model = self._model
        if model.local is not None or not self.may_be_local or is_self_hosted(model):
            return self.may_be_local
        return model.price is not None and _find_listed(model) is None

    @property
    def entry(self) -> Any:
        """The price list's entry for the model, or None."""
        return self._listed and self._listed[1]

    @property
    def unbilled(self) -> float | None:
        """The cost of a call that the server rejected: 0 if the model has a price."""
        return None if self.source is None else 0.0

    def cost(self, usage: Usage | None, busy_s: float | None, at: datetime | None = None) -> float | None:
        """Dollars for one call. Calls are priced one by one, since a long prompt may be in a higher tier."""
        counts = _COUNTS(usage) if usage else (nan,) * 5
        dollars = self.dollars(*counts, nan if busy_s is None else busy_s, usage.fees if usage else None, at)
        return None if isnan(dollars) else dollars

    def dollars(
        self,
        prompt: Amount,
        read: Amount,
        written: Amount,
        written_1h: Amount,
        output: Amount,
        busy_s: Amount,
        fees: Fees | None = None,
        at: datetime | None = None,
    ) -> Amount | float:
        """The cost of one call from numbers, or of many from arrays. NaN stands for unknown.

        One call needs no numpy.
        """
        dollars: Any = nan if self.source is None else 0.0
        if self.by_token:
            rates = self._rates((fees or _STANDARD).service_tier, at)
            if rates is None:
                return prompt * nan
            dollars += _extras(fees, rates) if fees else 0.0
            fresh = _positive_part(prompt - read - written)
            written_5m = _positive_part(written - written_1h)
            size = fresh + read + written
            counts = (read, written_5m, written - written_5m)
            cached = (
                [each for each in zip(_CACHE_RATES, counts, strict=True) if _any(each[1])]
                if _any(read + written)
                else ()
            )
            for tier in rates.tiers:
                per_million = fresh * tier.input + output * tier.output
                for kind, tokens in cached:
                    rate = getattr(tier, kind)
                    per_million += _at(tokens, tier.input * self._cache_shares[kind] if isnan(rate) else rate)
                dollars += (per_million / _MILLION + tier.fee) * ((size > tier.above) & (size <= tier.up_to))
        if self._price and self._price.per_hour:
            dollars += self._price.per_hour * busy_s / 3600
        return cast("Amount | float", dollars)

    def total(self, bills: Iterable[tuple[Usage | None, float | None]]) -> float | None:
        """Dollars for the calls of one trajectory."""
        costs = [self.cost(*bill) for bill in bills]
        return None if None in costs else sum(cost or 0.0 for cost in costs)

    @cached_property
    def _cache_shares(self) -> dict[str, float]:
        """The cache rates that the user's price leaves out, as shares of its input rate."""
        model = self._model
        if model.local or model.provider == "embedded" or not (model.price and model.price.input):
            return dict.fromkeys(_CACHE_RATES, 1.0)  # Nobody bills these tokens, so there is no discount.
        listed = _find_listed(model)
        if listed and (tier := _listed_tiers(listed[1].get_prices(datetime.now(UTC)))[0]).input:
            return {kind: getattr(tier, kind) / tier.input for kind in _CACHE_RATES}
        # Only Anthropic has a cache of an hour, and it charges twice the input rate for writing to that.
        return {"cache_read": nan, "cache_write": nan, "cache_write_1h": 2.0}

    def _rates(self, service_tier: str, at: datetime | None) -> _Rates | None:
        """None if the tier's price is not known."""
        when = (at or self._peak()) if self._listed else None
        prices = self._listed[1].get_prices(when) if self._listed else self._price
        if (key := (service_tier, id(prices))) not in self._cached_rates:
            self._cached_rates[key] = (
                self._own_rates(prices, service_tier)
                if isinstance(prices, Price)
                else self._listed_rates(service_tier, when)
            )
        return self._cached_rates[key]

    def _peak(self) -> datetime:
        """Today's most expensive hour, so that a plan is the same whenever it is made."""
        assert self._listed is not None
        if (today := datetime.now(UTC).date()) not in self._peaks:
            prices_at = self._listed[1].get_prices
            hours = [datetime.combine(today, time(hour, 15), UTC) for hour in range(24)]
            distinct = {id(prices_at(hour)): hour for hour in hours}.values()
            self._peaks[today] = max(distinct, key=lambda hour: _listed_tiers(prices_at(hour))[0].input)
        return self._peaks[today]

    def _own_rates(self, price: Price, service_tier: str) -> _Rates | None:
        """The price is that of the standard tier, or of the one that the model's `params` ask for."""
        factor = price.service_tiers.get(
            service_tier, 1.0 if service_tier in ("", self._asked_tier) else None
        )
        if factor is None:
            return None
        return _Rates([_own_tier(price).times(factor)], price.web_search, price.file_search)

    def _listed_rates(self, service_tier: str, when: datetime | None) -> _Rates | None:
        assert self._listed is not None
        entry = self._listed[1]
        context = next(
            (each.when for each in entry.price_variants or () if service_tier in each.when.values()), None
        )
        if service_tier and context is None:
            return None
        prices = entry.get_prices(when, context)
        searches = (getattr(prices, f"{kind}_searches_kcount") for kind in ("web", "storage"))
        web, file = (None if each is None else float(each) for each in searches)
        return _Rates([tier.times(self._uplift) for tier in _listed_tiers(prices)], web, file)


def _extras(fees: Fees, rates: _Rates) -> float:
    used = ((fees.web_searches, rates.web_search), (fees.file_searches, rates.file_search))
    dollars = sum(times * (nan if rate is None else rate) / 1000 for times, rate in used if times)
    return nan if fees.unpriced else dollars


def _positive_part(amount: Amount) -> Amount:
    return (amount + abs(amount)) / 2


def _any(tokens: Any) -> bool:
    return bool(tokens > 0 if isinstance(tokens, (int, float)) else (tokens > 0).any())


def _at(tokens: Any, rate: float) -> Any:
    """A rate that is not known matters only where there are such tokens."""
    amounts = tokens * rate
    if not isinstance(tokens, int | float):
        amounts[tokens == 0] = 0.0
    return amounts


def _own_tier(price: Price) -> _Tier:
    given = (price.cache_read, price.cache_write, price.cache_write_1h)
    read, write, write_1h = (nan if rate is None else rate for rate in given)
    return _Tier(-1, inf, price.input or 0.0, read, write, write_1h, price.output or 0.0, 0.0)


def _listed_tiers(prices: Any) -> list[_Tier]:
    """Derives each rate once, since calling genai_prices for every request is slow."""
    import genai_prices

    def price(fresh: int, read: int = 0, written: int = 0, written_1h: int = 0, output: int = 0) -> Any:
        usage = genai_prices.Usage(
            input_tokens=fresh + read + written + written_1h,
            cache_read_tokens=read,
            cache_write_tokens=written + written_1h,
            cache_write_1h_tokens=written_1h,
            output_tokens=output,
        )
        return prices.calc_price(usage)["total_price"]

    starts = sorted({tier.start for each in vars(prices).values() for tier in getattr(each, "tiers", ())})
    tiers = []
    for above, up_to in pairwise([-1, *starts, inf]):
        least = int(above) + 1
        one_more = [(least + 1,), (least, 1), (least, 0, 1), (least, 0, 0, 1), (least, 0, 0, 0, 1)]
        steps = [price(*counts) - price(least) for counts in one_more]
        fee = float(price(least) - least * steps[0])
        tiers.append(_Tier._make([above, up_to, *(float(step * _MILLION) for step in steps), fee]))
    return tiers


def _find_listed(model: Model) -> tuple[Any, Any] | None:
    """The hosting service and its entry for this model.

    The service is always named: by model name alone, a local deepseek-r1:8b would get a cloud price.
    """
    if (service := service_of(model)) is None or service.price_list is None:
        return None
    from genai_prices import Usage as Counts
    from genai_prices import calc_price

    places: list[dict[str, Any]] = [
        {"provider_api_url": _REGIONAL.sub("", url)} for url in model.replicas[:1]
    ]
    # At a private address, a provider's closed model can only be a proxy to it.
    if not model.replicas or (served_privately(model) and "oss" not in model.model_id.lower()):
        places = [{"provider_id": service.price_list}]
    for place in places:
        try:
            found = calc_price(
                Counts(input_tokens=1000, output_tokens=1000), model.model_id.removeprefix("models/"), **place
            )
        except LookupError:
            continue
        # An entry with no prices in it is not a free model.
        if found.total_price and service.is_listed_as(model, found.model.id):
            return found.provider, found.model
    return None
