"""A stand-in for the Hugging Face hub and, on another port, its storage. The tests also run huggingface_hub on it."""

import hashlib
import http.server
import random
import threading
from urllib.parse import quote, unquote

MODEL = "owner/model"
OLD, NEW = "a" * 40, "b" * 40
WEIGHTS = random.Random(0).randbytes(1_500_000)
FILES = {"config.json": b"{}", "sub folder/voc#ab%.txt": b"a\nb\n", "empty": b"", "model.safetensors": WEIGHTS}


def checksum(name, body):
    if name.endswith(".safetensors"):
        return hashlib.sha256(body).hexdigest()
    return hashlib.sha1(b"blob %d\0" % len(body) + body).hexdigest()


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server.hub
        on_hub = self.server is hub.front
        hub.requests.append((self.command, self.path, on_hub, self.headers))
        if self.command == "GET" and not on_hub and hub.faults:
            return hub.faults.pop(0)(self)
        if not on_hub:
            return self.send_range(WEIGHTS)
        if hub.refusal and (refusal := hub.refusal(self)):
            return self.answer(*refusal)
        model, _, rest = self.path[1:].partition("/resolve/")
        if model == "legacy":
            return self.answer(307, {"Location": f"/{MODEL}/resolve/{rest}"})
        if model != MODEL:
            return self.answer(401, {"X-Error-Code": "RepoNotFound"})
        revision, name = map(unquote, rest.split("/", 1))
        commit = hub.refs.get(revision, revision)
        if commit not in hub.commits:
            return self.answer(404, {"X-Error-Code": "RevisionNotFound"})
        body = hub.commits[commit].get(name)
        if body is None:
            return self.answer(404, {} if hub.bare else {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})
        tag = f'"{checksum(name, body)}"'
        if name.endswith(".safetensors"):
            location = f"{hub.storage.url}/{quote(name)}?signature=secret"
            headers = {"Location": location, "X-Linked-Etag": tag, "X-Linked-Size": len(body), "X-Repo-Commit": commit}
            return self.answer(302, headers)
        return self.send_range(body, {"ETag": f"W/{tag}", "X-Repo-Commit": commit} | hub.overrides)

    do_HEAD = do_GET

    def send_range(self, body, headers=None, cut=None):
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        span = {"Content-Range": f"bytes {start}-{len(body) - 1}/{len(body)}"} if start else {}
        self.answer(206 if start else 200, (headers or {}) | span, body[start:], cut)

    def answer(self, status, headers, body=b"", cut=None):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[:cut])

    def log_message(self, *args):
        pass


class Hub:
    def __init__(self):
        self.refs = {"main": OLD, "refs/pr/1": NEW}
        self.commits = {OLD: FILES, NEW: FILES | {"config.json": b'{"new": 1}'}}
        self.requests = []  # method, path, whether it came to the hub, headers
        self.faults = []  # each answers one download from the storage
        self.refusal = None  # gives a request's (status, headers), or None to serve it
        self.overrides = {}  # headers of small files
        self.bare = False  # 404 without the hub's headers, as proxies answer
        self.front, self.storage = self.serve(), self.serve()

    def serve(self):
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.hub, server.url = self, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        return server

    def close(self):
        for server in [self.front, self.storage]:
            server.shutdown()
            server.server_close()

    def downloads(self):
        """The Range header of each download from the storage."""
        return [headers["Range"] for method, _, on_hub, headers in self.requests if method == "GET" and not on_hub]
