"""Scoring an answer against a scenario that a test writes."""

import json
import textwrap

import pytest

from callsite.core.case import Case
from callsite.core.score import Answer
from callsite.packs.home.agents.scoring import CODEGEN, PLANNER, behavioural_scorer
from callsite.sandbox.child import why_no_sandbox

needs_sandbox = pytest.mark.skipif(why_no_sandbox() is not None, reason=str(why_no_sandbox()))


def score_code(code, *steps, scenario=None, **options):
    case = Case(
        expected={"must_contain": ["def"]}, vars={"scenario": {"steps": list(steps), **(scenario or {})}}
    )
    return behavioural_scorer(CODEGEN, **options).grade(Answer(textwrap.dedent(code)), case)


def named(*agents):
    return [{"name": f"agent-{n}", "description": "A test", **agent} for n, agent in enumerate(agents, 1)]


def actuator(topic, *calls, **fields):
    """Each call is a service, an entity and perhaps data."""
    actions = [
        {
            "domain": entity.partition(".")[0],
            "service": service,
            "entity_id": entity,
            "service_data": dict(*data),
        }
        for service, entity, *data in calls
    ]
    return {"type": "ha_actuator", "mqtt_topics": [topic], "actions": actions, **fields}


def score_plan(agents, *steps, **scenario):
    case = Case(
        expected=["ha_actuator", "scheduled", "dynamic"],
        vars={"scenario": {"steps": list(steps), **scenario}},
    )
    return behavioural_scorer(PLANNER, unconfined=True).grade(Answer(json.dumps(named(*agents))), case)
