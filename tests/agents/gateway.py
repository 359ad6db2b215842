"""A scripted DeerFlow Gateway, with the real one's checks and traps. `script(run)` says what each run does."""

import json
import re
import threading
from contextlib import contextmanager, suppress
from urllib.parse import unquote, urlsplit
from uuid import uuid4

from tests.kit.model import QuietServer, StreamingHandler, text_of

TOKEN = "gateway-internal-token"
SHARED_AGENTS = {"lead_agent": None, "scribe": ["brief"]}
"""With the skills that each may use."""
SKILLS = {"brief": True, "charts": True, "retired": False}
STEPS_A_ROUND = 12
HOLD, HANG_UP = "hold", "hang up"


class Run:
    def __init__(self, thread, body):
        self.id, self.thread, self.body = str(uuid4()), thread, body
        self.frames = [("metadata", {"run_id": self.id, "thread_id": thread["id"]})]
        self.record = {"status": "success", "stop_reason": None, "total_input_tokens": 0, "total_output_tokens": 0}
        self.rounds = 0
        self.cancelled, self.going = threading.Event(), True
        for message in body["input"]["messages"]:
            kind = {"user": "human", "assistant": "ai"}.get(message["role"], message["role"])
            thread["messages"].append(
                {"type": kind, "id": message.get("id", uuid4().hex), "content": message["content"]}
            )
        self.prompt = text_of(thread["messages"][-1])
        self.send(thread["messages"][-1], "DynamicContextMiddleware.before_agent")

    def send(self, message, node="model"):
        self.frames.append(("messages", [message, {"langgraph_node": node}]))

    def store(self, message):
        self.thread["messages"].append(message := {"id": uuid4().hex} | message)
        return message

    def stream(self, *pieces):
        """The text of a model call that never finishes. Returns a sender of further chunks."""
        head = {"type": "AIMessageChunk", "id": f"lc_run--{uuid4()}", "content": "", "tool_call_chunks": []}
        self.send(head | {"additional_kwargs": {"reasoning_content": "hidden-thought"}})
        for piece in pieces:
            self.send(head | {"content": piece})
        return head

    def say(self, *pieces, call=None):
        head = self.stream(*pieces)
        if call:
            arguments = json.dumps(call["args"])
            for part in (
                {"name": call["name"], "id": call["id"], "args": ""},
                {"args": arguments[:4]},
                {"args": arguments[4:]},
            ):
                self.send(head | {"tool_call_chunks": [{"name": None, "id": None, "index": 0} | part]})
        usage = {"input_tokens": 100, "output_tokens": 50, "total_tokens": 150}
        self.send(head | {"usage_metadata": usage})
        self.send(head | {"chunk_position": "last"})
        self.count(100, 50)
        calls = [call] if call else []
        self.store(
            {"type": "ai", "id": head["id"], "content": "".join(pieces), "tool_calls": calls, "usage_metadata": usage}
        )

    def count(self, sent, made):
        self.record["total_input_tokens"] += sent
        self.record["total_output_tokens"] += made

    def tool(self, name, arguments, result, *pieces, verdict="success"):
        self.rounds += 1
        if self.rounds * STEPS_A_ROUND > self.body.get("config", {}).get("recursion_limit", 100):
            self.crash("GraphRecursionError", "Recursion limit reached without hitting a stop condition.")
        self.say(*pieces, call=(call := {"name": name, "args": arguments, "id": uuid4().hex}))
        fields = {"name": name, "tool_call_id": call["id"], "status": "success", "content": result}
        meta = {"additional_kwargs": {"deerflow_tool_meta": {"status": verdict}}}
        self.send(self.store({"type": "tool"} | fields | meta), "tools")

    def present(self, name, content):
        self.thread["files"][path := f"/mnt/user-data/outputs/{name}"] = content
        self.tool("present_files", {"filepaths": [path]}, "Successfully presented files")

    def retry(self):
        self.frames.append(("custom", {"type": "llm_retry", "attempt": 1, "max_attempts": 3, "reason": "transient"}))

    def apologise(self, detail):
        flags = {"deerflow_error_fallback": True, "error_reason": "transient", "error_detail": detail}
        self.send(self.store({"type": "ai", "content": "The provider is unavailable.", "additional_kwargs": flags}))
        self.record["status"] = "error"

    def crash(self, name, message):
        self.frames.append(("error", {"name": name, "message": message}))
        self.record["status"] = "error"
        raise StopIteration

    def hold(self):
        """The run goes no further until it is cancelled."""
        self.frames.append((HOLD, None))

    def hang_up(self):
        self.frames.append((HANG_UP, None))

    @contextmanager
    def gap(self, keep=0):
        """Of the frames made in the block, all but the first `keep` are lost."""
        start = len(self.frames) + keep
        yield
        lost = {"code": "stream_replay_gap", "run_id": self.id, "latest_available_event_id": f"0-{start}"}
        self.frames[start:] = [("gap", lost)]

    def begin(self, agents, script):
        agent = self.body["assistant_id"]
        if agent not in agents:
            self.crash("FileNotFoundError", f"Agent directory not found: /srv/deer-flow/agents/{agent}")
        slash = re.match(r"/([a-z0-9-]+)(\s|$)", self.prompt)
        if slash and not (SKILLS.get(slash[1]) and slash[1] in (agents[agent] or SKILLS)):
            self.send(self.store({"type": "ai", "content": f"Skill `/{slash[1]}` is not available for this agent."}))
        else:
            script(self)


