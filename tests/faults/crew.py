"""Keeps a number of workers alive, as a supervisor would. They are forked, so that starting one costs little."""

import multiprocessing
import subprocess
import threading
from multiprocessing.connection import wait

from tests.faults import rigs
from tests.kit.waiting import eventually

forks = multiprocessing.get_context("forkserver")
forks.set_forkserver_preload(["pytest", "httpx", "aiohttp.web", rigs.__name__])


def shared_count():
    return forks.RawValue("i", 0)


def is_frozen(process):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(process.pid)], capture_output=True, text=True, check=False)
    return state.stdout.strip().startswith("T")


class Crew:
    def __init__(self, site, *rigged, size=1, alone=True):
        """A worker that is `alone` does not wait for the lease of the one before it to lapse."""
        self.deaths = 0
        self._arguments = dict(site.env), site.folder / "workers.log", rigged, alone
        self._ready = [shared_count() for _ in range(size)]
        self._closing = threading.Event()
        self.workers = [self._start(place) for place in range(size)]
        self._supervisor = threading.Thread(target=self._supervise, daemon=True)
        self._supervisor.start()

    def ready(self):
        return [each for each, pid in zip(self.workers, self._ready, strict=True) if each.pid == pid.value]

    def wait_until_ready(self):
        eventually(lambda: len(self.ready()) == len(self.workers), 60)
        return self

    def _start(self, place):
        process = forks.Process(target=rigs.work, args=(*self._arguments, self._ready[place]))
        process.start()
        return process

    def _supervise(self):
        while not self._closing.is_set():
            ended = wait([each.sentinel for each in self.workers], 0.05)
            for place, process in enumerate(self.workers):
                if process.sentinel in ended:
                    process.join()
                    self.deaths += 1
                    self.workers[place] = self._start(place)

    def close(self):
        self._closing.set()
        self._supervisor.join()
        for process in self.workers:
            process.kill()
            process.join()
