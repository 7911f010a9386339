"""What a call may cost, from its request and from the earlier calls of its kind."""

from dataclasses import dataclass

from callsite.core.chat import Fees, Request, Usage
from callsite.core.model import Model
from callsite.models.pricing import Pricing
from callsite.models.tokens import estimate_tokens, has_unseen_input

UNLIMITED_OUTPUT_GUESS = 1000
_MOST_OUTPUT = 2**20
_MOST_CHOICES = 128
_LONGEST_INPUT = 200_000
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
    overrun: int = 0
    """The most beyond a request's limit. Some servers leave reasoning out of that."""
    excess: float = 0.0
    """The most that a call cost above its estimate, as for fees or a prompt that was misjudged."""
    highest_before: float = 0.0
    """The highest cost in earlier runs."""
    lost: float = 0.0
    """Dollars counted today for calls that gave no answer, since the last that did."""
    charged: bool = False
    in_flight: int = 0

    def note_answer(self, output_tokens: int) -> None:
        self.answers, self.longest, self.lost = self.answers + 1, max(self.longest, output_tokens), 0.0


@dataclass(slots=True)
class Forecast:
    """One call's. After n answers, the next is longer than them all about once in n + 1 times."""

    pricing: Pricing
    history: History
    input_tokens: int
    limit: int | None
    """For all its choices together."""
    choices: int = 1
    unseen_tokens: int = 0
    """How much more input it may have, until an answer shows what such calls cost."""

    @classmethod
    def of(cls, pricing: Pricing, history: History, request: Request, model: Model) -> "Forecast":
        limit, asked = _limit(request), model.params.get("n") or request.settings.get("n")
        choices = min(asked, _MOST_CHOICES) if isinstance(asked, int) and asked > 0 else 1
        is_known = history.answers or history.highest_before or not has_unseen_input(request)
        unseen = 0 if is_known else _LONGEST_INPUT
        return cls(pricing, history, estimate_tokens(request), limit and limit * choices, choices, unseen)

    @property
    def likely(self) -> float:
        """The most that it is likely to cost."""
        seen = self.history
        guess = seen.longest if seen.answers or seen.highest_before else UNLIMITED_OUTPUT_GUESS * self.choices
        return self._at_most(guess if self.limit is None else self.limit + seen.overrun)

    @property
    def hold(self) -> float:
        """What to set aside while it is in flight. Too much only makes other calls wait, near the cap."""
        seen = self.history
        if self.limit is not None:
            return self._at_most(self.limit + seen.overrun, self.unseen_tokens)
        output = self._beyond_longest(_LONGEST_ANSWER * self.choices, min(seen.answers, _MOST_TRUSTED))
        return self._at_most(output, self.unseen_tokens)

    def lost(self, output_seen: int) -> float:
        """What to count for a call whose end was not seen, as after a timeout. It may have run on."""
        seen = self.history
        limit = _LONGEST_ANSWER * self.choices // 2 if self.limit is None else self.limit + seen.overrun
        output = self._beyond_longest(limit, seen.answers)
        output = max(output if self.limit is None else min(output, limit), output_seen)
        seen.lost += (cost := self._at_most(output, self.unseen_tokens // 2))
        return cost

    def unreported(self, output_seen: int) -> float:
        """What to count for a whole answer that came with no usage. Reasoning may have filled its limit."""
        self.learn(output := max(output_seen * self.choices, self.limit or 0), 0.0)
        return self._cost(output) + self.history.excess

    def unpriced(self, usage: Usage) -> float:
        """What to count for an answer whose tokens are known, but not its price, or a fee's or a tier's."""
        tier = usage.fees and usage.fees.service_tier
        premium = tier and self.pricing.cost(_in_tier(tier), 0.0) is None
        standard = self._cost(usage.output_tokens, usage.input_tokens - self.input_tokens)
        self.learn(usage.output_tokens, cost := standard * (_PREMIUM_TIER if premium else 1))
        return cost

    def learn(self, output_tokens: int, cost: float) -> None:
        seen = self.history
        seen.note_answer(output_tokens)
        seen.overrun = max(seen.overrun, output_tokens - self.limit if self.limit else 0)
        seen.excess = max(seen.excess, cost - self._cost(output_tokens))

    def _beyond_longest(self, limit: int, answers: int) -> int:
        longest = self.history.longest
        return longest + max(limit - longest, 0) // (answers + 1)

    def _at_most(self, output_tokens: int, more_input: int = 0) -> float:
        seen = self.history
        return max(self._cost(output_tokens, more_input) + seen.excess, seen.highest_before)

    def _cost(self, output_tokens: int, more_input: int = 0) -> float:
        usage = Usage(input_tokens=self.input_tokens + more_input, output_tokens=output_tokens)
        return self.pricing.cost(usage, 0.0) or 0.0
