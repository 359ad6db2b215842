"""The `deertrail` command. Each command imports what it needs when it is called, so that `--help` is quick."""

import atexit
import gc
import sys

import typer

from deertrail.cli import demo, describing, graphs, keys, remote_runs, remote_workflows, serving, transfer, users
from deertrail.errors import WorkflowError

app = typer.Typer(
    help="A durable, auditable workflow runtime for AI agents.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for commands in (
    demo.commands,
    graphs.commands,
    describing.commands,
    remote_workflows.commands,
    remote_runs.commands,
    serving.commands,
    transfer.commands,
):
    app.add_typer(commands)
app.add_typer(keys.commands, name="key")
app.add_typer(users.commands, name="user")


def main() -> None:
    # A run's records are freed by counting. By default the collector would walk them, and every module, many times.
    gc.set_threshold(20_000, 5, 5)
    atexit.register(gc.freeze)  # Or it walks the modules once more, on the way out.
    try:
        app()
    except WorkflowError as error:
        typer.echo(f"Error: {error.message}", err=True)
        sys.exit(1)
