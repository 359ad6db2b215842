"""The commands for a server's workflows."""

import re
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from deertrail.cli import words
from deertrail.cli.remote import AsJson, Url, WorkflowName, connect, report, table
from deertrail.errors import Code, WorkflowError

if TYPE_CHECKING:
    from deertrail.client import Version, Workflow

commands = typer.Typer()

Note = Annotated[str | None, typer.Option("--note", "-m", help="What has changed in this version.")]


@commands.command()
def push(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A graph, in JSON or YAML.")],
    *,
    to: Annotated[str | None, typer.Option(metavar="WORKFLOW", help="By default, the one with its name.")] = None,
    publish: Annotated[bool, typer.Option("--publish", help="Also publish it, if it has changed.")] = False,
    note: Note = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite changes made on the server.")] = False,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Save a graph file as a workflow's draft on a server."""
    from deertrail.cli import syncing

    if note and not publish:
        raise WorkflowError(Code.INPUT_INVALID, "A note belongs to a version. Add --publish.")
    with connect(url) as client:
        workflow, change = syncing.push(client, file, to, force)
        issues = client.issues(workflow)
        version, is_new = syncing.published(client, workflow, note) if publish and not issues else (None, False)
    lines = [f'{change.capitalize()}: the draft of "{workflow.name}" ({workflow.id}).']
    if issues:
        lines += ["It cannot be published yet:", *(f"- {issue}" for issue in issues)]
    if version:
        lines.append(_announce(version) if is_new else f"Version {version.version_number} is the same already.")
    more = {"issues": [issue.to_json() for issue in issues], "version": version and version.to_json()}
    report(as_json, _outcome(workflow, file, change) | more, "\n".join(lines))
    raise typer.Exit(1 if publish and issues else 0)


@commands.command()
def pull(
    workflow: WorkflowName,
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="By default, its name and .yaml.")] = None,
    *,
    version: Annotated[str | None, typer.Option(help="A version's number or id. By default, the draft.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite changes made to the file.")] = False,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Write a server's workflow to a graph file."""
    from deertrail.cli import syncing

    with connect(url) as client:
        found = client.workflow(workflow)
        if file is None or file.is_dir():
            stem = re.sub(r"\W+", "-", found.name.lower())[:60].strip("-") or found.id
            file = (file or Path()) / f"{stem}.yaml"
        change = syncing.pull(client, found, file, version, force)
    report(as_json, _outcome(found, file, change), f"{change.capitalize()}: {file}")


@commands.command("publish")
def publish_draft(workflow: WorkflowName, note: Note = None, url: Url = None, as_json: AsJson = False) -> None:
    """Publish a workflow's draft as a new version."""
    with connect(url) as client:
        found = client.workflow(workflow)
        try:
            version = client.publish(found, note)
        except WorkflowError as refusal:
            from deertrail.client.records import Issue

            if "issues" not in refusal.details:
                raise
            issues = map(Issue.from_json, refusal.details["issues"])
            lines = [f'"{found.name}" cannot be published:', *(f"- {issue}" for issue in issues)]
            raise WorkflowError(Code.GRAPH_INVALID, words.harmless("\n".join(lines))) from None
    report(as_json, version.to_json(), _announce(version))


@commands.command("list")
def list_records(
    workflow: Annotated[str | None, typer.Argument(metavar="[WORKFLOW]", help="List this workflow's runs.")] = None,
    *,
    status: Annotated[str | None, typer.Option(help="Only runs with this status, such as failed.")] = None,
    versions: Annotated[bool, typer.Option("--versions", help="List the workflow's versions instead.")] = False,
    inbox: Annotated[bool, typer.Option("--inbox", help="List the questions that wait for you.")] = False,
    limit: Annotated[int, typer.Option(min=1, max=10**9, help="The most to list.")] = 100,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """List a server's workflows, runs, versions or questions."""
    if (workflow is None and (status or versions)) or (inbox and workflow) or (status and versions):
        raise WorkflowError(
            Code.INPUT_INVALID, "Use one of: list, list --inbox, list WORKFLOW [--status | --versions]."
        )
    with connect(url) as client:
        records: Any
        if inbox:
            records, columns = client.inbox(), _QUESTIONS
        elif workflow is None:
            records, columns = client.workflows(), _WORKFLOWS
        elif versions:
            records, columns = client.versions(workflow), _VERSIONS
        else:
            records, columns = client.runs(workflow, cast(Any, status)), _RUNS
        listed = list(islice(records, limit + 1))
    rows = [[_cell(getattr(record, field)) for field in columns.values()] for record in listed[:limit]]
    report(as_json, [record.to_json() for record in listed[:limit]], table(list(columns), rows))
    if len(listed) > limit:
        words.say(f"These are the newest {limit:,}. Raise --limit for more.")


_WORKFLOWS = {
    "ID": "id",
    "VERSION": "latest_version_number",
    "OWNER": "owner_id",
    "UPDATED": "updated_at",
    "NAME": "name",
}
_RUNS = {"ID": "id", "STATUS": "status", "VERSION": "version_number", "USER": "user_id", "CREATED": "created_at"}
_VERSIONS = {"VERSION": "version_number", "ID": "id", "BY": "published_by", "AT": "published_at", "NOTE": "change_note"}
_QUESTIONS = {"RUN": "run_id", "PATH": "path", "ACTIONS": "actions", "PROMPT": "prompt"}


def _cell(value: object) -> object:
    if isinstance(value, datetime):
        return f"{value.astimezone():%Y-%m-%d %H:%M}"
    return ", ".join(value) if isinstance(value, list) else value or "-"


def _announce(version: "Version") -> str:
    return f"Published version {version.version_number} ({version.id})."


def _outcome(workflow: "Workflow", file: Path, change: str) -> dict[str, Any]:
    facts = {"workflowId": workflow.id, "name": workflow.name, "draftRevision": workflow.draft_revision}
    return facts | {"file": words.harmless(str(file)), "change": change}
