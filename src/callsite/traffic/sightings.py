"""Recognising one call in the reports of several sources: the gateway, and each tracer or export.

A source reports a call once, so equal calls from one source are true repeats.
"""

import sqlite3
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from hashlib import blake2b
from typing import NamedTuple

from callsite.core.case import content_text
from callsite.core.record import CallRecord
from callsite.store.database import storable
from callsite.store.sightings import Sighting, has_traced, read_candidates
from callsite.wire.codec import MALFORMED

GATEWAY = "G"
"""A source's token. No other is in capitals."""
_GATEWAY_RANK = 4
_WINDOW_S = 60
"""Sources time a call by their own clocks, and from before or after the SDK's retries."""
_END_CHARACTERS = 1000
_SHORTEST_ID = 16
"""Shorter ids recur: Ollama has a thousand."""
_FRAMEWORK_IDS = ("run-", "lc_run-")
"""LangChain's own, which some tracers give as the provider's."""


class Match(NamedTuple):
    kept: Sighting
    """The call's one sighting, to be saved."""
    counts: bool
    """Whether this report is the one to count."""
    replaced: Sighting | None = None
    """What was counted for the call until now."""


def sighting_of(
    call: CallRecord, site: str | None, tracer: str | None = None, *, timed: bool = True, whole: bool = True
) -> Sighting | None:
    """With no `tracer`, a gateway saw it. `whole` says that its request kept every setting.

    None for a request that cannot be read.
    """
    try:
        content = _checksum(call)
    except MALFORMED:
        return None
    response = call.response_id or ""
    is_unique = len(response) >= _SHORTEST_ID and not response.startswith(_FRAMEWORK_IDS)
    return Sighting(
        call.time,
        int(call.time // _WINDOW_S) if timed else None,
        content,
        int.from_bytes(_hash(response, 7)) if is_unique else None,
        GATEWAY if tracer is None else f"/{_hash(tracer, 3).hex()}",
        _GATEWAY_RANK if tracer is None else 2 * (call.cost is not None) + whole,
        site and storable(site),
        storable(call.model or ""),
        call.cause and storable(call.cause),
    )


def match(connection: sqlite3.Connection, reports: Sequence[Sighting]) -> dict[Sighting, Match]:
    """For each report, whether its call was counted before or is among the others. The fullest one counts."""
    minutes = [each.minute or 0 for each in reports]
    proxied = all(each.sources == GATEWAY for each in reports)  # As in each batch of a running gateway.
    if not reports or (proxied and not has_traced(connection, min(minutes) - 1, max(minutes) + 1)):
        return {each: Match(each, True) for each in reports}
    wanted = {(minute, each.content, each.sources) for each in reports for minute in _minutes(each)}
    responses = {each.response for each in reports if each.response is not None}
    known = _Known(read_candidates(connection, wanted, responses))
    return {report: known.add(report) for report in sorted(reports, key=lambda each: -each.rank)}


class _Known:
    def __init__(self, stored: Sequence[Sighting]) -> None:
        self._by_response: dict[int | None, list[Sighting]] = defaultdict(list)
        self._by_content: dict[int, dict[str, list[Sighting]]] = defaultdict(lambda: defaultdict(list))
        """Then by sources, so that a source's own repeats are passed over at once."""
        for each in stored:
            self._index(each)

    def add(self, report: Sighting) -> Match:
        same = min(self._same_as(report), key=lambda each: abs(each.time - report.time), default=None)
        if same is None:
            self._index(report)
            return Match(report, True)
        self._by_content[same.content][same.sources].remove(same)
        if same.response is not None:
            self._by_response[same.response].remove(same)
        sources = same.sources if report.sources in same.sources else same.sources + report.sources
        response = same.response if same.response is not None else report.response
        is_better = report.rank > same.rank
        kept = report if is_better else same
        kept.id, kept.sources, kept.response = same.id, sources, response
        self._index(kept)
        return Match(kept, is_better, same if is_better else None)

    def _index(self, sighting: Sighting) -> None:
        self._by_content[sighting.content][sighting.sources].append(sighting)
        if sighting.response is not None:
            self._by_response[sighting.response].append(sighting)

    def _same_as(self, report: Sighting) -> list[Sighting]:
        source = report.sources
        # A gateway's calls were each made, whatever ids a server gave them.
        by_id = [
            each
            for each in self._by_response.get(report.response, ())
            if source not in each.sources or (source != GATEWAY and each.content == report.content)
        ]
        return by_id or list(self._alike(report))

    def _alike(self, report: Sighting) -> Iterator[Sighting]:
        for sources, sightings in self._by_content[report.content].items():
            for each in sightings if report.sources not in sources and report.minute is not None else ():
                is_near = each.minute is not None and abs(each.time - report.time) <= _WINDOW_S
                # A library between the application and the gateway may give a reply an id of its own.
                if is_near and (
                    None in (each.response, report.response) or GATEWAY in sources + report.sources
                ):
                    yield each


def _minutes(report: Sighting) -> range:
    return range(0) if report.minute is None else range(report.minute - 1, report.minute + 2)


def _checksum(call: CallRecord) -> int:
    """Of what every format keeps alike: the system's text, the user's last, and the reply."""
    system, user = "", None
    for message in call.request.messages:
        if message["role"] == "user":
            user = message.get("content")
        elif message["role"] in ("system", "developer"):
            system += content_text(message.get("content"))
    parts = [_ends(system), _ends(content_text(user))]
    if call.status == 200:
        parts += [_ends(call.reply.text), *(each.name for each in call.reply.tool_calls)]
    return zlib.crc32("\0".join(parts).encode(errors="replace"))


def _ends(text: str) -> str:
    text = text.strip()
    if len(text) <= 2 * _END_CHARACTERS:
        return text
    return f"{text[:_END_CHARACTERS]}{len(text)}{text[-_END_CHARACTERS:]}"


def _hash(text: str, size: int) -> bytes:
    return blake2b(text.encode(errors="replace"), digest_size=size).digest()
