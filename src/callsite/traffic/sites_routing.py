"""What the config, the routes and the audits add to the sites that the gateway has seen."""

import sqlite3
from collections import Counter
from contextlib import suppress
from pathlib import Path

from callsite.config.schema import Config
from callsite.core.errors import CallsiteError
from callsite.store.audits import open_audits
from callsite.store.traffic import read_askers, read_unfollowed
from callsite.traffic.audits.changes import describe_withdrawal, filed_routes, read_changes
from callsite.traffic.audits.savings import read_savings
from callsite.traffic.cases.references import References
from callsite.traffic.sites import Seen, SeenSite


def add_routing(connection: sqlite3.Connection, seen: Seen, config_path: Path) -> None:
    """Adds which models each site asks for, what its routes have saved, and any that is not followed."""
    references = None
    with suppress(CallsiteError):  # `serve` and `check` say what is wrong with either file.
        references = References(config_path)
    config = references.config if references else Config()
    with open_audits(config_path.parent, config.gateway.state) as audits:
        saved, changes = read_savings(audits), read_changes(audits)
    for name, savings in saved.items():
        site = next((each for each in seen.sites.values() if name in each.keys), None) or seen.sites.get(name)
        site = site or seen.sites.setdefault(name, SeenSite(name))
        if site.savings:
            savings.add(site.savings)
        site.savings = savings
    for site in seen.sites.values():
        _add_askers(connection, site, references)
    with suppress(CallsiteError):
        routes = filed_routes(config_path.parent)
        for name, why in read_unfollowed(connection, routes.digests).items():
            seen.sites.setdefault(name, SeenSite(name)).unfollowed = why
        for name, change in changes.withdrawn_from(changes.applied_to(routes, config)).items():
            seen.sites.setdefault(name, SeenSite(name)).withdrawn = describe_withdrawal(change)


def _add_askers(connection: sqlite3.Connection, site: SeenSite, references: References | None) -> None:
    """A model's calls from before it was in the config are counted under its name there."""
    askers = Counter((row.own, row.beside) for row in read_askers(connection, site.keys) if row.own)
    for (own, beside), calls in askers.items():
        name = references.configured(own, beside) if references else own
        site.asked_for[name] += calls
        if name != own and own in site.by_model:
            site.by_model[name].add(site.by_model.pop(own))
            site.models[name] += site.models.pop(own)
