"""Small things that a report must know without asking again, as JSON under a name."""

import json
from typing import Any

from callsite.store.database import Database


def read_note(database: Database, name: str) -> Any:
    with database.transaction() as connection:
        row = connection.execute("SELECT value FROM notes WHERE name = ?", [name]).fetchone()
    return json.loads(row[0]) if row else None


def save_note(database: Database, name: str, value: Any) -> None:
    with database.transaction() as connection:
        connection.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", [name, json.dumps(value)])
