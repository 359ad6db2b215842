from typing import Annotated

from pydantic import Field, SecretStr, StringConstraints

from deertrail.settings.section import Section

TaskQueue = Annotated[str, StringConstraints(pattern=r"^[\w.-]{1,100}$")]
DEFAULT_QUEUE = "default"


class TemporalSettings(Section):
    """With an address, Temporal places runs on workers. It needs the extra `temporal`."""

    address: Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[^/\s]+:\d+$")] | None = None
    """`host:port` of Temporal's frontend."""
    namespace: str = "default"
    tls: bool | None = None
    """By default, on if there is an API key."""
    api_key: SecretStr | None = None
    task_queues: Annotated[set[TaskQueue], Field(min_length=1)] = {DEFAULT_QUEUE}
    """The queues that this worker takes runs from."""
    routes: dict[str, TaskQueue] = {}
    """The queue for a workflow's id; other workflows go to `default`. Give every worker the same routes."""
