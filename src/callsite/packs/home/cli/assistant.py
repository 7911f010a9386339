"""`callsite home`"""

import os
from typing import Annotated

import typer

from callsite.extension import CallsiteError
from callsite.extension.commands import (
    ConfigOption,
    HostOption,
    PortOption,
    RoutesOption,
    announce_and_wait,
    run_for_broker,
    say,
    warn,
)

DEFAULT_PORT = 8485

command = typer.Typer(
    help="Run a home assistant on the home pack's five call sites.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

HomeOption = Annotated[
    str | None,
    typer.Option(
        "--home",
        metavar="HOME",
        help="The address of your Home Assistant, or a home file to simulate. [default: a simulated house]",
    ),
]
TokenOption = Annotated[
    str, typer.Option(metavar="NAME", help="The variable that holds Home Assistant's token.")
]
BrokerOption = Annotated[
    str | None, typer.Option(metavar="URL", help="An MQTT broker, such as mqtt://127.0.0.1:1883.")
]


@command.command()
def serve(
    config: ConfigOption = None,
    routes: RoutesOption = None,
    home: HomeOption = None,
    token_env: TokenOption = "HA_TOKEN",
    broker: BrokerOption = None,
    host: HostOption = "127.0.0.1",
    port: PortOption = DEFAULT_PORT,
) -> None:
    """Answer POST /chat, and keep the agents running."""

    from callsite.extension.serving import KEY_VARIABLE, Access, listening
    from callsite.packs.home.assistant.app import make_app
    from callsite.packs.home.assistant.starting import Settings, started

    settings = Settings(config=config, routes=routes, home=home, token_env=token_env, broker=broker)
    router = settings.router()
    key = os.environ.get(KEY_VARIABLE, "").strip() or None
    access = Access(host, key, router.table.config.gateway.allowed_origins)

    async def run() -> None:
        async with (
            started(settings, router) as assistant,
            listening(make_app(assistant, access), host, port) as address,
        ):
            await announce_and_wait(address, f"Talk to it with: callsite home chat --server {address}")

    run_for_broker(run())


@command.command()
def chat(
    messages: Annotated[
        list[str] | None,
        typer.Argument(metavar="[MESSAGE]...", help="Messages to send in turn. With none, they are typed."),
    ] = None,
    config: ConfigOption = None,
    routes: RoutesOption = None,
    home: HomeOption = None,
    token_env: TokenOption = "HA_TOKEN",
    broker: BrokerOption = None,
    server: Annotated[
        str | None, typer.Option(metavar="URL", help='Talk to a running "callsite home serve" instead.')
    ] = None,
) -> None:
    """Talk to the assistant. Agents run for as long as the chat does."""
    import signal

    from callsite.packs.home.assistant.terminal import Send, served_at, typed_lines

    if server and (config or routes or home or broker):
        raise CallsiteError("--server has its own config, routes, home and broker. Drop those options.")

    async def converse(send: Send) -> None:
        for message in messages or ():
            say(await send(message))
        if not messages:
            warn('Say "help" to see what I can do, and "exit" to leave.')
            async for line in typed_lines():
                say(await send(line))

    async def run() -> None:
        signal.signal(signal.SIGTERM, signal.getsignal(signal.SIGINT))
        if server:
            async with served_at(server, own_conversation=not messages) as send:
                await converse(send)
            return
        from callsite.packs.home.assistant.starting import Settings, started

        settings = Settings(config=config, routes=routes, home=home, token_env=token_env, broker=broker)
        async with started(settings, settings.router()) as assistant:

            async def own(message: str) -> str:
                return (await assistant.chat(message)).text

            await converse(own)
            if assistant.agents.count:
                warn('Agents and delayed commands do not run until the next "callsite home chat" or "serve".')

    run_for_broker(run())
