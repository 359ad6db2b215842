"""Keeps a graph file and a server's draft the same, without losing an edit to either.

One side is overwritten only if it is as this machine last pushed or pulled it or, with no such record, if it is
kept in a published version. The record is in the user's own folder, so nothing in a file changes from push to push.
"""

import hashlib
import itertools
import shutil
from contextlib import suppress
from pathlib import Path

import typer

from deertrail import jsontext
from deertrail.client import Client, Version, Workflow
from deertrail.errors import Code, WorkflowError
from deertrail.graph.files import read_graph
from deertrail.graph.hashing import body_of, graph_hash, without
from deertrail.graph.writing import as_json, as_yaml
from deertrail.jsontext import Json

Document = dict[str, Json]

_GRAPH_KEYS = ("schemaVersion", "name", "description", "inputSchema", "outputSchema", "settings", "nodes", "edges")
_NODE_KEYS = ("id", "type", "name", "description", "config", "position")
_EDGE_KEYS = ("id", "source", "sourcePort", "target")


def push(client: Client, file: Path, to: str | None, force: bool) -> tuple[Workflow, str]:
    """Gives the workflow, and whether it was `created`, `updated` or `unchanged`."""
    graph = _content(_read(file))
    name = graph.get("name") or (None if to else file.stem)
    workflow = client.workflow(to) if to else _named(client, str(name).strip())
    if workflow is None:
        workflow, change = client.create(graph, name), "created"
    else:
        wanted = {"name": name or workflow.name, "description": graph.get("description") or workflow.description}
        ours, theirs = _tidy(graph | wanted), _as_file(workflow, workflow.graph)
        change = "unchanged" if _digest(ours) == _digest(theirs) else "updated"
        if change == "updated":
            if not force:
                _refuse_to_lose_draft(client, workflow, file, by_name=not to)
            workflow = client.save(workflow, graph)
            if wanted != {"name": workflow.name, "description": workflow.description}:
                renamed = client.request("PATCH", f"/api/workflows/{workflow.id}", wanted)
                workflow = Workflow.from_json(workflow.to_json() | {key: renamed[key] for key in wanted})
    _Record(client, workflow, file).write(_as_file(workflow, workflow.graph))
    return workflow, change


def pull(client: Client, workflow: Workflow, file: Path, version: str | None, force: bool) -> str:
    """Says whether the file was `created`, `updated` or `unchanged`."""
    theirs = _as_file(workflow, client.version(workflow, version).graph if version else workflow.graph)
    record, change, old = _Record(client, workflow, file), "created", {}
    if file.exists():
        try:
            old = _read(file)
        except WorkflowError as unreadable:
            if not force:
                raise WorkflowError(unreadable.code, f"{unreadable.message} To replace it, add --force.") from None
        ours = _tidy({"name": workflow.name, "description": workflow.description} | old)
        change = "unchanged" if _digest(ours) == _digest(theirs) else "updated"
        if change == "updated" and not (force or record.read() == _digest(ours) or _is_kept(client, workflow, old)):
            message = f"{file} has changes that the server does not. Push them, or add --force to discard them."
            raise WorkflowError(Code.DRAFT_CONFLICT, message)
    if change != "unchanged":
        _write(file, {key: old[key] for key in ("$schema",) if key in old} | theirs)
    record.write(theirs)
    return change


def published(client: Client, workflow: Workflow, note: str | None) -> tuple[Version, bool]:
    """Publishes the draft unless it is the latest version already. Says whether the version is new."""
    if workflow.latest_version_number:
        latest = client.version(workflow, workflow.latest_version_number)
        if _digest(_as_file(workflow, latest.graph)) == _digest(_as_file(workflow, workflow.graph)):
            return Version.from_json(without(latest.to_json(), "graph")), False
    return client.publish(workflow, note), True


def _named(client: Client, name: str) -> Workflow | None:
    try:
        return client.workflow(name)
    except WorkflowError as refusal:
        if refusal.code != Code.NOT_FOUND:
            raise
        return None


