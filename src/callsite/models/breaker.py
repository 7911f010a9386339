"""A circuit breaker: a server that keeps failing is skipped until it recovers."""

from time import monotonic

from callsite.core.errors import CallFailed

FAILURES = 3
FIRST_REST_S = 2.0
LONGEST_REST_S = 30.0


class Breaker:
    """After a rest, one call goes through as a probe. Each probe that fails doubles the rest."""

    def __init__(self) -> None:
        self._failures = 0
        self._rest = 0.0
        self._until = 0.0
        self._probing = False

    @property
    def tripped(self) -> bool:
        return self._rest > 0

    @property
    def ready(self) -> bool:
        return not self._rest or (not self._probing and monotonic() >= self._until)

    def enter(self) -> bool:
        """Whether this call is the probe, which must then `end_probe`."""
        if probe := self.tripped and self.ready:
            self._probing = True
        return probe

    def end_probe(self) -> None:
        self._probing = False

    def succeeded(self) -> None:
        self._failures, self._rest = 0, 0.0

    def failed(self, failure: CallFailed, *, probe: bool, times: int = 1) -> None:
        self._failures += times
        if self.tripped and not probe:
            return  # The calls that were in flight together are one failure.
        if self.tripped or self._failures >= FAILURES or failure.fatal or failure.retry_after:
            self._rest = min(max(self._rest * 2, FIRST_REST_S), LONGEST_REST_S)
            self._until = monotonic() + min(failure.retry_after or self._rest, LONGEST_REST_S)
