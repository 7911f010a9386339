import contextlib
import logging
from dataclasses import replace

import aiohttp
import pytest

from callsite.gateway.app import GATEWAY, make_app
from callsite.gateway.serve import new_loop
from callsite.routing.servers import Server, maker_of
from callsite.server.listening import listening
from tests.gateway.served import Served, Tally, write_config, write_routes


@pytest.fixture(autouse=True)
def makers(monkeypatch):
    """Loopback addresses for providers that a config lacks. Without one, a call to that provider fails."""
    addresses = {}

    def maker(self, wire):
        if (model := maker_of(wire)) is None:
            return None
        model = replace(model, base_url=addresses[model.provider])
        return self._makers.setdefault(model.name, Server(model, self._bind))

    monkeypatch.setattr("callsite.routing.own.OwnModels._maker", maker)
    return addresses


@pytest.fixture
async def gateway(tmp_path, monkeypatch):
    """Starts a gateway on the given models, of which the first is the reference."""
    monkeypatch.setattr("callsite.routing.router.POLL_S", 0.01)
    # A mock that breaks its stream on purpose logs a traceback.
    monkeypatch.setattr(logging.getLogger("aiohttp.server"), "disabled", True)
    async with contextlib.AsyncExitStack() as stack:

        async def start(models, routes=None, *, key=None, workers=1, **config):
            write_config(tmp_path, models, **config)
            if routes:
                write_routes(tmp_path, routes)
            app = make_app(tmp_path / "callsite.toml", key=key, traffic=Tally, workers=workers)
            url = await stack.enter_async_context(listening(app))
            session = aiohttp.ClientSession(url, connector=aiohttp.TCPConnector(limit=0))
            return Served(url, tmp_path, app[GATEWAY], await stack.enter_async_context(session))

        yield start


def pytest_asyncio_loop_factories(config, item):
    """The loop that `callsite serve` runs on."""
    return {"served": new_loop}
