"""The commands for a server's runs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from deertrail.cli import words
from deertrail.cli.remote import AsJson, RunId, Url, WorkflowName, connect, report
from deertrail.errors import Code, WorkflowError, suggest

if TYPE_CHECKING:
    from deertrail.client import Client, Run

commands = typer.Typer()

Pairs = Annotated[
    list[str] | None,
    typer.Option("--input", "-i", metavar="KEY=VALUE", help="A value; KEY=@PATH for a file. Repeat it for more."),
]
Wait = Annotated[bool, typer.Option("--wait", help="Return once the run has ended or awaits input.")]
Watch = Annotated[bool, typer.Option("--watch", help="Go on as `deertrail watch` does.")]


@commands.command()
def start(
    workflow: WorkflowName,
    *,
    inputs: Pairs = None,
    version: Annotated[str | None, typer.Option(help="A version's number or id. By default, the latest.")] = None,
    draft: Annotated[bool, typer.Option("--draft", help="Run the draft.")] = False,
    key: Annotated[str | None, typer.Option(help="An idempotency key: the same key gives the same run.")] = None,
    wait: Wait = False,
    watch: Watch = False,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Start a run on a server, and print its id."""
    if draft and version:
        raise WorkflowError(Code.INPUT_INVALID, "Give either --version or --draft.")
    with connect(url) as client:
        found = client.workflow(workflow)
        if not (draft or found.latest_version_number):
            raise WorkflowError(Code.STATE_CONFLICT, "The workflow has not been published. Publish it, or add --draft.")
        needs_version = version or (inputs and not draft)
        chosen = client.version(found, version or found.latest_version_number) if needs_version else found
        values = {}
        if inputs:
            from deertrail.cli.watching import typed_values

            if draft and (issues := client.issues(found)):
                raise WorkflowError(Code.GRAPH_INVALID, words.harmless(f"The draft is not valid: {issues[0]}"))
            values = typed_values(client, inputs, chosen.graph or {})
        started = client.start(chosen if version else found, values, draft=draft, idempotency_key=key)
        _go_on(client, started, wait, watch, as_json, started.id)


@commands.command("watch")
def watch_run(
    run: RunId,
    url: Url = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print each event as a line of JSON.")] = False,
) -> None:
    """Follow a server's run to its end. Ctrl-C leaves it running."""
    with connect(url) as client:
        _watch(client, run, as_json)


@commands.command()
def answer(
    run: RunId,
    action: Annotated[
        str | None, typer.Argument(metavar="[ACTION]", help="With no ACTION or -i, you are asked.")
    ] = None,
    *,
    values: Pairs = None,
    path: Annotated[str | None, typer.Option(help="Which question, if the run has several.")] = None,
    wait: Wait = False,
    watch: Watch = False,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Answer a question of a server's run."""
    from deertrail.cli.watching import interview, typed_values

    with connect(url) as client:
        question = client.question(run, path)
        if action is None and not values:
            answered = interview(client, question)
        else:
            given = typed_values(client, values or [], {"inputSchema": question.form_schema})
            answered = client.answer(question, action, given)
        _go_on(client, answered, wait, watch, as_json, f'Answered "{question.path}".')


@commands.command()
def cancel(run: RunId, wait: Wait = False, url: Url = None, as_json: AsJson = False) -> None:
    """Cancel a server's run."""
    with connect(url) as client:
        latest = client.cancel(run)
        latest = client.wait(latest) if wait else latest
    state = {"cancel_requested": "is being cancelled", "cancelled": "was cancelled"}.get(latest.status)
    report(as_json, latest.to_json(), f"The run {latest.id} {state or f'had {latest.status} already'}.")


@commands.command()
def retry(run: RunId, wait: Wait = False, watch: Watch = False, url: Url = None, as_json: AsJson = False) -> None:
    """Retry a server's failed run, keeping what it finished."""
    with connect(url) as client:
        again = client.retry(run)
        _go_on(client, again, wait, watch, as_json, again.id)


@commands.command()
def fetch(
    run: RunId,
    names: Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help="By default, all its files.")] = None,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="FOLDER", help="Where to save them.")] = Path(),
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Save the files that a server's run has made."""
    with connect(url) as client:
        files = client.files(run)
        known = [file.name for file in files]
        if unknown := [name for name in names or () if name not in known]:
            raise WorkflowError(Code.NOT_FOUND, f'The run has no file "{unknown[0]}".{suggest(unknown[0], known)}')
        saved = [(file, client.download(run, file, out)) for file in files if not names or file.name in names]
    if not saved:
        words.say("The run has made no file that you may see.")
    if saved or as_json:
        listed = [file.to_json() | {"path": words.harmless(str(path))} for file, path in saved]
        report(as_json, listed, "\n".join(str(path) for _, path in saved))


def _go_on(client: "Client", run: "Run", wait: bool, watch: bool, as_json: bool, text: str) -> None:
    if not (wait or watch):
        report(as_json, run.to_json(), text)
        return
    if not as_json:
        words.say(text)
    _watch(client, run.id, as_json) if watch else _conclude(client.wait(run), as_json)


def _watch(client: "Client", run_id: str, as_json: bool) -> None:
    if not as_json:
        from deertrail.cli.watching import watch

        _conclude(watch(client, run_id), as_json)
        return
    for batch in client.event_batches(run_id):
        words.print_json(*batch)
    raise typer.Exit(0 if client.get_run(run_id).status == "completed" else 1)


def _conclude(run: "Run", as_json: bool) -> None:
    from deertrail.cli.attending import ending

    if as_json:
        words.print_json(run.to_json())
    elif run.status == "awaiting_input":
        paths = ", ".join(f'"{question.path}"' for question in run.questions)
        words.say(f"The run awaits input at {paths}. To give it: deertrail answer {run.id}")
    else:
        words.say(ending(run.to_json()))
        if run.output is not None:
            words.print_result("\n".join(words.outline(run.output)))
    raise typer.Exit(1 if run.status in ("failed", "cancelled") else 0)
