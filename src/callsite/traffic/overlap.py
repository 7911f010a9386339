"""Finding again, in one prompt, the text of an earlier one."""

from collections.abc import Iterator, Sequence

from callsite.core.case import content_text
from callsite.core.record import CallRecord
from callsite.traffic.discovery.sketch import system_text, user_texts
from callsite.wire.codec import MALFORMED

_REACH = 16_000
_STEP = 128
_EAGER_PAIRS = 20
_PAIR_EVERY_S = 10.0
_MOST_COMPARED = 4_000_000


class PromptSampler:
    """Samples how much of one call's prompt comes again in its site's next."""

    def __init__(self) -> None:
        self._prompts: dict[str, str] = {}
        self._pairs: dict[str, tuple[int, float]] = {}

    def compare(self, site: str, call: CallRecord) -> tuple[int, int] | None:
        """The prompt's length and how much of it is `stranded`, if this call completes a sampled pair."""
        pairs, due = self._pairs.get(site, (0, 0.0))
        if pairs >= _EAGER_PAIRS and call.time < due:
            return None
        try:
            messages = call.request.messages
            text = system_text(messages) + "".join(map(content_text, user_texts(messages)[:1]))
        except MALFORMED:
            return None
        earlier = self._prompts.pop(site, None)
        if earlier is None or pairs + 1 < _EAGER_PAIRS:
            self._prompts[site] = text
            while sum(map(len, self._prompts.values())) > _MOST_COMPARED:
                del self._prompts[next(iter(self._prompts))]
        if earlier is None:
            return None
        self._pairs[site] = (pairs + 1, call.time + _PAIR_EVERY_S)
        return sum(len(str(message.get("content") or "")) for message in messages), stranded(earlier, text)

    def forget(self, site: str) -> None:
        self._prompts.pop(site, None)
        self._pairs.pop(site, None)


def align(blocks: Sequence[str], text: str) -> Iterator[tuple[int, int]]:
    """The index and the place of each block that the text holds, in order. The search is bounded."""
    at = 0
    missed = 0
    for index, block in enumerate(blocks):
        if text.startswith(block, at):
            place = at
        elif missed > 4 and missed % 8:  # Text that is all new is not searched through for every block.
            place = -1
        else:
            place = text.find(block, at, at + _REACH + (missed + 1) * len(block))
        if place < 0:
            missed += 1
        else:
            yield index, place
            at, missed = place + len(block), 0


def stranded(earlier: str, text: str) -> int:
    """How many characters repeat after the first that differs, where a prefix cache cannot reach them."""
    step = max(_STEP, len(earlier) // 200)
    blocks = [earlier[start : start + step] for start in range(0, len(earlier), step)]
    found = list(align(blocks, text))
    cached = next((n for n, pair in enumerate(found) if pair != (n, n * step)), len(found))
    return sum(len(blocks[index]) for index, _ in found[cached:])
