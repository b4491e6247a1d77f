"""A stand-in for Cloud Storage: gcp-storage-emulator behind a front that adds what it lacks.

The front adds generation preconditions, paged listings, Google's rules for resumed uploads, access tokens, the metadata
server, and faults. The real gcloud accepts it too.
"""

import dataclasses
import http.client
import http.server
import itertools
import json
import logging
import re
import socket
import threading
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from gcp_storage_emulator.server import create_server

BUCKET = "test-bucket"
PAGE_SIZE = 7
OBJECTS = re.compile(r"(?:/upload|/download)?/storage/v1/b/([^/]+)/o(?:/([^/]+))?(/rewriteTo/.*)?")


@dataclasses.dataclass
class Request:
    method: str
    target: str
    headers: dict
    body: bytes

    def __post_init__(self):
        parts = urlsplit(self.target)
        self.path, self.query = parts.path, dict(parse_qsl(parts.query))
        match = OBJECTS.fullmatch(self.path)
        self.bucket = match and match[1]
        self.name = unquote(match[2]) if match and match[2] else self.query.get("name", "")
        if not match:
            self.kind = "other"
        elif self.method == "GET":
            self.kind = "list" if not match[2] else "download" if self.query.get("alt") == "media" else "find"
        elif "upload_id" in self.query:
            self.kind = "chunk" if self.body else "query"
        else:
            self.kind = "copy" if match[3] else "upload" if self.method == "POST" else self.method.lower()


@dataclasses.dataclass
class Reply:
    status: int
    body: bytes = b""
    headers: dict = dataclasses.field(default_factory=dict)


def json_reply(value, status=200):
    return Reply(status, json.dumps(value).encode(), {"content-type": "application/json"})


