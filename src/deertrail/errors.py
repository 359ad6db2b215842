"""The one error type that users see, with its stable codes."""

import difflib
import logging
from collections.abc import Iterable
from enum import StrEnum
from typing import Any, Self


class Code(StrEnum):
    GRAPH_INVALID = "WORKFLOW_GRAPH_INVALID"
    INPUT_INVALID = "WORKFLOW_INPUT_INVALID"
    OUTPUT_INVALID = "WORKFLOW_OUTPUT_INVALID"
    REFERENCE_MISSING = "WORKFLOW_REFERENCE_MISSING"
    TYPE_MISMATCH = "WORKFLOW_TYPE_MISMATCH"
    LIMIT_EXCEEDED = "WORKFLOW_LIMIT_EXCEEDED"
    BUDGET_EXCEEDED = "WORKFLOW_BUDGET_EXCEEDED"
    TIMEOUT = "WORKFLOW_TIMEOUT"
    HTTP_POLICY_DENIED = "WORKFLOW_HTTP_POLICY_DENIED"
    HTTP_STATUS = "WORKFLOW_HTTP_STATUS"
    HTTP_FAILED = "WORKFLOW_HTTP_FAILED"
    SQL_POLICY_DENIED = "WORKFLOW_SQL_POLICY_DENIED"
    SQL_FAILED = "WORKFLOW_SQL_FAILED"
    CODE_FAILED = "WORKFLOW_CODE_FAILED"
    AGENT_FAILED = "WORKFLOW_AGENT_FAILED"
    MERGE_FAILED = "WORKFLOW_MERGE_FAILED"
    RECOVERY_EXHAUSTED = "WORKFLOW_RECOVERY_EXHAUSTED"
    DRAFT_CONFLICT = "WORKFLOW_DRAFT_CONFLICT"
    STATE_CONFLICT = "WORKFLOW_STATE_CONFLICT"
    NOT_FOUND = "WORKFLOW_NOT_FOUND"
    FORBIDDEN = "WORKFLOW_FORBIDDEN"
    UNAUTHENTICATED = "WORKFLOW_UNAUTHENTICATED"
    EVENTS_EXPIRED = "WORKFLOW_EVENTS_EXPIRED"
    UNAVAILABLE = "WORKFLOW_UNAVAILABLE"
    INTERNAL = "WORKFLOW_INTERNAL"


class WorkflowError(Exception):
    """A failure with a stable code. Its message names the cause and the remedy, and never holds a secret."""

    def __init__(
        self,
        code: Code,
        message: str,
        *,
        retryable: bool = False,
        node_id: str | None = None,
        details: dict[str, Any] | None = None,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.retryable = retryable
        self.node_id = node_id
        self.details = details or {}
        self.retry_after = retry_after
        self.acted_on = False
        """The other side did carry the request out, and what failed came afterwards."""

    def to_json(self) -> dict[str, Any]:
        return {
            "code": self.code.value,
            "message": self.message,
            "retryable": self.retryable,
            "nodeId": self.node_id,
            "details": self.details,
        }

    @classmethod
    def from_json(cls, error: dict[str, Any]) -> Self:
        return cls(
            Code(error["code"]),
            error["message"],
            retryable=error["retryable"],
            node_id=error["nodeId"],
            details=error["details"],
        )


class NoAnswerError(WorkflowError):
    """A request may have reached the other side, which never said what became of it."""


def unexpected(fault: BaseException, kind: type[WorkflowError] = WorkflowError) -> WorkflowError:
    """What users are told of a fault. Its text and traceback, which may hold anything, go to the log alone."""
    if isinstance(fault, WorkflowError):
        return fault
    logging.getLogger("deertrail").error("Unexpected fault", exc_info=fault)
    return kind(Code.INTERNAL, f"An unexpected {type(fault).__name__} occurred. The server's log has the details.")


def over_limit(what: str, limit: float, setting: str) -> WorkflowError:
    """`what` reads like "The run has more steps"; `setting` is where the limit can be raised."""
    return WorkflowError(
        Code.LIMIT_EXCEEDED,
        f"{what} than the limit of {limit:,} allows. The limit is set by {setting}.",
        details={"limit": limit, "setting": setting},
    )


def not_found(what: str, id: str) -> WorkflowError:
    return WorkflowError(Code.NOT_FOUND, f'There is no {what} "{id[:100]}", or you may not see it.')


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence to append to a message about an unknown name: the nearest known one, or else the choices."""
    choices = {name.lower(): name for name in known}
    if near := difflib.get_close_matches(word[:100].lower(), choices, n=1):
        return f' Did you mean "{choices[near[0]]}"?'
    return f" Use one of: {', '.join(choices.values())}." if 0 < len(choices) <= 20 else ""
