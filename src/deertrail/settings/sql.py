from pydantic import PositiveFloat, PositiveInt

from deertrail.settings.limits import MB
from deertrail.settings.section import Section


class SqlSettings(Section):
    """What sql_read nodes may do."""

    statement_timeout_ms: PositiveInt = 30_000
    """How long a query may run, unless its data source sets `statementTimeoutMs`."""
    max_rows: PositiveInt = 100_000
    """How many rows a query may give, unless its data source sets `maxRows`."""
    max_field_bytes: PositiveInt = 4 * MB
    """How large one value of a result may be."""
    max_statement_chars: PositiveInt = 100_000
    """How long a statement may be."""
    connect_timeout_seconds: PositiveFloat = 10
    """How long connecting to a database may take."""
    pool_size: PositiveInt = 8
    """How many connections one process holds to one data source. Further queries wait their turn."""
    idle_seconds: PositiveFloat = 60
    """How long an unused connection stays open."""
