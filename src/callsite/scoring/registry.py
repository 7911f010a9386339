"""The scorers that a config can name."""

from collections.abc import Mapping

from callsite.core.score import Scorer
from callsite.scoring import actions, code, entities, exact, json_value, label, plan, regex, tool_calls

BUILT_IN: Mapping[str, Scorer] = {
    module.SCORER.name: module.SCORER
    for module in (label, exact, regex, json_value, actions, tool_calls, plan, code, entities)
}
