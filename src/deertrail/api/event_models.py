"""The events, for the OpenAPI document. They are built without these models; a test holds the two together."""

from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import ConfigDict, Field, RootModel

from deertrail.services.files import ArtifactReply
from deertrail.services.replies import ErrorReply, Listing, Reply
from deertrail.services.run_views import UsageReply


class EventData(Reply):
    model_config = ConfigDict(extra="forbid", json_schema_serialization_defaults_required=False)

    withheld: bool = False
    """Some fields are left out, because this reader may not see them."""
    truncated: bool = False
    """A value is only a preview."""
    href: str | None = None
    """The route that has the whole of a truncated value."""


class RunCreated(EventData):
    user_id: str
    version_number: int | None
    retry_of_run_id: str | None
    fork_of_run_id: str | None
    inputs: dict[str, Any] | None = None


class RunStarted(EventData):
    started_at: str


class NodeStarted(EventData):
    attempt: int
    node_type: str | None = None
    kept: bool = False
    """It was begun by the run that this one retries or forks."""
    input: Any = None


class NodeProgress(EventData):
    phase: str | None
    percent: float | None
    message: str | None = None


class NodeDelta(EventData):
    channel: str
    attempt: int
    """A reader drops the text of earlier attempts."""
    delta: str | None = None


class ToolStep(EventData):
    tool_call_id: str
    name: str
    status: str | None = None
    input: Any = None
    output: Any = None


class ArtifactCreated(EventData):
    artifact_id: str | None = None
    name: str | None = None
    mime_type: str | None = None
    size: int | None = None


class NodeEnded(EventData):
    attempt: int
    duration_ms: int
    ports: list[str | None] | None = None
    """The ports whose edges are active, with null for edges that have no port. Absent if the path is not settled."""
    kept: bool = False
    """It was done by the run that this one retries or forks."""
    usage: UsageReply | None = None
    output: Any = None
    """A preview of the node's data."""
    error: ErrorReply | None = None
    will_retry: bool = False


class AwaitingInput(EventData):
    kind: Literal["form", "uncertain_effect"]
    actions: list[str]
    expires_at: str | None
    prompt: str | None = None
    form_schema: dict[str, Any] | None = None
    attachments: list[dict[str, Any]] = []
    resume_token: str | None = None


class RunResumed(EventData):
    action: str
    answered_by: str | None


class CancelRequested(EventData):
    requested_by: str


class RunEnded(EventData):
    finished_at: str
    usage: UsageReply | None = None
    output: Any = None
    artifacts: list[ArtifactReply | dict[str, Any]] = []
    error: ErrorReply | None = None
    failed_node_id: str | None = None


DataT = TypeVar("DataT", bound=EventData)


class Envelope(Reply, Generic[DataT]):
    schema_version: Literal["1.0"]
    run_id: str
    workflow_id: str
    version_id: str
    seq: int = Field(description="1, 2, 3 … with no gap.")
    node_id: str | None
    node_run_id: str | None
    path: str | None
    timestamp: str
    data: DataT


class QueuedEvent(Envelope[EventData]):
    type: Literal["run.queued", "node.queued"]


class RunCreatedEvent(Envelope[RunCreated]):
    type: Literal["run.created"]


class RunStartedEvent(Envelope[RunStarted]):
    type: Literal["run.started"]


class NodeStartedEvent(Envelope[NodeStarted]):
    type: Literal["node.started"]


class NodeProgressEvent(Envelope[NodeProgress]):
    type: Literal["node.progress"]


class NodeDeltaEvent(Envelope[NodeDelta]):
    type: Literal["node.output.delta"]


class ToolEvent(Envelope[ToolStep]):
    type: Literal["node.tool.started", "node.tool.finished"]


class ArtifactEvent(Envelope[ArtifactCreated]):
    type: Literal["artifact.created"]


class NodeEndedEvent(Envelope[NodeEnded]):
    type: Literal["node.completed", "node.failed", "node.skipped", "node.cancelled"]


class AwaitingInputEvent(Envelope[AwaitingInput]):
    type: Literal["run.awaiting_input"]


class RunResumedEvent(Envelope[RunResumed]):
    type: Literal["run.resumed"]


class CancelRequestedEvent(Envelope[CancelRequested]):
    type: Literal["run.cancel_requested"]


class RunEndedEvent(Envelope[RunEnded]):
    type: Literal["run.completed", "run.failed", "run.cancelled"]


class RunEvent(RootModel[Any]):
    root: Annotated[
        QueuedEvent
        | RunCreatedEvent
        | RunStartedEvent
        | NodeStartedEvent
        | NodeProgressEvent
        | NodeDeltaEvent
        | ToolEvent
        | ArtifactEvent
        | NodeEndedEvent
        | AwaitingInputEvent
        | RunResumedEvent
        | CancelRequestedEvent
        | RunEndedEvent,
        Field(discriminator="type"),
    ]


class EventPage(Listing[RunEvent]):
    """`nextCursor` is the `after_seq` of the next page, if there are more events already."""
