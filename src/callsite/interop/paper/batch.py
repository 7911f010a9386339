"""One import's rows, checked and turned into sites, cases and records. Nothing is stored yet."""

import contextlib
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from callsite.core.candidate import Stage
from callsite.core.case import Case
from callsite.core.chat import Outcome
from callsite.core.errors import CallsiteError
from callsite.core.model import Model
from callsite.core.text import count, normal, shorten
from callsite.interop.paper.fields import at_limit, category_of, default_site, group_of, site_of
from callsite.interop.paper.live import LiveBatch
from callsite.interop.paper.rows import CaseRow, RecordRow, check_row
from callsite.interop.paper.sources import Source
from callsite.models.failures import classify
from callsite.models.location import served_privately
from callsite.models.registry import service_of
from callsite.scoring.extract import parse_json
from callsite.scoring.registry import BUILT_IN
from callsite.store.imported import ImportedRecord, ImportedSiteRow


class Batch:
    """Adds its cases to `sites`, which holds what earlier imports left."""

    def __init__(self, sites: dict[str, ImportedSiteRow], sources: Iterable[Source]) -> None:
        self.sites = sites
        self.records: dict[tuple[str, str, str, int], ImportedRecord] = {}
        self.cases: dict[tuple[str, str], str] = {}
        """Where each case was given, by site and id."""
        self.marked: set[tuple[str, str]] = set()
        """The cases that a record says are, or are not, to be refused."""
        self.live = LiveBatch()
        self.notes: list[str] = []
        self._places: dict[tuple[str, str, str, int], str] = {}
        self._repeated = 0
        for source in sources:
            self._add(source)
        if local := _settle_prices(list(self.records.values())):
            self.notes.append(f"Taken to be local and free, since no record has a cost: {', '.join(local)}.")
        if self._repeated:
            self.notes.append(
                f"Left out {count(self._repeated, 'record')} that a later one repeats or replaces."
            )

    def _add(self, source: Source) -> None:
        if source.kind == "other":
            self.notes.append(f"{source.label} was not imported: it holds neither records nor cases.")
        for place, fields in source.rows:
            try:
                if source.kind == "cases":
                    self._add_case(check_row(CaseRow, fields), place)
                elif source.kind == "live":
                    self.live.add(place, fields)
                else:
                    self._add_record(check_row(RecordRow, fields), place)
            except ValueError as error:
                raise CallsiteError(f"{place}: {error}") from None

    def _site(self, row: CaseRow | RecordRow) -> ImportedSiteRow:
        name = row.site or site_of(row.category)
        if name not in self.sites:
            exported = row.spec if isinstance(row, RecordRow) else row.scorer
            for other in () if exported else self.sites:
                if _folded(category_of(name)) == _folded(category_of(other)) and not row.site:
                    raise ValueError(f'the site "{name}" is nearly "{other}". Spell them the same.')
            self.sites[name] = default_site(name)
        return self.sites[name]

    def _add_case(self, row: CaseRow, place: str) -> None:
        site = self._site(row)
        site.scorer = row.scorer or site.scorer
        if row.messages is not None:  # The whole request is known, so no stand-in is needed.
            site.system, site.max_tokens = None, row.max_tokens
        case = Case(
            id=row.id,
            prompt=None if row.prompt_withheld else row.prompt or None,
            messages=row.messages,
            tools=row.tools,
            expected=_read_key(row, site),
            group=row.group or row.subgroup or _default_group(row, row.id),
            family=row.family,
        )
        if (old := site.cases.get(row.id)) is not None:
            earlier = self.cases.get((site.name, row.id))
            for name in ("expected", "prompt", "messages"):
                before, now = getattr(old, name), getattr(case, name)
                if earlier and None not in (before, now) and before != now:
                    raise ValueError(
                        f'"{shorten(row.id)}" has another "{name}" in {earlier}. Keep one of the two.'
                    )
            case = replace(old, **{name: v for name in _MERGED if (v := getattr(case, name)) is not None})
        site.cases[row.id] = case
        self.cases[site.name, row.id] = place

    def _add_record(self, row: RecordRow, place: str) -> None:
        site = self._site(row)
        case = site.cases.get(row.case_id)
        if case is None:
            case = Case(
                id=row.case_id, group=row.group or _default_group(row, row.case_id), family=row.family
            )
        if row.must_refuse is not None:
            self.marked.add((site.name, case.id))
        site.cases[case.id] = (
            replace(case, expected=[]) if row.must_refuse and case.expected is None else case
        )
        record = _record(row, site.name)
        if (old := self.records.get(record.key)) is not None:
            self._repeated += 1
            # A harness that appends leaves both runs in its file.
            if old != record and (old.ts is None or record.ts is None or old.ts == record.ts):
                raise ValueError(
                    f"{self._places[record.key]} has another answer by this model to this case. "
                    'Delete one, or give each its own "rep".'
                )
            if (old.ts or 0) >= (record.ts or 0):
                return
        self.records[record.key], self._places[record.key] = record, place


