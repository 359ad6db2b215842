from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from deertrail.cli.users import with_store
from deertrail.errors import Code, WorkflowError, not_found

if TYPE_CHECKING:
    from deertrail.coze.transfer import Imported
    from deertrail.services.access import Actor
    from deertrail.services.deps import Deps

commands = typer.Typer()

_PAGE = 1000


class Format(StrEnum):
    JSON = "json"
    YAML = "yaml"
    COZE = "coze"


async def _actor(deps: "Deps", name: str | None) -> "Actor":
    """With no name, the admin who was added first."""
    from deertrail.services import local
    from deertrail.services.access import Actor
    from deertrail.store import users
    from deertrail.store.paging import PageRequest

    if name:
        if (user := await deps.store.find_user(name)) is None or user.disabled:
            raise not_found("user", name)
        return Actor(user)
    admins, cursor = [], None
    while True:
        page = await deps.store.read(users.list_users, PageRequest(_PAGE, cursor))
        admins += [user for user in page.items if user.admin and not user.disabled]
        if not (cursor := page.next_cursor):
            break
    if not admins:
        message = "There is no admin yet. Make one with `deertrail user add NAME --admin`, or name a user with --user."
        raise WorkflowError(Code.NOT_FOUND, message)
    return Actor(min(admins, key=lambda user: (user.id == local.USER_ID, user.created_at)))


@commands.command("import")
def import_file(
    file: Annotated[Path, typer.Argument(help="A graph as JSON or YAML, or a Coze canvas.")],
    name: Annotated[str | None, typer.Option(help="By default, the graph's own name, or else the file's.")] = None,
    user: Annotated[str | None, typer.Option(help="Its owner. By default, the first admin.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the workflow and its issues as JSON.")] = False,
) -> None:
    """Make a workflow from a file, and report what needs attention before it can be published."""
    from deertrail.coze.transfer import import_workflow
    from deertrail.graph.files import read_graph

    async def bring_in(deps: "Deps") -> "Imported":
        document = read_graph(file, deps.settings.limits.max_request_bytes)
        return await import_workflow(deps, await _actor(deps, user), document, name, file.stem)

    imported = with_store(bring_in)
    typer.echo(imported.model_dump_json() if as_json else _report(imported))


def _report(imported: "Imported") -> str:
    lines = [f'Imported "{imported.name}" as {imported.id}, owned by {imported.owner_id}.']
    lines += [f'Note: node "{note.node_id}": {note.message}' for note in imported.notes]
    lines.append("Before it can be published, this needs attention:" if imported.issues else "It is ready to publish.")
    lines += [f"- {issue}" for issue in imported.issues]
    return "\n".join("".join(char if char.isprintable() else " " for char in line) for line in lines)


@commands.command()
def export(
    workflow: Annotated[str, typer.Argument(help="The workflow's id, or its name.")],
    output: Annotated[Path | None, typer.Option("--output", "-o", help="By default, standard output.")] = None,
    version: Annotated[str | None, typer.Option(help="A version's number or id. By default, the draft.")] = None,
    format: Annotated[Format | None, typer.Option(help="By default, yaml for a .yaml file, and else json.")] = None,
) -> None:
    """Write a workflow's graph out. It holds no secrets: data sources are named by their ids alone."""
    from deertrail.coze.transfer import export_workflow

    is_yaml = output is not None and output.suffix.lower() in (".yaml", ".yml")
    chosen = format or (Format.YAML if is_yaml else Format.JSON)

    async def write_out(deps: "Deps") -> str:
        actor = await _actor(deps, None)
        return await export_workflow(deps, actor, await _workflow_id(deps, actor, workflow), version, chosen.value)

    content = with_store(write_out).encode()
    if output is None:
        typer.echo(content, nl=False)
        return
    try:
        output.write_bytes(content)
    except OSError as error:
        raise WorkflowError(Code.INPUT_INVALID, f"{output} cannot be written: {error.strerror}.") from None


async def _workflow_id(deps: "Deps", actor: "Actor", given: str) -> str:
    from deertrail.services import authoring
    from deertrail.store.paging import PageRequest

    if await deps.store.find_workflow(given, actor.user):
        return given
    found = await authoring.list_all(deps, actor, None, given, PageRequest(_PAGE, None))
    ids = [each.id for each in found.items if each.name == given]
    if len(ids) > 1:
        message = f'{len(ids)} workflows are named "{given}". Give the id of one: {", ".join(ids[:10])}.'
        raise WorkflowError(Code.INPUT_INVALID, message)
    return ids[0] if ids else given
