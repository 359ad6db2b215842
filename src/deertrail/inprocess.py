"""`deertrail.run`: a graph, run to its end in the caller's process.

The engine has a thread and an event loop of its own, so the caller may be inside another loop, as a notebook is.
"""

import asyncio
import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from anyio.from_thread import BlockingPortal, start_blocking_portal

from deertrail.cli.attending import attend, save_file
from deertrail.cli.progress import Progress, choose_progress
from deertrail.client.records import Question, Run
from deertrail.client.values import Graph, graph_json, object_json
from deertrail.errors import Code, WorkflowError
from deertrail.graph.issues import invalid_graph
from deertrail.services.local import Local, LocalRun, open_local
from deertrail.settings import Settings

Answer: TypeAlias = str | Mapping[str, Any] | tuple[str, Mapping[str, Any]]
"""An action; the form's values, where there is only one action; or both."""

CANCEL_SECONDS = 30


@dataclass(frozen=True)
class Result:
    output: Any
    files: list[Path]
    """Where the run's files were saved."""
    run: Run


def run(
    graph: Graph,
    inputs: Mapping[str, Any] | None = None,
    *,
    answer: Callable[[Question], Answer] | None = None,
    out: str | os.PathLike[str] = ".",
    progress: bool = False,
    settings: Settings | None = None,
) -> Result:
    """Runs a graph, or a graph file, and saves its files in `out`. A failed run raises its WorkflowError.

    `answer` is called, in this thread, for each question; without it, a person at the terminal is asked.
    Whatever interrupts the call cancels the run. `progress` shows the run on standard error.
    """
    document, settings = graph_json(graph), settings or Settings()
    with ExitStack() as stack:
        portal = stack.enter_context(start_blocking_portal())
        opened = portal.wrap_async_context_manager(open_local(settings))
        local = opened.__enter__()
        stack.callback(opened.__exit__, None, None, None)  # Thrown in there, a KeyboardInterrupt would stop the loop.
        started = _start(portal, local, document, inputs)
        try:
            shown = choose_progress(quiet=not progress)
            if answer is None and os.isatty(0):
                portal.call(attend, started, shown, asyncio.Event())
            else:
                _follow(portal, started, shown, answer or _refuse)
        except BaseException:
            portal.call(started.cancel)
            portal.call(started.detail, CANCEL_SECONDS)
            raise
        ended = Run.from_json(portal.call(started.detail))
        output = ended.result()
        saved = [portal.call(save_file, started, file, _folder(out)) for file in portal.call(started.files)]
        return Result(output, saved, ended)


def _start(portal: BlockingPortal, local: Local, graph: dict[str, Any], inputs: Mapping[str, Any] | None) -> LocalRun:
    checked = portal.call(local.check, graph)
    if checked.issues:
        raise invalid_graph(checked.issues)
    return portal.call(local.start, checked, object_json(inputs, "The inputs", partial(portal.call, local.upload)))


def _follow(portal: BlockingPortal, run: LocalRun, progress: Progress, answer: Callable[[Question], Answer]) -> None:
    batches = run.events()

    async def next_batch() -> list[dict[str, Any]] | None:
        return await anext(batches, None)

    with progress.showing():
        while batch := portal.call(next_batch):
            for event in batch:
                progress.add(event)
            tokens = {event["data"].get("resumeToken") for event in batch if event["type"] == "run.awaiting_input"}
            # An event may hold only a preview of its question, which may also have closed since.
            for question in Run.from_json(portal.call(run.detail)).questions if tokens else ():
                if question.resume_token in tokens:
                    with progress.paused():
                        _send(portal, run, question, answer(question))


def _send(portal: BlockingPortal, run: LocalRun, question: Question, given: Answer) -> None:
    action: str | None
    values: Mapping[str, Any] | None
    match given:
        case str():
            action, values = given, None
        case Mapping():
            action, values = None, given
        case (str() as action, values):
            pass
        case _:
            message = f"`answer` must return an action, a dict of values, or both, not a {type(given).__name__}."
            raise WorkflowError(Code.INPUT_INVALID, message)
    sent = object_json(values, "The values", partial(portal.call, run.upload))
    try:
        portal.call(run.answer, question.resume_token or "", action, sent)
    except WorkflowError as refusal:
        if refusal.code != Code.STATE_CONFLICT:  # That one says that the question closed meanwhile.
            raise


def _refuse(question: Question) -> Answer:
    remedy = f'Pass a function, as in answer=lambda question: "{question.actions[0]}".'
    message = f'The run asks a question at "{question.path}", and there is no terminal to answer it. {remedy}'
    raise WorkflowError(Code.INPUT_INVALID, message, node_id=question.node_id)


def _folder(out: str | os.PathLike[str]) -> Path:
    Path(out).mkdir(parents=True, exist_ok=True)
    return Path(out)
