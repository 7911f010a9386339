"""What `callsite sites` prints."""

import re
import sqlite3
from collections.abc import Iterator

from callsite.core.case import content_text
from callsite.core.chat import Json
from callsite.core.record import CallRecord
from callsite.core.text import count, dollars, shorten
from callsite.report.document import NOTHING, Block, Bullets, Paragraph, Table
from callsite.store.traffic import read_sites, record_ids
from callsite.traffic.audits.savings import total
from callsite.traffic.discovery.pieces import USER, read_line, sentences
from callsite.traffic.discovery.sketch import system_text, user_texts
from callsite.traffic.records import read_records
from callsite.traffic.sites import Seen, SeenSite, describe_span

_COMPARED = 2
_NO_WORDING = "(no fixed wording)"
_VALUE = re.compile(r"\d|\w[@/]\w")


def excerpts(connection: sqlite3.Connection, seen: Seen) -> dict[str, str]:
    """For each recorded site, the first wording of its template that no other site's has.

    Only a template's sentences are shown, since the rest of a prompt may be a customer's.
    """
    rows = read_sites(connection)
    constant = {row.id: set(row.constant) for row in rows}
    found = {}
    for site in seen.sites.values():
        ids = record_ids(connection, site.keys)
        prompts = [_sentences(record) for record in read_records(connection, ids[:1] + ids[1:][-_COMPARED:])]
        if not prompts:
            continue
        known = set().union(*(constant[key] for key in site.templates))
        # A site that its client names has no template, so what its system messages share is shown.
        shown = [
            (pieces, text)
            for role, pieces, text in prompts[-1]
            if (known.issuperset(pieces) or not (site.templates or role))
            and all(any(pieces == other for _, other, _ in prompt) for prompt in prompts)
        ]
        known.difference_update(*(pieces for key, pieces in constant.items() if key not in site.templates))
        start = next((n for n, (pieces, _) in enumerate(shown) if known.intersection(pieces)), 0)
        most = 5 if len(prompts) > _COMPARED else 1  # Fewer calls do not show what is fixed.
        found[site.name] = (
            shorten(" ".join(text for _, text in shown[start : start + most]), 120) or _NO_WORDING
        )
    return found


def _sentences(record: CallRecord) -> list[tuple[int, tuple[int, ...], str]]:
    """Each sentence's role, pieces and text, without the values in it."""
    messages = record.request.messages
    texts = [(0, system_text(messages)), *((USER, content_text(each)) for each in user_texts(messages))]
    found = []
    for role, text in texts:
        for line in text.split("\n"):
            for words, end in sentences(line) if read_line(line, role) else ():
                if pieces := tuple(read_line(words + end, role)):
                    plain = " ".join("…" if _VALUE.search(word) else word for word in words.split())
                    found.append((role, pieces, plain + end))
    return found


def as_dict(seen: Seen, prompts: dict[str, str]) -> Json:
    def tokens(site: SeenSite, number: int) -> int | None:
        return None if site.tally.uncounted and not number else number

    return {
        "span_seconds": seen.span_s,
        "over_recording_limit": seen.over_limit,
        "saved_usd": _saved(seen),
        "sites": [
            {
                "site": site.name,
                "ids": site.templates,
                "calls": site.tally.calls,
                "failed": site.tally.failed,
                "recorded": site.recorded,
                "calls_per_day": seen.calls_per_day(site),
                "input_tokens": tokens(site, site.tally.input_tokens),
                "output_tokens": tokens(site, site.tally.output_tokens),
                "cost_usd": site.cost,
                "share_of_spend": seen.share_of_spend(site),
                "models": {model: calls for model, calls in site.models.most_common() if model and calls > 0},
                "cacheable_tokens_per_call": site.cacheable_tokens,
                "asked_for": dict(site.asked_for.most_common()),
                "route_not_followed": site.unfollowed,
                "route_withdrawn": site.withdrawn,
                "moved_calls": site.savings.moved if site.savings else 0,
                "checking_usd": site.savings.checking if site.savings else 0.0,
                "saved_usd": site.saved,
                "prompt": prompts.get(site.name),
            }
            for site in seen.sites.values()
        ],
    }


