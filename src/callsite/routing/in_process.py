"""A stage that answers in this process. It is a free, local endpoint, so all else treats it as a model."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

from callsite.config.routes import Route
from callsite.core.candidate import STUDENT, Stage
from callsite.core.chat import Outcome, Reply, Request, Usage
from callsite.core.errors import CallFailed, CallsiteError, describe
from callsite.core.model import Model, Price
from callsite.models.budget import Budget
from callsite.models.call import Attempt, Call
from callsite.models.endpoint import Endpoint, Policy
from callsite.models.transport import Transport
from callsite.wire.codec import MALFORMED
from callsite.wire.messages import is_whole
from callsite.wire.recorded import is_replayable, storable
from callsite.wire.writer import Completion

Answerer: TypeAlias = Callable[[Request], Awaitable[Reply]]
"""It declines with a reply that has no confidence."""

_POLICY = Policy(most_retries=0, longest_wait_s=0.0, times_queue=True)
_TIMEOUT_S = 5.0


def load_answerer(stage: Stage, route: Route, folder: Path) -> Answerer:
    if stage.name != STUDENT:
        raise CallsiteError(f'"{stage.name}" is not a stage that callsite has. Run `callsite plan` again.')
    if route.student is None:
        raise CallsiteError('it names no "student" file. Run `callsite learn` and `callsite plan`.')
    from callsite.learning.student import Student

    return Student.load(folder / route.student).ask


def in_process_endpoint(name: str, answerer: Answerer, budget: Budget) -> Endpoint:
    model = Model(
        name=name,
        model=f"embedded:{name}",
        price=Price(input=0, output=0),
        local=True,
        timeout=_TIMEOUT_S,
    )
    return Endpoint(model, _POLICY, budget, connect=lambda *_: _InProcess(answerer))


def is_self_contained(request: Request) -> bool:
    """It uses no hosted tool, and no content or conversation that its provider holds."""
    try:
        return bool(request.messages) and is_whole(request.messages) and is_replayable(storable(request))
    except MALFORMED:  # A lenient server may still answer it.
        return False


def _wants_one_text(request: Request) -> bool:
    return not any(name in ("n", "audio") or "logprobs" in name.lower() for name in request.settings)


class _InProcess(Transport):
    def __init__(self, answerer: Answerer) -> None:
        self._answerer = answerer

    async def send(self, call: Call, attempt: Attempt) -> None:
        if not (_wants_one_text(call.request) and is_self_contained(call.request)):
            raise CallFailed(f'"{attempt.model.name}" cannot take this request.', Outcome.UNSUPPORTED)
        attempt.start()
        try:
            reply = await self._answerer(call.request)
        except Exception as error:  # noqa: BLE001 - whatever goes wrong, the next stage can answer
            raise CallFailed(f'"{attempt.model.name}" raised {describe(error)}.') from None
        attempt.finish(Completion(replace(reply, usage=Usage(input_tokens=0, output_tokens=0))))

    async def close(self) -> None:
        pass
