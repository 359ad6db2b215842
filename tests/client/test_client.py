import random
import socket
import socketserver
import subprocess
import sys
import threading
import uuid
from contextlib import contextmanager, suppress
from datetime import date
from decimal import Decimal

import httpx
import pytest

import deertrail
from deertrail import Code, WorkflowError
from tests.kit.graphs import flow, foreach, transform
from tests.kit.site import kill


@contextmanager
def refused(code, words=""):
    with pytest.raises(WorkflowError, match=words or None) as caught:
        yield
    assert caught.value.code == code


@contextmanager
def unreliable(url, allowance):
    """A relay that cuts each connection after `allowance()` bytes of replies."""

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", httpx.URL(url).port)) as server, suppress(OSError):
                threading.Thread(target=self.forward, args=[server], daemon=True).start()
                left = allowance()
                while left > 0 and (data := server.recv(65536)):
                    self.request.sendall(data[:left])
                    left -= len(data)
                self.request.shutdown(socket.SHUT_RDWR)

        def forward(self, server):
            with suppress(OSError):
                while data := self.request.recv(65536):
                    server.sendall(data)
                server.shutdown(socket.SHUT_RDWR)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        relay.daemon_threads = True
        threading.Thread(target=relay.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{relay.server_address[1]}"
        finally:
            relay.shutdown()


def test_the_client_is_light_to_import():
    heavy = {"fastapi", "starlette", "sqlalchemy", "pydantic", "deertrail.engine"}
    code = f"import sys, deertrail; deertrail.Client; print({heavy} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_every_public_name_exists():
    assert [getattr(deertrail, name).__name__ for name in deertrail.__all__] == deertrail.__all__


def test_from_a_graph_to_its_file(client, approval, tmp_path):
    name = f"采购 {uuid.uuid4()}"
    assert client.publish(client.create(approval, name)).version_number == 1
    run = client.wait(client.start(name, {"n": 2**70}))
    assert run.questions[0].prompt == f"Buy {2**70}?"
    with refused(Code.STATE_CONFLICT, "awaiting_input"):
        run.result()
    with refused(Code.INPUT_INVALID, "count"):
        client.answer(run, values={"count": "many"})
    assert client.wait(client.answer(run, values={"count": 3})).result() == {"n": 2**70, "count": 3}
    [file] = client.files(run)
    paths = [client.download(run, file, tmp_path / "new") for _ in range(2)]
    assert [(path.name, path.read_text().strip()) for path in paths] == [
        ("结果.md", "3 bought"),
        ("结果-2.md", "3 bought"),
    ]
    assert client.download(run, file.to_json() | {"name": "../up"}, tmp_path).parent == tmp_path
    with refused(Code.NOT_FOUND):
        client.download(run, {"artifactId": "art_none", "name": "x"}, tmp_path / "none")
    assert not any((tmp_path / "none").iterdir())


def test_a_stale_record_neither_saves_nor_publishes(client):
    stale = client.create(flow())
    saved = client.save(stale, flow(output={"a": 1}))
    for call in (lambda: client.save(stale, flow()), lambda: client.publish(stale)):
        with refused(Code.DRAFT_CONFLICT):
            call()
    assert client.wait(client.start(client.publish(saved))).result() == {"a": 1}


def test_python_values_become_json_or_are_refused(client, reading, tmp_path):
    echo = client.publish(client.create(flow(output="{{ inputs }}")))
    run = client.wait(client.start(echo, {"day": date(2025, 1, 2), "sum": Decimal("1.10"), "pair": (1, 2)}))
    assert run.output == {"day": "2025-01-02", "sum": "1.10", "pair": [1, 2]}
    for wrong in ({"x": float("nan")}, {"x": {1}}, [1], {"x": tmp_path / "absent"}):
        with refused(Code.INPUT_INVALID):
            client.start(echo, wrong)
    (path := tmp_path / "a.txt").write_text("hello")
    assert client.wait(client.start(client.create(reading), {"doc": path}, draft=True)).output["text"] == "hello"


def test_a_failed_run_raises_its_error(client):
    run = client.wait(client.start(client.create(flow([transform("t", a="{{ inputs.no }}")])), draft=True))
    with refused(Code.REFERENCE_MISSING):
        run.result()
    assert client.retry(run).retry_of_run_id == run.id


def test_events_come_once_each_wherever_the_line_is_cut(api):
    run = api.run(flow([foreach("each", list(range(40)), [transform("t", a="换\u2028行")])]))
    chance, cuts = random.Random(7), []

    def allowance():
        cuts.append(chance.randrange(1500, 9000))
        return cuts[-1]

    with unreliable(api.url, allowance) as url, deertrail.Client(url, api.token, trust_env=False) as client:
        events = [event.to_json() for event in client.events(run["id"])]
        assert events == api.read(f"runs/{run['id']}/events")["items"]
        assert len(cuts) > 3
        assert list(client.events(run["id"], after=len(events))) == []


def test_a_start_whose_reply_is_lost_makes_one_run(api, client):
    version = client.publish(client.create(flow()))
    allowances = iter([10**6, 1, 1, 10**6])
    with unreliable(api.url, allowances.__next__) as url:
        with deertrail.Client(url, api.token, trust_env=False, headers={"Connection": "close"}) as shaky:
            shaky.workflow(version.workflow_id)
            run = shaky.start(version)
        assert next(allowances, None) is None
    assert [each.id for each in client.runs(version.workflow_id)] == [run.id]


def test_a_stream_outlives_its_server(new_site):
    site = new_site()
    api = site.serve("--no-worker")
    with deertrail.Client(api.url, api.token, trust_env=False) as client:
        run = client.start(client.create(flow(output={"a": 1})), draft=True)
        with pytest.raises(TimeoutError, match="queued"):
            client.wait(run, timeout=0.1)
        events = client.events(run)
        seen = [next(events)]
        kill(api.process)
        (restart := threading.Thread(target=site.serve, kwargs={"port": httpx.URL(api.url).port})).start()
        seen += events
        restart.join()
    assert [event.seq for event in seen] == list(range(1, len(seen) + 1))
    assert seen[-1].type == "run.completed"


def test_mistakes_are_named(api, client):
    with refused(Code.INPUT_INVALID, "scheme"):
        deertrail.Client(api.url.removeprefix("http://"))
    with refused(Code.UNAUTHENTICATED, "DEERTRAIL_TOKEN"), deertrail.Client(api.url, "", trust_env=False) as nobody:
        nobody.workflow("wf_1")
    with refused(Code.NOT_FOUND):
        client.get_run("../inbox")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        away = deertrail.Client(f"http://127.0.0.1:{deaf.getsockname()[1]}", "", trust_env=False)
        with away, refused(Code.UNAVAILABLE, "cannot be reached"):
            away.workflow("wf_1")
    name = uuid.uuid4().hex
    for _ in range(2):
        client.create(flow(), name)
    with refused(Code.INPUT_INVALID, "2 workflows are named"):
        client.start(name)
