"""The long part: many runs on three workers, through one fault after another. `python -m tests.faults.storm --help`."""

import argparse
import asyncio
import errno
import itertools
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from threading import Timer

from tests.faults import orders, rigs, servers
from tests.faults.crew import Crew, is_frozen
from tests.faults.orders import PATIENCE_SECONDS, WRITES, Order
from tests.faults.proxy import Proxy
from tests.kit.needs import missing
from tests.kit.remote import Remote
from tests.kit.site import STORES, Site, kill
from tests.kit.waiting import eventually

WORKERS = 3
USERS = 20
LEASE_SECONDS = 1.5
FREEZE_SECONDS = 1.8 * LEASE_SECONDS
MOST_SECONDS = 900
OWN_MOUNTS = ("unshare", "--map-root-user", "--mount")


class Faults:
    """An installation, and the things that can go wrong with it."""

    def __init__(self, stack, store, folder, rng):
        self._rng, self._frozen = rng, {}
        self._common = [self.kill_worker] * 4 + [self.freeze_worker, self.freeze_in_transaction, self.kill_server]
        settings = {"lease_seconds": LEASE_SECONDS}
        if store == "sqlite":
            self._disk = folder / "home"
            self._disk.mkdir()
            subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256m", "tmpfs", self._disk], check=True)
            stack.callback(subprocess.run, ["umount", "--lazy", self._disk], check=True)
            self._own = [self.fill_disk] * 2
        else:
            self._database = stack.enter_context(closing(servers.MariaDb() if store == "mysql" else servers.Postgres()))
            self._proxy = stack.enter_context(closing(Proxy(self._database.url)))
            settings["database_url"] = self._proxy.url
            self._own = [self.drop_connections, self.lose_replies, self.lose_replies, self.crash_database]
        self.site = stack.enter_context(closing(Site(folder, store, **settings)))
        [self._port] = servers.free_ports(1)
        self.api = self.site.serve("--no-worker", port=self._port)
        self._server = self.api.process
        self._crew = stack.enter_context(
            closing(Crew(self.site, (rigs.freeze_in_transaction,), size=WORKERS, alone=False))
        )
        self._crew.wait_until_ready()
        stack.callback(self.thaw_all)

    def shuffled(self):
        """Every kind comes once before any comes again."""
        deck = self._common + self._own
        kinds = list(dict.fromkeys(deck))
        yield from self._rng.sample(kinds, len(kinds))
        while True:
            yield from self._rng.sample(deck, len(deck))

    def kill_worker(self):
        worker = self._pick_worker()
        worker.kill()
        eventually(lambda: worker not in self._crew.workers)

    def freeze_worker(self):
        worker = self._pick_worker()
        os.kill(worker.pid, signal.SIGSTOP)
        self._thaw_later(worker)

    def freeze_in_transaction(self):
        worker = self._pick_worker()
        os.kill(worker.pid, rigs.FREEZE_SIGNAL)
        eventually(lambda: is_frozen(worker), 60)
        self._thaw_later(worker)

    def kill_server(self):
        kill(self._server)
        self._server = self.site.serve("--no-worker", port=self._port).process

    def drop_connections(self):
        self._proxy.drop()

    def lose_replies(self):
        self._proxy.replies_to_lose = 15
        eventually(lambda: not self._proxy.replies_to_lose)

    def crash_database(self):
        self._database.crash()
        self._database.start()

    def fill_disk(self):
        """SQLite reuses its log's space, so the disk stays full until a write has been refused."""
        filler, refusals = self._disk / "filler", self.site.log().count("database is not available")
        try:
            with filler.open("wb", buffering=0) as file:
                while True:
                    file.write(bytes(1024 * 1024))
        except OSError as full:
            if full.errno != errno.ENOSPC:
                raise
            eventually(lambda: time.sleep(0.2) or self.site.log().count("database is not available") > refusals, 60)
            time.sleep(self._rng.uniform(0, 1.5 * LEASE_SECONDS))
        finally:
            filler.unlink()

    def thaw_all(self):
        for timer in self._frozen.values():
            timer.join()

    def _pick_worker(self):
        def awake():
            return [each for each in self._crew.ready() if not (each in self._frozen and self._frozen[each].is_alive())]

        return self._rng.choice(eventually(awake, 60))

    def _thaw_later(self, worker):
        self._frozen[worker] = Timer(FREEZE_SECONDS, os.kill, (worker.pid, signal.SIGCONT))
        self._frozen[worker].start()


