"""Marking the cells that a race stopped, and that no later run has taken up."""

from callsite.core.columns import columns_of
from callsite.core.results import Results
from callsite.store.database import Database
from callsite.store.stops import read_stops


def mark_stops(results: Results, database: Database) -> None:
    for (name, candidate), stop in read_stops(database).items():
        if (site := results.sites.get(name)) and (cell := site.cells.get(candidate)):
            seen = columns_of(cell.observations)
            answered = (site.cases[case].id for case in seen.case[seen.counted].tolist())
            if stop.trial in seen.trial and stop.lacks not in answered:
                cell.stopped = stop.reason
