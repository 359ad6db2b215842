import shutil
import socket
import subprocess
from contextlib import closing

import pytest

from tests.kit.needs import missing
from tests.kit.site import kill
from tests.kit.waiting import eventually


class Temporal:
    """The real server, on loopback. Its state is in a file, which outlasts a restart."""

    def __init__(self, folder):
        self._program = shutil.which("temporal") or missing("Temporal's command line")
        self._folder, self._process = folder, None
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self._port = probe.getsockname()[1]
        self.address = f"127.0.0.1:{self._port}"

    def start(self, state="state.db"):
        where = ["--ip", "127.0.0.1", "--port", str(self._port), "--db-filename", self._folder / state]
        with (self._folder / "log.txt").open("a") as log:
            self._process = subprocess.Popen(
                [self._program, "server", "start-dev", "--headless", *where],
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        eventually(lambda: self.ask("operator", "namespace", "describe", "--namespace", "default"), 90)

    def ask(self, *words):
        command = [self._program, *words, "--address", self.address, "--output", "json"]
        return subprocess.run(command, capture_output=True, text=True, timeout=60, check=False).stdout

    def close(self):
        if self._process:
            kill(self._process)


@pytest.fixture(scope="module")
def temporal(tmp_path_factory):
    with closing(Temporal(tmp_path_factory.mktemp("temporal"))) as server:
        server.start()
        yield server


@pytest.fixture
def own_temporal(tmp_path):
    """Not yet started."""
    with closing(Temporal(tmp_path)) as server:
        yield server
