"""A stand-in for Cloud Storage: gcp-storage-emulator behind a front that adds what it lacks.

The front adds generation preconditions, paged listings, Google's rules for resumed uploads, soft delete, access tokens,
the metadata server, and faults. The real gcloud accepts it too.
"""

import http.client
import itertools
import json
import logging
import socket
import threading
from collections.abc import Callable
from urllib.parse import parse_qsl, quote, urlsplit

from gcp_storage_emulator.server import create_server

from fake_cloud.server import Fault, Json, Reply, Request, Service, error_reply, json_reply

BUCKET = "test-bucket"
PAGE_SIZE = 7
USUAL_RETENTION = 7 * 24 * 3600  # of deleted objects, in seconds
JSON_BODY = {"content-type": "application/json"}


class FakeStorage(Service):
    def __init__(self) -> None:
        super().__init__()
        self.buckets = {BUCKET}
        self.retention = {BUCKET: USUAL_RETENTION}
        self.soft_deleted: list[str] = []  # the names of deleted or replaced objects that still bill
        self.phantoms: list[str] = []  # names to list that the emulator cannot store
        self.authorize: Callable[[Request], int | None] = lambda request: None  # gives the status of a refusal
        self.tokens: dict[str, str] = {}  # by the path that hands each out
        self._uploads: dict[str, int | Reply] = {}  # by id: the bytes so far, or the final reply
        self._lock = threading.RLock()
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        logging.getLogger("gcp_storage_emulator").setLevel(logging.CRITICAL)
        self._emulator = create_server("127.0.0.1", self._port, in_memory=True, default_bucket=BUCKET)
        self._emulator.start()
        self.host = self.listen()
        self.url = f"http://{self.host}"
        self._describe_bucket({"name": BUCKET, "location": "us-central2"})

    def close(self) -> None:
        super().close()
        threading.Thread(target=self._emulator.stop, daemon=True).start()  # it takes half a second to notice

    def put(self, name: str, content: bytes | str, bucket: str = BUCKET, **metadata: str) -> None:
        started = self._forward(
            "POST",
            f"/upload/storage/v1/b/{bucket}/o?uploadType=resumable",
            json.dumps({"name": name} | metadata),
            JSON_BODY,
        )
        assert self._forward("PUT", started.headers["location"].removeprefix(self.url), content).status == 200

    def get(self, name: str) -> bytes | None:
        reply = self._forward("GET", f"/storage/v1/b/{BUCKET}/o/{quote(name, safe='')}?alt=media")
        return reply.body if reply.status == 200 else None

    def delete(self, name: str) -> None:
        assert self._forward("DELETE", f"/storage/v1/b/{BUCKET}/o/{quote(name, safe='')}").status == 200

    def names(self, prefix: str = "", bucket: str = BUCKET) -> list[str]:
        listing = json.loads(self._forward("GET", f"/storage/v1/b/{bucket}/o?prefix={quote(prefix)}").body)
        return [item["name"] for item in listing["items"]]

    def served(self, *kinds: str) -> list[Request]:
        return [request for request in self.requests if request.kind in kinds]

    def forget_uploads(self) -> None:
        self._uploads.clear()

    def answer(self, request: Request) -> Reply:
        with self._lock:
            self.requests.append(request)
            if request.path.startswith(("/computeMetadata/", "/token")):
                return self._answer_about_identity(request)
            if status := self.authorize(request):
                return error_reply(status, "The caller does not have access.")
            if request.bucket not in {None, *self.buckets}:
                return error_reply(404, "The specified bucket does not exist.")
            if request.kind == "list":
                return self._answer_list(request)
            if request.kind in ("chunk", "query"):
                return self._answer_chunk(request)
            return self._answer_about_object(request) if request.bucket else self._answer_about_bucket(request)

    def _forward(
        self, method: str, target: str, body: bytes | str | None = None, headers: dict[str, str] | None = None
    ) -> Reply:
        connection = http.client.HTTPConnection("127.0.0.1", self._port)
        connection.request(method, target, body, (headers or {}) | {"host": self.host})
        with connection.getresponse() as response:
            kept = {name.lower(): value for name, value in response.getheaders() if name not in ("Date", "Server")}
            return Reply(response.status, response.read(), kept)

    def _pass_on(self, request: Request) -> Reply:
        headers = {name: value for name, value in request.headers.items() if name != "expect"}
        if "content-type" in headers:  # gcloud puts a boundary in single quotes, which only Google takes
            headers["content-type"] = headers["content-type"].replace("'", '"')
        return self._forward(request.method, request.target, request.body, headers)

    def _answer_about_identity(self, request: Request) -> Reply:
        token = self.tokens.get(request.path.split("/")[1])
        if not token:
            return json_reply({"error": "invalid_grant"}, 400 if request.path == "/token" else 404)
        account = {"email": "machine@example.com", "scopes": []}
        return json_reply(account | {"access_token": token, "id_token": "", "expires_in": 3600, "token_type": "Bearer"})

    def _describe_bucket(self, bucket: Json) -> Reply:
        """The emulator keeps only the name of a new bucket, and kept copies of deleted objects slow it down."""
        policy = {"softDeletePolicy": {"retentionDurationSeconds": "0"}}
        place = {"location": bucket.get("location", "us").upper()}
        return self._forward("PATCH", f"/storage/v1/b/{bucket['name']}", json.dumps(bucket | policy | place), JSON_BODY)

    def _answer_about_bucket(self, request: Request) -> Reply:
        name = request.path.removeprefix("/storage/v1/b/")
        if name.endswith("/storageLayout"):
            bucket = self._forward("GET", request.path.removesuffix("/storageLayout"))
            return json_reply(
                {"kind": "storage#storageLayout", "location": json.loads(bucket.body).get("location", "US")}
            )
        if request.method == "DELETE" and name in self.buckets and self.names(bucket=name):
            return error_reply(409, "The bucket you tried to delete is not empty.")
        reply = self._pass_on(request)
        if reply.status >= 300:
            return reply
        if request.method == "DELETE":
            self.buckets.discard(name)
            return reply
        if (request.method, request.path) == ("POST", "/storage/v1/b"):
            name = request.json["name"]
            self.buckets.add(name)
            self.retention[name] = USUAL_RETENTION
            reply = self._describe_bucket(request.json)
        if policy := request.json.get("softDeletePolicy"):
            self.retention[name] = int(policy["retentionDurationSeconds"])
        answer = json.loads(reply.body)
        for bucket in answer.get("items", [answer]):
            bucket["softDeletePolicy"] = {"retentionDurationSeconds": str(self.retention.get(bucket.get("name"), 0))}
        return json_reply(answer)

    def _answer_list(self, request: Request) -> Reply:
        listing = json.loads(self._pass_on(request).body)
        phantoms = [name for name in self.phantoms if name.startswith(request.query.get("prefix", ""))]
        items = [*map(with_quoted_link, listing["items"])] + [
            {"name": name, "size": "1", "generation": "1"} for name in phantoms
        ]
        items = sorted((item for item in items if item["name"] > request.query.get("pageToken", "")), key=name_of)
        more = {"nextPageToken": items[PAGE_SIZE - 1]["name"]} if len(items) > PAGE_SIZE else {}
        return json_reply(listing | {"items": items[:PAGE_SIZE]} | more)

    def _answer_about_object(self, request: Request) -> Reply:
        found = self._forward("GET", f"/storage/v1/b/{request.bucket}/o/{quote(request.name, safe='')}")
        present = json.loads(found.body) if found.status == 200 and request.name else {"generation": "0"}
        generation = present["generation"]
        if request.kind != "upload" and (
            generation == "0" or request.query.get("generation", generation) != generation
        ):
            return error_reply(404, f"No such object: {request.bucket}/{request.name}")
        if request.query.get("ifGenerationMatch", generation) != generation:
            return error_reply(412, "At least one of the pre-conditions you specified did not hold.")
        if request.kind in ("delete", "upload") and generation != "0" and self.retention[request.bucket or ""]:
            self.soft_deleted.append(f"{request.bucket}/{request.name}")
        reply = json_reply(with_quoted_link(present)) if request.kind == "find" else self._pass_on(request)
        if request.kind == "download":
            reply.headers |= {"x-goog-generation": generation, "x-goog-hash": f"crc32c={present['crc32c']}"}
            if present.get("contentEncoding"):
                assert request.headers["accept-encoding"] == "gzip", "unpacking on the way is not modelled"
                reply.headers["content-encoding"] = present["contentEncoding"]
        if "location" in reply.headers:
            self._uploads[dict(parse_qsl(urlsplit(reply.headers["location"]).query))["upload_id"]] = 0
        return reply

    def _answer_chunk(self, request: Request) -> Reply:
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


def with_quoted_link(item: Json) -> Json:
    """The emulator leaves the name in an object's link as it is."""
    return item | {"mediaLink": item["mediaLink"].replace(f"/o/{item['name']}", f"/o/{quote(item['name'], safe='')}")}


def name_of(item: Json) -> str:
    return item["name"]


def in_turn(kind: str, faults: list[Fault]) -> Callable[[Request], Fault]:
    """Gives the requests of one kind these faults, one each. What has not been used stays in the list."""
    return lambda request: faults.pop(0) if request.kind == kind and faults else None


def every_other(*faults: Fault) -> Callable[[Request], Fault]:
    """Fails the first try of every other request, with each of the faults in turn."""
    lock, counter = threading.Lock(), itertools.count()
    failed: set[tuple[str, str, str]] = set()

    def choose(request: Request) -> Fault:
        with lock:
            if (request.method, request.path, request.name) in failed:
                failed.remove((request.method, request.path, request.name))
                return None
            turn, skips = divmod(next(counter), 2)
            if not skips:
                failed.add((request.method, request.path, request.name))
            return None if skips else faults[turn % len(faults)]

    return choose
