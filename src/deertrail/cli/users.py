from typing import Annotated

import typer

commands = typer.Typer(help="Manage users.", no_args_is_help=True)


@commands.command()
def add(name: str, admin: Annotated[bool, typer.Option("--admin", help="May do and see everything.")] = False) -> None:
    """Make a user, and print the user's API token. It is shown only this once."""
    from deertrail.cli.process import load_settings, run_async
    from deertrail.services.deps import running
    from deertrail.services.identity import add_user

    async def add_one() -> str:
        async with running(load_settings(), worker=False) as deps:
            return await add_user(deps, name, admin=admin)

    typer.echo(run_async(add_one()))
