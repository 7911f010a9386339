"""What a call may cost, from its request and from the earlier calls of its kind."""

from dataclasses import dataclass

from callsite.core.chat import Fees, Request, Usage
from callsite.models.pricing import Pricing
from callsite.models.tokens import estimate_tokens

UNLIMITED_OUTPUT_GUESS = 1000
_MOST_OUTPUT = 2**20
_LONGEST_ANSWER = 32_768
"""Tokens, where a request sets no limit."""
_MOST_TRUSTED = 7
"""However many calls were seen, one in eight is still allowed to run to the longest answer."""
_PREMIUM_TIER = 2.5
"""The most that a priority tier is known to multiply a price by."""


def estimate_cost(pricing: Pricing, request: Request, output_tokens: int | None = None) -> float | None:
    """By default, if the answer runs to its limit. None for a price by the hour, or an unknown one."""
    if output_tokens is None:
        output_tokens = _limit(request) or UNLIMITED_OUTPUT_GUESS
    return pricing.cost(Usage(input_tokens=estimate_tokens(request), output_tokens=output_tokens), None)


def _in_tier(service_tier: str) -> Usage:
    return Usage(input_tokens=1, output_tokens=1, fees=Fees(service_tier))


def _limit(request: Request) -> int | None:
    limit = request.max_tokens
    return min(limit, _MOST_OUTPUT) if isinstance(limit, int) and limit > 0 else None


@dataclass(slots=True)
class History:
    """The calls of one kind, such as one model's at one site."""

    answers: int = 0
    longest: int = 0
    """The most output tokens."""
    excess: float = 0.0
    """The most that a call cost above its estimate, as for fees or a prompt that was misjudged."""
    highest_before: float = 0.0
    """The highest cost in earlier runs."""
    charged: bool = False
    in_flight: int = 0


@dataclass(slots=True)
class Forecast:
    """One call's. After n answers, the next is longer than them all about once in n + 1 times."""

    pricing: Pricing
    history: History
    input_tokens: int
    limit: int | None

    @classmethod
    def of(cls, pricing: Pricing, history: History, request: Request) -> "Forecast":
        return cls(pricing, history, estimate_tokens(request), _limit(request))

    @property
    def likely(self) -> float:
        """The most that it is likely to cost."""
        seen = self.history
        guess = seen.longest if seen.answers or seen.highest_before else UNLIMITED_OUTPUT_GUESS
        return max(self._cost(guess if self.limit is None else self.limit) + seen.excess, seen.highest_before)

    @property
    def hold(self) -> float:
        """What to set aside while it is in flight. Too much only makes other calls wait, near the cap."""
        if self.limit is not None:
            return self.likely
        output = self._beyond_longest(_LONGEST_ANSWER, min(self.history.answers, _MOST_TRUSTED))
        return max(self._cost(output) + self.history.excess, self.history.highest_before)

    def lost(self, output_seen: int) -> float:
        """What to count for a call that timed out, broke off or was hung up on. It may have run on unseen."""
        limit = _LONGEST_ANSWER // 2 if self.limit is None else self.limit
        output = self._beyond_longest(limit, self.history.answers)
        output = max(output if self.limit is None else min(output, limit), output_seen)
        return max(self._cost(output) + self.history.excess, self.history.highest_before)

    def unreported(self, output_seen: int) -> float:
        """What to count for a whole answer that came with no usage. Reasoning may have filled its limit."""
        self.learn(output := max(output_seen, self.limit or 0), 0.0)
        return self._cost(output) + self.history.excess

    def unpriced(self, usage: Usage) -> float:
        """What to count for an answer whose tokens are known, but not its price, or a fee's or a tier's."""
        self.input_tokens = usage.input_tokens
        fees = usage.fees
        premium = fees and fees.service_tier and self.pricing.cost(_in_tier(fees.service_tier), 0.0) is None
        cost = self._cost(usage.output_tokens) * (_PREMIUM_TIER if premium else 1)
        self.learn(usage.output_tokens, cost)
        return max(cost, self._cost(usage.output_tokens) + self.history.excess)

    def learn(self, output_tokens: int, cost: float) -> None:
        seen = self.history
        seen.answers += 1
        seen.longest = max(seen.longest, output_tokens)
        seen.excess = max(seen.excess, cost - self._cost(output_tokens))

    def _beyond_longest(self, limit: int, answers: int) -> int:
        longest = self.history.longest
        return longest + max(limit - longest, 0) // (answers + 1)

    def _cost(self, output_tokens: int) -> float:
        usage = Usage(input_tokens=self.input_tokens, output_tokens=output_tokens)
        return self.pricing.cost(usage, 0.0) or 0.0
