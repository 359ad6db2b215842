"""A scripted chat model: an OpenAI-compatible server on loopback that streams what `script(request)` yields.

A script yields text pieces, the steps below, a `threading.Event` to wait for, or a dict to send as a raw frame.
"""

import json
import select
import socket
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4


@dataclass
class Reasoning:
    text: str


@dataclass
class ToolCall:
    name: str
    arguments: dict | str = field(default_factory=dict)
    id: str = field(default_factory=lambda: f"call_{uuid4().hex[:8]}")


@dataclass
class Status:
    """As the first step, answers with this HTTP status in place of a stream."""

    code: int
    message: str = "scripted failure"
    headers: dict = field(default_factory=dict)


@dataclass
class Finish:
    """The finish reason. By default it is `stop`, or `tool_calls` after a tool call."""

    reason: str


@dataclass
class Usage:
    """The tokens to report. By default, 100 in and 50 out."""

    input: int = 100
    output: int = 50


@dataclass
class Delay:
    seconds: float


@dataclass
class Cut:
    """Closes the connection in the middle of the reply."""


def text_of(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(block.get("text", "") for block in content)


@dataclass
class ModelRequest:
    body: dict
    headers: dict
    path: str
    closed: threading.Event = field(default_factory=threading.Event)
    """Set if the client hung up before the reply was complete."""

    @property
    def messages(self):
        return self.body["messages"]

    def texts(self, role):
        return [text_of(message) for message in self.messages if message["role"] == role]

    @property
    def prompt(self):
        return "\n".join(self.texts("user"))

    @property
    def system(self):
        return "\n".join(self.texts("system"))

    @property
    def tool_results(self):
        return self.texts("tool")

    @property
    def tools(self):
        return [tool["function"]["name"] for tool in self.body.get("tools", [])]


class QuietServer(ThreadingHTTPServer):
    """Serves on a free loopback port from the moment it is made."""

    daemon_threads = True
    request_queue_size = 512

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class StreamingHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def json_body(self):
        return json.loads(self.rfile.read(int(self.headers.get("Content-Length") or 0)) or "null")

    def reply(self, status, body, headers=None):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.begin(status, {"Content-Type": "application/json", "Content-Length": len(content)} | (headers or {}))
        self.wfile.write(content)

    def begin_stream(self, headers=None):
        self.begin(200, {"Content-Type": "text/event-stream", "Connection": "close"} | (headers or {}))

    def begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def wait_until(self, ready):
        """Raises ConnectionError as soon as the client hangs up."""
        while not ready():
            if select.select([self.connection], [], [], 0.01)[0] and not self.connection.recv(1, socket.MSG_PEEK):
                raise ConnectionAbortedError

    def log_message(self, *args):
        pass


class ScriptedModel(QuietServer):
    """`url` is what OPENAI_BASE_URL takes."""

    def __init__(self):
        super().__init__(_Handler)
        self.url = f"{self.origin}/v1"
        self.reset()

    def reset(self):
        """Forgets the requests and the script. Replies that are still waiting go on to their end."""
        self.requests = []
        self.script = lambda request: ["ok"]

    @property
    def prompts(self):
        return [request.prompt for request in self.requests]

    def answer(self, *replies):
        """Scripts one reply a request, in order; the last one repeats. A reply is a step or a list of steps."""
        waiting = list(replies)

        def script(request):
            reply = waiting.pop(0) if len(waiting) > 1 else waiting[0]
            return reply if isinstance(reply, list) else [reply]

        self.script = script

    def close(self):
        self.reset()
        super().close()


class _Handler(StreamingHandler):
    def do_POST(self):
        try:
            body = self.json_body()
        except ValueError:  # The sender was killed halfway through its request.
            return
        request = ModelRequest(body, {name.lower(): value for name, value in self.headers.items()}, self.path)
        self.requests, self.started = self.server.requests, False
        self.head = {"id": uuid4().hex, "object": "chat.completion.chunk", "created": 0, "model": body["model"]}
        self.requests.append(request)
        try:
            self.play(self.server.script(request))
        except ConnectionError:
            self.close_connection = True
            request.closed.set()

    def play(self, steps):
        finish, usage, calls = None, Usage(), 0
        for step in steps:
            match step:
                case Status():
                    return self.reply(step.code, {"error": {"message": step.message}}, step.headers)
                case Cut():
                    self.close_connection = True
                    return None
                case Finish():
                    finish = step.reason
                case Usage():
                    usage = step
                case ToolCall():
                    self.call_tool(step, calls)
                    calls += 1
                case _:
                    self.take(step)
        self.delta({}, finish or ("tool_calls" if calls else "stop"))
        tokens = {"prompt_tokens": usage.input, "completion_tokens": usage.output}
        self.frame({"choices": [], "usage": tokens | {"total_tokens": usage.input + usage.output}})
        self.wfile.write(b"data: [DONE]\n\n")
        return None

    def take(self, step):
        match step:
            case str():
                self.delta({"role": "assistant", "content": step})
            case Reasoning():
                self.delta({"role": "assistant", "reasoning_content": step.text})
            case dict():
                self.frame(step)
            case Delay():
                end = time.monotonic() + step.seconds
                self.pause(lambda: time.monotonic() >= end)
            case threading.Event():
                self.pause(step.is_set)
            case _:
                raise TypeError(f"not a step: {step!r}")

    def pause(self, ready):
        self.wait_until(lambda: ready() or self.server.requests is not self.requests)

    def call_tool(self, call, index):
        arguments = call.arguments if isinstance(call.arguments, str) else json.dumps(call.arguments)
        opening = {"index": index, "id": call.id, "type": "function", "function": {"name": call.name, "arguments": ""}}
        self.delta({"role": "assistant", "tool_calls": [opening]})
        half = len(arguments) // 2
        for piece in (arguments[:half], arguments[half:]):
            self.delta({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})

    def delta(self, delta, finish=None):
        self.frame({"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})

    def frame(self, fields):
        if not self.started:
            self.started = True
            self.begin_stream()
        self.wfile.write(f"data: {json.dumps(self.head | fields)}\n\n".encode())
