"""Marking the cells that a race stopped, and that no later run has taken up."""

from callsite.core.results import Results
from callsite.store.database import Database
from callsite.store.stops import read_stops


def mark_stops(results: Results, database: Database) -> None:
    for (name, candidate), stop in read_stops(database).items():
        if (site := results.sites.get(name)) and (cell := site.cells.get(candidate)):
            answered = (site.cases[seen.case].id for seen in cell.observations if seen.outcome.counts)
            if stop.lacks not in answered and any(seen.trial == stop.trial for seen in cell.observations):
                cell.stopped = stop.reason
