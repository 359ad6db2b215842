"""The commands that keep running."""

import gc
from typing import Annotated

import typer

commands = typer.Typer()

Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(help="The port to listen on.")]


@commands.command()
def serve(
    host: Host = "127.0.0.1",
    port: Port = 8420,
    worker: Annotated[bool, typer.Option(help="Whether this process also executes runs.")] = True,
) -> None:
    """Serve the API and the Studio, and execute runs."""
    gc.disable()  # Until `run_async`: the imports leave nothing to collect.
    from deertrail.api.server import listen, serving
    from deertrail.cli.process import load_settings, run_async, stop_signal
    from deertrail.services.deps import running

    async def until_stopped() -> None:
        stop = stop_signal()
        async with running(load_settings("info"), worker=worker) as deps, serving(deps, listen(host, port)) as url:
            typer.echo(f"deertrail is at {url}", err=True)
            await stop.wait()

    run_async(until_stopped())


@commands.command()
def worker(
    metrics_port: Annotated[int | None, typer.Option(help="Serve /metrics, /healthz and /readyz on this port.")] = None,
    host: Host = "127.0.0.1",
) -> None:
    """Execute runs, without the API."""
    from contextlib import AsyncExitStack

    from deertrail.cli.process import load_settings, run_async, stop_signal
    from deertrail.services.deps import running

    async def until_stopped() -> None:
        stop = stop_signal()
        async with running(load_settings("info"), worker=True) as deps, AsyncExitStack() as stack:
            if metrics_port is not None:
                from deertrail.api.app import create_monitoring_app
                from deertrail.api.server import listen, serving

                url = await stack.enter_async_context(
                    serving(deps, listen(host, metrics_port), create_monitoring_app())
                )
                typer.echo(f"Metrics are at {url}/metrics", err=True)
            typer.echo("The worker is ready.", err=True)
            await stop.wait()

    run_async(until_stopped())


@commands.command()
def openapi() -> None:
    """Print the API's OpenAPI document."""
    import json

    from deertrail.api.app import create_app
    from deertrail.cli.process import load_settings

    typer.echo(json.dumps(create_app(load_settings()).openapi(), indent=2))
