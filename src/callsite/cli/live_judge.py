"""`callsite live judge`"""

import os

from callsite.cli.common import ConfigOption, HostOption, PortOption, say, warn
from callsite.core.errors import CallsiteError
from callsite.core.text import count

DEFAULT_PORT = 8486


def command(
    config: ConfigOption = None,
    host: HostOption = "127.0.0.1",
    port: PortOption = DEFAULT_PORT,
) -> None:
    """Serve a page on which people judge the live cases, with the routing hidden."""
    import asyncio
    import signal

    from callsite.config.load import config_path, load_config
    from callsite.gateway.access import KEY_VARIABLE
    from callsite.gateway.server import listening
    from callsite.live.judging.app import make_app
    from callsite.live.judging.cards import can_be_judged
    from callsite.store.live import LiveStore

    path = config_path(config)
    if config is not None:
        load_config(path)

    async def serve(store: LiveStore, cases: int) -> None:
        app = make_app(store, host=host, key=os.environ.get(KEY_VARIABLE, "").strip() or None)
        loop, stopping = asyncio.get_running_loop(), asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stopping.set))
        async with listening(app, host, port) as address:
            say(f"Listening on {address}")
            warn(f"Open it in a browser to judge {count(cases, 'case')}. Each verdict is saved at once.")
            await stopping.wait()

    with LiveStore(path.parent, create=False) as store:
        if not (cases := sum(map(can_be_judged, store.trials()))):
            raise CallsiteError('There is nothing to judge. Get some cases with "callsite live run".')
        asyncio.run(serve(store, cases))
