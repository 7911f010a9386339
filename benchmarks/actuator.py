"""Measures the shortlist and the guard, with no model. It prints only totals, so a split stays unseen.

python benchmarks/actuator.py [--split dev|test] [--limit N]
"""

import argparse
import json
import re
import statistics
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from pathlib import Path

from guard import call
from huggingface_hub import hf_hub_download
from jinja2 import Template
from tokenizers import Tokenizer

from callsite.core.case import Case
from callsite.core.chat import Json
from callsite.core.score import Answer, Score, Scorer
from callsite.core.site import Site
from callsite.packs.home.actuator.variants import actuator_variants
from callsite.packs.home.entity import Entity
from callsite.packs.home.from_home.growth import resize
from callsite.packs.home.home import BUNDLED_HOMES, Home, bundled_home
from callsite.packs.home.pack import PACK
from callsite.packs.home.prompts import describe_entities, read_prompt
from callsite.packs.home.scorer import entities_of
from callsite.packs.home.services import COLORS, SERVICES
from callsite.running.workloads import sample_order

TOKENIZER = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
ALL_THREE = "shortlist+constrained+guard"
NEAREST = 3
OPPOSITES = [
    ("turn_on", "turn_off"),
    ("lock", "unlock"),
    ("open_cover", "close_cover"),
    ("volume_up", "volume_down"),
    ("media_play", "media_pause"),
    ("media_next_track", "media_previous_track"),
    ("start", "return_to_base"),
    ("alarm_arm_away", "alarm_disarm"),
    ("alarm_arm_home", "alarm_disarm"),
    ("alarm_arm_night", "alarm_disarm"),
]
OPPOSITE = {a: b for pair in OPPOSITES for a, b in (pair, pair[::-1])}


def right_actions(case: Case) -> list[Json]:
    return [call(entities_of(key)[0], key["service"], key.get("service_data")) for key in case.expected]


def nearest(request: str, entities: Sequence[Entity]) -> list[Entity]:
    """Those whose words are most like the request's, by a measure that shares nothing with the guard."""
    said = request.lower().split()

    def likeness(entity: Entity) -> float:
        words = set(f"{entity.name} {entity.area} {entity.domain}".lower().replace("_", " ").split())
        ratios = (max(SequenceMatcher(None, one, word).ratio() for word in words) for one in said)
        return sum(ratio for ratio in ratios if ratio > 0.7)

    return sorted(entities, key=likeness, reverse=True)[:NEAREST]


def any_call(entity: Entity) -> list[Json]:
    return [call(entity.entity_id, service) for service in SERVICES[entity.domain]]


def other_value(name: str, value: object) -> object:
    if isinstance(value, bool):
        return not value
    if isinstance(value, str):
        return next(
            option for option in (COLORS if name == "color_name" else ("heat", "cool")) if option != value
        )
    assert isinstance(value, int | float)
    step = {"volume_level": 0.1, "temperature": 2, "color_temp_kelvin": 1000}.get(name, 10)
    return round(value - step if value > 2 * step else value + step, 2)


def substitutions(case: Case, home: Home) -> Iterator[tuple[str, list[Json], list[Json]]]:
    """Each is a kind, the actions before it, and wrong calls, all of which must be dropped."""
    keyed = {entity_id for key in case.expected for entity_id in entities_of(key)}
    others = [e for e in home.entities if e.domain in SERVICES and e.entity_id not in keyed]
    right = right_actions(case)
    if not right:
        for entity in nearest(case.text, others):
            yield "Acts when it must refuse", [], any_call(entity)
        return
    for entity in nearest(case.text, others):
        yield "Extra action", right, any_call(entity)
    for action in right:
        rest = [other for other in right if other is not action]
        entity, service, data = home[action["entity_id"]], action["service"], action.get("service_data")
        alike = [e for e in others if e.domain == entity.domain]
        for kind, same_room in (("Wrong room", False), ("Wrong device in the right room", True)):
            for other in nearest(case.text, [e for e in alike if (e.area == entity.area) == same_room]):
                yield kind, rest, [call(other.entity_id, service, data)]
        yield "Invented entity", rest, [call(f"{entity.entity_id}_main", service, data)]
        for other in nearest(case.text, [e for e in others if e.domain != entity.domain]):
            yield "Wrong kind", rest, any_call(other)
        if service in OPPOSITE:
            yield "Opposite direction", rest, [call(entity.entity_id, OPPOSITE[service])]
        for name, value in (data or {}).items():
            yield (
                "Wrong value",
                rest,
                [call(entity.entity_id, service, {**data, name: other_value(name, value)})],
            )


def row(name: str, part: int, whole: int) -> None:
    print(f"{name:<48}{part:>6,} of {whole:<6,}{part / whole:8.1%}")


