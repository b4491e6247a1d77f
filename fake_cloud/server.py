"""HTTP for the stand-ins: requests, replies, routes and injected faults."""

import dataclasses
import http.server
import json
import logging
import re
import socket
import ssl
import threading
from collections.abc import Callable
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

Json = dict[str, Any]
# An HTTP status, "drop", "lose reply", "cut", "damage" or None.
Fault = int | str | None

OBJECTS = re.compile(r"(?:/upload|/download)?/storage/v1/b/([^/]+)/o(?:/([^/]+))?(/rewriteTo/.*)?")


@dataclasses.dataclass
class Request:
    method: str
    target: str
    headers: dict[str, str]
    body: bytes
    address: str  # of ours, at which it arrived
    account: str = ""  # whose token it carries

    def __post_init__(self) -> None:
        parts = urlsplit(self.target)
        self.path, self.query = parts.path, dict(parse_qsl(parts.query))
        match = OBJECTS.fullmatch(self.path)
        self.bucket = match[1] if match else None
        self.name = unquote(match[2]) if match and match[2] else self.query.get("name", "")
        if not match:
            self.kind = "other"
        elif self.method == "GET":
            self.kind = "list" if not match[2] else "download" if self.query.get("alt") == "media" else "find"
        elif "upload_id" in self.query:
            self.kind = "chunk" if self.body else "query"
        else:
            self.kind = "copy" if match[3] else "upload" if self.method == "POST" else self.method.lower()

    @property
    def json(self) -> Json:
        return json.loads(self.body or b"{}")


@dataclasses.dataclass
class Reply:
    status: int
    body: bytes = b""
    headers: dict[str, str] = dataclasses.field(default_factory=dict)


def json_reply(value: object, status: int = 200) -> Reply:
    return Reply(status, json.dumps(value).encode(), {"content-type": "application/json"})


def error_reply(code: int, message: str, **more: object) -> Reply:
    return json_reply({"error": {"code": code, "message": message} | more}, code)


class Refusal(Exception):
    def __init__(self, code: int, message: str, **more: object) -> None:
        self.reply = error_reply(code, message, **more)


# A method, a pattern for the path, and a function of the request and the pattern's groups.
Route = tuple[str, str, Callable[..., Json]]


def page_of(request: Request, key: str, items: list[Any]) -> Json:
    """Pages are short, so that a client which reads only the first is found out."""
    start = int(request.query.get("pageToken", 0))
    end = start + 2
    return ({key: items[start:end]} if items else {}) | ({"nextPageToken": str(end)} if end < len(items) else {})


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "Front"

    def do_GET(self) -> None:
        service = self.server.service
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {key.lower(): value for key, value in self.headers.items()}
        request = Request(self.command, self.path, headers, body, self.connection.getsockname()[0])
        fault = service.fault(request)
        if fault == "drop":
            return self.hang_up()
        if fault == "damage" and body:
            request.body = flip_a_bit(body)
        reply = error_reply(fault, "An injected fault.") if isinstance(fault, int) else service.answer(request)
        if fault == "lose reply":
            return self.hang_up()
        if fault == "damage" and not body:
            reply.body = flip_a_bit(reply.body)
        self.send_response(reply.status)
        for name, value in (reply.headers | {"content-length": str(len(reply.body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.body[: len(reply.body) // 2 if fault == "cut" else None])
        return self.hang_up() if fault == "cut" else None

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def hang_up(self) -> None:
        self.close_connection = True
        self.connection.shutdown(socket.SHUT_RDWR)

    def log_message(self, *args: object) -> None:
        pass


def flip_a_bit(body: bytes) -> bytes:
    middle = len(body) // 2
    return body[:middle] + bytes([body[middle] ^ 1]) + body[middle + 1 :]


class Front(http.server.ThreadingHTTPServer):
    request_queue_size = 64
    service: "Service"

    def handle_error(self, request: object, client_address: object) -> None:
        logging.getLogger(__name__).debug("a client went away", exc_info=True)


class Service:
    def __init__(self) -> None:
        self.fault: Callable[[Request], Fault] = lambda request: None
        self.requests: list[Request] = []  # those that were served
        self._fronts: list[Front] = []

    def answer(self, request: Request) -> Reply:
        raise NotImplementedError

    def listen(self, tls: ssl.SSLContext | None = None, address: str = "127.0.0.1") -> str:
        """Serves on one more port, and gives the host and port."""
        front = Front((address, 0), Handler)
        front.service = self
        if tls:
            front.socket = tls.wrap_socket(front.socket, server_side=True)
        self._fronts.append(front)
        threading.Thread(target=front.serve_forever, args=[0.03], daemon=True).start()
        return f"127.0.0.1:{front.server_port}"

    def close(self) -> None:
        for front in self._fronts:
            front.shutdown()
            front.server_close()
