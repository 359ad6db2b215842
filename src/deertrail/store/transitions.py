"""Every change of a run's status but two: claiming is in `claims.py`, and completing rides in the journal.

queued → running → completed | failed
   ↑       ├→ awaiting_input → queued
   └───────┤  (handed over, or its worker was lost)
           └→ cancel_requested → cancelled      queued and awaiting_input runs are cancelled at once
"""

from collections.abc import Sequence

from sqlalchemy import Connection

from deertrail import monitoring
from deertrail.engine.records import Answer
from deertrail.errors import Code, WorkflowError
from deertrail.store import audit, executions, questions
from deertrail.store.columns import iso, now
from deertrail.store.database import wake_others
from deertrail.store.events import Event, News, guarded_error, run_event
from deertrail.store.permissions import SENSITIVE, audience
from deertrail.store.questions import StoredQuestion
from deertrail.store.runs import ENDED, HELD, Run, change_run, lock_run


def request_cancel(connection: Connection, run_id: str, actor_id: str) -> News | None:
    run = lock_run(connection, run_id)
    if run is None or run.status in (*ENDED, "cancel_requested"):
        return None
    audit.record(connection, actor_id, "run.cancel", {}, run.workflow_id, run.id)
    wake_others(connection)
    requested = run_event("run.cancel_requested", {"requestedBy": actor_id})
    if run.status == "running":
        return change_run(connection, run, [requested], status="cancel_requested")
    return _end(connection, run, None, before=[requested])


def accept_answer(connection: Connection, run: Run, question: StoredQuestion, answer: Answer, actor_id: str) -> News:
    """The run is locked, and the question open. The count of answers keeps a worker from parking with one unread."""
    questions.close(connection, run.id, question.number, answer)
    path, action = question.body["path"], answer.action or "timeout"
    summary = {"path": path, "kind": question.body["kind"], "action": action}
    audit.record(connection, actor_id, "run.resume", summary, run.workflow_id, run.id)
    wake_others(connection)
    public = {"action": action, "answeredBy": actor_id if answer.action else None}
    resumed = Event("run.resumed", now(), public, (), question.body["nodeId"], path, question.number)
    status = "queued" if run.status == "awaiting_input" else run.status
    return change_run(connection, run, [resumed], status=status, answers=run.answers + 1)


def time_out(connection: Connection, question: StoredQuestion) -> News | None:
    run = lock_run(connection, question.run_id)
    if run and run.status != "cancel_requested" and questions.is_open(connection, question):
        return accept_answer(connection, run, question, Answer(None), audit.SYSTEM)
    questions.close(connection, question.run_id, question.number)
    return None


def park(connection: Connection, run_id: str, epoch: int, answers_read: int) -> News | None:
    """The news says `running` if an answer has come meanwhile. None, here and below, if the run is no longer held."""
    run = _held(connection, run_id, epoch)
    if run is None or run.status == "cancel_requested":
        return _end(connection, run, None) if run else None
    if run.answers != answers_read:
        return News(run.id, run.last_seq, run.status)
    if not questions.open_questions(connection, run.id):
        # Nothing would ever wake it. A library can cause this, by cancelling a node's task.
        message = "A node stopped with neither a result nor an error. Retry the run."
        return _end(connection, run, WorkflowError(Code.INTERNAL, message))
    return change_run(connection, run, status="awaiting_input", worker_id=None, recoveries=0)


def finish(
    connection: Connection, run_id: str, epoch: int, error: WorkflowError | None, insides: Sequence[str] = ()
) -> News | None:
    """Ends a held run as failed, or as cancelled if that was asked for."""
    run = _held(connection, run_id, epoch)
    return _end(connection, run, error if run.status == "running" else None, insides) if run else None


def release(connection: Connection, run_id: str, epoch: int, max_recoveries: int | None = None) -> News | None:
    """Queues a held run again. With `max_recoveries`, its worker was lost, and that counts against it."""
    run = _held(connection, run_id, epoch)
    if run is None or run.status == "cancel_requested":
        return _end(connection, run, None) if run else None
    if max_recoveries is not None and run.recoveries + 1 >= max_recoveries:
        message = (
            f"The run lost its worker {max_recoveries} times with no progress, so it may be what stops them. "
            "Look at the node that was running, then retry the run."
        )
        return _end(connection, run, WorkflowError(Code.RECOVERY_EXHAUSTED, message))
    wake_others(connection)
    recoveries = run.recoveries + (max_recoveries is not None)
    return change_run(connection, run, status="queued", worker_id=None, recoveries=recoveries)


def _held(connection: Connection, run_id: str, epoch: int) -> Run | None:
    run = lock_run(connection, run_id)
    return run if run and run.epoch == epoch and run.status in HELD else None


def _end(
    connection: Connection,
    run: Run,
    error: WorkflowError | None,
    insides: Sequence[str] = (),
    before: Sequence[Event] = (),
) -> News:
    at = now()
    events = [*before, *executions.cancel_open(connection, run.id, at)]
    questions.close(connection, run.id)
    monitoring.run_ended(run, "failed" if error else "cancelled", at, error.code.value if error else None)
    if error is None:
        events.append(Event("run.cancelled", at, {"finishedAt": iso(at)}))
        return change_run(connection, run, events, status="cancelled", finished_at=at)
    readers = audience(SENSITIVE, insides)
    public = {"finishedAt": iso(at), "failedNodeId": error.node_id}
    events.append(Event("run.failed", at, public, [guarded_error(error.to_json(), readers)]))
    return change_run(
        connection, run, events, status="failed", finished_at=at, error=error.to_json(), error_audience=readers
    )
