"""The base of config fields that are compiled from JSON when a graph is read."""

from collections.abc import Iterable
from typing import Any, ClassVar, Self

from pydantic_core import InitErrorDetails, PydanticCustomError, ValidationError, core_schema

from deertrail.graph.strict import Place, spell
from deertrail.jsontext import Json


class SourceError(ValueError):
    """Everything that is wrong with a source, each with its place in it."""

    def __init__(self, problems: Iterable[tuple[Place, str]]) -> None:
        self.problems = list(problems)
        super().__init__(" ".join(f"{spell(place)}: {text}" if place else text for place, text in self.problems))


class Compiled:
    """A pydantic field type: validation compiles the JSON, and serialisation gives it back."""

    __slots__ = ("source",)
    json_schema: ClassVar[dict[str, Json]]

    def __init__(self, source: Json) -> None:
        self.source = source

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.source!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Compiled) and type(other) is type(self) and bool(other.source == self.source)

    def __hash__(self) -> int:  # pydantic shares a hashable default, where it would copy any other
        return hash(type(self))

    def __reduce__(self) -> tuple[type[Self], tuple[Json]]:
        return type(self), (self.source,)

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> core_schema.CoreSchema:
        serialization = core_schema.plain_serializer_function_ser_schema(_source_of)
        return core_schema.no_info_plain_validator_function(cls._validate, serialization=serialization)

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: Any) -> dict[str, Json]:
        return dict(cls.json_schema)

    @classmethod
    def _validate(cls, source: Json) -> Self:
        if isinstance(source, cls):
            return source
        try:
            return cls(source)
        except SourceError as wrong:
            errors = [
                InitErrorDetails(type=PydanticCustomError("source", "{text}", {"text": text}), loc=place, input=source)
                for place, text in wrong.problems
            ]
            raise ValidationError.from_exception_data(cls.__name__, errors) from None


def _source_of(field: Json) -> Json:
    return field.source if isinstance(field, Compiled) else field
