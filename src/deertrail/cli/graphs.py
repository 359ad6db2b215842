"""The commands that take a graph file, and need no server."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from deertrail.graph.issues import Issues

commands = typer.Typer()

File = Annotated[str, typer.Argument(metavar="FILE", help="A graph, in JSON or YAML.")]
CANCELLED = 130


def _listed(file: str, issues: "Issues") -> str:
    from deertrail.cli.words import counted

    return "\n".join([f"{file} has {counted(len(issues), 'issue')}:", *(f"- {issue}" for issue in issues)])


@commands.command()
def run(
    file: File,
    inputs: Annotated[
        list[str] | None,
        typer.Option("--input", "-i", metavar="KEY=VALUE", help="An input; KEY=@PATH for a file. Repeat it for more."),
    ] = None,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="FOLDER", help="Where to save the run's files.")] = Path(),
    as_json: Annotated[bool, typer.Option("--json", help="Print only the output, as JSON.")] = False,
) -> None:
    """Run a graph file, ask its questions and save its files."""
    from deertrail.cli import words
    from deertrail.cli.attending import attend, ending, save_file
    from deertrail.cli.inputs import read_inputs
    from deertrail.cli.process import load_settings, run_async, stop_signal
    from deertrail.cli.progress import choose_progress
    from deertrail.errors import Code, WorkflowError
    from deertrail.graph.files import read_graph

    settings = load_settings()
    graph = read_graph(file, settings.limits.max_request_bytes)
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as fault:
        raise WorkflowError(Code.INPUT_INVALID, f"{out} cannot be made a folder: {fault.strerror}.") from None

    async def see_through() -> int:
        from deertrail.services.local import open_local

        async with open_local(settings) as local:
            checked = await local.check(graph)
            if checked.issues:
                raise WorkflowError(Code.GRAPH_INVALID, _listed(file, checked.issues))
            values = await read_inputs(inputs or [], graph, local.upload)
            stop = stop_signal()
            started = await local.start(checked, values)
            ended = await attend(started, choose_progress(quiet=as_json), stop)
            if not (as_json and ended["status"] == "completed"):
                words.say(ending(ended))
            if ended["status"] != "completed":
                return CANCELLED if stop.is_set() else 1
            try:
                for made in await started.files():
                    path = await save_file(started, made, out)
                    words.say(f"Saved {path}" + ("" if path.name == made["name"] else f" ({made['name']} exists)"))
            finally:
                output = ended["output"]
                words.print_json(output) if as_json else words.print_result("\n".join(words.outline(output)))
            return 0

    raise typer.Exit(run_async(see_through()))


@commands.command()
def validate(
    file: File,
    as_json: Annotated[bool, typer.Option("--json", help="Print {valid, issues} as JSON.")] = False,
) -> None:
    """List every issue of a graph file."""
    import tempfile

    from pydantic import SecretStr

    from deertrail.cli import words
    from deertrail.cli.process import load_settings, run_async
    from deertrail.graph.files import read_graph

    settings = load_settings()
    graph = read_graph(file, settings.limits.max_request_bytes)

    async def check() -> "Issues":
        from deertrail.services.local import open_local

        async with open_local(settings, executing=False) as local:
            return (await local.check(graph)).issues

    with tempfile.TemporaryDirectory() as scratch:
        if settings.database_url is None and not Path(settings.store_url.removeprefix("sqlite:///")).exists():
            settings.database_url = SecretStr(f"sqlite:///{scratch}/empty.db")  # Checking a file installs nothing.
        issues = run_async(check())
    if as_json:
        words.print_json({"valid": not issues, "issues": [issue.model_dump(mode="json") for issue in issues]})
    else:
        words.print_result(_listed(file, issues) if issues else f"{file} is valid.")
    raise typer.Exit(1 if issues else 0)
