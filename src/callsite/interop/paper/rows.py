"""What a row of records or cases may hold. The fields beyond the paper's are those of `export`."""

import json
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    model_validator,
)

from callsite.cases.conversation import read_messages, read_tools
from callsite.config.schema import check_name
from callsite.core.candidate import Stage
from callsite.core.chat import Json, Outcome
from callsite.core.text import as_text, shorten
from callsite.scoring.keys import from_cell

Row = TypeVar("Row", bound=BaseModel)


def _check_candidate(name: str) -> str:
    stage = Stage.parse(name)
    check_name(stage.model)
    if stage.variant is not None:
        check_name(stage.variant)
    return name


def structured(value: Any) -> Any:
    """JSON, also from a cell's text, within the limits that a scorer keeps."""
    return from_cell(json.dumps(value) if isinstance(value, list | dict) else value)


def _messages(value: Any) -> Any:
    return None if value is None else read_messages(structured(value))


def _tools(value: Any) -> Any:
    return None if value is None else read_tools(structured(value))


Trimmed = Annotated[str, StringConstraints(strip_whitespace=True)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Site = Annotated[Trimmed, AfterValidator(check_name)]
Count = Annotated[int, Field(ge=0, lt=10**15)]
Amount = Annotated[float, Field(ge=0, lt=10**15)]
CallAmount = Annotated[float, Field(ge=0, lt=10**9)]
Share = Annotated[float, Field(ge=0, le=1)]


class _Row(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)

    category: Site
    site: Site | None = None
    group: str | None = None
    family: str | None = None


class _Call(BaseModel):
    name: str
    arguments: str
    id: str = ""


class RecordRow(_Row):
    model: Annotated[Trimmed, AfterValidator(_check_candidate)]
    case_id: Text
    passed: bool | None
    rep: Count | None = None
    ok: bool | None = None
    temperature: Amount | None = None
    latency_s: CallAmount | None = None
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cost_usd: CallAmount | None = None
    # Any, since a model may have written half of a surrogate pair, which pydantic's text refuses.
    output: Annotated[Any, AfterValidator(lambda value: None if value is None else as_text(value))] = None
    error: str | None = None
    ts: Amount | None = None

    outcome: Outcome | None = None
    spec: str | None = None
    local: bool | None = None
    must_refuse: bool | None = None
    score: Share | None = None
    conduct: Literal["acted", "refused"] | None = None
    reason: str | None = None
    parts: Annotated[dict[str, Share] | None, BeforeValidator(structured)] = None
    tool_calls: Annotated[list[_Call] | None, BeforeValidator(structured)] = None


class CaseRow(_Row):
    id: Text
    expected: Any = None
    prompt: str | None = None
    prompt_withheld: bool | None = None
    subgroup: str | None = None

    scorer: str | None = None
    max_tokens: Annotated[int, Field(gt=0, lt=10**15)] | None = None
    messages: Annotated[list[Json] | None, BeforeValidator(_messages)] = None
    tools: Annotated[list[Json] | None, BeforeValidator(_tools)] = None

    @model_validator(mode="after")
    def _is_plain(self) -> Self:
        if isinstance(self.expected, list | dict):
            self.expected = structured(self.expected)
        return self


def check_row(kind: type[Row], fields: Any) -> Row:
    """Raises ValueError with the field, the cause and the fix."""
    if not isinstance(fields, dict):
        raise ValueError(f"{shorten(as_text(fields), 40)} is not an object. Fix or delete it.")
    try:
        return kind.model_validate(fields)
    except RecursionError:
        raise ValueError("it is nested too deeply. Flatten it.") from None
    except ValidationError as error:
        fault = error.errors()[0]
    name = ".".join(map(str, fault["loc"])) or "expected"
    if fault["type"] == "missing":
        raise ValueError(f'"{name}" is missing. Add it, or delete the row.')
    if fault["input"] in (None, ""):
        raise ValueError(f'"{name}" is empty. Fill it in, or delete the row.')
    if fault["type"] == "value_error":
        raise ValueError(f'in "{name}", {fault["ctx"]["error"]}')
    cause = fault["msg"].replace("Input", "it").replace("String", "it").partition(", unable")[0]
    raise ValueError(f'"{name}" is {shorten(as_text(fault["input"]), 40)}, but {cause}. Correct it.')
