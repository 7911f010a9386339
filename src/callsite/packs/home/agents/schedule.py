"""When a scheduled agent fires."""

from datetime import UTC, datetime, time, timedelta
from typing import Annotated, Literal, Self

from cronsim import CronSim, CronSimError
from pydantic import Field, model_validator

from callsite.packs.home.agents.validation import OneOrMore, Part

DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_NEEDS = {
    "daily": ["at"],
    "weekly": ["at", "days"],
    "interval": ["seconds"],
    "once": ["at"],
    "cron": ["expr"],
}


def weekday(name: str) -> int:
    for number, day in enumerate(DAYS):
        if len(name) >= 3 and day.startswith(name.lower()):
            return number
    raise ValueError(f'"{name}" is not a day of the week')


def time_of_day(text: str) -> time:
    try:
        return time(*map(int, text.split(":", 2)))  # type: ignore[arg-type]
    except (ValueError, OverflowError):
        raise ValueError(f'"{text}" is not a time such as "07:30"') from None


class Schedule(Part, frozen=True):
    type: Literal["daily", "weekly", "interval", "once", "cron"]
    at: str = ""
    days: Annotated[list[str], OneOrMore] = Field(default_factory=list)
    seconds: float = Field(default=0, ge=0, le=1e9)
    expr: str = ""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        for name in _NEEDS[self.type]:
            if not getattr(self, name):
                raise ValueError(f'a schedule of type {self.type} needs "{name}"')
        if 0 < self.seconds < 1:
            raise ValueError('"seconds" must be at least 1')
        try:
            self.next_after(datetime(2000, 1, 1, tzinfo=UTC))
        except CronSimError as error:
            raise ValueError(f'"{self.expr}" is not a cron expression: {error}') from None
        return self

    def next_after(self, moment: datetime) -> datetime | None:
        """The next firing, read in the time zone of `moment`. None when there is no other."""
        if self.type == "interval":
            return (moment.astimezone(UTC) + timedelta(seconds=self.seconds)).astimezone(moment.tzinfo)
        if self.type == "once":
            when = datetime.fromisoformat(self.at)
            when = when if when.tzinfo else when.replace(tzinfo=moment.tzinfo)
            return when if when > moment else None
        return next(CronSim(self.expr if self.type == "cron" else self._as_cron(), moment), None)

    def _as_cron(self) -> str:
        at = time_of_day(self.at)
        days = ",".join(str(weekday(day) + 1) for day in self.days) or "*"
        return f"{at.minute} {at.hour} * * {days}"
