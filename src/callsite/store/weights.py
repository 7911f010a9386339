"""What each local weights file held when it was last run."""

from callsite.store.database import Database, storable


def remember_weights(database: Database, path: str, fingerprint: str) -> None:
    with database.transaction() as connection:
        connection.execute("INSERT OR REPLACE INTO weights VALUES (?, ?)", [storable(path), fingerprint])


def recall_weights(database: Database, path: str) -> str | None:
    with database.transaction() as connection:
        row = connection.execute(
            "SELECT fingerprint FROM weights WHERE path = ?", [storable(path)]
        ).fetchone()
    return str(row[0]) if row else None
