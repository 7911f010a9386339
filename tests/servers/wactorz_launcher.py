"""Starts Wactorz, in its own Python, so that it reaches nothing but loopback and installs nothing."""

import os
import runpy
import sys
from pathlib import Path


async def no_prices() -> None:
    """In place of the download of a price list."""


async def no_install(_agent, package: str) -> tuple[bool, str]:
    return False, f"the test server may not install {package}"


def main() -> None:
    shared = runpy.run_path(str(Path(__file__).with_name("home_assistant_launcher.py")))
    sys.addaudithook(shared["refuse_outside"])
    os.chdir(os.environ["HOME"])  # It writes a log where it runs.

    import aiomqtt
    from aiohttp import web
    from wactorz import cli
    from wactorz.agents import installer_agent, llm_agent

    class LoopbackSite(web.TCPSite):
        def __init__(self, runner, _host, port):
            super().__init__(runner, "127.0.0.1", port)

    class LoopbackClient(aiomqtt.Client):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, bind_address="127.0.0.1", **options)

    web.TCPSite = LoopbackSite
    aiomqtt.Client = LoopbackClient
    llm_agent.refresh_pricing = no_prices
    installer_agent.InstallerAgent._pip_install = no_install
    cli.main()


if __name__ == "__main__":
    main()