def error_reply(status, message):
    return json_reply({"error": {"code": status, "message": message}}, status)


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        storage = self.server.storage
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, {key.lower(): value for key, value in self.headers.items()}, body)
        fault = storage.fault(request)
        if fault == "drop":
            return self.hang_up()
        if fault == "damage" and body:
            request.body = flip_a_bit(body)
        reply = error_reply(fault, "An injected fault.") if isinstance(fault, int) else storage.answer(request)
        if fault == "lose reply":
            return self.hang_up()
        if fault == "damage" and not body:
            reply.body = flip_a_bit(reply.body)
        self.send_response(reply.status)
        for name, value in (reply.headers | {"content-length": len(reply.body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(reply.body[: len(reply.body) // 2 if fault == "cut" else None])
        return self.hang_up() if fault == "cut" else None

    do_POST = do_PUT = do_DELETE = do_GET

    def hang_up(self):
        self.close_connection = True
        self.connection.shutdown(socket.SHUT_RDWR)

    def log_message(self, *args):
        pass


def flip_a_bit(body):
    middle = len(body) // 2
    return body[:middle] + bytes([body[middle] ^ 1]) + body[middle + 1 :]


class Front(http.server.ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, request, client_address):
        logging.getLogger(__name__).debug("a client went away", exc_info=True)


class FakeStorage:
    def __init__(self):
        # Gives a request's fault: an HTTP status, "drop", "lose reply", "cut", "damage" or None.
        self.fault = lambda request: None
        self.requests = []  # those that were served
        self.phantoms = []  # names to list that the emulator cannot store
        self.authorize = lambda request: None  # gives the status of a refusal
        self.tokens = {}  # by the path that hands each out
        self._uploads = {}  # by id: the bytes so far, or the final reply
        self._lock = threading.RLock()
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        logging.getLogger("gcp_storage_emulator").setLevel(logging.CRITICAL)
        self._emulator = create_server("127.0.0.1", self._port, in_memory=True, default_bucket=BUCKET)
        self._emulator.start()
        self._fronts = []
        self.host = self.listen()
        self.url = f"http://{self.host}"
        # Kept copies of deleted objects slow the emulator down.
        policy = json.dumps({"softDeletePolicy": {"retentionDurationSeconds": "0"}})
        self._forward("PATCH", f"/storage/v1/b/{BUCKET}", policy, {"content-type": "application/json"})

    def listen(self, tls=None):
        """Serves on one more port, and gives the host and port."""
        front = Front(("127.0.0.1", 0), Handler)
        front.storage = self
        if tls:
            front.socket = tls.wrap_socket(front.socket, server_side=True)
        self._fronts.append(front)
        threading.Thread(target=front.serve_forever, args=[0.01], daemon=True).start()
        return f"127.0.0.1:{front.server_port}"

    def close(self):
        for front in self._fronts:
            front.shutdown()
            front.server_close()
        threading.Thread(target=self._emulator.stop, daemon=True).start()  # it takes half a second to notice

    def put(self, name, content, **metadata):
        headers = {"content-type": "application/json"}
        started = self._forward(
            "POST",
            f"/upload/storage/v1/b/{BUCKET}/o?uploadType=resumable",
            json.dumps({"name": name} | metadata),
            headers,
        )
        assert self._forward("PUT", started.headers["location"].removeprefix(self.url), content).status == 200

    def get(self, name):
        reply = self._forward("GET", f"/storage/v1/b/{BUCKET}/o/{quote(name, safe='')}?alt=media")
        return reply.body if reply.status == 200 else None

    def delete(self, name):
        assert self._forward("DELETE", f"/storage/v1/b/{BUCKET}/o/{quote(name, safe='')}").status == 200

    def names(self, prefix=""):
        listing = json.loads(self._forward("GET", f"/storage/v1/b/{BUCKET}/o?prefix={quote(prefix)}").body)
        return [item["name"] for item in listing["items"]]

    def served(self, *kinds):
        return [request for request in self.requests if request.kind in kinds]

    def forget_uploads(self):
        self._uploads.clear()

    def answer(self, request):
        with self._lock:
            self.requests.append(request)
            if request.path.startswith(("/computeMetadata/", "/token")):
                return self._answer_about_identity(request)
            if status := self.authorize(request):
                return error_reply(status, "The caller does not have access.")
            if request.bucket not in (None, BUCKET):
                return error_reply(404, "The specified bucket does not exist.")
            if request.kind == "list":
                return self._answer_list(request)
            if request.kind in ("chunk", "query"):
                return self._answer_chunk(request)
            return self._answer_about_object(request) if request.bucket else self._pass_on(request)

    def _forward(self, method, target, body=None, headers=None):
        connection = http.client.HTTPConnection("127.0.0.1", self._port)
        connection.request(method, target, body, (headers or {}) | {"host": self.host})
        with connection.getresponse() as response:
            kept = {name.lower(): value for name, value in response.getheaders() if name not in ("Date", "Server")}
            return Reply(response.status, response.read(), kept)

    def _pass_on(self, request):
        headers = {name: value for name, value in request.headers.items() if name != "expect"}
        return self._forward(request.method, request.target, request.body, headers)

    def _answer_about_identity(self, request):
        token = self.tokens.get(request.path.split("/")[1])
        if not token:
            return json_reply({"error": "invalid_grant"}, 400 if request.path == "/token" else 404)
        account = {"email": "machine@example.com", "scopes": []}
        return json_reply(account | {"access_token": token, "id_token": "", "expires_in": 3600, "token_type": "Bearer"})

    def _answer_list(self, request):
        listing = json.loads(self._pass_on(request).body)
        phantoms = [name for name in self.phantoms if name.startswith(request.query.get("prefix", ""))]
        items = [*map(with_quoted_link, listing["items"])] + [
            {"name": name, "size": "1", "generation": "1"} for name in phantoms
        ]
        items = sorted((item for item in items if item["name"] > request.query.get("pageToken", "")), key=name_of)
        more = {"nextPageToken": items[PAGE_SIZE - 1]["name"]} if len(items) > PAGE_SIZE else {}
        return json_reply(listing | {"items": items[:PAGE_SIZE]} | more)

    def _answer_about_object(self, request):
        found = self._forward("GET", f"/storage/v1/b/{BUCKET}/o/{quote(request.name, safe='')}")
        present = json.loads(found.body) if found.status == 200 and request.name else {"generation": "0"}
        generation = present["generation"]
        if request.kind != "upload" and (
            generation == "0" or request.query.get("generation", generation) != generation
        ):
            return error_reply(404, f"No such object: {BUCKET}/{request.name}")
        if request.query.get("ifGenerationMatch", generation) != generation:
            return error_reply(412, "At least one of the pre-conditions you specified did not hold.")
        reply = json_reply(with_quoted_link(present)) if request.kind == "find" else self._pass_on(request)
        if request.kind == "download":
            reply.headers |= {"x-goog-generation": generation, "x-goog-hash": f"crc32c={present['crc32c']}"}
            if present.get("contentEncoding"):
                assert request.headers["accept-encoding"] == "gzip", "unpacking on the way is not modelled"
                reply.headers["content-encoding"] = present["contentEncoding"]
        if "location" in reply.headers:
            self._uploads[dict(parse_qsl(urlsplit(reply.headers["location"]).query))["upload_id"]] = 0
        return reply

    def _answer_chunk(self, request):
        """Unlike the emulator, Google ignores bytes that it has, and remembers an upload that has ended."""
        upload = request.query["upload_id"]
        state = self._uploads.get(upload, error_reply(404, "No such upload."))
        if isinstance(state, Reply):
            return state
        span, total = request.headers["content-range"].removeprefix("bytes ").split("/")
        start = state if span == "*" else int(span.split("-")[0])
        if start > state:
            return error_reply(503, "The upload's offset is past the bytes received.")
        fresh = request.body[state - start :]
        self._uploads[upload] = stored = state + len(fresh)
        if fresh or total == str(stored):
            span = f"{state}-{stored - 1}" if fresh else "*"
            reply = self._forward("PUT", request.target, fresh, {"content-range": f"bytes {span}/{total}"})
            if reply.status != 308:
                self._uploads[upload] = reply
                return reply
        return Reply(308, headers={"range": f"bytes=0-{stored - 1}"} if stored else {})


def with_quoted_link(item):
    """The emulator leaves the name in an object's link as it is."""
    return item | {"mediaLink": item["mediaLink"].replace(f"/o/{item['name']}", f"/o/{quote(item['name'], safe='')}")}


def name_of(item):
    return item["name"]


def in_turn(kind, faults):
    """Gives the requests of one kind these faults, one each. What has not been used stays in the list."""
    return lambda request: faults.pop(0) if request.kind == kind and faults else None


def every_other(*faults):
    """Fails the first try of every other request, with each of the faults in turn."""
    lock, failed, counter = threading.Lock(), set(), itertools.count()

    def choose(request):
        with lock:
            if (request.method, request.path, request.name) in failed:
                failed.remove((request.method, request.path, request.name))
                return None
            turn, skips = divmod(next(counter), 2)
            if not skips:
                failed.add((request.method, request.path, request.name))
            return None if skips else faults[turn % len(faults)]

    return choose
