"""The graph that faults are tried on, a user who sees each of its runs through, and what must be true of them."""

import json
import time
import uuid
from collections import Counter
from dataclasses import dataclass, field

import httpx

from tests.kit.client import ENDINGS, body_of
from tests.kit.graphs import condition, flow, foreach, node, transform, when

PATIENCE_SECONDS = 120
WRITES = ("each[0]/child/book", "each[1]/child/book", "again[0]/draft", "again[1]/draft", "ship")
"""The paths of the requests that are not idempotent."""


def publish(api, remote):
    """Parallel branches, both loops, a child, a skipped branch and a question. Each request names its run and path."""
    call = api.http_nodes(remote)

    def post(id, path, value, **config):
        return call(id, url="/order", body={"json": {"run": "{{ run.id }}", "path": path, "value": value}}, **config)

    def echo(id):
        return f"{{{{ nodes.{id}.data.body.got.value }}}}"

    child = api.publish(flow([post("book", "{{ inputs.path }}", "{{ inputs.item }}")], output={"booked": echo("book")}))
    given = {"path": "each[{{ loops.each.index }}]/child/book", "item": "{{ loops.each.item | add(inputs.n) }}"}
    passes = {
        "variables": {"total": {"initial": 1, "next": echo("draft")}},
        "while": when("{{ loops.again.index }}", "lt", 1),
    }
    nodes = [
        post("quote", "quote", "{{ inputs.n }}", idempotent=True, retry={"maxAttempts": 10, "backoffSeconds": 0.1}),
        foreach(
            "each",
            [10, 20],
            [node("child", "subworkflow", versionId=child["id"], inputs=given)],
            collect="{{ nodes.child.data.booked }}",
        ),
        post("draft", "again[{{ loops.again.index }}]/draft", "{{ loops.again.vars.total | add(inputs.n) }}"),
        node("again", "loop", bodyEntry="draft", maxIterations=5, **passes),
        node("ask", "human_input", prompt="Ship it?"),
        condition("check", approved=when("{{ nodes.ask.data.values.word }}", "eq", "yes")),
        post("ship", "ship", "{{ nodes.ask.data.values.word }}"),
        transform("refuse"),
    ]
    routes = (
        "start quote each end",
        "start draft again.continue draft",
        "again.done end",
        "quote ask check.approved ship end",
        "check.else refuse end",
    )
    output = {
        "quoted": echo("quote"),
        "booked": "{{ nodes.each.data.results }}",
        "total": "{{ nodes.again.data.vars.total }}",
        "shipped": echo("ship"),
    }
    return api.publish(flow(nodes, *routes, output=output))


def right_output(n):
    return {"quoted": n, "booked": [n + 10, n + 20], "total": 1 + 2 * n, "shipped": "yes"}


