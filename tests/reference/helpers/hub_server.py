"""A stand-in for the Hugging Face hub and, on another port, its storage. The tests also run huggingface_hub on it."""

import hashlib
import http.server
import json
import random
import threading
from urllib.parse import parse_qsl, quote, unquote, urlsplit

import yaml

MODEL, DATA_SET = "owner/model", "owner/set"
PAGE_SIZE = 3
OLD, NEW = "a" * 40, "b" * 40
WEIGHTS = random.Random(0).randbytes(1_500_000)
FILES = {"config.json": b"{}", "sub folder/voc#ab%.txt": b"a\nb\n", "empty": b"", "model.safetensors": WEIGHTS}


def is_large(name):
    return name.endswith((".safetensors", ".parquet"))


def checksum(name, body):
    if is_large(name):
        return hashlib.sha256(body).hexdigest()
    return hashlib.sha1(b"blob %d\0" % len(body) + body).hexdigest()


def tree_of(files):
    folders = sorted({name.rpartition("/")[0] for name in files} - {""})
    entries = [{"type": "directory", "oid": OLD, "size": 0, "path": folder} for folder in folders]
    for name, body in files.items():
        entry = {"type": "file", "oid": checksum(name, body), "size": len(body), "path": name}
        if is_large(name):  # Git holds only a pointer to it
            entry |= {"oid": OLD, "lfs": {"oid": entry["oid"], "size": len(body), "pointerSize": 130}}
        entries.append(entry)
    return entries


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server.hub
        on_hub = self.server is hub.front
        hub.requests.append((self.command, self.path, on_hub, self.headers))
        if self.command == "GET" and not on_hub and hub.faults:
            return hub.faults.pop(0)(self)
        if not on_hub:
            return self.send_range(hub.blobs[self.path.rpartition("=")[2]])
        if hub.refusal and (refusal := hub.refusal(self)):
            return self.answer(*refusal)
        if self.path.startswith("/api/"):
            return self.answer_about_data_set()
        model, _, rest = self.path[1:].partition("/resolve/")
        if model == "legacy":
            return self.answer(307, {"Location": f"/{MODEL}/resolve/{rest}"})
        if model not in (MODEL, f"datasets/{DATA_SET}"):
            return self.answer(401, {"X-Error-Code": "RepoNotFound"})
        revision, name = map(unquote, rest.split("/", 1))
        commit = hub.refs.get(revision, revision)
        if commit not in hub.commits:
            return self.answer(404, {"X-Error-Code": "RevisionNotFound"})
        body = hub.commits[commit].get(name)
        if body is None:
            return self.answer(404, {} if hub.bare else {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})
        tag = f'"{checksum(name, body)}"'
        if is_large(name):
            hub.blobs[checksum(name, body)] = body
            location = f"{hub.storage.url}/{quote(name)}?signature=secret&blob={checksum(name, body)}"
            headers = {"Location": location, "X-Linked-Etag": tag, "X-Linked-Size": len(body), "X-Repo-Commit": commit}
            return self.answer(302, headers)
        return self.send_range(body, {"ETag": f"W/{tag}", "X-Repo-Commit": commit} | hub.overrides)

    do_HEAD = do_GET

    def answer_about_data_set(self):
        hub, url = self.server.hub, urlsplit(self.path)
        if not url.path.startswith(f"/api/datasets/{DATA_SET}/"):
            return self.answer(401, {"X-Error-Code": "RepoNotFound"})
        question, revision = map(unquote, url.path.split("/")[5:])
        commit = hub.refs.get(revision, revision)
        if commit not in hub.commits:
            return self.answer(404, {"X-Error-Code": "RevisionNotFound"})
        files, query, links = hub.commits[commit], dict(parse_qsl(url.query)), {}
        if question == "revision":
            value = {"id": DATA_SET, "sha": commit, "siblings": [{"rfilename": name} for name in files]}
            if files.get("README.md", b"").startswith(b"---"):
                value["cardData"] = yaml.safe_load(files["README.md"].split(b"---")[1])
        else:
            start = int(query.get("cursor", 0))
            entries = [entry for entry in tree_of(files) if query["recursive"] == "true" or "/" not in entry["path"]]
            value = entries[start : start + PAGE_SIZE]
            if start + PAGE_SIZE < len(entries):
                following = f"{hub.front.url}{url.path}?recursive={query['recursive']}&cursor={start + PAGE_SIZE}"
                links = {"Link": f'<{following}>; rel="next"'}
        return self.answer(200, links | hub.overrides, json.dumps(value).encode())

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
        self.overrides = {}  # headers of small files and listings
        self.blobs = {}  # what the hub has sent a client to the storage for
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
