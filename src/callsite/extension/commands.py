"""Options and output for a pack's commands. It is quick to import, as `callsite --help` needs."""

from callsite.cli.common import (
    STOPPED_EARLY,
    BudgetOption,
    ConfigOption,
    DryRunOption,
    HostOption,
    PortOption,
    RoutesOption,
    announce_and_wait,
    say,
    split_names,
    warn,
)
from callsite.live.loop import run_for_broker

__all__ = [
    "STOPPED_EARLY",
    "BudgetOption",
    "ConfigOption",
    "DryRunOption",
    "HostOption",
    "PortOption",
    "RoutesOption",
    "announce_and_wait",
    "run_for_broker",
    "say",
    "split_names",
    "warn",
]
