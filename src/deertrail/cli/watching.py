"""A server's run at the terminal: the same tree and the same prompts as a local one."""

import asyncio
import os
import sys
import tempfile
import threading
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from deertrail.cli import words
from deertrail.cli.attending import attend
from deertrail.cli.inputs import read_inputs
from deertrail.cli.keyboard import Keyboard
from deertrail.cli.progress import choose_progress
from deertrail.cli.questions import Interview
from deertrail.cli.tree import Event
from deertrail.client import Client, Question, Run
from deertrail.errors import Code, WorkflowError
from deertrail.jsontext import Json

T = TypeVar("T")


async def _aside(call: Callable[..., T], *arguments: Any) -> T:
    """In a thread that Ctrl-C does not wait for, as it would for one of `asyncio.to_thread`."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def work() -> None:
        try:
            outcome.set_result(call(*arguments))
        except BaseException as fault:  # noqa: BLE001 - raised to the caller
            outcome.set_exception(fault)

    threading.Thread(target=work, daemon=True).start()
    return await asyncio.wrap_future(outcome)


@dataclass(frozen=True)
class RemoteRun:
    """A `RunHandle`. With no person at the keyboard, its questions are left to be answered elsewhere."""

    client: Client
    id: str

    async def events(self) -> AsyncGenerator[list[Event]]:
        batches, may_ask = self.client.event_batches(self.id), os.isatty(0)
        while batch := await _aside(next, batches, None):
            yield batch if may_ask else [_unasked(event) for event in batch]
            if not (may_ask or sys.stderr.isatty()):
                _announce_questions(batch)

    async def detail(self, wait: float = 0) -> dict[str, Json]:
        return (await _aside(self.client.get_run, self.id, wait)).to_json()

    async def answer(self, token: str, action: str | None, values: dict[str, Json]) -> None:
        body = {"resumeToken": token, "action": action, "values": values}
        await _aside(self.client.request, "POST", f"/api/workflows/runs/{self.id}/resume", body)

    async def cancel(self) -> None:
        await _aside(self.client.cancel, self.id)

    async def files(self) -> list[dict[str, Json]]:
        return [file.to_json() for file in await _aside(self.client.files, self.id)]

    async def download(self, artifact_id: str) -> AsyncIterator[bytes]:
        source = self.client.read(self.id, {"artifactId": artifact_id})

        async def chunks() -> AsyncIterator[bytes]:
            while chunk := await _aside(next, source, None):
                yield chunk

        return chunks()

    async def upload(self, path: Path) -> dict[str, Json]:
        return (await _aside(self.client.upload, path)).to_json()


def _unasked(event: Event) -> Event:
    return event | {"data": event["data"] | {"resumeToken": None}} if event["type"] == "run.awaiting_input" else event


def _announce_questions(batch: list[Event]) -> None:
    """Plain lines do not show that a run is waiting. A question with a later event at its path is over."""
    for path, event in {event["path"]: event for event in batch}.items():
        if event["type"] == "run.awaiting_input":
            words.say(f"{path}: asks a question ({', '.join(event['data']['actions'])})")


def watch(client: Client, run_id: str) -> Run:
    """Gives the run once it has ended. Ctrl-C ends the watching, and not the run."""
    try:
        return Run.from_json(asyncio.run(attend(RemoteRun(client, run_id), choose_progress(), asyncio.Event())))
    except WorkflowError as refusal:
        if refusal.code != Code.EVENTS_EXPIRED:
            raise
        return client.get_run(run_id)


def typed_values(client: Client, pairs: Sequence[str], graph: dict[str, Json]) -> dict[str, Json]:
    """`-i` pairs, converted by the graph's `inputSchema`."""
    return asyncio.run(read_inputs(pairs, graph, RemoteRun(client, "").upload))


def interview(client: Client, question: Question) -> Run:
    asking = Interview(Keyboard(), RemoteRun(client, question.run_id).upload)

    async def answer() -> Run:
        return await _aside(client.answer, question, *await asking.answer(question.to_json()))

    words.say(f"? {question.path}" + (f"\n{question.prompt.rstrip()}" if question.prompt else ""))
    with tempfile.TemporaryDirectory(prefix="deertrail-") as folder:
        for file in question.attachments:
            words.say(f"Attached: {client.download(question.run_id, file, folder)}")
        try:
            return asyncio.run(asking.until_valid(answer))
        except EOFError:
            message = f"The input ended, and the question is still open. Give an action: {', '.join(question.actions)}."
            raise WorkflowError(Code.INPUT_INVALID, message) from None