@dataclass
class Order:
    """One run, as its user lives it: through a stream that is resumed whenever it breaks."""

    api: httpx.Client
    remote: object
    n: int
    answers_at_rest: bool = True
    """Whether the form is left until the run has parked."""
    cancel_at: int | None = None
    """The `seq` at which the user cancels."""
    hang_up_at: frozenset = frozenset()

    id: str = ""
    events: list = field(default_factory=list)
    reconnections: int = 0
    words: list = field(default_factory=list)
    """The path and the action of each answer about an uncertain effect."""

    def see_through(self, version):
        self._deadline = time.monotonic() + PATIENCE_SECONDS
        start = {"inputs": {"n": self.n}, "idempotencyKey": uuid.uuid4().hex}
        self.id = body_of(self._insist("POST", f"{version['workflowId']}/runs", json=start))["id"]
        self._read_stream()
        while not (self.events and self.events[-1]["type"] in ENDINGS):
            self._pause()
            self.reconnections += 1
            self._read_stream()
        return self

    def _pause(self):
        assert time.monotonic() < self._deadline, f"{self.id or 'A start'} is stuck after {self.events[-1:]}"
        time.sleep(0.1)

    def _insist(self, method, url, **request):
        """Asks again while the server is away, or says that the database is."""
        while True:
            try:
                if (response := self.api.request(method, url, **request)).status_code != 503:
                    return response
            except httpx.TransportError:
                pass
            self._pause()

    def _read_stream(self):
        resume = {"Last-Event-ID": str(self.events[-1]["seq"])} if self.events else {}
        try:
            with self.api.stream("GET", f"runs/{self.id}/stream", headers=resume, timeout=10) as response:
                assert response.status_code in (200, 503), f"{response.status_code}: {response.read()}"
                for line in response.iter_lines():
                    if line.startswith("data: "):
                        self.events.append(event := json.loads(line[6:]))
                        self._react(event)
                        if event["seq"] in self.hang_up_at:
                            return
        except httpx.TransportError:
            pass

    def _react(self, event):
        if event["seq"] == self.cancel_at:
            body_of(self._insist("POST", f"runs/{self.id}/cancel"))
        if event["type"] == "run.awaiting_input":
            answer = self._fill_form() if event["data"]["kind"] == "form" else self._look_into(event["path"])
            token = {"resumeToken": event["data"]["resumeToken"]}
            response = self._insist("POST", f"runs/{self.id}/resume", json=token | answer)
            assert response.status_code == 200 or (response.status_code == 409 and self.cancel_at), response.text

    def _fill_form(self):
        if self.answers_at_rest:
            body_of(self._insist("GET", f"runs/{self.id}", params={"wait": 30}))
        return {"values": {"word": "yes"}}

    def _look_into(self, path):
        """Checks the other system, as the question asks."""
        arrived = self.requests(path)
        self.words.append((path, "skip" if arrived else "retry"))
        return {"action": "skip", "values": {"body": {"got": arrived[0].json}}} if arrived else {"action": "retry"}

    def requests(self, path):
        return [each for each in self.remote.received if each.json["run"] == self.id and each.json["path"] == path]

    def check(self):
        run = self.api.read(f"runs/{self.id}")
        self._check_stream(run)
        self._check_nodes()
        self._check_requests(run)
        if run["status"] != "cancelled" or not self.cancel_at:
            assert (run["status"], run["output"]) == ("completed", right_output(self.n)), run
        return self

    def _check_stream(self, run):
        types = [event["type"] for event in self.events]
        assert [event["seq"] for event in self.events] == list(range(1, run["lastSeq"] + 1)), "A gap or a repeat"
        assert self.events == self.api.read(f"runs/{self.id}/events", limit=1000)["items"], "The log differs"
        assert [type for type in types if type in ENDINGS] == types[-1:] == [f"run.{run['status']}"], types
        assert types.count("run.started") <= 1, types
        if "run.cancel_requested" in types:
            assert not {"node.started", "run.completed"} & set(types[types.index("run.cancel_requested") :]), types

    def _check_nodes(self):
        finished, under_way = set(), set()
        for event in self.events:
            type, path = event["type"], event["path"]
            if type == "node.started":
                assert path not in finished | under_way, f"{path} ran again"
                under_way.add(path)
            elif type in ("node.completed", "node.skipped", "node.failed", "node.cancelled"):
                assert path not in finished, f"{path} ended again"
                under_way.discard(path)
                finished |= {path} if type in ("node.completed", "node.skipped") else set()
        assert not under_way, f"{under_way} never ended"

    def _check_requests(self, run):
        starts = Counter(event["path"] for event in self.events if event["type"] == "node.started")
        for path in ("quote", *WRITES):
            sent = len(self.requests(path))
            assert sent <= starts[path], f"{path} was sent with no start on record"
            assert sent or run["status"] != "completed", f"{path} was never sent"
            if path in WRITES:
                allowed = 1 + self.words.count((path, "retry"))
                assert starts[path] <= allowed, f"{path} was tried again without a person's word"
        assert len({each.headers["Idempotency-Key"] for each in self.requests("quote")}) <= 1
