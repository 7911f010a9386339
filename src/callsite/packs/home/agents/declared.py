"""The two kinds of agent that have no code, and so need no sandbox."""

import math
from collections.abc import Callable
from datetime import datetime
from typing import Any

from callsite.packs.home.agents.filters import compare, look_up, passes
from callsite.packs.home.agents.plan import Actuator, Condition, Scheduled
from callsite.packs.home.agents.world import Cancel, Report, World

# Looking at the clock this often keeps a schedule right after the machine sleeps or its clock is set.
_LONGEST_WAIT = 300.0


class RunningActuator:
    def __init__(self, spec: Actuator, world: World) -> None:
        self._spec, self._world = spec, world
        self._last_acted = -math.inf

    def hear(self, payload: Any) -> None:
        spec, world = self._spec, self._world
        now = world.clock.now().timestamp()
        if 0 <= now - self._last_acted < spec.cooldown_seconds:
            return
        if passes(payload, spec.detection_filter) and all(map(self._holds, spec.conditions)):
            self._last_acted = now
            for call in (call for action in spec.actions for call in action.calls()):
                world.report(Report(spec.name, "actuate", call["entity_id"], call))
                world.devices.call(call)

    def _holds(self, condition: Condition) -> bool:
        """An entity whose state is not known fails every condition."""
        state = self._world.devices.state(condition.entity_id)
        if state is None or state.get("state") in ("unavailable", "unknown"):
            return False
        actual = look_up(state, condition.attribute)
        if actual is None:
            actual = look_up(state.get("attributes"), condition.attribute)
        return compare(actual, condition.operator, condition.value)


class RunningSchedule:
    def __init__(self, spec: Scheduled, world: World, publish: Callable[[str, Any], None]) -> None:
        self._spec, self._clock, self._publish = spec, world.clock, publish
        self._cancel: Cancel = lambda: None
        self._wait_for(spec.schedule.next_after(self._clock.now()))

    def stop(self) -> None:
        self._cancel()

    def _wait_for(self, due: datetime | None) -> None:
        if due is not None:
            left = due.timestamp() - self._clock.now().timestamp()
            self._cancel = self._clock.call_later(max(0, min(left, _LONGEST_WAIT)), lambda: self._wake(due))

    def _wake(self, due: datetime) -> None:
        now = self._clock.now()
        late = now.timestamp() - due.timestamp()
        if late < -0.001:
            self._wait_for(due)
            return
        # What was due long ago, while the machine slept, is no longer wanted.
        if late <= _LONGEST_WAIT:
            self._publish(self._spec.topic, {"fired_at": now.isoformat(), "agent": self._spec.name})
        self._wait_for(self._spec.schedule.next_after(due if late < 1 else now))
