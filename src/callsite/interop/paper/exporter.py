"""Results as the paper's records, and cases as its case files. Further fields are added only where needed."""

import contextlib
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace

from callsite.core.case import Case
from callsite.core.chat import Json, Outcome, Reply, Request
from callsite.core.observations import Observation
from callsite.core.results import Cell, Results, SiteResults
from callsite.interop.paper.fields import OWN_SCORER, at_limit, category_of, default_site, group_of, site_of
from callsite.models.call import Call
from callsite.store.database import Database
from callsite.store.imported import ImportedRecord, read_records, trial_times
from callsite.study.imported import ImportedSite
from callsite.study.study import Study, StudySite

CASE_FIELDS = ("id", "category", "prompt", "expected")


def as_jsonl(rows: Sequence[Json]) -> str:
    return "".join(json.dumps(row, default=str) + "\n" for row in rows)


def export_records(study: Study, results: Results) -> list[Json]:
    rows = []
    with contextlib.closing(Database(study.folder, create=False)) as database:
        for site in results.sites.values():
            about = list(_about_cases(site))
            if any(case.must_refuse for case in site.cases):
                about = [
                    {**each, "must_refuse": c.must_refuse} for each, c in zip(about, site.cases, strict=True)
                ]
            for cell in site.cells.values():
                trials = [each.trial for each in cell.observations]
                replies, times = results.replies(trials), trial_times(database, trials)
                imported = read_records(database, [-t for t in trials if t < 0], answers=True)
                origins = {-record.id: record for record in imported}
                for each in cell.observations:
                    reply, origin = replies.get(each.trial, Reply()), origins.get(each.trial)
                    row = _record(site, cell, each, reply) | about[each.case]
                    if origin is None:
                        temperature = _temperature(study, site.name, cell, site.cases[each.case])
                        row |= {"temperature": temperature, "ts": times.get(each.trial)}
                    else:
                        row |= {"temperature": origin.temperature, "ts": origin.ts, "output": origin.output}
                    rows.append(row | _beyond_the_paper(results, site, cell, each, origin))
    return rows


def _temperature(study: Study, name: str, cell: Cell, case: Case) -> float | None:
    """What the model was asked with. None where that was left to its server, or to the user's agent."""
    site = next(each.site for each in study.sites[name].site_variants if each.variant == cell.variant)
    model = study.models[cell.model].model
    if site.agent and site.temperature is None and "temperature" not in model.fixed:
        return None
    request = replace(
        case.recorded.request if case.recorded else Request(messages=()), overrides=site.overrides
    )
    return {**request.settings, **Call(request=request).imposed(model)}.get("temperature")


def _record(site: SiteResults, cell: Cell, seen: Observation, reply: Reply) -> Json:
    calls = {"tool_calls": [asdict(call) for call in reply.tool_calls]} if reply.tool_calls else {}
    return {
        "model": cell.name,
        "category": category_of(site.name),
        "case_id": site.cases[seen.case].id,
        "rep": seen.repeat,
        "temperature": None,
        "ok": seen.outcome in (Outcome.ANSWERED, Outcome.CUT_OFF),
        "passed": seen.score.passed if seen.score else False,
        "latency_s": seen.latency_s,
        "input_tokens": seen.input_tokens,
        "output_tokens": seen.output_tokens,
        "cost_usd": seen.cost_usd,
        "output": reply.text,
        "error": reply.error,
        "ts": None,
        **calls,
    }


def _beyond_the_paper(
    results: Results, site: SiteResults, cell: Cell, seen: Observation, origin: ImportedRecord | None
) -> Json:
    """What an import could not work out again. A record that came in the paper's format needs none of it."""
    if origin is not None and origin.spec is None and (origin.model, origin.site) == (cell.name, site.name):
        assumed = Outcome.CUT_OFF if at_limit(site.name, seen.output_tokens) else Outcome.ANSWERED
        return {} if seen.outcome is assumed else {"outcome": seen.outcome.value}
    model, score = results.models[cell.model], seen.score
    fields: Json = {"outcome": seen.outcome.value, "spec": model.model, "local": model.local}
    if score is not None:
        given = {"conduct": score.conduct, "reason": score.reason, "parts": dict(score.parts)}
        fields |= {"score": score.value} | {name: value for name, value in given.items() if value}
    return fields


def _about_cases(site: SiteResults) -> Iterator[Json]:
    """For each case, what its category and id do not tell."""
    renamed = {} if site_of(category_of(site.name)) == site.name else {"site": site.name}
    grouped = any(case.group != group_of(case.id) for case in site.cases)
    sizes = Counter(site.clusters)
    leaders: dict[int, str] = {}
    for case, cluster in zip(site.cases, site.clusters, strict=True):
        fields: Json = {**renamed, **({"group": case.group} if grouped else {})}
        # Cases that make the same request are one cluster too, which a record alone would not show.
        if case.family or sizes[cluster] > 1:
            fields["family"] = leaders.setdefault(cluster, case.family or case.id)
        yield fields


def export_cases(study: Study, results: Results) -> list[Json]:
    rows = []
    for name, site in results.sites.items():
        entry = study.sites[name]
        scorer = _scorer_name(entry)
        named = {} if scorer == default_site(name).scorer else {"scorer": scorer}
        for case, about in zip(site.cases, _about_cases(site), strict=True):
            row = {"id": case.id, "category": category_of(name), "prompt": case.text or None}
            rows.append({**row, "expected": case.expected, **about, **named, **_request(entry, case)})
    return rows


def _scorer_name(entry: StudySite) -> str | None:
    if isinstance(entry.site, ImportedSite):
        return entry.site.row.scorer
    # A postprocess or a schema affects which answers pass, and is not exported with the cases.
    shaped = any(
        site_variant.site.postprocess or site_variant.site.json_schema for site_variant in entry.site_variants
    )
    function = getattr(entry.scorer.grade, "func", entry.scorer.grade)
    built_in = getattr(function, "__module__", "").startswith("callsite.scoring.")
    return entry.scorer.name if built_in and not shaped else OWN_SCORER


def _request(entry: StudySite, case: Case) -> Mapping[str, object]:
    """The request as it was sent, system prompt included, so that other models can be asked the same."""
    if isinstance(entry.site, ImportedSite):
        messages, limit = case.messages, entry.site.row.max_tokens
    else:
        messages, limit = entry.site_variants[0].request(case).messages, entry.site.max_tokens
    if messages is None:
        return {}
    return {"messages": messages, "max_tokens": limit, **({"tools": case.tools} if case.tools else {})}
