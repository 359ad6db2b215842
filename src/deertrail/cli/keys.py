import typer

commands = typer.Typer(help="Manage the key that encrypts stored secrets.", no_args_is_help=True)


@commands.command()
def rotate() -> None:
    """Encrypt every stored secret again: with DEERTRAIL_SECRET_KEY if it is set, or else with a newly generated key."""
    from deertrail.cli.process import load_settings, run_async
    from deertrail.services.data_sources import rotate_key
    from deertrail.services.deps import running
    from deertrail.store.data_sources import SourceRecord

    settings = load_settings()

    async def rotate_all() -> tuple[int, list[SourceRecord]]:
        async with running(settings, worker=False) as deps:
            return await rotate_key(deps)

    count, unreadable = run_async(rotate_all())
    key = "DEERTRAIL_SECRET_KEY" if settings.secret_key else "a new key in the home folder's secret.key"
    typer.echo(f"Encrypted the secrets of {count} data source{'' if count == 1 else 's'} with {key}.")
    for source in unreadable:
        typer.echo(f'Error: No known key opens the secrets of "{source.name}" ({source.id}).', err=True)
    if unreadable:
        typer.echo("Add the key to DEERTRAIL_OLD_SECRET_KEYS and rotate again, or enter those secrets anew.", err=True)
        raise typer.Exit(1)
