"""The HTTP API, as tests use it. Relative URLs are under /api/workflows."""

import json
import time
import uuid

import httpx

from tests.kit.graphs import node

ENDINGS = ("run.completed", "run.failed", "run.cancelled")


def body_of(response, status=None):
    assert response.status_code == status if status else response.is_success, f"{response.status_code}: {response.text}"
    return response.json() if response.content else None


class Client(httpx.Client):
    def __init__(self, url, token=None, user_id=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        super().__init__(base_url=url, headers=headers, timeout=90, trust_env=False, verify=False)
        self.url, self.token, self.user_id = url, token, user_id

    def build_request(self, method, url, **request):
        """A URL that does not start with / is under /api/workflows, and an empty one is that route itself."""
        path = str(url)
        if not path.startswith(("/", "http")):
            path = f"/api/workflows/{path}".removesuffix("/")
        return super().build_request(method, path, **request)

    def read(self, url, **params):
        return body_of(self.get(url, params=params or None))

    def act(self, url, **body):
        return body_of(self.post(url, json=body))

    def create(self, graph, name="test"):
        """Returns the workflow's id."""
        return self.act("", name=name, graph=graph)["id"]

    def issues(self, graph):
        return self.act(f"{self.create({})}/validate", graph=graph)["issues"]

    def publish(self, graph):
        """Returns the version, which has `id` and `workflowId`."""
        return self.act(f"{self.create(graph)}/publish")

    def start(self, graph, **inputs):
        """`graph` may be a version that was published before."""
        version = graph if "workflowId" in graph else self.publish(graph)
        return self.act(f"{version['workflowId']}/runs", inputs=inputs)

    def rest(self, run):
        """The run, once it has ended or awaits input."""
        return self.read(f"runs/{run['id']}", wait=60)

    def result(self, run):
        run = self.rest(run)
        assert run["status"] == "completed", run
        return run["output"]

    def run(self, graph, **inputs):
        return self.rest(self.start(graph, **inputs))

    def output(self, graph, **inputs):
        return self.result(self.start(graph, **inputs))

    def error(self, graph, **inputs):
        run = self.run(graph, **inputs)
        assert run["status"] == "failed", run
        return run["error"]

    def answer(self, run, question, action=None, **values):
        sent = {"resumeToken": question["resumeToken"], "action": action, "values": values}
        return self.post(f"runs/{run['id']}/resume", json=sent)

    def follow(self, run, **request):
        """Yields events from the stream as they come."""
        give_up = time.monotonic() + 90
        with self.stream("GET", f"runs/{run['id']}/stream", **request) as response:
            assert response.status_code == 200, response.read()
            for line in response.iter_lines():
                assert time.monotonic() < give_up
                if line.startswith("data: "):
                    yield json.loads(line[6:])

    def events(self, run, type=None):
        """A run's events to its end, which have no gap and exactly one ending."""
        events = list(self.follow(run))
        assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
        assert [event["type"] in ENDINGS for event in events] == [False] * (len(events) - 1) + [True]
        return [event for event in events if type in (None, event["type"])]

    def paths(self, run, type="node.completed"):
        return [event["path"] for event in self.events(run, type)]

    def nodes(self, run):
        """The last attempt at each path."""
        return {each["path"]: each for each in self.read(f"runs/{run['id']}/nodes")["items"]}

    def files(self, run):
        """The bytes of each artifact, by name."""
        listed = self.read(f"runs/{run['id']}/artifacts")["items"]
        return {each["name"]: self.get(f"runs/{run['id']}/artifacts/{each['artifactId']}").content for each in listed}

    def upload(self, name, content, mime_type="application/octet-stream"):
        return body_of(self.post("files", files={"file": (name, content, mime_type)}), 201)

    def add_source(self, **fields):
        return self.act("data-sources", **{"name": uuid.uuid4().hex} | fields)["id"]

    def http_nodes(self, remote):
        """Returns `call(id, method="POST", **config)`, which makes an http node for the remote's path /<id>."""
        methods = ["GET", "POST", "PUT", "PATCH", "DELETE"]
        source = self.add_source(kind="http", baseUrl=remote.url, allowedMethods=methods, allowPrivateNetwork=True)

        def call(id, method="POST", **config):
            return node(id, "http", **{"dataSourceId": source, "method": method, "url": f"/{id}"} | config)

        return call
