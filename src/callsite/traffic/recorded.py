"""Every recorded call of a project, whatever its site, and what has been made from them."""

from collections.abc import Iterator
from pathlib import Path

from callsite.core.record import CallRecord
from callsite.store import traffic as store
from callsite.store.files import STATE_FOLDER
from callsite.traffic.records import read_records
from callsite.traffic.sites import reading


def recorded_calls(folder: Path) -> Iterator[CallRecord]:
    """Newest first."""
    with reading(folder) as connection:
        ids = store.record_ids(connection)
        yield from read_records(connection, ids[::-1])


def other_copies(folder: Path) -> Iterator[str]:
    """What may hold the text of recorded calls besides `traffic.db`."""
    # A pack names the cases that it makes from traffic as it likes, but has git ignore them.
    rules = folder / "cases" / ".gitignore"
    ignored = rules.read_text(encoding="utf-8", errors="replace").splitlines() if rules.exists() else []
    for file in sorted(folder.glob("cases/*.jsonl")):
        if file.name.endswith(".traffic.jsonl") or f"/{file.name}" in ignored:
            yield f"cases/{file.name}: prompts and answers"
    if (folder / STATE_FOLDER / "store.db").exists():
        yield f"{STATE_FOLDER}/store.db: the answers that runs got, which may quote their prompts"
        yield "any HTML report or export that was made from those runs"
    if (folder / STATE_FOLDER / "students").exists():
        yield f"{STATE_FOLDER}/students/: what students learnt from them, and the answers that they give"
