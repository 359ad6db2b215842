from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

if TYPE_CHECKING:
    from deertrail.services.deps import Deps

T = TypeVar("T")

commands = typer.Typer(help="Manage users.", no_args_is_help=True)

Groups = Annotated[list[str] | None, typer.Option("--group", help="A group that the user is in. Repeat it for more.")]
_ADMIN = "May do and see everything."
_MANAGER = "May register data sources."


def with_store(work: Callable[["Deps"], Awaitable[T]]) -> T:
    from deertrail.cli.process import load_settings, run_async
    from deertrail.services.deps import running

    async def open_and_work() -> T:
        async with running(load_settings(), worker=False) as deps:
            return await work(deps)

    return run_async(open_and_work())


@commands.command()
def add(
    name: str,
    admin: Annotated[bool, typer.Option("--admin", help=_ADMIN)] = False,
    manages_data_sources: Annotated[bool, typer.Option("--manages-data-sources", help=_MANAGER)] = False,
    groups: Groups = None,
) -> None:
    """Make a user, and print the user's API token. It is shown only this once."""
    from deertrail.services import users

    given = {"admin": admin, "managesDataSources": manages_data_sources, "groups": groups}

    async def add_with_token(deps: "Deps") -> str:
        await users.create(deps, name, users.UserChanges.model_validate(given))
        return (await users.new_token(deps, name)).token

    typer.echo(with_store(add_with_token))


@commands.command("set")
def change(
    name: str,
    admin: Annotated[bool | None, typer.Option(help=_ADMIN)] = None,
    manages_data_sources: Annotated[bool | None, typer.Option(help=_MANAGER)] = None,
    disabled: Annotated[bool | None, typer.Option("--disabled/--enabled", help="Refuse all the user's logins.")] = None,
    groups: Groups = None,
) -> None:
    """Change a user, and print the result. Groups, if given, replace the earlier ones."""
    from deertrail.services import users

    given = {"admin": admin, "managesDataSources": manages_data_sources, "disabled": disabled, "groups": groups}
    changes = users.UserChanges.model_validate(given)
    typer.echo(with_store(lambda deps: users.update(deps, name, changes)).model_dump_json())


@commands.command()
def token(
    name: str,
    label: Annotated[str | None, typer.Option(help="What the token is for.")] = None,
    days: Annotated[
        int | None, typer.Option(min=1, max=36_500, help="How long it is good. By default, for ever.")
    ] = None,
) -> None:
    """Print another API token for a user. It is shown only this once."""
    from deertrail.services import users

    typer.echo(with_store(lambda deps: users.new_token(deps, name, label, days)).token)


@commands.command()
def link(
    name: str,
    url: Annotated[
        str | None, typer.Option(help="The Studio's address. By default, DEERTRAIL_AUTH__PUBLIC_URL.")
    ] = None,
) -> None:
    """Print a link that signs a user in to the Studio, once."""
    from deertrail.services.identity import new_sign_in_link

    async def make_link(deps: "Deps") -> str:
        return (await new_sign_in_link(deps, name)).url(url or str(deps.settings.auth.public_url))

    typer.echo(with_store(make_link))
