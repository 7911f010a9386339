"""An assistant whose models answer from a script, over a real connection on loopback."""

import asyncio
import json
import time
from contextlib import asynccontextmanager

from callsite.packs.home.agents.world import STATE_CHANGES
from callsite.packs.home.assistant.assistant import open_assistant, open_routes
from tests.support.mock import chat

SITES = ("intent", "ha_action", "actuator", "planner", "codegen")


class Script:
    """Each model is named after its site. An answer is given when its key is in the last message."""

    def __init__(self):
        self.answers = {}

    def __call__(self, call):
        answers = self.answers.get(call.model, {})
        key = max((key for key in answers if key.lower() in call.prompt.lower()), key=len, default=None)
        answer = "" if key is None else answers[key]
        if callable(answer):
            return answer(call)
        return chat(answer if isinstance(answer, str) else json.dumps(answer))

    def on(self, key, **by_site):
        for site, answer in by_site.items():
            self.answers.setdefault(site, {})[key] = answer

    def command(self, key, *actions):
        self.on(key, intent="ACTUATE", actuator=list(actions))

    def pipeline(self, key, *agents):
        self.on(key, intent="PIPELINE", planner=list(agents))

    def about_home(self, key, label, *agents):
        self.on(key, intent="HA", ha_action=label, planner=list(agents))


def write_config(folder, server, more=""):
    price = "price = { input = 1.0, output = 2.0 }"
    models = [
        f'[models.{name}]\nmodel = "openai:{name}"\nbase_url = "{server.url}"\n{price}\n'
        for name in (*SITES, "big")
    ]
    (folder / "callsite.toml").write_text("".join(['reference = "big"\n', *models, more]))
    (folder / "routes.toml").write_text("".join(f'[routes.{site}]\nmodel = "{site}"\n' for site in SITES))


@asynccontextmanager
async def assistant_in(folder, hub, bus=None):
    async with open_assistant(hub, open_routes(folder / "callsite.toml"), folder, bus) as assistant:
        yield assistant


def call(service, entity_id, **data):
    domain, _, name = service.rpartition(".")
    action = {"domain": domain or entity_id.partition(".")[0], "service": name, "entity_id": entity_id}
    return action | ({"service_data": data} if data else {})


def acts_on(topic, *actions, **fields):
    named = {"name": f"on {topic}", "description": "Acts", "type": "ha_actuator"}
    return {**named, "mqtt_topics": [topic], "actions": list(actions), **fields}


def when(entity_id, state, *actions, **fields):
    tests = {"entity_id": entity_id, "new_state.state": state}
    return acts_on(STATE_CHANGES, *actions, detection_filter=tests, **fields)


def schedule(topic, **fields):
    return {"name": topic, "description": "", "type": "scheduled", "schedule": fields, "publish_topic": topic}


def code(source, description="Decides"):
    return {"name": "decider", "description": description, "type": "dynamic", "code": source}


def counting(topic, times, test="True"):
    """Code that publishes to plan/go once `times` fitting messages have come within a minute."""
    return f"""
import time

async def setup(agent):
    async def heard(p):
        if {test}:
            seen = [t for t in agent.recall("seen", []) if time.time() - t < 60] + [time.time()]
            agent.persist("seen", seen if len(seen) < {times} else [])
            await agent.log(f"seen {{len(seen)}}")
            if len(seen) >= {times}:
                await agent.publish("plan/go", {{}})
    agent.subscribe("{topic}", heard)
    await agent.log("listening")
"""


async def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while True:
        result = condition()
        if await result if asyncio.iscoroutine(result) else result:
            return
        assert time.monotonic() < deadline, "the condition never came true"
        await asyncio.sleep(0.02)
