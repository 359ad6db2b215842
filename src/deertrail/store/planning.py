"""Planning sessions. A session is its turns, numbered from 0."""

from typing import Any

import msgspec
from sqlalchemy import ColumnElement, Connection, select

from deertrail.errors import Code, WorkflowError, not_found
from deertrail.jsontext import Json
from deertrail.store.paging import Page, PageRequest, fetch_page
from deertrail.store.tables import planning_turns as turns


class Turn(msgspec.Struct):
    session_id: str
    number: int
    workflow_id: str
    user_id: str
    message: str
    choice: dict[str, Json]
    candidates: list[dict[str, Json]]
    usage: dict[str, Json]
    created_at: int


def _own(workflow_id: str, user_id: str) -> ColumnElement[bool]:
    return (turns.c.workflow_id == workflow_id) & (turns.c.user_id == user_id)


def list_sessions(connection: Connection, workflow_id: str, user_id: str, request: PageRequest) -> Page[Any]:
    """Each session's `id`, first `message` and `created_at`."""
    id = turns.c.session_id.label("id")
    query = select(id, turns.c.message, turns.c.created_at).where(_own(workflow_id, user_id), turns.c.number == 0)
    return fetch_page(connection, query, id, request)


def get_turns(connection: Connection, workflow_id: str, user_id: str, session_id: str) -> list[Turn]:
    query = select(turns).where(_own(workflow_id, user_id), turns.c.session_id == session_id)
    if found := [Turn(*row) for row in connection.execute(query.order_by(turns.c.number))]:
        return found
    raise not_found("planning session", session_id)


def add_turn(connection: Connection, turn: Turn) -> None:
    if turn.number:
        numbers = select(turns.c.number).where(turns.c.session_id == turn.session_id)
        # The first turn's row is the session's lock.
        if connection.scalar(numbers.where(turns.c.number == 0).with_for_update()) is None:
            raise not_found("planning session", turn.session_id)
        if connection.scalar(numbers.where(turns.c.number == turn.number)) is not None:
            message = "Another message in this session was answered in the meantime. Send this one again."
            raise WorkflowError(Code.STATE_CONFLICT, message)
    connection.execute(turns.insert(), msgspec.structs.asdict(turn))


def delete_session(connection: Connection, workflow_id: str, user_id: str, session_id: str) -> None:
    session = turns.delete().where(_own(workflow_id, user_id), turns.c.session_id == session_id)
    if not connection.execute(session.where(turns.c.number == 0)).rowcount:
        raise not_found("planning session", session_id)
    connection.execute(session)
