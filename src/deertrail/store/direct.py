"""The few statements that every request and every new run needs, sent by the driver itself.

They are written with SQLAlchemy like all others, but compiled just once. Its way of executing one takes three times
as long as PostgreSQL takes to answer it.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

from sqlalchemy import Boolean, Dialect, Executable, Insert, Select, TypeDecorator

from deertrail import jsontext
from deertrail.store.columns import JsonText
from deertrail.store.tables import metadata

Row = Sequence[Any]
Parameters = Mapping[str, Any]

INSERT = {table: table.insert() for table in metadata.tables.values()}


class Executor(Protocol):
    """What a query may use, if it is to run directly as well as on a SQLAlchemy connection."""

    @property
    def dialect(self) -> Dialect: ...

    def execute(self, statement: Executable, parameters: Parameters | Sequence[Parameters], /) -> Iterable[Row]:
        """The statement is a constant. Only an insert takes a list of parameters, and no list may be empty."""


class Direct(NamedTuple):
    dialect: Dialect
    fetch: Callable[[str, Row], Sequence[Row]]
    execute_many: Callable[[str, Sequence[Row]], object]

    def execute(self, statement: Executable, parameters: Parameters | Sequence[Parameters], /) -> Iterable[Row]:
        if isinstance(parameters, Sequence):
            compiled = _compile(statement, self.dialect, tuple((name, None) for name in parameters[0]))
            self.execute_many(compiled.sql, [compiled.arguments(each) for each in parameters])
            return ()
        shape = tuple((name, _padded(value)) for name, value in parameters.items())
        compiled = _compile(statement, self.dialect, shape)
        return [compiled.decoded(row) for row in self.fetch(compiled.sql, compiled.arguments(parameters))]


def _padded(value: object) -> int | None:
    """A list for `IN` is filled up to a power of four with its last item, so that few statements serve all lengths."""
    return 4 ** (((len(value) - 1).bit_length() + 1) // 2) if isinstance(value, list) else None


class _Hole(NamedTuple):
    name: str
    place: int | None
    encode: Callable[[Any, Dialect], Any] | None

    def fill(self, parameters: Parameters, dialect: Dialect) -> Any:
        name, place, encode = self
        value = parameters[name]
        if place is not None:
            value = value[min(place, len(value) - 1)]
        return encode(value, dialect) if encode and value is not None else value


class _Compiled:
    def __init__(self, statement: Any, dialect: Dialect, shape: tuple[tuple[str, int | None], ...]) -> None:
        columns = [name for name, _ in shape] if isinstance(statement, Insert) else None
        compiled = statement.compile(dialect=dialect, column_keys=columns)
        holes: dict[str, _Hole | list[_Hole]] = {}
        for name, length in shape:
            type = compiled.binds[name].type
            encode = type.process_bind_param if isinstance(type, TypeDecorator) else None
            holes[name] = [_Hole(name, at, encode) for at in range(length)] if length else _Hole(name, None, encode)
        expanded = compiled.construct_expanded_state(holes)
        self.sql: str = expanded.statement
        self._dialect = dialect
        self._template = expanded.positional_parameters
        self._decoders = [
            (at, jsontext.decode if isinstance(column.type, JsonText) else bool)
            for at, column in enumerate(statement.selected_columns if isinstance(statement, Select) else ())
            if isinstance(column.type, JsonText | Boolean)
        ]

    def arguments(self, parameters: Parameters) -> Row:
        dialect = self._dialect
        return [each.fill(parameters, dialect) if isinstance(each, _Hole) else each for each in self._template]

    def decoded(self, row: Row) -> Row:
        values = list(row)
        for at, decode in self._decoders:
            if values[at] is not None:
                values[at] = decode(values[at])
        return values


_compile = lru_cache(maxsize=256)(_Compiled)
