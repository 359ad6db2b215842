import typer

from deertrail.cli.serving import Host, Port

commands = typer.Typer()


@commands.command()
def demo(host: Host = "127.0.0.1", port: Port = 8420) -> None:
    """Make a Word report from sample data, then serve the Studio."""
    from deertrail.api.server import listen, serving
    from deertrail.cli.process import load_settings, run_async, stop_signal
    from deertrail.cli.showcase import show_reports
    from deertrail.cli.words import print_result, say
    from deertrail.services.demo import open_demo
    from deertrail.services.deps import running
    from deertrail.services.identity import new_sign_in_link

    settings = load_settings()

    async def until_stopped() -> None:
        stop = stop_signal()
        with listen(host, port) as listener:
            async with running(settings, worker=True) as deps:
                installed = await open_demo(deps)
                page = await show_reports(installed, stop)
                if stop.is_set():
                    return
                async with serving(deps, listener) as url:
                    link = await new_sign_in_link(deps, installed.actor.id)
                    is_public = "public_url" in settings.auth.model_fields_set
                    base = str(settings.auth.public_url) if is_public else url.replace("//0.0.0.0:", "//127.0.0.1:")
                    say(f"\ndeertrail is at {url} until you press Ctrl-C.")
                    say(f"This link signs you in, once, within {settings.auth.link_minutes:g} minutes:")
                    print_result(link.url(base, page))
                    await stop.wait()

    run_async(until_stopped())