class ScriptedGateway(QuietServer):
    def __init__(self):
        super().__init__(_Handler)
        self.reset()

    def reset(self):
        self.threads, self.runs, self.private_agents = {}, [], {}
        self.script = lambda run: run.say("ok")


class _Handler(StreamingHandler):
    def answer(self):
        body, headers = self.json_body(), self.headers
        if headers["X-DeerFlow-Internal-Token"] != TOKEN:
            return self.reply(401, {"detail": {"code": "not_authenticated", "message": "Authentication required"}})
        if self.command != "GET" and headers["Cookie"] != f"csrf_token={headers['X-CSRF-Token']}":
            return self.reply(403, {"detail": "CSRF token missing"})
        self.user = headers["X-DeerFlow-Owner-User-Id"] or "default"
        self.agents = SHARED_AGENTS | dict.fromkeys(self.server.private_agents.get(self.user, ()))
        route = [self.command, *unquote(urlsplit(self.path).path).split("/")[2:]]
        if route[1] == "threads" and route[2:]:
            thread = self.server.threads.get(route[2])
            if not thread or thread["owner"] != self.user or thread["deleted"]:
                return self.reply(404, {"detail": "Thread not found"})
            return self.in_thread(thread, [route[0], *route[3:]], body)
        return self.at_top(route, body)

    do_GET = do_POST = do_DELETE = answer  # noqa: N815

    def at_top(self, route, body):
        match route:
            case ["POST", "assistants", "search"]:
                found = [{"assistant_id": name, "name": name, "description": f"The {name}"} for name in self.agents]
                self.reply(200, found[body.get("offset", 0) :][: body.get("limit", 10)])
            case ["GET", "skills"]:
                self.reply(200, {"skills": [{"name": n, "description": n, "enabled": on} for n, on in SKILLS.items()]})
            case ["GET", "models"]:
                self.reply(200, {"models": [{"name": "main", "model": "gpt-4o"}, {"name": "own", "model": "own-7b"}]})
            case ["POST", "threads"]:
                thread = {"id": body["thread_id"], "owner": self.user, "messages": [], "files": {}, "deleted": False}
                self.server.threads[thread["id"]] = thread
                self.reply(200, {"thread_id": thread["id"]})
            case _:
                self.reply(403, {"detail": "Custom-agent management API is disabled."})

    def in_thread(self, thread, route, body):
        runs = {run.id: run for run in self.server.runs}
        match route:
            case ["POST", "runs", "stream"]:
                self.server.runs.append(run := Run(thread, body))
                with suppress(StopIteration):
                    run.begin(self.agents, self.server.script)
                self.play(run, 0)
            case ["GET", "runs", run, "join"]:
                self.play(runs[run], int(self.headers["Last-Event-ID"].partition("-")[2]) + 1)
            case ["GET", "runs", run]:
                self.reply(200, runs[run].record)
            case ["POST", "runs", run, "cancel"]:
                if runs[run].going:
                    runs[run].cancelled.set()
                self.reply(202 if runs[run].going else 409, b"")
            case ["GET", "state"]:
                self.reply(200, {"values": {"messages": thread["messages"], "artifacts": list(thread["files"])}})
            case ["GET", "artifacts", *path]:
                self.reply(200, thread["files"]["/" + "/".join(path)], {"Content-Type": "text/markdown; charset=utf-8"})
            case ["DELETE"]:
                thread["deleted"] = True
                self.reply(200, {"success": True})

    def play(self, run, start):
        self.begin_stream({"Content-Location": f"/api/threads/{run.thread['id']}/runs/{run.id}"})
        with suppress(ConnectionError):
            for index, (event, data) in enumerate(run.frames[start:], start):
                if event == HOLD:
                    self.wait_until(run.cancelled.is_set)
                    break
                if event != HANG_UP:
                    self.wfile.write(f"event: {event}\ndata: {json.dumps(data)}\nid: 0-{index}\n\n".encode())
                if event in ("gap", HANG_UP):
                    return
            run.going = False
            self.wfile.write(b": heartbeat\n\nevent: end\ndata: null\n\n")
