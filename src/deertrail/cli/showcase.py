"""What `deertrail demo` does before it serves."""

import asyncio

from deertrail.cli.attending import attend, ending, save_file
from deertrail.cli.progress import choose_progress
from deertrail.cli.words import print_result, say
from deertrail.errors import WorkflowError
from deertrail.services.demo import Demo

_KINDS = {".docx": "Word report", ".xlsx": "Excel sheet"}
_NO_MODEL = (
    "The reviewed report is installed, and needs a model. "
    "Set OPENAI_BASE_URL, OPENAI_API_KEY and DEERTRAIL_MODEL, and start the demo again."
)


async def show_reports(demo: Demo, stop: asyncio.Event) -> str:
    """Gives the Studio's page for the last run that completed."""
    await demo.install_shop()
    page = "/"
    for example, needs_model in (("sales-report", False), ("reviewed-report", True)):
        try:
            if needs_model and not await demo.has_model():
                await demo.install_example(example)
                say(f"\n{_NO_MODEL}")
            elif not stop.is_set() and (run_id := await _show(demo, example, stop)):
                page = f"/runs/{run_id}"
        except WorkflowError as error:  # The Studio is the place to mend an example that was edited.
            say(f"The example {example} did not run. {error.message}")
    return page


async def _show(demo: Demo, example: str, stop: asyncio.Event) -> str | None:
    workflow = await demo.install_example(example)
    earlier = await demo.earlier_run(workflow)
    say(f"\n{workflow.name}{' (run earlier)' if earlier else ''}")
    run = earlier or await demo.start(workflow)
    ended = await attend(run, choose_progress(quiet=bool(earlier)), stop)
    say(ending(ended))
    if ended["status"] != "completed":
        return None
    for file in sorted(await run.files(), key=lambda each: not each["name"].endswith(".docx")):
        path = demo.folder / file["name"]
        if not (earlier and await asyncio.to_thread(path.exists)):
            path = await save_file(run, file, demo.folder)
        print_result(f"{_KINDS.get(path.suffix, 'File')}: {path}")
    return run.id
