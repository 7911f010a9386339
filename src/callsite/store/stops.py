"""Which candidates a race stopped at which sites, and why."""

import json
from typing import NamedTuple

from callsite.store.database import Database

_PREFIX = "stop:"


class Stop(NamedTuple):
    """It holds while the candidate has the one trial and lacks the one case, so no other run need undo it."""

    reason: str
    trial: int
    lacks: str


def save_stop(database: Database, site: str, candidate: str, stop: Stop | None) -> None:
    name = _PREFIX + json.dumps([site, candidate])
    with database.transaction() as connection:
        connection.execute("DELETE FROM notes WHERE name = ?", [name])
        if stop:
            connection.execute("INSERT INTO notes VALUES (?, ?)", [name, json.dumps(stop._asdict())])


def read_stops(database: Database) -> dict[tuple[str, str], Stop]:
    with database.transaction() as connection:
        rows = connection.execute("SELECT name, value FROM notes WHERE name GLOB ?", [_PREFIX + "*"])
        return {
            tuple(json.loads(name.removeprefix(_PREFIX))): Stop(**json.loads(stop)) for name, stop in rows
        }
