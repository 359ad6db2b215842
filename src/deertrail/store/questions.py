"""Questions put to people. One is open until it is answered, or its execution stops waiting."""

from typing import Any

import msgspec
from sqlalchemy import ColumnElement, Connection, and_, case, false, or_, select, true

from deertrail.engine.records import Answer
from deertrail.jsontext import Json
from deertrail.store.paging import Page, PageRequest, fetch_page
from deertrail.store.permissions import User
from deertrail.store.runs import LIVE
from deertrail.store.tables import executions, questions, runs


class StoredQuestion(msgspec.Struct):
    """In column order."""

    run_id: str
    number: int
    id: str
    token: str
    body: dict[str, Json]
    """`kind`, `nodeId`, `path`, `prompt`, `formSchema`, `actions` and `attachments`."""
    assignees: str
    open: bool
    answer: dict[str, Json] | None
    created_at: int
    expires_at: int | None


_WAITING = and_(
    executions.c.run_id == questions.c.run_id,
    executions.c.number == questions.c.number,
    executions.c.status == "awaiting_input",
)
_OPEN = select(questions).join_from(questions, executions, _WAITING).where(questions.c.open == true())
_RUN_STATUS = select(runs.c.status).join_from(executions, runs, runs.c.id == executions.c.run_id).where(_WAITING)
_ANSWERABLE = case((_RUN_STATUS.scalar_subquery() != "cancel_requested", true()), else_=false())
"""Given this as a join, PostgreSQL expects few rows, and so joins and sorts every open question for each page."""


def open_questions(connection: Connection, run_id: str) -> list[StoredQuestion]:
    query = _OPEN.where(questions.c.run_id == run_id).order_by(questions.c.number)
    return [StoredQuestion(*row) for row in connection.execute(query)]


def is_open(connection: Connection, question: StoredQuestion) -> bool:
    query = _OPEN.where(questions.c.run_id == question.run_id, questions.c.number == question.number)
    return connection.execute(query).first() is not None


def question_by_token(connection: Connection, run_id: str, token: str) -> StoredQuestion | None:
    row = connection.execute(select(questions).where(questions.c.run_id == run_id, questions.c.token == token)).first()
    return StoredQuestion(*row) if row else None


def all_questions(connection: Connection, run_id: str) -> list[StoredQuestion]:
    return [StoredQuestion(*row) for row in connection.execute(select(questions).where(questions.c.run_id == run_id))]


def unread_answers(connection: Connection, run_id: str) -> dict[int, Answer]:
    """By execution number, the answers whose executions are on record as still waiting."""
    query = select(questions.c.number, questions.c.answer).join_from(questions, executions, _WAITING)
    rows = connection.execute(query.where(questions.c.run_id == run_id, questions.c.answer.is_not(None)))
    return {number: Answer(answer["action"], answer["values"]) for number, answer in rows}


def _assigned_to(user: User) -> Any:
    return or_(*(questions.c.assignees.contains(f" {subject} ", autoescape=True) for subject in user.subjects))


def _of_live_runs(condition: ColumnElement[bool]) -> ColumnElement[bool]:
    return questions.c.run_id.in_(select(runs.c.id).where(runs.c.status.in_(LIVE), condition))


def inbox(connection: Connection, user: User, workflow_id: str | None, request: PageRequest) -> Page[StoredQuestion]:
    """What is assigned to the user, and the unassigned questions of the user's own runs. Admins see all."""
    query = select(questions).where(questions.c.open == true())
    if not user.admin:
        own = and_(questions.c.assignees == "", _of_live_runs(runs.c.owner_id == user.id))
        query = query.where(or_(_assigned_to(user), own))
    if workflow_id:
        query = query.where(_of_live_runs(runs.c.workflow_id == workflow_id))
    page = fetch_page(connection, query.where(_ANSWERABLE), questions.c.id, request)
    return Page([StoredQuestion(*row) for row in page.items], page.next_cursor)


def close(connection: Connection, run_id: str, number: int | None = None, answer: Answer | None = None) -> None:
    """Closes one open question of a locked run, or all of them."""
    query = questions.update().where(questions.c.run_id == run_id, questions.c.open == true())
    query = query if number is None else query.where(questions.c.number == number)
    connection.execute(query.values(open=False, expires_at=None, answer=answer))


def overdue(connection: Connection, at: int) -> list[StoredQuestion]:
    query = select(questions).where(questions.c.expires_at <= at).order_by(questions.c.expires_at).limit(100)
    return [StoredQuestion(*row) for row in connection.execute(query)]


def add_questions(connection: Connection, stored: list[StoredQuestion]) -> None:
    if stored:
        connection.execute(questions.insert(), [msgspec.structs.asdict(each) for each in stored])
