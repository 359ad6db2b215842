"""The calls that a program makes: one method for each."""

import math
import mimetypes
import os
import re
import time
import uuid
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, Self

from deertrail.client.connection import HOLD_SECONDS, Connection
from deertrail.client.records import ENDED, Artifact, Event, Issue, Question, Run, RunStatus, Version, Workflow
from deertrail.client.values import Graph, graph_json, object_json
from deertrail.errors import Code, WorkflowError, not_found, suggest
from deertrail.filenames import new_file
from deertrail.jsontext import Json

DEFAULT_URL = "http://127.0.0.1:8420"

_API = "/api/workflows"
_ID = re.compile(r"[\w-]+", re.ASCII)


class Client:
    """Calls block, and any thread may make them. A workflow is given as its record, its id or its name.

    `url` and `token` default to DEERTRAIL_URL and DEERTRAIL_TOKEN. Once the server has answered, an outage of up to
    `reconnect_seconds` is waited out. Further options, such as `headers` or `verify`, go to `httpx.Client`.
    """

    def __init__(
        self, url: str | None = None, token: str | None = None, *, reconnect_seconds: float = 120, **options: Any
    ) -> None:
        url = url or os.environ.get("DEERTRAIL_URL") or DEFAULT_URL
        token = os.environ.get("DEERTRAIL_TOKEN", "") if token is None else token
        self._server = Connection(url, token.strip(), reconnect_seconds, options)
        self.url = self._server.url

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._server.close()

    def request(self, method: str, route: str, body: Mapping[str, Any] | None = None, **query: Any) -> Any:
        """Any other route of the API, such as `/api/workflows/data-sources`. Gives its JSON."""
        if not route.startswith("/") or route.startswith("//"):
            raise WorkflowError(Code.INPUT_INVALID, 'Give a route of this server, such as "/api/auth/me".')
        sent = None if body is None else object_json(body, "The body")
        return self._server.call(method.upper(), route, json=sent, params=query or None)

    # Workflows

    def workflows(self, search: str | None = None) -> Iterator[Workflow]:
        """Newest first, without the archived ones."""
        return map(Workflow.from_json, self._server.items(_API, q=search))

    def workflow(self, workflow: Workflow | str) -> Workflow:
        """As it is now, with its draft."""
        return Workflow.from_json(self._server.call("GET", self._workflow_route(workflow)))

    def create(self, graph: Graph, name: str | None = None) -> Workflow:
        """A new workflow with that draft. By default it has the graph's name, or else the file's."""
        draft = graph_json(graph)
        name = name or draft.get("name") or (Path(graph).stem if isinstance(graph, str | os.PathLike) else "Untitled")
        body = {"name": name, "description": draft.get("description"), "graph": draft}
        return Workflow.from_json(self._server.call("POST", _API, json=body))

    def save(self, workflow: Workflow, graph: Graph) -> Workflow:
        """Replaces the draft, unless someone has saved since `workflow` was read. Gives the new record."""
        if not isinstance(workflow, Workflow):
            message = "Give the record that `client.workflow(…)` returned, so that a later edit is not overwritten."
            raise WorkflowError(Code.INPUT_INVALID, message)
        body = {"expectedRevision": workflow.draft_revision, "graph": graph_json(graph)}
        saved = self._server.call("PUT", f"{self._workflow_route(workflow)}/draft", json=body)
        return Workflow.from_json(workflow.to_json() | saved | {"graph": body["graph"]})

    def issues(self, workflow: Workflow | str) -> list[Issue]:
        """What keeps the draft from being published."""
        checked = self._server.call("POST", f"{self._workflow_route(workflow)}/validate", repeatable=True)
        return [Issue.from_json(issue) for issue in checked["issues"]]

    def publish(self, workflow: Workflow | str, note: str | None = None) -> Version:
        """Given a record, it publishes that record's draft or nothing."""
        revision = workflow.draft_revision if isinstance(workflow, Workflow) else None
        body = object_json({"changeNote": note, "expectedRevision": revision}, "The note")
        return Version.from_json(self._server.call("POST", f"{self._workflow_route(workflow)}/publish", json=body))

    def versions(self, workflow: Workflow | str) -> Iterator[Version]:
        return map(Version.from_json, self._server.items(f"{self._workflow_route(workflow)}/versions"))

    def version(self, workflow: Workflow | str, which: int | str) -> Version:
        """By its number or its id, with its graph."""
        route = f"{self._workflow_route(workflow)}/versions/{_segment('version', str(which))}"
        return Version.from_json(self._server.call("GET", route))

    # Runs

    def start(
        self,
        workflow: Workflow | Version | str,
        inputs: Mapping[str, Any] | None = None,
        *,
        draft: bool = False,
        idempotency_key: str | None = None,
    ) -> Run:
        """Starts the latest version, the version given, or the draft. A `Path` among the inputs is uploaded."""
        route = self._workflow_route(workflow.workflow_id if isinstance(workflow, Version) else workflow)
        body = {
            "inputs": object_json(inputs, "The inputs", self._upload),
            "versionId": workflow.id if isinstance(workflow, Version) else None,
            "executionMode": "draft" if draft else "normal",
            # With a key, a request whose reply was lost can be sent again.
            "idempotencyKey": str(uuid.uuid4()) if idempotency_key is None else idempotency_key,
        }
        return Run.from_json(self._server.call("POST", f"{route}/runs", json=body, repeatable=True))

    def runs(self, workflow: Workflow | str, status: RunStatus | None = None) -> Iterator[Run]:
        """Newest first."""
        return map(Run.from_json, self._server.items(f"{self._workflow_route(workflow)}/runs", status=status))

    def get_run(self, run: Run | str, wait: float = 0) -> Run:
        """As it is now or, with `wait`, as soon as it is at rest or that many seconds have passed."""
        deadline = time.monotonic() + wait
        while True:
            hold = min(max(deadline - time.monotonic(), 0), HOLD_SECONDS)
            latest = Run.from_json(self._server.call("GET", _run_route(run), params={"wait": f"{hold:.3f}"}))
            if _is_at_rest(latest) or time.monotonic() >= deadline:
                return latest

    def wait(self, run: Run | str, timeout: float | None = None) -> Run:
        """Until the run has ended or awaits input. After `timeout` seconds it raises TimeoutError; the run goes on."""
        latest = self.get_run(run, math.inf if timeout is None else timeout)
        if not _is_at_rest(latest):
            raise TimeoutError(f"The run {latest.id} is still {latest.status} after {timeout:g} s.")
        return latest

    def events(self, run: Run | str, after: int = 0) -> Generator[Event]:
        """Each event whose `seq` is above `after`, once and in order, up to the run's last."""
        with closing(self.event_batches(run, after)) as batches:
            for batch in batches:
                yield from map(Event.from_json, batch)

    def event_batches(self, run: Run | str, after: int = 0) -> Generator[list[dict[str, Any]]]:
        """The same events as the API's JSON, in lists of those that arrived together."""
        return self._server.events(f"{_run_route(run)}/stream", after)

    def cancel(self, run: Run | str) -> Run:
        return Run.from_json(self._server.call("POST", f"{_run_route(run)}/cancel", repeatable=True))

    def retry(self, run: Run | str) -> Run:
        """A new run that keeps whatever the failed one finished."""
        return Run.from_json(self._server.call("POST", f"{_run_route(run)}/retry", repeatable=True))

    # Questions

    def inbox(self) -> Iterator[Question]:
        """The open questions that are the caller's to answer, newest first."""
        return map(Question.from_json, self._server.items(f"{_API}/inbox"))

    def question(self, run: Run | str, path: str | None = None) -> Question:
        """The run's one open question for the caller. Where it has several, `path` chooses."""
        if isinstance(run, Run):
            id, listed = run.id, run.questions
        else:
            id, listed = run, self._questions_of(run)
        mine = {question.path: question for question in listed if question.resume_token}
        if not mine:
            raise WorkflowError(Code.STATE_CONFLICT, f"The run {id} has no open question that is yours to answer.")
        if path is None and len(mine) == 1:
            return next(iter(mine.values()))
        if path not in mine:
            problem = f"{len(mine)} open questions" if path is None else f'no open question at "{path}"'
            raise WorkflowError(Code.INPUT_INVALID, f"The run has {problem}. Give a path: {', '.join([*mine][:20])}.")
        return mine[path]

    def answer(
        self, question: Question | Run | str, action: str | None = None, values: Mapping[str, Any] | None = None
    ) -> Run:
        """A run stands for its one open question. `action` may be left out if the question has only one."""
        asked = question if isinstance(question, Question) else self.question(question)
        if asked.resume_token is None:
            raise WorkflowError(Code.FORBIDDEN, "This question is not yours to answer.")
        sent = object_json(values, "The values", self._upload)
        body = {"resumeToken": asked.resume_token, "action": action, "values": sent}
        return Run.from_json(
            self._server.call("POST", f"{_run_route(asked.run_id)}/resume", json=body, repeatable=True)
        )

    def _questions_of(self, run_id: str) -> list[Question]:
        try:
            return self.get_run(run_id).questions
        except WorkflowError as refusal:
            # An assignee needs no permission on the workflow, and then sees the question but not its run.
            if refusal.code == Code.NOT_FOUND and (mine := [each for each in self.inbox() if each.run_id == run_id]):
                return mine
            raise

    # Files

    def upload(self, path: str | os.PathLike[str]) -> Artifact:
        """Gives what an input with `format: file` takes."""
        path = Path(path)
        try:
            with path.open("rb") as content:
                name = os.fsencode(path.name).decode(errors="replace")
                file = (name, content, mimetypes.guess_type(name)[0] or "application/octet-stream")
                return Artifact.from_json(self._server.call("POST", f"{_API}/files", files={"file": file}))
        except OSError as fault:
            raise WorkflowError(Code.INPUT_INVALID, f"{path} cannot be read: {fault.strerror or fault}.") from None

    def files(self, run: Run | str) -> list[Artifact]:
        """Those that the run has made."""
        return [Artifact.from_json(file) for file in self._server.items(f"{_run_route(run)}/artifacts")]

    def read(self, run: Run | str, file: Artifact | Mapping[str, Any]) -> Generator[bytes]:
        """A file's bytes, in chunks. It may also be given as its object in an output or a question."""
        id = _segment("file", _artifact(file).artifact_id)
        with self._server.reply("GET", f"{_run_route(run)}/artifacts/{id}") as response:
            yield from response.iter_bytes()

    def download(
        self, run: Run | str, file: Artifact | Mapping[str, Any], folder: str | os.PathLike[str] = "."
    ) -> Path:
        """Saves it under its own name, with a number added if that is taken."""
        with new_file(Path(folder), _artifact(file).name, _run_id(run)) as target:
            target.writelines(self.read(run, file))
        return Path(target.name)

    def _upload(self, path: Path) -> dict[str, Json]:
        return self.upload(path).to_json()

    def _workflow_route(self, workflow: Workflow | str) -> str:
        if isinstance(workflow, Workflow):
            return f"{_API}/{workflow.id}"
        if workflow.startswith("wf_") and _ID.fullmatch(workflow):
            return f"{_API}/{workflow}"
        near = list(self.workflows(workflow[:200].encode(errors="replace").decode()))
        ids = [each.id for each in near if each.name == workflow]
        if not ids:
            missing = not_found("workflow", workflow)
            raise WorkflowError(missing.code, missing.message + suggest(workflow, (each.name for each in near)))
        if len(ids) > 1:
            message = f'{len(ids)} workflows are named "{workflow}". Give the id of one: {", ".join(ids[:10])}.'
            raise WorkflowError(Code.INPUT_INVALID, message)
        return f"{_API}/{ids[0]}"


def _segment(what: str, id: str) -> str:
    if not _ID.fullmatch(id):
        raise not_found(what, id)
    return id


def _run_id(run: Run | str) -> str:
    return _segment("run", run.id if isinstance(run, Run) else run)


def _run_route(run: Run | str) -> str:
    return f"{_API}/runs/{_run_id(run)}"


def _is_at_rest(run: Run) -> bool:
    return run.status in (*ENDED, "awaiting_input")


def _artifact(file: Artifact | Mapping[str, Any]) -> Artifact:
    if isinstance(file, Artifact):
        return file
    if not (isinstance(file, Mapping) and "artifactId" in file):
        raise WorkflowError(
            Code.INPUT_INVALID, "Give a file from `client.files(run)`, or an object with an artifactId."
        )
    return Artifact(file["artifactId"], file.get("name", ""), file.get("mimeType", ""), file.get("size", 0))
