"""A connection that a task of its own keeps up."""

import asyncio
from abc import ABC, abstractmethod
from typing import Self


class Reconnecting(ABC):
    """`async with` waits for the first connection, and raises its failure."""

    async def __aenter__(self) -> Self:
        self._first: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._keeping = asyncio.create_task(self._keep())
        try:
            await self._first
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        self._keeping.cancel()
        await asyncio.wait([self._keeping])

    @abstractmethod
    async def _keep(self) -> None:
        """Settles `_first` with the first try, and then connects again whenever the connection drops."""
