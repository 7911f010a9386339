"""Starts Home Assistant so that it reaches nothing but loopback. It runs in Home Assistant's own Python."""

import ipaddress
import socket
import sys

KEPT = {"logger", "network", "person", "zone", "automation", "scene", "script"}


def is_loopback(host) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def refuse_outside(event: str, args: tuple) -> None:
    if event in ("socket.bind", "socket.connect", "socket.sendto", "socket.sendmsg"):
        if args[0].family not in (socket.AF_INET, socket.AF_INET6) or args[1] is None:
            return
        host = args[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
        host = args[0]
    else:
        return
    if not is_loopback(host):
        raise PermissionError(f"the test server may only use loopback, not {host!r}")


def main() -> int:
    sys.addaudithook(refuse_outside)

    from aiohttp import ThreadedResolver
    from homeassistant import __main__, bootstrap
    from homeassistant.helpers import aiohttp_client

    # The usual resolver starts mDNS, and sends its queries from C, where the hook cannot see them.
    class Resolver(ThreadedResolver):
        async def real_close(self) -> None:
            await self.close()

    aiohttp_client._async_make_resolver = lambda hass: Resolver()
    bootstrap.DEFAULT_INTEGRATIONS.intersection_update(KEPT)
    bootstrap.CRITICAL_INTEGRATIONS.clear()
    bootstrap.DEFAULT_INTEGRATIONS_RECOVERY_MODE.clear()
    return __main__.main()


if __name__ == "__main__":
    sys.exit(main())
