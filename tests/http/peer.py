"""A loopback server that shows exactly what arrived, and can answer badly."""

import json
import threading
import time
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HANG_UP = b""


@dataclass
class Arrival:
    method: str
    target: str
    headers: Message
    content: bytes
    client_port: int

    @property
    def path(self):
        return self.target.partition("?")[0]


def reply(body=b"", status=200, type="application/json", **headers):
    """`body` is bytes, or else sent as JSON. In header names, `_` stands for `-`."""
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    fields = {"Content_Type": type, "Content_Length": len(content)} | headers
    head = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in fields.items() if value is not None)
    return f"HTTP/1.1 {status} X\r\n{head}\r\n".encode() + content


class Peer(ThreadingHTTPServer):
    """`script[path]` is the answer's bytes, a list of its pieces, or a function from the arrival to either."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}"
        self.arrivals, self.script, self.closing = [], {}, threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    @property
    def targets(self):
        return [arrival.target for arrival in self.arrivals]

    def handle_error(self, request, client_address):
        """Clients hang up on purpose in these tests."""

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _serve(self):
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        arrival = Arrival(self.command, self.path, self.headers, content, self.client_address[1])
        self.server.arrivals.append(arrival)
        answer = self.server.script.get(arrival.path, reply({}))
        answer = answer(arrival) if callable(answer) else answer
        if isinstance(pieces := answer, list):
            for piece in pieces:
                time.sleep(0.002)
                self.wfile.write(piece)
            answer = b"".join(pieces)
        else:
            self.wfile.write(answer)
        self.close_connection = answer == HANG_UP or b"Connection: close" in answer[:1000]

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = _serve  # noqa: N815
