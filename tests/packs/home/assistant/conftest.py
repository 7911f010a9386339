import pytest

from callsite.packs.home.hass.simulated import SimulatedHome
from tests.packs.home.assistant.scripted import Script, assistant_in, write_config


@pytest.fixture
def script():
    return Script()


@pytest.fixture
def models(serve, script, tmp_path):
    server = serve(script)
    write_config(tmp_path, server)
    return server


@pytest.fixture
async def hub(monkeypatch):
    monkeypatch.setattr("callsite.packs.home.assistant.acting.WAIT_SECONDS", 0.05)
    home = SimulatedHome()
    home.moved = []
    home.watch(lambda change: home.moved.append(change["entity_id"]))
    home.state = lambda entity_id: home.states[entity_id]["state"]
    yield home
    home.close()


@pytest.fixture
async def assistant(tmp_path, models, hub):
    async with assistant_in(tmp_path, hub) as opened:
        yield opened


@pytest.fixture
def say(assistant):
    async def send(*messages, conversation=""):
        return [(await assistant.chat(message, conversation)).text for message in messages][-1]

    return send