_MERGED = ("prompt", "messages", "tools", "expected", "group", "family")


def _folded(name: str) -> str:
    return normal("NFKC", name).casefold().rstrip(".")


def _default_group(row: CaseRow | RecordRow, case_id: str) -> str | None:
    """Only the paper's ids hold their group. A row that has the field says for itself."""
    return None if "group" in row.model_fields_set else group_of(case_id)


def _read_key(row: CaseRow, site: ImportedSiteRow) -> Any:
    key, scorer = row.expected, BUILT_IN.get(site.scorer or "")
    # The Hub's schema holds every key as JSON text, a label with its quotes.
    in_hub_schema = bool(row.model_fields_set & {"prompt_withheld", "subgroup"})
    if isinstance(key, str) and (in_hub_schema or (scorer is None and key.startswith(("[", "{")))):
        with contextlib.suppress(ValueError):
            key = parse_json(key)
    try:
        return scorer.read_key(key) if key is not None and scorer and scorer.read_key else key
    except ValueError as error:
        raise ValueError(f'"expected" cannot be scored: {error}') from None


def _record(row: RecordRow, site: str) -> ImportedRecord:
    outcome = row.outcome or _outcome(row, site)
    return ImportedRecord(
        site=site,
        repeat=row.rep or 0,
        outcome=outcome,
        value=row.score,
        tool_calls=None if row.tool_calls is None else [call.model_dump() for call in row.tool_calls],
        **{name: getattr(row, name) for name in _COPIED},
    )


_SIZE_TAG = re.compile(r"[\w.-]+:e?[\d.x]+[bm](?!.*cloud)(-[\w.-]+)?")
_COPIED = (
    *("model", "case_id", "passed", "output", "error", "latency_s", "input_tokens", "output_tokens"),
    *("cost_usd", "temperature", "ts", "spec", "local", "conduct", "reason", "parts"),
)


def _outcome(row: RecordRow, site: str) -> Outcome:
    if row.ok or (row.ok is None and not row.error):
        return Outcome.CUT_OFF if at_limit(site, row.output_tokens) else Outcome.ANSWERED
    overflowed = classify(400, {"error": {"message": row.error or ""}}, {}).outcome is Outcome.OVERFLOW
    return Outcome.OVERFLOW if overflowed else Outcome.UNAVAILABLE


def _settle_prices(records: list[ImportedRecord]) -> list[str]:
    """Returns the models that it takes for local. The paper serves those as `openai:`, and bills none."""
    billed = {record.model for record in records if record.cost_usd}
    unsaid = [record for record in records if record.local is None]
    local = sorted(filter(_is_local, {record.model for record in unsaid} - billed))
    for record in unsaid:
        record.local = record.model in local
        if record.local:
            record.cost_usd = 0.0
        elif record.model not in billed:
            record.cost_usd = None  # The format writes 0 for a price that it does not know.
    return local


def _is_local(name: str) -> bool:
    """`openai:` is also the prefix of every hosted service, so there it takes a name in Ollama's form."""
    model = Model(name=name, model=Stage.parse(name).model)
    if (service := service_of(model)) is None or not service.serves_open_models:
        return False
    return served_privately(model) or _SIZE_TAG.fullmatch(model.model_id) is not None
