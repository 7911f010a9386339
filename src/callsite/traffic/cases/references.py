"""Which model a site's recorded calls asked for, as an entry of the config."""

import re
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import chain, count
from pathlib import Path
from typing import Any

import tomlkit

from callsite.config.editing import with_table
from callsite.config.load import load_config
from callsite.config.schema import ModelSection
from callsite.config.toml import read_source
from callsite.core.candidate import resolve_model
from callsite.core.record import UNKNOWN_SERVER
from callsite.models.upstreams import address_of, is_address, server_settings
from callsite.store.files import write_file
from callsite.store.traffic import read_askers
from callsite.traffic.sites import SeenSite
from callsite.traffic.traces.traced import undated

_OF_THE_SERVER = {"base_url", "api_key_env", "headers"}


@dataclass(frozen=True)
class SiteReference:
    name: str
    """In the config, or `provider:name` if it has yet to be added."""
    beside: str | None
    records: list[int]
    """Those that asked for it, and that it answered in full."""
    calls: Counter[str]
    """How many of the site's recorded calls asked for each model."""
    by_name: bool
    """The calls name it, as against using a name that stands for the reference."""

    @property
    def how_to_add(self) -> str:
        """For one that callsite cannot add by itself."""
        if not (self.beside and self.beside.startswith(UNKNOWN_SERVER)):
            return f"Its calls went to {self.name}. Add that to the config, and run this again."
        host, provider = self.beside.removeprefix(UNKNOWN_SERVER), self.name.partition(":")[0]
        return (
            f"Its calls went to {self.name}{host and f' at {host}'}. Add that to the config, or give the"
            f" server's address with `callsite optimize --upstream {provider}=URL`."
        )

    @property
    def share(self) -> float:
        return self.calls[self.name] / (self.calls.total() or 1)

    def renamed(self, name: str) -> "SiteReference":
        calls = Counter({name if each == self.name else each: number for each, number in self.calls.items()})
        return replace(self, name=name, calls=calls)


class References:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.config = load_config(path)

    @property
    def top_level(self) -> str | None:
        config = self.config
        named = config.reference or (next(iter(config.models)) if len(config.models) == 1 else None)
        return named and self._in_config(named)

    def of(self, connection: sqlite3.Connection, site: SeenSite) -> SiteReference | None:
        """The one that the config gives the site, or else the one that most of its calls asked for."""
        calls, records = Counter[str](), defaultdict(list)
        beside: dict[str, str | None] = {}
        named: set[str] = set()
        for row in read_askers(connection, site.keys):
            name = self.configured(row.own, row.beside) if row.own else self.top_level
            if name is None:
                continue
            calls[name] += 1
            beside[name] = self._server(row.own or "", row.beside)
            spec = self.config.models[name].model if name in self.config.models else name
            if row.asked in (model_id := spec.partition(":")[2], undated(model_id)):
                named.add(name)
            if row.status == 200 and row.model in (name, row.own):
                records[name].append(row.id)
        section = self.config.sites.get(site.name)
        given = section and (self._in_config(section.reference) if section.reference else self.top_level)
        if (chosen := given or next((name for name, _ in calls.most_common()), None)) is None:
            return None
        return SiteReference(chosen, beside.get(chosen), records[chosen], calls, chosen in named)

    def server_of(self, spec: str, beside: str | None) -> dict[str, Any]:
        """The keys that put a model at this address, or on the same server as this model of the config."""
        if beside and is_address(beside):
            return server_settings(spec.partition(":")[0], beside)
        if (like := self.config.models.get(beside or "")) is None:
            return {}
        table = like.model_dump(include=_OF_THE_SERVER, exclude_defaults=True)
        return table | ({"base_url": like.base_url[0]} if like.base_url and len(like.base_url) == 1 else {})

    def add(self, spec: str, settings: Mapping[str, Any], comments: Mapping[str, str]) -> str:
        """Writes the model `provider:name` into the config. Returns its name there."""
        wanted = re.sub(r"[+,=\s]+", "-", spec.partition(":")[2])
        names = chain([wanted], (f"{wanted}-{number}" for number in count(2)))
        name = next(each for each in names if each not in self.config.models)
        if self.config.reference is None and self.top_level:  # It is the reference only while it is alone.
            write_file(self._path, tomlkit.dumps({"reference": self.top_level}) + read_source(self._path))
        write_file(self._path, with_table(self._path, "models", name, {"model": spec, **settings}, comments))
        self.config = load_config(self._path)
        return name

    def can_add(self, reference: SiteReference) -> bool:
        """Not one that has left the config since it was recorded, or whose server has."""
        if is_address(reference.beside):
            return True
        if reference.beside is not None and reference.beside not in self.config.models:
            return False
        try:
            like = self.config.models.get(reference.beside or "")
            ModelSection(model=reference.name, base_url=like.base_url if like else None)
        except ValueError:
            return False
        return True

    def _server(self, own: str, beside: str | None) -> str | None:
        """The user may since have said where an unknown server is."""
        if not (beside and beside.startswith(UNKNOWN_SERVER)):
            return beside
        where = beside.removeprefix(UNKNOWN_SERVER)
        return address_of(own.partition(":")[0], where, self.config.upstreams) or beside

    def _in_config(self, name: str) -> str:
        return resolve_model(name, {each: model.model for each, model in self.config.models.items()}) or name

    def configured(self, own: str, beside: str | None) -> str:
        """A model that was not in the config when it was recorded may be there by now."""
        models, beside = self.config.models, self._server(own, beside)
        if own in models:
            return own
        if beside and beside.startswith(UNKNOWN_SERVER):
            wanted = own.partition(":")[2]
            return next(
                (name for name, each in models.items() if each.model.partition(":")[2] == wanted), own
            )
        address = _addresses(models[beside]) if beside in models else [beside] * is_address(beside)
        same = (name for name, each in models.items() if (each.model, _addresses(each)) == (own, address))
        return next(same, own)


def _addresses(model: ModelSection) -> list[str]:
    return [url.rstrip("/") for url in model.base_url or ()]
