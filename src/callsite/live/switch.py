"""Making a router serve one routing after another, with the project's routes.toml left alone."""

import asyncio
import tempfile
from pathlib import Path

import tomli_w

from callsite.config.routes import ROUTES_FILE, Routes
from callsite.core.errors import CallsiteError
from callsite.gateway.router import Router
from callsite.gateway.routing import Table
from callsite.live.parts import Fault


class Switch:
    def __init__(self, router: Router, config_path: Path) -> None:
        self._router, self._config_path = router, config_path
        # Shared by all the tables, so that an embedded model is loaded once.
        self._upstreams = dict(router.table.upstreams)
        self._tables: dict[str, Table] = {}
        self._serving = router.table

    async def route(self, routes: Routes) -> None:
        text = tomli_w.dumps(routes.model_dump(exclude_defaults=True))
        if text not in self._tables:
            self._tables[text] = await asyncio.to_thread(self._table, text)
            self._upstreams |= self._tables[text].upstreams
        self._router.table = self._serving = self._tables[text]

    def check(self) -> None:
        """A router goes back to the project's routes when its files are edited."""
        if self._router.table is not self._serving:
            self._serving = self._router.table
            raise Fault(f"{self._config_path} or {ROUTES_FILE} was edited during the case.")

    async def close(self) -> None:
        for upstream in set(self._upstreams.values()) - set(self._router.table.upstreams.values()):
            await upstream.close()

    def _table(self, text: str) -> Table:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / ROUTES_FILE
            path.write_text(text, encoding="utf-8")
            try:
                return type(self._router.table)(self._config_path, path, self._upstreams)
            except CallsiteError as error:
                raise CallsiteError(str(error).replace(str(path), "--routing")) from None
