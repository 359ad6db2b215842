"""One installation: a home folder, a database, and the real processes that a test starts on them."""

import json
import os
import re
import signal
import subprocess
import sys
import uuid
from contextlib import ExitStack
from pathlib import Path

from tests.kit.client import Client
from tests.kit.databases import fresh_database
from tests.kit.waiting import eventually

COMMAND = str(Path(sys.executable).with_name("deertrail"))
STORES = ("sqlite", "postgres", "mysql")


class Site:
    def __init__(self, folder, store="sqlite", env=None, **settings):
        """Settings are given as in `lease_seconds=2` or `limits__max_steps=5`."""
        self.folder, self.home, self.store = folder, folder / "home", store
        self._stack, self._token = ExitStack(), None
        settings = {"home": self.home} | settings
        if store != "sqlite" and "database_url" not in settings:
            settings["database_url"] = self._stack.enter_context(fresh_database(store))
        self.database_url = settings.get("database_url", f"sqlite:///{self.home}/deertrail.db")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(("DEERTRAIL_", "OPENAI_"))}
        self.env |= env or {}
        self.set(**settings)

    def set(self, **settings):
        """For the processes that are started from now on."""
        for name, value in settings.items():
            self.env[f"DEERTRAIL_{name.upper()}"] = json.dumps(value) if isinstance(value, list | dict) else str(value)

    def command(self, *words, input=None):
        return subprocess.run(
            [COMMAND, *map(str, words)],
            env=self.env,
            cwd=self.folder,
            input=input,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )

    def add_user(self, name, *flags):
        done = self.command("user", "add", name, *flags)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    @property
    def token(self):
        """That of the user `admin`."""
        self._token = self._token or self.add_user("admin", "--admin")
        return self._token

    def spawn(self, *words, ready, **options):
        """Returns the process, once its output matches `ready`; the match is its `greeting`."""
        log = self.folder / f"{words[0]}-{uuid.uuid4().hex[:8]}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                [COMMAND, *map(str, words)],
                env=self.env,
                cwd=self.folder,
                stdout=output,
                stderr=output,
                start_new_session=True,
                **options,
            )
        self._stack.callback(kill, process)

        def greeting():
            assert process.poll() is None, log.read_text()
            return re.search(ready, log.read_text())

        process.greeting = eventually(greeting, 90)
        return process

    def serve(self, *flags, port=0, **options):
        """Returns the admin's client. Its `process` is the server."""
        token = self.token
        process = self.spawn("serve", "--port", port, *flags, ready=r"http://[\d.]+:\d+(?=\s)", **options)
        client = self.client(process.greeting[0], token, "admin")
        client.process = process
        return client

    def worker(self, **options):
        return self.spawn("worker", ready="ready", **options)

    def client(self, url, token=None, user_id=None):
        return self._stack.enter_context(Client(url, token, user_id))

    def new_user(self, api, *flags):
        """The client of a new user, who has no grants."""
        name = f"user-{uuid.uuid4().hex[:8]}"
        return self.client(api.url, self.add_user(name, *flags), name)

    def log(self):
        return "".join(log.read_text() for log in sorted(self.folder.glob("*.log")))

    def close(self):
        self._stack.close()


def kill(process):
    """kill -9, with whatever the process started."""
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
