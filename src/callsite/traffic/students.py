"""Learning students from a project's cases and its recorded traffic."""

import contextlib
import sqlite3
import sys
from collections.abc import Sequence
from pathlib import Path

from callsite.core.chat import Outcome, Reply
from callsite.core.errors import CallsiteError, suggest
from callsite.core.record import CallRecord
from callsite.core.results import Results, SiteResults
from callsite.learning.answers import is_fixed_set
from callsite.learning.learn import LEAST_INPUTS, Learned, learn_site
from callsite.learning.split import MOST_FITTED, Example, split_examples
from callsite.planning.evidence import SiteEvidence, site_reference
from callsite.planning.stopping import SampleOrder
from callsite.routing.in_process import is_self_contained
from callsite.scoring.recorded.repair import repaired
from callsite.scoring.recorded.scorer import is_recorded
from callsite.scoring.recorded.turns import reply_of
from callsite.study.collect import collect
from callsite.study.study import Study, StudySite
from callsite.traffic.cases.references import References
from callsite.traffic.cases.sample import case_id, families
from callsite.traffic.records import read_records
from callsite.traffic.sites import read_seen, reading

_MOST_READ = 10 * MOST_FITTED


def learn_students(study: Study, config: Path | None, sites: Sequence[str], encoder: str) -> list[Learned]:
    """With no `config`, there is no traffic to read."""
    for name in sites:
        if name not in study.sites:
            raise CallsiteError(f'There is no site "{name}". {suggest(name, study.sites)}')
    results = collect(study)
    return [_learn(study, results, name, config, encoder) for name in dict.fromkeys(sites or study.sites)]


def may_get_student(entry: StudySite) -> bool:
    """Going by its recorded cases, before any is run."""
    cases = entry.site.cases
    enough = is_recorded(entry.scorer) and len(cases) >= LEAST_INPUTS
    ignored = [path for path, rule in entry.site.fields.items() if rule == "ignore"]
    return enough and is_fixed_set((reply_of(case.expected) for case in cases), ignored)


def _learn(study: Study, results: Results, name: str, config: Path | None, encoder: str) -> Learned:
    site, asking, reference = (
        results.sites[name],
        study.sites[name].site_variants[0],
        site_reference(results, name),
    )
    if asking.has_steps:
        return Learned(site=name, reason="It runs tools in a loop.")
    if reference is None or reference not in site.cells:
        return Learned(site=name, reason="Its reference has no results. Run `callsite run`.")
    calls: dict[str, CallRecord] = {}
    if config:
        with reading(study.folder) as connection:
            calls = recorded_calls(connection, config, name)
    with contextlib.redirect_stdout(sys.stderr):
        # The gateway will give the student calls as they were recorded, and a case may have been redacted.
        requests = [
            calls[case.id].request if case.id in calls else asking.request(case) for case in site.cases
        ]
    requests += [record.request for record in calls.values()]
    replies = [*_answers(results, site, reference), *(record.reply for record in calls.values())]
    ids = [*(case.id for case in site.cases), *calls]
    groups = families(requests)
    # A written family joins paraphrases, which no prompt shows.
    groups[: len(site.cases)] = [
        case.family if case.family and case.confirmed else group
        for case, group in zip(site.cases, groups, strict=False)
    ]
    examples = [
        Example(request, reply and repaired(reply, site.form), each, group)
        for request, reply, each, group in zip(requests, replies, ids, groups, strict=True)
    ]
    cases = examples[: len(site.cases)]
    order = SampleOrder(site, SiteEvidence(site, results.models, None, 0.0).given, 1)
    testable = [index for index in order.indices() if not order.choosing[index]]
    split = split_examples(cases, examples[len(cases) :], site.clusters, testable)
    return learn_site(study, site, cases, split, encoder)


def _answers(results: Results, site: SiteResults, reference: str) -> list[Reply | None]:
    seen = site.cells[reference].observations
    seen = seen.take(seen.ended(Outcome.ANSWERED))
    trials = dict(zip(seen.case.tolist(), seen.trial.tolist(), strict=True))
    replies = results.replies(trials.values())
    return [replies[trials[index]] if index in trials else None for index in range(len(site.cases))]


def recorded_calls(connection: sqlite3.Connection, config: Path, name: str) -> dict[str, CallRecord]:
    """The latest call that the reference answered for each question, newest first, by its case's id."""
    seen = read_seen(connection).sites.get(name)
    if seen is None or (reference := References(config).of(connection, seen)) is None:
        return {}
    calls: dict[str, CallRecord] = {}
    for record in read_records(connection, reference.records[::-1][:_MOST_READ]):
        if record.reply.outcome is Outcome.ANSWERED and is_self_contained(record.request):
            calls.setdefault(case_id(record), record)
        if len(calls) > 1.2 * MOST_FITTED:
            break
    return calls
