"""What a database says of its tables."""

from dataclasses import dataclass
from typing import NamedTuple


class TableName(NamedTuple):
    schema: str | None
    name: str

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}" if self.schema else self.name


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    in_key: bool = False
    in_star: bool = True
    """Whether `*` selects it."""
    is_json: bool = False
    """Set where a result does not say so itself."""


@dataclass(frozen=True)
class Table:
    schema: str
    name: str
    columns: tuple[Column, ...]
    needs_schema: bool = False
    """Whether its bare name means another table, or none."""
    is_derived: bool = False
    """Whether it may show another table's values: a view, or a partition."""
