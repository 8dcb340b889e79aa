"""The loopback HTTP server of a scripted model."""

import json
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from socketserver import TCPServer
from typing import Any
from uuid import uuid4

from everypath.testing.model_request import ModelRequest
from everypath.testing.replies import FOREVER, Reply

HOST = "127.0.0.1"

_USAGE = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
_POLL_INTERVAL = 0.02
_JOIN_TIMEOUT = 0.5


class ModelServer(TCPServer):
    """Serves from the moment it is made, each connection on a thread, until `close`."""

    request_queue_size = socket.SOMAXCONN

    def __init__(self, answer: Callable[[ModelRequest], Reply]) -> None:
        super().__init__((HOST, 0), _Handler)
        self.url = f"http://{HOST}:{self.server_address[1]}/v1"
        self.answer = answer
        self.closing = threading.Event()
        self._connections: dict[socket.socket, threading.Thread] = {}
        self._listener = threading.Thread(target=self.serve_forever, args=[_POLL_INTERVAL], daemon=True)
        self._listener.start()

    def close(self) -> None:
        self.shutdown()
        self._listener.join()
        self.server_close()
        self.closing.set()
        connections = self._connections.copy()
        for connection in connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        for thread in connections.values():
            thread.join(_JOIN_TIMEOUT)  # only a function of the script can hold it up

    def process_request(self, request: Any, client_address: Any) -> None:
        def serve() -> None:
            try:
                with request, suppress(OSError):  # Codex hangs up whenever a turn is cut short
                    self.finish_request(request, client_address)
            finally:
                del self._connections[request]

        thread = self._connections[request] = threading.Thread(target=serve, daemon=True)
        thread.start()


class _Handler(BaseHTTPRequestHandler):
    server: ModelServer
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        length = int(self.headers.get("content-length", 0))
        body = self.rfile.read(length)
        if len(body) < length:  # Codex hung up
            return
        if self.path != "/v1/responses":
            self._refuse(404, f"the scripted model does not serve {self.path}")
            return
        reply = self.server.answer(ModelRequest(self.headers.get("thread-id"), json.loads(body)))
        if reply.http_error:
            self._refuse(*reply.http_error)
        else:
            self._stream(reply)

    def log_message(self, format: str, *args: Any) -> None:
        """Keep standard error quiet."""

    def _begin(self, status: int, content_type: str) -> None:
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.end_headers()

    def _refuse(self, status: int, message: str) -> None:
        self._begin(status, "application/json")
        self.wfile.write(json.dumps({"error": {"message": message}}).encode())

    def _stream(self, reply: Reply) -> None:
        response = {"id": f"resp_{uuid4().hex}"}
        self._begin(200, "text/event-stream")
        self._send({"type": "response.created", "response": response})
        for step in reply.steps():
            if isinstance(step, dict):
                self._send(step)
                if step["type"] == "response.failed":
                    return
            elif step == FOREVER:
                self.rfile.read()  # until either side hangs up
                return
            elif self.server.closing.wait(step):
                return
        self._send({"type": "response.completed", "response": response | {"usage": _USAGE}})

    def _send(self, event: dict[str, Any]) -> None:
        self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())
