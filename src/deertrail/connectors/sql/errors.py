"""The ways in which a query fails."""

from deertrail.errors import Code, WorkflowError


class UnreachableError(WorkflowError):
    """The database could not be asked, which says nothing about the statement."""

    def __init__(
        self, cause: object, *, retryable: bool = True, advice: str = "Check the data source's connection."
    ) -> None:
        reason = str(cause).rstrip(".") or "it gave no answer in time"
        message = f"Could not connect to the database: {reason}. {advice}".rstrip()
        super().__init__(Code.SQL_FAILED, message, retryable=retryable)


def denied(rule: str, message: str) -> WorkflowError:
    return WorkflowError(Code.SQL_POLICY_DENIED, message, details={"rule": rule})


def failed(reason: object, *, retryable: bool = False, state: object = None) -> WorkflowError:
    return WorkflowError(
        Code.SQL_FAILED,
        f"The query failed: {str(reason).rstrip('.')}.",
        retryable=retryable,
        details={"databaseCode": str(state)} if state else None,
    )


def timed_out(timeout_ms: int) -> WorkflowError:
    return WorkflowError(
        Code.TIMEOUT,
        f"The query was stopped after {timeout_ms:,} ms. Lighten it, or raise the data source's statementTimeoutMs.",
        details={"limit": timeout_ms, "setting": "statementTimeoutMs"},
    )


def bad_parameter(name: str, complaint: str) -> WorkflowError:
    return WorkflowError(Code.TYPE_MISMATCH, f"The parameter :{name} {complaint}.", details={"parameter": name})
