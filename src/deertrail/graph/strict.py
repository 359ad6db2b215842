"""The base of every model that users write by hand, and the wording of its errors."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ModelWrapValidatorHandler, ValidationError, model_validator
from pydantic.alias_generators import to_camel
from pydantic_core import ErrorDetails, InitErrorDetails, PydanticCustomError

from deertrail.errors import suggest
from deertrail.graph.docstrings import describe_fields

Place = tuple[str | int, ...]


class Strict(BaseModel):
    """camelCase keys only; an unknown key is refused with the nearest known one. Docstrings describe the fields."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        serialize_by_alias=True,
        extra="forbid",
        json_schema_extra=describe_fields,
        allow_inf_nan=False,
    )

    @model_validator(mode="wrap")
    @classmethod
    def _name_unknown_keys(cls, value: Any, handler: ModelWrapValidatorHandler[Self]) -> Self:
        try:
            return handler(value)
        except ValidationError as invalid:
            known = [field.alias or name for name, field in cls.model_fields.items()]
            reworded = [_reword(error, known) for error in invalid.errors()]
            raise ValidationError.from_exception_data(invalid.title, reworded) from None


def _reword(error: ErrorDetails, known: list[str]) -> InitErrorDetails:
    kind, text = error["type"], error["msg"].removeprefix("Value error, ")
    if kind == "extra_forbidden":
        key = str(error["loc"][-1])
        kind, text = "unknown_key", f'Unknown key "{key}".{suggest(key, known) or " Remove it."}'
    elif kind == "missing":
        text = "This is required. Add it."
    elif kind in ("model_type", "dict_type"):
        text = "This should be an object"
    return {"type": PydanticCustomError(kind, "{text}", {"text": text}), "loc": error["loc"], "input": error["input"]}


def complaints(invalid: ValidationError) -> Iterator[tuple[Place, str]]:
    """Each place that a model refused, with a sentence about it. The values themselves are left out."""
    for error in invalid.errors():
        text = error["msg"]
        yield error["loc"], text if text.endswith((".", "?")) else f"{text}."


def spell(place: Sequence[str | int]) -> str:
    """`("nodes", 2, "config")` as `nodes[2].config`."""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in place).removeprefix(".")
