"""The local day, by which spend is counted."""

import time
from datetime import date, datetime, timedelta


class Today:
    """Follows the clock, at less cost than asking for the date on every call."""

    def __init__(self) -> None:
        self._date, self._ends = date.min, 0.0

    def __call__(self) -> date:
        if (now := time.time()) >= self._ends:
            self._date = date.fromtimestamp(now)
            self._ends = datetime.combine(self._date + timedelta(1), datetime.min.time()).timestamp()
        return self._date
