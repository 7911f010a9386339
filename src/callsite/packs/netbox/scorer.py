"""The `entities` scorer, with nothing earned or lost for what the question itself says."""

from collections.abc import Sequence
from functools import cache

from callsite.core.case import Case
from callsite.core.score import Answer, Score, Scorer
from callsite.packs.netbox.inventory import Inventory
from callsite.packs.netbox.premise import ASSUMES, rejects
from callsite.scoring.entities import entities_of, read_key, score_entities
from callsite.scoring.mentions import find_mentions, plain, plain_name
from callsite.scoring.naming import read_naming


def make_scorer(inventory: Inventory) -> Scorer:
    @cache
    def known() -> frozenset[str]:
        names = {str(row.get("name", "")) for rows in inventory.rows.values() for row in rows}
        serials = map(str, inventory.index("dcim.device", "serial"))
        facilities = map(str, inventory.index("dcim.site", "facility"))
        return frozenset(plain(" ".join([*names, *serials, *facilities])).split())

    def grade(answer: Answer, case: Case) -> Score:
        wanted, forbidden = entities_of(read_key(case.expected))
        names = {plain_name(name) for entity in (*wanted, *forbidden) for name in entity}
        said = {mention.name for mention in find_mentions(plain(case.text), names)}

        def unsaid(entities: Sequence[Sequence[str]]) -> list[Sequence[str]]:
            return [entity for entity in entities if said.isdisjoint(map(plain_name, entity))]

        if not unsaid(wanted):
            return Score(passed=None, reason="the question names all that its key expects. Expect more.")
        score = score_entities(answer, case.text, unsaid(wanted), unsaid(forbidden))
        if score.passed or not (premise := str(case.vars.get(ASSUMES) or "").strip()):
            return score
        naming = read_naming(answer, names, case.text)
        truth = {plain_name(name) for entity in wanted for name in entity}
        untrue = (naming.affirmed - truth - said) | (naming.denied & truth)
        if not untrue and rejects(answer, case.text, premise, known()):
            return Score(passed=True, reason="rejects the premise")
        return score

    return Scorer(name="netbox", grade=grade, version=f"1 {inventory.version}", read_key=read_key)
