"""Servers that the suite starts on loopback for itself, and so may break."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx

from tests.kit.databases import run_sql
from tests.kit.needs import missing
from tests.kit.waiting import eventually


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def _program(name):
    """Debian keeps PostgreSQL's and MariaDB's servers off a user's PATH."""
    folders = [os.environ["PATH"], *map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"))[::-1]), "/usr/sbin"]
    return shutil.which(name, path=os.pathsep.join(folders)) or missing(f"The program {name}")


class Server:
    CRASH_SIGNAL = signal.SIGKILL

    def __init__(self, user=None):
        self.folder, self._process = Path(tempfile.mkdtemp(prefix="deertrail-faults-")), None
        self._options = {"cwd": self.folder, "user": user, "stderr": subprocess.STDOUT}
        if user:
            shutil.chown(self.folder, user)
        try:
            self._command = [*map(str, self._prepare())]
            self.start()
        except BaseException:
            self.close()
            raise

    def _run(self, *command):
        subprocess.run(command, check=True, stdout=subprocess.PIPE, **self._options)

    def start(self):
        log = self.folder / "server.log"
        with log.open("a") as output:
            self._process = subprocess.Popen(self._command, stdout=output, **self._options)

        def answers():
            assert self._process.poll() is None, log.read_text()
            with suppress(Exception):
                return self._probe()

        eventually(answers, 90)

    def crash(self):
        self._process.send_signal(self.CRASH_SIGNAL)
        self._process.wait()

    def close(self):
        if self._process:
            self.crash()
        shutil.rmtree(self.folder)


class Postgres(Server):
    CRASH_SIGNAL = signal.SIGQUIT  # Every backend exits at once, and the next start recovers from the log.

    def __init__(self):
        super().__init__("nobody" if os.geteuid() == 0 else None)

    def _prepare(self):
        [port] = free_ports(1)
        self.url = f"postgresql://postgres@127.0.0.1:{port}/postgres"
        self._run(_program("initdb"), "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "-N")
        return _program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "", "-N", 200

    def _probe(self):
        return run_sql(self.url, "SELECT 1")


class MariaDb(Server):
    def _prepare(self):
        [port] = free_ports(1)
        self.url = f"mysql://root@127.0.0.1:{port}/test"
        own = ["--no-defaults", f"--datadir={self.folder}/data", *(["--user=root"] if os.geteuid() == 0 else [])]
        self._run(_program("mariadb-install-db"), *own, "--auth-root-authentication-method=normal")
        return (
            _program("mariadbd"),
            *own,
            "--bind-address=127.0.0.1",
            f"--port={port}",
            f"--socket={self.folder}/socket",
        )

    def _probe(self):
        return run_sql(self.url, "SELECT 1")


class Seaweed(Server):
    """An S3-compatible store that checks signatures."""

    def _prepare(self):
        doors = [f"-{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
        ports = free_ports(len(doors))
        self.url = f"http://127.0.0.1:{ports[0]}"
        self.filer_url = f"http://127.0.0.1:{ports[6]}"
        self.keys = {"AWS_ACCESS_KEY_ID": "test-key", "AWS_SECRET_ACCESS_KEY": "test-secret"}
        self._options["env"] = self.keys | {"HOME": str(self.folder)}
        return (
            _program("weed"),
            *("server", "-s3", f"-dir={self.folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"),
            *("-master.peers=none", "-master.volumeSizeLimitMB=64", "-volume.max=20", "-s3.port.iceberg=0"),
            *(f"-{part}.localSocket={self.folder}/{part}.socket" for part in ("s3", "filer")),
            *(f"{door}={port}" for door, port in zip(doors, ports, strict=True)),
        )

    def _probe(self):
        """Writing through the filer makes the bucket, and shows that a volume is ready."""
        with httpx.Client(trust_env=False, verify=False) as client:
            written = client.put(f"{self.filer_url}/buckets/files/probe", content=bytes(4096))
            return written.is_success and client.get(f"{self.url}/status").is_success

    def names(self, prefix):
        listing = httpx.get(
            f"{self.filer_url}/buckets/files/{prefix}/", headers={"Accept": "application/json"}, trust_env=False
        )
        entries = listing.json()["Entries"] if listing.status_code != 404 else None
        return {Path(entry["FullPath"]).name for entry in entries or ()}
