"""The remote API and the model, in a process of their own, made to cost as little as they can.

POST /add gives {"n": n + 1}. A chat completion whose prompt is "N" streams N tokens at once; with "N R" it streams
R tokens a second, each of which is the time at which it was sent.
"""

import asyncio
import json
import subprocess
import sys
import time
from contextlib import contextmanager

import httptools
import uvloop

HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: %s\r\n%s\r\n\r\n"


def chunk(delta, finish=None, **more):
    data = {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}], **more}
    return b"data: %s\n\n" % json.dumps(data).encode()


class Connection(asyncio.Protocol):
    def connection_made(self, transport):
        self.transport, self.parser, self.body = transport, httptools.HttpRequestParser(self), b""

    def data_received(self, data):
        self.parser.feed_data(data)

    def on_body(self, body):
        self.body += body

    def on_message_complete(self):
        request, self.body = json.loads(self.body), b""
        if "messages" in request:
            self.streaming = asyncio.create_task(self.stream(*map(int, request["messages"][-1]["content"].split())))
        else:
            reply = b'{"n":%d}' % (request["n"] + 1)
            self.transport.write(HEAD % (b"application/json", b"Content-Length: %d" % len(reply)) + reply)

    async def stream(self, tokens, per_second=None):
        self.transport.write(HEAD % (b"text/event-stream", b"Connection: close"))
        began = time.monotonic()
        for index in range(tokens):
            if per_second:
                await asyncio.sleep(began + (index + 1) / per_second - time.monotonic())
            self.transport.write(chunk({"content": f"{time.time():.4f} " if per_second else f"{index} "}))
        usage = {"prompt_tokens": 1, "completion_tokens": tokens, "total_tokens": tokens + 1}
        self.transport.write(chunk({}, "stop", usage=usage) + b"data: [DONE]\n\n")
        self.transport.close()


@contextmanager
def outside():
    """Gives its URL."""
    with subprocess.Popen([sys.executable, "-m", __name__], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.kill()


async def serve():
    server = await asyncio.get_running_loop().create_server(Connection, "127.0.0.1", 0, backlog=2048)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(serve())
