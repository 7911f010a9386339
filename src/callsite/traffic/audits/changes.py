"""The withdrawals and promotions that a gateway has made. They apply on top of routes.toml."""

import time
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from callsite.config.routes import ROUTES_FILE, Basis, Route, Routes, load_routes
from callsite.config.schema import Config
from callsite.core.candidate import resolve_model
from callsite.core.errors import CallsiteError
from callsite.planning.limits import Limits
from callsite.store.audits import AuditStore
from callsite.study.keys import digest, model_keys
from callsite.traffic.audits.state import modify, read_one

CHANGES = "changes"
_PROMOTED = "promotion "
"""How the fingerprint of a promoted route's evidence begins."""


class Change(BaseModel):
    id: int = 0
    time: float = Field(default_factory=time.time)
    kind: Literal["withdrawn", "promoted"]
    site: str
    model: str
    why: str
    """It names no site or model, since /health shows it."""
    key: str
    """The `route_key` of what was withdrawn, or the `proof_basis` of what was promoted."""
    reason: Literal["site_limit", "overall_limit"] | None = None
    route: Route | None = None
    undone: float | None = None


class Changes(BaseModel):
    log: list[Change] = Field(default_factory=list)

    def add(self, change: Change) -> None:
        """Several gateways may come to the same change."""
        same = (change.kind, change.key)
        if change.kind == "promoted" or not any((c.kind, c.key) == same and not c.undone for c in self.log):
            self.log.append(change.model_copy(update={"id": len(self.log) + 1}))

    @property
    def withdrawn(self) -> dict[str, Change]:
        """By the route's key."""
        return {each.key: each for each in self.log if each.kind == "withdrawn" and not each.undone}

    @property
    def promotions(self) -> list[Change]:
        return [each for each in self.log if each.kind == "promoted" and not each.undone]

    def withdrawals(self, site: str) -> int:
        """Evidence from before a site's latest withdrawal is out of date, so this count is in its key."""
        return sum(each.kind == "withdrawn" and each.site == site for each in self.log)

    def withdrawn_from(self, routes: Routes) -> dict[str, Change]:
        """By site."""
        withdrawn = self.withdrawn
        keys = {site: route_key(routes, site) for site in routes.routes} if withdrawn else {}
        return {site: withdrawn[key] for site, key in keys.items() if key in withdrawn}

    def promoted_over(self, routes: Routes, config: Config) -> dict[str, Change]:
        """Each site's latest promotion, unless what that was proven under has changed."""
        return {
            each.site: each
            for each in self.promotions
            if each.route and each.key == proof_basis(routes, config, each.site, each.route)
        }

    def applied_to(self, routes: Routes, config: Config) -> Routes:
        """The file's routes, with the promotions."""
        latest = self.promoted_over(routes, config)
        evidence = {
            site: Basis(fingerprint=f"{_PROMOTED}{each.id}", reference=reference_of(routes, config, site))
            for site, each in latest.items()
        }
        promoted = {site: each.route for site, each in latest.items()}
        return routes.model_copy(
            update={"routes": routes.routes | promoted, "evidence": routes.evidence | evidence}
        )


def filed_routes(folder: Path) -> Routes:
    """As routes.toml has them. A project without that file has none."""
    path = folder / ROUTES_FILE
    return load_routes(path) if path.exists() else Routes()


def read_changes(store: AuditStore) -> Changes:
    return read_one(store, CHANGES, Changes)


def undo(store: AuditStore, number: int) -> Change:
    def mark(changes: Changes) -> None:
        if not 1 <= number <= len(changes.log):
            raise CallsiteError(f"There is no change {number}. `callsite audits` lists them.")
        if changes.log[number - 1].undone:
            raise CallsiteError(f"Change {number} has already been undone.")
        changes.log[number - 1].undone = time.time()

    return modify(store, CHANGES, Changes, mark).log[number - 1]


def is_promoted(routes: Routes, site: str) -> bool:
    return site in routes.evidence and routes.evidence[site].fingerprint.startswith(_PROMOTED)


def limits_of(routes: Routes) -> Limits:
    """`check` reports limits that cannot be read. The gateway goes on with the default ones."""
    try:
        return Limits(**routes.limits)
    except (CallsiteError, TypeError):
        return Limits(local_only=bool(routes.limits.get("local_only")))


def reference_of(routes: Routes, config: Config, site: str) -> str | None:
    """The model that the site's route was proven against, or would be."""
    planned, section = routes.evidence.get(site), config.sites.get(site)
    name = (planned and (planned.reference or routes.reference)) or (section and section.reference)
    return resolve_model(name or config.reference or routes.reference or "", _specs(config))


def moves(routes: Routes, config: Config, site: str) -> bool:
    route = routes.routes.get(site)
    return route is not None and resolve_model(route.model, _specs(config)) != reference_of(
        routes, config, site
    )


def may_try(routes: Routes, config: Config, site: str, route: Route) -> bool:
    """Whether the config lets each of the route's models have this site's prompts, as a candidate."""
    names = {resolve_model(part.model, _specs(config)) for part in route.candidate.parts}
    models = (config.models[name] for name in names - {reference_of(routes, config, site)} if name)
    return all(not each.judge_only and (each.sites is None or site in each.sites) for each in models)


def route_key(routes: Routes, site: str) -> str:
    """It changes only when the site is proven again: on other cases, for another model or to other limits."""
    planned, limits = routes.evidence.get(site), limits_of(routes)
    parts = routes.routes[site].model, planned and planned.fingerprint
    return digest(site, *parts, float(limits.max_loss), float(limits.margin)).hex()


def proof_basis(routes: Routes, config: Config, site: str, route: Route) -> str:
    """Covers all that a proof of this route on live calls depends on. `routes` are the file's."""
    limits, reference = limits_of(routes), reference_of(routes, config, site)
    names = [resolve_model(part.model, _specs(config)) for part in route.candidate.parts]
    models = [config.models[name].build(name) for name in (*names, reference) if name]
    return digest(
        site,
        route.model_dump(mode="json", exclude_defaults=True),
        [(model_keys(model)[0].hex(), model.fixed) for model in models],
        route_key(routes, site) if moves(routes, config, site) else None,
        [float(limits.max_loss), float(limits.margin), limits.local_only, limits.pin.get(site)],
    ).hex()


def describe_withdrawal(change: Change) -> str:
    return (
        f"its route to {change.model} was withdrawn, and its calls go to the reference. {change.why} Prove a "
        f"route on fresh cases, or restore this one with `callsite audits undo {change.id}`."
    )


def _specs(config: Config) -> dict[str, str]:
    return {name: section.model for name, section in config.models.items()}
