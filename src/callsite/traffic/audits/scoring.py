"""Scoring an answer to a live call against another model's answer, with no cases to learn from."""

import asyncio
from collections import deque
from collections.abc import Mapping
from dataclasses import replace
from enum import StrEnum
from typing import NamedTuple

from callsite.core.case import Case
from callsite.core.chat import Reply, Request
from callsite.core.score import Answer, AnswerForm, FieldRule, Score, Scorer
from callsite.routing.table import Target
from callsite.scoring.grade import grade
from callsite.scoring.recorded import pairwise
from callsite.scoring.recorded.plants import NAME, NONSENSE, NUMBER, plant
from callsite.scoring.recorded.repair import label_hash, repaired
from callsite.scoring.recorded.rules import Rules, learn
from callsite.scoring.recorded.scorer import SCORER as RECORDED
from callsite.scoring.recorded.scorer import Pair, compare
from callsite.study.judging import judge_settings
from callsite.traffic.audits.replay import LiveCall
from callsite.traffic.keys import keyed_case

_REMEMBERED = 40
_REMEMBERED_BYTES = 2_000_000


class Result(StrEnum):
    AGREED = "agreed"
    DISAGREED = "disagreed"
    ACTED = "acted"
    """It disagreed, by acting where the key refused."""
    UNANSWERED = "unanswered"
    UNJUDGED = "unjudged"
    """The scorer could not tell."""
    NO_KEY = "no_key"
    """The answer that it is compared with is empty, cut off or unreadable."""
    BUSY = "busy"


WRONG = (Result.DISAGREED, Result.ACTED)


class Graded(NamedTuple):
    result: Result
    by_judge: bool = False


class Key(NamedTuple):
    """An answer to one call, which other answers must match."""

    call: LiveCall
    case: Case
    rules: Rules


class LiveScorer:
    """One site's. It learns the rules for fields as `plan` does, from the latest keys and their repeats."""

    def __init__(
        self,
        scorer: Scorer,
        *,
        fields: Mapping[str, FieldRule],
        rubric: str | None,
        judge: Target | None,
        form: AnswerForm | None,
    ) -> None:
        """`form` is what the route repairs. With none, all is forgiven that a plan's route could repair.

        With no `judge`, the call's own model judges.
        """
        self._scorer, self._fields, self._rubric = scorer, fields, rubric
        self._judge, self._form = judge, form
        self._earlier: deque[tuple[Case, Request, Reply, int]] = deque(maxlen=_REMEMBERED)

    async def key(self, call: LiveCall, reply: Reply) -> Key | None:
        # In a thread, since a scorer may be the user's code.
        return await asyncio.to_thread(self._key, call, reply, list(self._earlier))

    def remember(self, key: Key, repeat: Reply) -> None:
        """Rules come from earlier repeats alone, or they would favour the repeat over the candidate."""
        if self._scorer is RECORDED:
            self._earlier.append((key.case, key.call.record.request, repeat, key.call.record.size))
            while len(self._earlier) > 1 and sum(each[-1] for each in self._earlier) > _REMEMBERED_BYTES:
                self._earlier.popleft()

    async def grade(self, key: Key, reply: Reply) -> Graded:
        pairs: list[Pair] = []

        def exact_part(answer: Answer, case: Case) -> Score:
            if isinstance(found := compare(answer, case, key.rules), Score):
                return found
            pairs.append(found)
            return Score(passed=None)

        recorded = self._scorer is RECORDED
        scorer = Scorer(name=RECORDED.name, grade=exact_part) if recorded else self._scorer
        score = await asyncio.to_thread(grade, scorer, key.case, reply)
        if pairs:
            score = await self._judged(key.call, pairs[0])
        if score is None or score.passed is None:
            return Graded(Result.UNANSWERED if score is None else Result.UNJUDGED)
        if score.passed:
            return Graded(Result.AGREED, bool(pairs))
        in_words = recorded and key.case.tools and isinstance(key.case.expected, str)
        acted = (key.case.must_refuse or in_words) and score.conduct == "acted"
        return Graded(Result.ACTED if acted else Result.DISAGREED)

    async def try_plant(self, key: Key) -> tuple[str, bool] | None:
        """Plants a wrong answer, of the subtlest kind that fits. Returns that, and whether it was caught."""
        for kind in (NUMBER, NAME, NONSENSE):
            if wrong := plant(kind, key.case, (), key.rules, key.call.record.request):
                return kind, (await self.grade(key, wrong)).result in WRONG
        return None

    def _key(
        self, call: LiveCall, reply: Reply, earlier: list[tuple[Case, Request, Reply, int]]
    ) -> Key | None:
        request = call.record.request
        case = keyed_case(request, repaired(reply, self._form) if self._form else reply, self._scorer)
        if case is None:
            return None
        case = replace(case, id=str(call.record.time))
        if self._scorer is not RECORDED:
            return Key(call, case, Rules())
        requests = {id(case): request} | {id(each): asked for each, asked, _, _ in earlier}
        repeats = [(each, again) for each, _, again, _ in earlier]
        cases = [case, *(each for each, _ in repeats)]
        rules = learn(cases, repeats, lambda each: requests[id(each)], self._fields)
        if (form := self._form) is not None:
            rules = replace(rules, form=form, short_is_label=rules.short_is_label or bool(form.labels))
        elif isinstance(case.expected, str) and rules.is_exact(case.expected):
            rules = replace(rules, form=AnswerForm(labels=frozenset([label_hash(case.expected)])))
        return Key(call, case, rules)

    async def _judged(self, call: LiveCall, pair: Pair) -> Score | None:
        judge = self._judge or call.own or call.served
        settings = judge_settings(judge.endpoint.model, pairwise.SCHEMA)
        replies = []
        for messages in pairwise.questions(call.record.request, pair, self._rubric):
            replies.append(await call.replay.judge(judge, Request(messages=messages, **settings)))
            if not replies[-1].outcome.counts:
                return None
        return pairwise.decide(replies, pair)
