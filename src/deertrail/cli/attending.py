"""Sees a run through: shows its events, asks its questions, and saves its files. The run may be anywhere."""

import asyncio
import tempfile
from collections.abc import AsyncGenerator, AsyncIterator, Coroutine
from contextlib import aclosing
from datetime import datetime
from pathlib import Path
from typing import Any, Protocol

from deertrail.cli.keyboard import Keyboard
from deertrail.cli.progress import Progress
from deertrail.cli.questions import Interview
from deertrail.cli.tree import ENDINGS, Event
from deertrail.cli.words import counted, duration, say
from deertrail.errors import Code, WorkflowError
from deertrail.filenames import new_file
from deertrail.jsontext import Json

_UNDER_WAY = ("queued", "running", "cancel_requested")


class RunHandle(Protocol):
    """A run, in the JSON of the HTTP API."""

    @property
    def id(self) -> str: ...

    def events(self) -> AsyncGenerator[list[Event]]: ...

    async def detail(self, wait: float = 0) -> dict[str, Json]: ...

    async def answer(self, token: str, action: str | None, values: dict[str, Json]) -> None: ...

    async def cancel(self) -> None: ...

    async def files(self) -> list[dict[str, Json]]: ...

    async def download(self, artifact_id: str) -> AsyncIterator[bytes]: ...

    async def upload(self, path: Path) -> dict[str, Json]: ...


async def attend(run: RunHandle, progress: Progress, stop: asyncio.Event) -> dict[str, Json]:
    """Gives the run once it has ended; `stop` cancels it. Raises if it is left waiting for an answer."""
    attendant = _Attendant(run, progress)
    with progress.showing():
        watching = asyncio.create_task(attendant.watch())
        try:
            await _first(asyncio.wait([watching]), attendant.ask_all(), stop.wait())
            if stop.is_set():
                await run.cancel()
            await watching
        finally:
            watching.cancel()
            await asyncio.wait([watching])
    return await run.detail()


async def _first(*works: Coroutine[Any, Any, Any]) -> None:
    """Stops the others when one is over, and raises what that one raised."""
    tasks = [asyncio.create_task(work) for work in works]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
    for task in done:
        task.result()


class _Attendant:
    def __init__(self, run: RunHandle, progress: Progress) -> None:
        self._run = run
        self._progress = progress
        self._interview = Interview(Keyboard(), run.upload)
        self._questions: asyncio.Queue[tuple[Event, asyncio.Event]] = asyncio.Queue()
        self._closings: dict[str, asyncio.Event] = {}

    async def watch(self) -> None:
        async with aclosing(self._run.events()) as batches:
            async for batch in batches:
                for event in batch:
                    self._progress.add(event)
                    if event["type"] == "run.awaiting_input" and event["data"].get("resumeToken"):
                        self._closings[event["path"]] = closed = asyncio.Event()
                        self._questions.put_nowait((event, closed))
                    elif event["type"] in ("run.resumed", *ENDINGS) and event["path"] in self._closings:
                        self._closings.pop(event["path"]).set()

    async def ask_all(self) -> None:
        while True:
            event, closed = await self._questions.get()
            if closed.is_set():
                continue
            try:
                with self._progress.paused():
                    await _first(self._ask(event), closed.wait())
            except EOFError:
                await self._leave(f'The input ended before "{event["path"]}" was answered.', closed)
            except WorkflowError as wrong:
                if wrong.code != Code.STATE_CONFLICT:  # That one says that the question has just closed.
                    await self._leave(f'"{event["path"]}" was not answered. {wrong.message}', closed)

    async def _leave(self, why: str, closed: asyncio.Event) -> None:
        """Lets the other branches finish first, so that no work is left half done."""
        while (status := (await self._run.detail(wait=60))["status"]) in _UNDER_WAY:
            pass
        if status == "awaiting_input" and not closed.is_set():
            remedy = "Answer it in the Studio's inbox, or run again with one line of input for each prompt."
            raise WorkflowError(Code.INPUT_INVALID, f"{why} The run {self._run.id} is still waiting. {remedy}")

    async def _ask(self, event: Event) -> None:
        question = event["data"]
        if question.get("truncated"):
            whole = {each["resumeToken"]: each for each in (await self._run.detail())["pendingInputs"]}
            question = whole.get(question["resumeToken"], question)
        say(f"\n? {event['path']}" + (f"\n{question['prompt'].rstrip()}" if question.get("prompt") else ""))
        answered = False

        async def answer() -> None:
            nonlocal answered
            answered = False
            action, values = await self._interview.answer(question)
            answered = True
            await self._run.answer(question["resumeToken"], action, values)

        with tempfile.TemporaryDirectory(prefix="deertrail-") as folder:
            for file in question.get("attachments", ()):
                say(f"Attached: {await save_file(self._run, file, Path(folder))}")
            try:
                await self._interview.until_valid(answer)
            except asyncio.CancelledError:
                if not answered:
                    say("\nThe question is closed: it timed out, was answered elsewhere, or its run was stopped.")
                raise


async def save_file(run: RunHandle, file: dict[str, Json], folder: Path) -> Path:
    chunks = await run.download(file["artifactId"])
    with new_file(folder, str(file.get("name", "")), run.id) as target:
        async for chunk in chunks:
            await asyncio.to_thread(target.write, chunk)
    return Path(target.name)


def ending(run: dict[str, Json]) -> str:
    """One paragraph on how a run ended."""
    if error := run["error"]:
        where = f' at "{error["nodeId"]}"' if error["nodeId"] else ""
        return f"Error: The run {run['id']} failed{where}. {error['message']} ({error['code']})"
    if run["status"] != "completed":
        return f"The run {run['id']} was {run['status']}."
    took = datetime.fromisoformat(run["finishedAt"]) - datetime.fromisoformat(run["createdAt"])
    usage, facts = run["usage"], [f"The run {run['id']} completed in {duration(took.total_seconds() * 1000)}"]
    if tokens := usage["inputTokens"] + usage["outputTokens"]:
        facts.append(counted(tokens, "token"))
    if usage["costUsd"]:
        facts.append(f"${usage['costUsd']:.4f}")
    return f"{', '.join(facts)}."
