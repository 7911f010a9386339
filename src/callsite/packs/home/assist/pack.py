"""The pack: one site, `assist`, and its variants. Its cases come from `callsite cases from-assist`."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from callsite.extension import (
    Answer,
    CallsiteError,
    Case,
    Json,
    Message,
    Pack,
    Redaction,
    Site,
    Variant,
    content_text,
)
from callsite.packs.home.assist.guard import NO_DEVICE, Guard, home_of
from callsite.packs.home.assist.intents import serves
from callsite.packs.home.assist.look_ups import look_up
from callsite.packs.home.assist.options import Options, read_options
from callsite.packs.home.assist.prompt import EMPTY, find_prompt, prompt_of
from callsite.packs.home.assist.scorer import assist_scorer
from callsite.packs.home.entity import Entity
from callsite.packs.home.privacy import redaction_of

SITE = "assist"


def shortlisted(case: Case, language: str) -> list[Entity]:
    """What the conversation could be about, in the prompt's order. All of the home, if nothing stands out."""
    prompt = prompt_of(case)
    said = [content_text(each.get("content")) for each in case.messages or () if each.get("role") == "user"]
    home = home_of(prompt, language)
    chosen = {entity.entity_id for text in said for entity in home.shortlist(text, area=prompt.speaker_area)}
    return [entity for entity in prompt.entities if not chosen or entity.entity_id in chosen]


def redact_personal(options: Options, case: Case, hosted: bool) -> Redaction | None:
    prompt = find_prompt(case.messages or ()) or EMPTY
    return redaction_of(case, hosted, home_of(prompt, options.language))


def _redact(options: Options, case: Case, hosted: bool) -> Redaction | None:
    personal = redact_personal(options, case, hosted)
    if options.address is None or "before" in case.vars:  # A data set's cases are in homes of their own.
        return personal
    from callsite.packs.home.assist.hidden import withholding
    from callsite.packs.home.assist.inventory import inventory_of
    from callsite.packs.home.hass.background import current_registry
    from callsite.packs.home.hass.link import read_token

    try:
        registry = current_registry(options.address, read_token(options.token_env))
    except CallsiteError as error:
        raise CallsiteError(
            f'No model is asked until the hidden entities are read from "address" of [packs.assist]. {error}'
        ) from None
    return withholding(case, inventory_of(registry), options.notice or NO_DEVICE, personal)


def _variant(name: str, options: Options) -> Variant:
    def messages(case: Case) -> list[Message]:
        system = prompt_of(case).listing(shortlisted(case, options.language))
        return [{"role": "system", "content": system}, *(case.messages or ())[1:]]

    def tools(case: Case) -> Sequence[Json]:
        domains = {entity.domain for entity in shortlisted(case, options.language)}
        return [tool for tool in case.tools or () if serves(tool, domains)]

    def guard(answer: Answer, case: Case) -> str:
        return Guard(options, case).checked(answer)

    short, guarded = "shortlist" in name, "guard" in name
    return Variant(
        template=messages if short else None,
        offered_tools=tools if short else None,
        postprocess=guard if guarded else None,
        safeguard=guarded,
    )


def _sites(given: Mapping[str, Any], folder: Path) -> list[Site]:
    options = read_options(given)

    site = Site(
        name=SITE,
        cases=(),
        scorer=assist_scorer(options),
        variants={name: _variant(name, options) for name in options.variants},
        redact=partial(_redact, options),
        recognises=lambda request: find_prompt(request.messages) is not None,
        backstop=lambda answer, case: Guard(options, case).checked_for_entrances(answer),
        look_up=look_up,
    )
    return [site]


PACK = Pack(
    sites=_sites,
    options_help='# address = "http://homeassistant.local:8123"\n# variants = ["guard", "shortlist+guard"]\n'
    "# Cases: `callsite cases from-assist`.",
)