def _refuse_to_lose_draft(client: Client, workflow: Workflow, file: Path, by_name: bool) -> None:
    last = _Record(client, workflow, file).read()
    if last is None and by_name and workflow.owner_id != client.request("GET", "/api/auth/me")["id"]:
        message = (
            f'{workflow.owner_id} has a workflow named "{workflow.name}". '
            f"To replace its draft, add --to {workflow.id}. To make your own, give the graph another name."
        )
        raise WorkflowError(Code.DRAFT_CONFLICT, message)
    draft = workflow.graph or {}
    if not (last == _digest(_as_file(workflow, draft)) if last else _is_kept(client, workflow, draft)):
        message = (
            f'The draft of "{workflow.name}" has changes that {file} was not made from. '
            "Pull it into another file and merge the two, then push with --force."
        )
        raise WorkflowError(Code.DRAFT_CONFLICT, message, details={"currentRevision": workflow.draft_revision})


def _is_kept(client: Client, workflow: Workflow, graph: Document) -> bool:
    hashes = {graph_hash(graph), graph_hash(without(graph, "name", "description"))}
    return any(version.graph_hash in hashes for version in client.versions(workflow))


class _Record:
    def __init__(self, client: Client, workflow: Workflow, file: Path) -> None:
        pair = hashlib.sha256(repr((client.url, workflow.id, str(file.resolve()))).encode()).hexdigest()
        self._path = Path(typer.get_app_dir("deertrail"), "synced", pair)

    def read(self) -> str | None:
        try:
            return self._path.read_text("ascii")
        except (OSError, ValueError):
            return None

    def write(self, graph: Document) -> None:
        with suppress(OSError):  # With no home folder, as in a pipeline, published versions alone count.
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.write_text(_digest(graph), "ascii")


def _read(file: Path) -> Document:
    graph = read_graph(file)
    if not isinstance(graph.get("nodes"), list):
        raise WorkflowError(Code.GRAPH_INVALID, f'{file} is not a graph: it has no list of "nodes".')
    return graph


def _content(graph: Document) -> Document:
    return without(graph, "id", "$schema")


def _as_file(workflow: Workflow, graph: Document | None) -> Document:
    return _tidy((graph or {}) | {"name": workflow.name, "description": workflow.description})


def _tidy(graph: Document) -> Document:
    """One order for the format's own keys. The order of nodes, of edges and of keys in a config has a meaning."""
    return _tidy_body(without(_content(graph), *(() if graph.get("description") else ("description",))))


def _tidy_body(body: Document) -> Document:
    tidy: Document = _ordered(body, _GRAPH_KEYS)
    if isinstance(body.get("nodes"), list):
        tidy["nodes"] = [_ordered(node, _NODE_KEYS) for node in body["nodes"]]
        for node in tidy["nodes"]:
            if isinstance(node, dict) and (inner := body_of(node)):
                node["config"] = node["config"] | {"body": _tidy_body(inner)}
    if isinstance(body.get("edges"), list):
        tidy["edges"] = [_ordered(edge, _EDGE_KEYS) for edge in body["edges"]]
    return tidy


def _ordered(value: Json, keys: tuple[str, ...]) -> Json:
    return {key: value[key] for key in keys if key in value} | value if isinstance(value, dict) else value


def _digest(graph: Document) -> str:
    return hashlib.sha256(jsontext.encode(graph)).hexdigest()


def _write(file: Path, graph: Document) -> None:
    """Whole or not at all. A YAML file keeps the comments at its top."""
    target = file.resolve()
    fresh = target.with_name(f".{target.name}.pulling")
    try:
        text = as_json(graph) if file.suffix.lower() == ".json" else _heading(target) + as_yaml(graph)
        target.parent.mkdir(parents=True, exist_ok=True)
        fresh.write_bytes(text.encode())
        if target.exists():
            shutil.copymode(target, fresh)
        fresh.replace(target)
    except OSError as fault:
        with suppress(OSError):
            fresh.unlink()
        raise WorkflowError(Code.INPUT_INVALID, f"{file} cannot be written: {fault.strerror}.") from None


def _heading(file: Path) -> str:
    lines = file.read_text("utf-8-sig", "replace").splitlines() if file.is_file() else []
    return "".join(f"{line}\n" for line in itertools.takewhile(lambda line: line.startswith("#"), lines))