class Storm:
    """Users order for as long as faults come, and each fault waits for its share of the runs."""

    def __init__(self, faults, remote, options):
        self._faults, self._remote, self._options = faults, remote, options
        self._version = orders.publish(faults.api, remote)
        self._numbers, self._over = itertools.count(), False
        self._orders, self._made, self.violations = [], Counter(), []

    def blow(self):
        rng, began = random.Random(self._options.seed), time.monotonic()
        self._remote.script["/order"] = lambda _: asyncio.sleep(rng.uniform(0, 0.08))
        with ThreadPoolExecutor(USERS) as users, (self._faults.site.folder / "faults.txt").open("w") as timeline:
            try:
                for _ in range(USERS):
                    users.submit(self._keep_ordering)
                for fault in self._faults.shuffled():
                    time.sleep(rng.uniform(0.1, 0.5))
                    due = self._options.runs * self._made.total() / self._options.faults
                    eventually(lambda due=due: len(self._orders) >= due or self.violations, PATIENCE_SECONDS + 30)
                    if self._made.total() >= self._options.faults or self.violations:
                        break
                    assert time.monotonic() - began < MOST_SECONDS, "The storm is taking too long"
                    print(time.strftime("%X"), fault.__name__, file=timeline, flush=True)
                    fault()
                    self._made[fault.__name__] += 1
            finally:
                self._over = True
        self._faults.thaw_all()
        time.sleep(LEASE_SECONDS / 2)  # A worker that has just thawed gets its chance to do harm.
        seconds = round(time.monotonic() - began)
        for order in self._orders:
            self._noting_violations(order, order.check)
        self._noting_violations(None, self._check_the_whole)
        return self._figures() | {"seconds": seconds}

    def _keep_ordering(self):
        while not self._over:
            n = next(self._numbers)
            rng = random.Random(f"{self._options.seed}/{n}")
            cancel_at = rng.randint(1, 40) if rng.random() < 0.1 else None
            hang_ups = frozenset(rng.sample(range(1, 50), rng.randint(0, 2)))
            self._orders.append(
                order := Order(self._faults.api, self._remote, n, rng.random() < 0.5, cancel_at, hang_ups)
            )
            self._noting_violations(order, order.see_through, self._version)

    def _noting_violations(self, order, act, *arguments):
        try:
            act(*arguments)
        except Exception:  # noqa: BLE001 - all are reported at the end
            self.violations.append(f"{order and order.id}: {traceback.format_exc(-1)}")

    def _check_the_whole(self):
        listed, page = [], {"nextCursor": ""}
        while page["nextCursor"] is not None:
            after = {"cursor": page["nextCursor"]} if listed else {}
            page = self._faults.api.read(f"{self._version['workflowId']}/runs", limit=1000, **after)
            listed += [run["id"] for run in page["items"]]
        assert sorted(listed) == sorted(order.id for order in self._orders), "A start made no run, or two"
        assert "Traceback" not in self._faults.site.log(), "A process met a fault that it did not expect"

    def _figures(self):
        events = [event for order in self._orders for event in order.events]
        sent = Counter((each.json["run"], each.json["path"]) for each in self._remote.received)
        writes = [count for (_, path), count in sent.items() if path in WRITES]
        return {
            "runs": len(self._orders),
            "endings": Counter(order.events[-1]["type"] for order in self._orders if order.events),
            "faults": self._made.total(),
            "kinds": self._made,
            "recoveries": self._faults.site.log().count("Recovering a run"),
            "events": len(events),
            "reconnections": sum(order.reconnections for order in self._orders),
            "writes": sum(writes),
            "uncertain": Counter(action for order in self._orders for _, action in order.words),
            "writesRepeated": sum(writes) - len(writes),
            "violations": len(self.violations),
        }


def command(store, *options):
    """SQLite gets a small disk of its own to fill, which takes a private table of mounts."""
    if store == "sqlite" and (
        not shutil.which("unshare") or subprocess.run([*OWN_MOUNTS, "true"], check=False).returncode
    ):
        missing("A private mount (unshare)")
    wrapper = OWN_MOUNTS if store == "sqlite" else ()
    return [*wrapper, sys.executable, "-m", "tests.faults.storm", "--inside", store, *map(str, options)]


def _on_one_store(store, options):
    folder = Path(tempfile.mkdtemp(prefix="deertrail-storm-"))
    with ExitStack() as stack:
        remote = stack.enter_context(closing(Remote()))
        storm = Storm(Faults(stack, store, folder, random.Random(options.seed)), remote, options)
        print(json.dumps({"store": store, "seed": options.seed} | storm.blow()), flush=True)
    if storm.violations:
        sys.exit("\n".join([*storm.violations[:10], f"The logs are in {folder}."]))
    shutil.rmtree(folder)


def main():
    parser = argparse.ArgumentParser(description="Prints one line of figures for each database.")
    parser.add_argument("stores", nargs="*", default=STORES, help=f"any of {', '.join(STORES)}")
    parser.add_argument("--runs", type=int, default=1000, help="at least this many")
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--inside", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.inside:
        _on_one_store(options.inside, options)
        return
    if unknown := set(options.stores) - set(STORES):
        parser.error(f"There is no store {unknown.pop()}.")
    passed = ("--runs", options.runs, "--faults", options.faults, "--seed", options.seed)
    sys.exit(max(abs(subprocess.run(command(store, *passed), check=False).returncode) for store in options.stores))


if __name__ == "__main__":
    main()
