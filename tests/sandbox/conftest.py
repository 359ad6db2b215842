import shutil

import pytest

from deertrail.connectors import Connectors
from deertrail.errors import WorkflowError
from deertrail.nodes.code import CodeJob, CodeRunner
from deertrail.settings import Settings
from tests.kit.needs import missing


class Box:
    """A real sandbox of one runtime, behind the port that nodes use."""

    def __init__(self, runtime, home):
        self.runtime = runtime
        self.home = home
        self.printed = []
        self.opened = []
        self.configure()

    def configure(self, **settings):
        self.opened.append(Connectors(Settings(**{"home": self.home, **settings})))

    def job(self, source, inputs=None, files=(), timeout_seconds=60, **rest):
        return CodeJob(source, inputs or {}, self.runtime, files, timeout_seconds, **rest)

    async def run(self, source, *args, on_print=None, **rest):
        runner = await self.opened[-1].use(CodeRunner)
        return await runner.run(self.job(source, *args, **rest), on_print or self.printed.append)

    async def value(self, source, *args, **rest):
        return (await self.run(source, *args, **rest)).value

    async def error(self, source, *args, **rest):
        with pytest.raises(WorkflowError) as caught:
            await self.run(source, *args, **rest)
        return caught.value

    async def check(self, source, **rest):
        return await (await self.opened[-1].use(CodeRunner)).check(self.job(source, **rest))

    async def problems(self, source, **rest):
        return [problem.message for problem in (await self.check(source, **rest)).problems]


def needing(runtime):
    if runtime == "cpython" and not shutil.which("bwrap"):
        missing("bubblewrap")
    return runtime


@pytest.fixture(params=["monty", "cpython"])
def runtime(request):
    return needing(request.param)


@pytest.fixture
async def boxes(tmp_path):
    made = []

    def make(runtime):
        made.append(Box(needing(runtime), tmp_path / "home"))
        return made[-1]

    yield make
    for box in made:
        for connectors in box.opened:
            await connectors.aclose()


@pytest.fixture
def box(boxes, runtime):
    return boxes(runtime)


@pytest.fixture
def monty(boxes):
    return boxes("monty")


@pytest.fixture
def cpython(boxes):
    return boxes("cpython")
