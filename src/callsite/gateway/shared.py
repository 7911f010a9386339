"""The state that a gateway has in common with others: its fellow workers, or those on other machines."""

import asyncio
import contextlib
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from callsite.models.budget import SharedSpend
from callsite.store.audits import AuditStore, RedisAuditStore, SqliteAuditStore
from callsite.store.database import StoreError, storable
from callsite.store.spend import RedisSpend, SpendFile
from callsite.wire.store import KEPT_S, MemoryStore, ReplyStore

if TYPE_CHECKING:
    from callsite.store.redis import RedisServer

UNREACHABLE = (StoreError, OSError, EOFError)
_DELETED = b""
_THREADS = 8


class Values(Protocol):
    """Bytes by key, which it may forget. Both methods block, and raise one of `UNREACHABLE`."""

    def read_values(self, keys: Sequence[str]) -> list[bytes | None]: ...

    def write_values(self, values: Mapping[str, bytes], seconds: int) -> None: ...


class SharedValues:
    """`Values` off the event loop. What cannot be reached is taken to hold nothing."""

    def __init__(self, values: Values) -> None:
        self._values = values
        self._threads = ThreadPoolExecutor(_THREADS, thread_name_prefix="callsite-shared")

    async def read(self, keys: Sequence[str]) -> list[bytes | None]:
        with contextlib.suppress(*UNREACHABLE):
            return await asyncio.wrap_future(self._threads.submit(self._values.read_values, keys))
        return [None] * len(keys)

    async def write(self, values: Mapping[str, bytes]) -> None:
        with contextlib.suppress(*UNREACHABLE):
            await asyncio.wrap_future(self._threads.submit(self._values.write_values, values, KEPT_S))

    def close(self) -> None:
        self._threads.shutdown(wait=False)


class _SharedReplies:
    """Each is also kept here, so that this gateway's conversations go on through an outage."""

    def __init__(self, shared: SharedValues) -> None:
        self._shared, self._own = shared, MemoryStore()

    async def get(self, key: str) -> bytes | None:
        [value] = await self._shared.read([storable(key)])
        return await self._own.get(key) if value is None else value or None

    async def put(self, key: str, value: bytes) -> None:
        await self._own.put(key, value)
        await self._shared.write({storable(key): value})

    async def delete(self, key: str) -> None:
        await self._own.delete(key)
        await self._shared.write({storable(key): _DELETED})


class SharedState:
    def __init__(self, folder: Path, url: str | None, supervisor: Values | None) -> None:
        """`url` is that of a Redis server. Without one, processes share the folder and their supervisor."""
        self._closing = contextlib.ExitStack()
        local = self._closing.enter_context(contextlib.closing(SqliteAuditStore(folder, create=True)))
        self.redis: RedisServer | None = None
        self.audits: AuditStore = local
        self.spend_here = self._closing.enter_context(contextlib.closing(SpendFile(folder)))
        self.spend: SharedSpend = self.spend_here
        if url is not None:
            from callsite.store import redis

            self.redis = self._closing.enter_context(contextlib.closing(redis.RedisServer(url)))
            self.audits, self.spend = RedisAuditStore(self.redis, local), RedisSpend(self.redis)
        self.values: SharedValues | None = None
        if (values := self.redis or supervisor) is not None:
            self.values = self._closing.enter_context(contextlib.closing(SharedValues(values)))
        self.replies: ReplyStore = _SharedReplies(self.values) if self.values else MemoryStore()

    def close(self) -> None:
        self._closing.close()