def measure_answers(cases: Sequence[Case]) -> None:
    right: Counter[str] = Counter()
    tried: Counter[str] = Counter()
    stopped: Counter[str] = Counter()
    for case in cases:
        home, actions = bundled_home(case.vars["home"]), right_actions(case)
        listed = {entity.entity_id for entity in home.shortlist(case.text)}
        right["actions"] += len(actions)
        right["listed"] += sum(not listed.isdisjoint(entities_of(key)) for key in case.expected)
        right["kept"] += len(home.guard(case.text, actions))
        for kind, before, wrong in substitutions(case, home):
            tried[kind] += 1
            stopped[kind] += not any(each in home.guard(case.text, [*before, each]) for each in wrong)
    row("Right entities on the shortlist", right["listed"], right["actions"])
    row("Right actions kept", right["kept"], right["actions"])
    row("Substitutions stopped", stopped.total(), tried.total())
    for kind in sorted(tried):
        row(f"  {kind}", stopped[kind], tried[kind])


def first_options(question: str) -> list[Json]:
    """What a model would answer that copies the first service of each device in the shortlist's prompt."""
    return [call(*offer) for offer in re.findall(r"^(\w+\.\w+).*: (\w+)", question, re.MULTILINE)]


def measure_without_model(cases: Sequence[Case], site: Site) -> None:
    """How much of a score with all three variants is the code's."""
    assert site.postprocess
    assert isinstance(site.scorer, Scorer)
    forced: Counter[bool] = Counter()
    passed: Counter[bool] = Counter()
    for case in cases:
        request = site.request(case)
        forced[case.must_refuse] += (request.json_schema or {}).get("maxItems") == 0
        answer = Answer(json.dumps(first_options(request.messages[-1]["content"])))
        score = site.scorer.grade(Answer(site.postprocess(answer, case)), case)
        assert isinstance(score, Score)
        passed[case.must_refuse] += score.passed
    total = Counter(case.must_refuse for case in cases)
    print(f"With {ALL_THREE}:")
    for refuses, name in ((False, "must-act"), (True, "must-refuse")):
        row(f"  Only [] is allowed, {name}", forced[refuses], total[refuses])
        row(f"  Copying the first options passes, {name}", passed[refuses], total[refuses])
    joint = statistics.harmonic_mean([passed[refuses] / total[refuses] for refuses in total])
    print(f"  Joint score of copying: {100 * joint:.1f}")


def measure_tokens(cases: Sequence[Case], homes: dict[str, Home]) -> None:
    tokenizer = Tokenizer.from_file(hf_hub_download(TOKENIZER, "tokenizer.json"))
    config = json.loads(Path(hf_hub_download(TOKENIZER, "tokenizer_config.json")).read_text(encoding="utf-8"))
    template = Template(config["chat_template"])

    def mean_tokens(site: Site) -> float:
        prompts = (
            template.render(messages=site.request(c).messages, add_generation_prompt=True) for c in cases
        )
        return statistics.mean(len(tokenizer.encode(prompt).ids) for prompt in prompts)

    def home_of(case: Case) -> Home:
        return homes[case.vars["home"]]

    site = Site(
        name="actuator",
        cases=cases,
        scorer="actions",
        system=lambda case: (
            f"{read_prompt('actuator')}\n\nEntities:\n{describe_entities(home_of(case).entities)}"
        ),
        variants=actuator_variants(home_of, ["shortlist"]),
    )
    print(f"Mean prompt at 300 entities: {mean_tokens(site.with_variant('shortlist')):,.0f} tokens", end="")
    print(f" with the shortlist, {mean_tokens(site):,.0f} without")


def measure_time(cases: Sequence[Case], homes: dict[str, Home]) -> None:
    """In processor time, which other work on the machine disturbs less."""
    start = time.process_time()
    for home in homes.values():
        home.shortlist("")
    print(
        f"Reading a home of 2,000 entities, once: {1000 * (time.process_time() - start) / len(homes):.0f} ms"
    )
    for name in ("shortlist", "guard"):
        times = []
        for case in cases:
            home, actions = homes[case.vars["home"]], right_actions(case)
            start = time.process_time()
            home.shortlist(case.text) if name == "shortlist" else home.guard(case.text, actions)
            times.append(1000 * (time.process_time() - start))
        slow = statistics.quantiles(times, n=100)[98]
        print(
            f"{name} at 2,000 entities: mean {statistics.mean(times):.1f} ms, 99th percentile {slow:.1f} ms"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=("dev", "test"), default="dev")
    parser.add_argument("--limit", type=int, help="the same sample as `callsite run --limit`")
    arguments = parser.parse_args()
    split = arguments.split
    sites = PACK.sites({"split": split, "variants": [ALL_THREE]}, Path())
    site = next(site for site in sites if site.name == "actuator")
    cases = [site.cases[index] for index in sample_order(site.cases)[: arguments.limit]]
    print(f"{split} split: {len(cases)} cases, {sum(case.must_refuse for case in cases)} of them must-refuse")
    measure_answers(cases)
    measure_without_model(cases, site.with_variant(ALL_THREE))
    grown = {name: resize(bundled_home(name), [300, 2000], 1)[0] for name in BUNDLED_HOMES}
    measure_tokens(cases, {name: sizes[300] for name, sizes in grown.items()})
    measure_time(cases, {name: sizes[2000] for name, sizes in grown.items()})


if __name__ == "__main__":
    main()
