"""What the server said of something at one moment. Records do not update themselves."""

from datetime import datetime
from typing import Any, Literal, Self

import msgspec

from deertrail.errors import Code, WorkflowError
from deertrail.jsontext import Json

RunStatus = Literal["queued", "running", "awaiting_input", "cancel_requested", "completed", "failed", "cancelled"]
ENDED = ("completed", "failed", "cancelled")
LAST_EVENTS = tuple(f"run.{status}" for status in ENDED)


class Record(msgspec.Struct, rename="camel", dict=True):
    @classmethod
    def from_json(cls, reply: dict[str, Json]) -> Self:
        try:
            record = msgspec.convert(reply, cls)
        except msgspec.ValidationError as unfit:
            message = f"The server's reply is no {cls.__name__.lower()}: {unfit}. Check its address and its version."
            raise WorkflowError(Code.UNAVAILABLE, message) from None
        record.__dict__["reply"] = reply
        return record

    def to_json(self) -> dict[str, Json]:
        """The HTTP API's own JSON, with any fields that this class lacks."""
        reply: dict[str, Json] = self.__dict__.get("reply") or msgspec.to_builtins(self)
        return reply


class Workflow(Record):
    id: str
    name: str
    description: str
    owner_id: str
    status: Literal["draft", "active", "archived"]
    draft_revision: int
    latest_version_number: int
    """0 until it is first published."""
    updated_at: datetime
    graph: dict[str, Any] | None = None
    """The draft. None in a list."""


class Version(Record):
    id: str
    workflow_id: str
    version_number: int | None
    """None for the snapshot that a draft run uses."""
    graph_hash: str
    published_by: str
    published_at: datetime
    change_note: str | None
    graph: dict[str, Any] | None = None
    """Only from `Client.version`."""


class Issue(Record):
    code: str
    message: str
    node_id: str | None
    path: str

    def __str__(self) -> str:
        return f"{self.path or 'graph'}: {self.message}"


class Artifact(Record):
    artifact_id: str
    name: str
    mime_type: str
    size: int


class Question(Record):
    kind: Literal["form", "uncertain_effect"]
    node_id: str
    path: str
    actions: list[str]
    prompt: str | None
    form_schema: dict[str, Any] | None
    attachments: list[dict[str, Any]]
    expires_at: datetime | None
    run_id: str = ""
    resume_token: str | None = None
    """Only for those who may answer."""


class Usage(msgspec.Struct, rename="camel"):
    input_tokens: int
    output_tokens: int
    cost_usd: float | None


class Run(Record):
    """In a list, or for a reader who may not see them, `inputs` and `output` are None."""

    id: str
    workflow_id: str
    version_id: str
    version_number: int | None
    user_id: str
    status: RunStatus
    error: dict[str, Any] | None
    usage: Usage
    retry_of_run_id: str | None
    created_at: datetime
    finished_at: datetime | None
    inputs: dict[str, Any] | None = None
    output: Any = None
    questions: list[Question] = msgspec.field(default_factory=list, name="pendingInputs")

    def __post_init__(self) -> None:
        for question in self.questions:
            question.run_id = self.id

    def result(self) -> Any:
        """The output of a completed run. Raises the error of a failed one, and says so if it is neither."""
        if self.status == "completed":
            return self.output
        if self.error:
            error = WorkflowError.from_json(self.error)
        else:
            remedy = {"cancelled": "", "awaiting_input": " Answer its questions."}.get(self.status, " Wait for it.")
            error = WorkflowError(Code.STATE_CONFLICT, f"The run has no result: it is {self.status}.{remedy}")
        error.details = error.details | {"runId": self.id}
        raise error


class Event(Record):
    run_id: str
    seq: int
    type: str
    node_id: str | None
    path: str | None
    timestamp: datetime
    data: dict[str, Any]
