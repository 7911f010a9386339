"""Counting spend, and keeping it under a cap."""

import asyncio
import contextlib
import logging
from collections.abc import Hashable, Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from functools import cache
from typing import Protocol

from callsite.core.days import Today
from callsite.core.errors import CallFailed, CallsiteError
from callsite.core.model import Model, Price
from callsite.core.text import dollars
from callsite.models.forecast import Forecast, History
from callsite.models.pricing import Pricing

log = logging.getLogger(__name__)

SHARE_S = 0.2
_MOST_KINDS = 4096
_CLAIMED_AHEAD = 0.01
"""The part of the money left that a process claims beyond its holds, so that few calls need a write."""
_MOST_LOST = 0.1
"""The part of the cap that a model which gives no answers may use up on audits or shadows."""
CHAT_PRICE, EMBEDDING_PRICE = Price(input=5, output=25), Price(input=0.2, output=0)
"""A daily cap counts a model with no known price as one of the most expensive in common use."""


@cache
def _pricing(price: Price) -> Pricing:
    return Pricing(Model(name="", model=":", price=price))


class BudgetExceeded(CallFailed):
    """The call was not sent, as the money is gone."""


class SharedSpend(Protocol):
    """Where the processes that share a daily cap keep their spend."""

    def exchange(self, day: date, spent: float, held: float) -> tuple[float, float, float]:
        """Stores this process's dollars. Then reads what the others have spent and hold, and how many live.

        What a process held when it died counts as spent. It blocks, and raises `CallsiteError`.
        """