def blocks(seen: Seen, prompts: dict[str, str]) -> Iterator[Block]:
    if not seen.sites:
        yield Paragraph("No calls yet. Start `callsite serve --record`, and point your application at it.")
        return
    sites = seen.sites.values()
    calls = sum(site.tally.calls for site in sites)
    yield Table(
        f"{count(calls, 'call')} in {describe_span(seen.span_s)}",
        ["site", "calls", "recorded", "tokens in", "tokens out", "cost", "share"],
        [_row(seen, site) for site in sites],
    )
    if rows := [_saving_row(site) for site in sites if site.savings]:
        title = f"Saved so far, net of audits and shadows: {_signed(_saved(seen))}"
        yield Table(title, ["site", "calls moved", "audits and shadows", "saved"], rows)
    rows = [[name, shorten(prompt, 100)] for name, prompt in prompts.items()]
    yield Table("What sets each prompt apart", ["site", "prompt"], rows, words=(0, 1))
    yield Bullets([note for site in sites for note in _notes(site)])
    if seen.limit_note:
        yield Paragraph(seen.limit_note)
    elif not prompts:
        yield Paragraph("No text is kept. To see the prompts and make cases, use `callsite serve --record`.")
    elif not all(site.named for site in sites):
        yield Paragraph(
            "Next: `callsite optimize`. To name a site yourself, first run `callsite sites name`."
        )


def _row(seen: Seen, site: SeenSite) -> list[str]:
    tally, share = site.tally, seen.share_of_spend(site)

    def at_least(text: str, known: float, missing: int) -> str:
        return text if not missing else f"{text}+" if known else "unknown"

    return [
        site.name,
        f"{tally.calls:,}",
        f"{site.recorded:,}",
        at_least(f"{tally.input_tokens:,}", tally.input_tokens, tally.uncounted),
        at_least(f"{tally.output_tokens:,}", tally.input_tokens, tally.uncounted),
        at_least(dollars(round(tally.cost, 12)), tally.cost, tally.unpriced),
        NOTHING if share is None else f"{share:.1%}",
    ]


def _saved(seen: Seen) -> float | None:
    return total(*(site.saved for site in seen.sites.values()))


def _saving_row(site: SeenSite) -> list[str]:
    assert site.savings is not None
    return [site.name, f"{site.savings.moved:,}", dollars(site.savings.checking), _signed(site.saved)]


def _signed(amount: float | None) -> str:
    return f"-{dollars(-amount)}" if amount and amount < 0 else dollars(amount)


def _notes(site: SeenSite) -> Iterator[str]:
    if site.withdrawn:
        yield f"{site.name}: {site.withdrawn}"
    if site.unfollowed:
        yield f"{site.name}: its route is not being followed. {site.unfollowed}"
    if len(site.asked_for) > 1:
        models = ", ".join(f"{model} ({calls:,})" for model, calls in site.asked_for.most_common())
        yield f"{site.name}: its calls ask for several models: {models}. Only one can be its reference."
    if tokens := site.cacheable_tokens:
        yield (
            f"{site.name}: about {tokens:,} tokens a call stay the same, but follow something that changes. "
            f"Put the changing part last, and a prefix cache would have saved reading about "
            f"{tokens * site.tally.calls:,} tokens so far."
        )
    if site.extends:
        yield (
            f"{site.name}: its prompt is that of {site.extends} with a little more. If they are one site, "
            f"run `callsite sites merge {site.name} {site.extends}`."
        )
    if site.tally.failed:
        yield f"{site.name}: {count(site.tally.failed, 'call')} got no whole answer."
    if site.tally.unpriced:
        yield f"{site.name}: the cost of {count(site.tally.unpriced, 'call')} is unknown, and left out."


def show_records(records: list[CallRecord], *, whole: bool) -> str:
    def line(who: object, text: str) -> str:
        if not whole and len(flat := " ".join(text.split())) > 400:
            text = f"{flat[:280]} … {flat[-100:]}"
        return f"{who}: {text}"

    shown = []
    for record in records:
        lines = [
            line(each.get("role"), content_text(each.get("content"))) for each in record.request.messages
        ]
        calls = "".join(f" {call.name}({call.arguments})" for call in record.reply.tool_calls)
        answer = record.reply.text + calls if record.status == 200 else f"(status {record.status})"
        shown.append("\n".join([*lines, line(f"=> {record.model}", answer)]))
    return "\n\n".join(shown)
