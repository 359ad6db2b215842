"""Parameters for the databases that write them as `?`."""

from collections.abc import Callable, Mapping

from deertrail import jsontext
from deertrail.connectors.sql.errors import bad_parameter
from deertrail.connectors.sql.statement import Slot, Statement
from deertrail.jsontext import Json


def members(slot: Slot, value: Json) -> list[Json]:
    """What fills `IN :name`: the items of a list, or any other value alone."""
    items = value if isinstance(value, list) else [value]
    if any(isinstance(item, list | dict) for item in items):
        raise bad_parameter(slot.name, "fills IN, so it must be a list of texts or numbers, with no lists or objects")
    return items


def bind(
    statement: Statement, parameters: Mapping[str, Json], empty_list: str, adapt: Callable[[Slot, Json], Json]
) -> tuple[str, list[Json]]:
    """The statement with a `?` for each value, and the values as `adapt` gives them. Objects and lists go as JSON."""
    pieces, values = [], []
    for part in statement.parts:
        if isinstance(part, str):
            pieces.append(part)
            continue
        value = parameters[part.name]
        if part.membership:
            items = members(part, value)
            pieces.append(f" {part.membership} ({', '.join('?' * len(items)) or empty_list})")
        else:
            items = [jsontext.dumps(value) if isinstance(value, list | dict) else value]
            pieces.append(" ? " if pieces and pieces[-1][-1:].isalnum() else "?")
        values += [adapt(part, item) for item in items]
    return "".join(pieces), values