class Budget:
    """Each call holds the most that it may cost, until its real cost is known.

    A run's budget sends a call only if it fits. A daily budget, which has clients waiting, sends it
    while any money is left, and never stops a model that is not paid by the token.
    """

    def __init__(self, cap: float | None = None, *, daily: bool = False) -> None:
        self.cap = cap
        self._daily, self._today = daily, Today()
        self._day, self._spent, self._held, self._holds = self._today(), 0.0, 0.0, 0
        self._histories: dict[Hashable, History] = {}
        self._assumed: set[str] = set()
        self._changed = asyncio.Event()
        self._shared: SharedSpend | None = None
        self._others_spent = self._others_held = self._others = 0.0
        self._claimed = 0.0
        """What the other processes were last told that this one has spent and holds."""
        self._unreachable = False
        self._fellows = 0
        self._earlier = 0.0
        """Spent today before this process began, until it is known how much of that the others hold."""
        self._charged = 0.0
        self._sharing, self._overspent = asyncio.Lock(), asyncio.Event()
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="callsite-spend")
        """Just one, so that the write of a call that was cancelled cannot overtake the next."""

    @property
    def spent(self) -> float:
        """It includes an estimate for each call that may have been billed without saying how much."""
        self._turn_day()
        return self._spent + self._others_spent

    @property
    def charged(self) -> tuple[date, float]:
        """The day, and what this process's own calls have cost on it."""
        self._turn_day()
        return self._day, self._charged

    def resume(self, spent: float) -> None:
        """Goes on from what was spent today."""
        self._earlier = self._others_spent = spent

    async def share_with(self, shared: SharedSpend, fellows: int) -> None:
        """Goes on from what it holds, if that is more. `fellows` other processes are known to use it."""
        self._shared, self._fellows = shared, fellows
        await self.share()
        await self.share()  # Writes what the first found to be missing.

    async def keep_sharing(self) -> None:
        while self._shared:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(SHARE_S):
                    await self._overspent.wait()
            self._overspent.clear()
            await self.share()
            self._wake()

    async def share(self) -> None:
        async with self._sharing:
            await self._claim(0.0)

    async def _claim(self, ahead: float) -> None:
        """Claims `ahead` dollars beyond the calls in flight. The caller holds `_sharing`."""
        if self._shared is None:
            return
        self._turn_day()
        day, claim = self._day, self._spent + self._held + ahead
        self._claimed = min(self._claimed, claim)  # Calls go on meanwhile.
        exchange = self._thread.submit(self._shared.exchange, day, self._spent, self._held + ahead)
        others = None
        try:
            others = await asyncio.wrap_future(exchange)
        except CallsiteError as error:
            if not self._unreachable:
                self._unreachable = True
                self._keep_to_own_share()
                left = dollars(max(self._left(), 0.0))
                log.warning(
                    "%s Until then, this process keeps to its share of today's budget: %s.", error, left
                )
        if day != self._day:
            return
        self._claimed = claim
        if others:
            self._unreachable, (self._others_spent, self._others_held, self._others) = False, others
            self._spent, self._earlier = self._spent + max(self._earlier - self._others_spent, 0.0), 0.0

    def _keep_to_own_share(self) -> None:
        """The other processes go on unseen, so each is taken to spend an equal part of what is left."""
        left = (self.cap or 0) - self._spent - self._held - self._others_spent - self._others_held
        others = max(self._others, self._fellows)
        self._others_spent += self._others_held + max(left, 0.0) * others / (others + 1)
        self._others_held = 0.0

    def expect(self, highest: Mapping[Hashable, float]) -> None:
        """Takes the highest cost that each kind of call has had before."""
        for kind, cost in highest.items():
            history = self.history(kind)
            history.highest_before, history.charged = cost, True

    def history(self, kind: Hashable) -> History:
        history = self._histories.pop(kind, None) or History()
        if len(self._histories) >= _MOST_KINDS:  # Clients name sites. The least recently used goes.
            del self._histories[next(iter(self._histories))]
        self._histories[kind] = history
        return history

    def covers(self, pricing: Pricing) -> bool:
        return self.cap is not None and (pricing.by_token or (pricing.by_hour and not self._daily))

    def allows(self, pricing: Pricing) -> bool:
        return not (self.covers(pricing) or self._must_assume(pricing)) or self.spent < (self.cap or 0)

    def counted_at(self, pricing: Pricing, assumed: Price = CHAT_PRICE) -> Pricing:
        """The price at which a model's calls count."""
        if not self._must_assume(pricing):
            return pricing
        if pricing.name not in self._assumed and len(self._assumed) < _MOST_KINDS:
            self._assumed.add(pricing.name)
            log.warning(
                '"%s" has no known price, so daily_budget counts it at %s and %s a million tokens in and '
                "out. Give it a price under [models.NAME], or local = true if it runs on your own hardware.",
                pricing.name,
                dollars(assumed.input),
                dollars(assumed.output),
            )
        return _pricing(assumed)

    def _must_assume(self, pricing: Pricing) -> bool:
        return self.cap is not None and self._daily and not (pricing.source or pricing.local)

    def exceeded(self) -> BudgetExceeded:
        if not self._daily:
            return BudgetExceeded(
                f"The next call could go over the budget of {dollars(self.cap)}.", fatal=True
            )
        fix = "Wait until tomorrow, or raise daily_budget under [gateway]."
        return BudgetExceeded(f"Today's budget of {dollars(self.cap)} is spent. {fix}", fatal=True)

    async def reserve(self, call: Forecast, *, optional: bool = False) -> float:
        """Waits while the calls in flight may use up what is left. Raises `BudgetExceeded` once they have.

        Returns the dollars that are held, which `release` must be given. An `optional` call never waits.
        """
        while True:
            hold = call.hold
            fits = await self._fits_today(hold) if self._daily else self._fits_run(call, hold)
            if optional and not (fits and self._can_spare(call, hold)):
                raise BudgetExceeded("What is left of today's budget is kept for clients' calls.", fatal=True)
            if fits:
                self._held, self._holds = self._held + hold, self._holds + 1
                call.history.in_flight += 1
                return hold
            if self.spent >= (self.cap or 0) or not (self._holds or self._daily):
                raise self.exceeded()
            await self._changed.wait()

    def release(self, call: Forecast, hold: float, charge: float) -> None:
        self._holds -= 1
        self._held = self._held - hold if self._holds else 0.0
        call.history.in_flight -= 1
        call.history.charged |= charge > 0
        self.charge(charge)
        self._wake()

    def charge(self, amount: float) -> None:
        self._turn_day()
        self._spent, self._charged = self._spent + amount, self._charged + amount
        if self._shared and self._spent + self._held > self._claimed:
            self._overspent.set()

    def _left(self) -> float:
        return (self.cap or 0) - self.spent - self._held - self._others_held

    def _is_claimed(self, hold: float) -> bool:
        return self._shared is None or self._spent + self._held + hold <= self._claimed

    async def _fits_today(self, hold: float) -> bool:
        if self._left() > 0 and not self._is_claimed(hold):
            async with self._sharing:
                # Claim first and read after, so that two processes cannot both take the last of the money.
                while (left := self._left()) > 0 and not self._is_claimed(hold):
                    await self._claim(ahead := hold + left * _CLAIMED_AHEAD)
                    if self._left() < ahead:
                        await self._claim(hold)
                    if self._left() <= 0:
                        await self._claim(0.0)
        return self._left() > 0

    def _can_spare(self, call: Forecast, hold: float) -> bool:
        """Whether a call that no client waits for would leave money for those that clients do."""
        if call.history.lost > (self.cap or 0) * _MOST_LOST:
            return False
        return hold < self._left() / (2 if call.history.in_flight else 1)

    def _fits_run(self, call: Forecast, hold: float) -> bool:
        # Send one call of a kind at a time until its real cost is known.
        if (left := self._left()) <= 0 or (call.history.in_flight and not call.history.charged):
            return False
        return (hold if self._holds else call.likely) <= left + (self.cap or 0) * 1e-9

    def _turn_day(self) -> None:
        if self._daily and self._day != (today := self._today()):
            self._day = today
            self._spent = self._others_spent = self._claimed = self._earlier = self._charged = 0.0
            for history in self._histories.values():
                history.lost = 0.0
            if self._unreachable:
                self._keep_to_own_share()

    def _wake(self) -> None:
        self._changed.set()
        self._changed.clear()
