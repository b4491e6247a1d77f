"""The whole fake: the APIs behind one port, their tokens, and each worker's metadata server."""

import json
import os
import re
import traceback
from pathlib import Path

from fake_cloud.compute_api import ComputeApi
from fake_cloud.network import is_isolated
from fake_cloud.project import PROJECT, Project
from fake_cloud.server import Refusal, Reply, Request, Service, error_reply, json_reply
from fake_cloud.small_apis import artifact_registry, service_usage
from fake_cloud.storage import FakeStorage
from fake_cloud.tpu_api import TpuApi
from fake_cloud.worker import LOGIN, Sharing

ACCOUNT = "machine@example.com"


class FakeCloud(Project, Service):
    def __init__(self, folder: Path, build: Path, cache: Path) -> None:
        """Workers can read `build`, and the plugins and libraries in `cache`."""
        if not is_isolated():
            raise RuntimeError("the fake cloud needs a network namespace with loopback alone")
        Path("/proc/sys/net/ipv4/ip_unprivileged_port_start").write_text("0")  # each sshd takes port 22
        # Shared, so that neither the package's copy nor a compile is paid for once a worker.
        shared = {f"/home/{LOGIN}/.ablate/package": build / "fake-cloud/package"}
        shared["/var/cache/programs"] = build / "fake-cloud/programs"
        libraries = [Path(os.environ["ABLATE_ENV"])] if os.environ.get("ABLATE_ENV") else []
        Project.__init__(self, folder, Sharing([build, cache, *libraries], shared))
        Service.__init__(self)
        self._tokens: dict[str, bool] = {}  # whether each is in force

        self.storage = FakeStorage()
        self.storage.fault = lambda request: self.fault(request)
        self.storage.authorize = self._authorize_storage
        # On every loopback address, since the one that is called tells which worker asks for its metadata.
        self.host = self.listen(address="0.0.0.0")
        self.url, self.port = f"http://{self.host}", self.host.split(":")[1]
        self._routes = {
            "tpu": TpuApi(self).routes(),
            "compute": ComputeApi(self, self.url).routes(),
            "serviceusage": service_usage(self),
            "artifactregistry": artifact_registry(self),
        }
        urls = dict.fromkeys(["TPU", "SERVICEUSAGE", "ARTIFACTREGISTRY"], f"{self.url}/")
        urls |= {"COMPUTE": f"{self.url}/compute/v1/", "STORAGE": f"{self.storage.url}/storage/v1/"}
        self._endpoints = {f"CLOUDSDK_API_ENDPOINT_OVERRIDES_{api}": url for api, url in urls.items()}
        self.worker_env = self._endpoints | {"ABLATE_COMPILE_CACHE": "/var/cache/programs"}
        for plugin in cache.glob("plugins/cpu/xla_plugins/*/*.so"):
            self.worker_env["ABLATE_PJRT_PLUGIN"] = str(plugin)

    def client_env(self) -> dict[str, str]:
        """The variables that lead ablate and gcloud here, signed in."""
        login, token = self.folder / "login.json", self.folder / "token"
        secrets = dict.fromkeys(["client_id", "client_secret", "refresh_token"], "not-a-real-secret")
        login.write_text(json.dumps({"type": "authorized_user", "token_uri": f"{self.url}/token"} | secrets))
        token.write_text(self._new_token())
        env = self._endpoints | {f"GCE_METADATA_{name}": self.host for name in ["HOST", "ROOT", "IP"]}
        env |= {"GOOGLE_APPLICATION_CREDENTIALS": str(login), "CLOUDSDK_AUTH_ACCESS_TOKEN_FILE": str(token)}
        env |= {"CLOUDSDK_CONFIG": str(self.folder / "gcloud"), "CLOUDSDK_CORE_PROJECT": PROJECT}
        return env | {"CLOUDSDK_COMPONENT_MANAGER_DISABLE_UPDATE_CHECK": "true"}

    def expire_tokens(self) -> None:
        """Ends all tokens before their time. Cloud Storage goes on taking them, as Google's client expects."""
        with self.lock:
            self._tokens = dict.fromkeys(self._tokens, False)

    def close(self) -> None:
        self.shut_down()
        self.storage.close()
        super().close()

    def answer(self, request: Request) -> Reply:
        with self.lock:
            self.requests.append(request)
            try:
                if request.path == "/token":
                    return self._token_reply()
                if request.path == "/" or request.path.startswith("/computeMetadata/"):
                    return self._answer_metadata(request)
                return self._answer_api(request)
            except Refusal as refusal:
                return refusal.reply
            except Exception as error:
                traceback.print_exc()
                return error_reply(400, f"The fake cloud does not understand this request: {error!r}")

    def _new_token(self) -> str:
        token = f"not-a-real-token-{next(self.ids)}"
        self._tokens[token] = True
        return token

    def _token_reply(self) -> Reply:
        token = {"access_token": self._new_token(), "expires_in": 3600}
        return json_reply(token | {"id_token": "", "token_type": "Bearer"})

    def _authorize_storage(self, request: Request) -> int | None:
        return 401 if token_of(request) not in self._tokens else 403 if "storage" in self.forbidden else None

    def _answer_api(self, request: Request) -> Reply:
        if not self._tokens.get(token_of(request)):
            raise Refusal(401, "Request had invalid authentication credentials.", status="UNAUTHENTICATED")
        for api, routes in self._routes.items():
            for method, pattern, handle in routes:
                if method == request.method and (match := re.fullmatch(pattern, request.path)):
                    self._check_access(api, request)
                    return json_reply(handle(request, *match.groups()))
        raise Refusal(400, f"The fake cloud does not serve {request.method} {request.path}")

    def _check_access(self, api: str, request: Request) -> None:
        if api in self.forbidden or f"/projects/{PROJECT}/" not in request.path:
            raise Refusal(403, f"Permission denied on '{request.path}'", status="PERMISSION_DENIED")
        if api in self.disabled:
            detail = {"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "SERVICE_DISABLED"}
            message = f"{api}.googleapis.com has not been used in project {PROJECT} before or it is disabled."
            raise Refusal(403, message, status="PERMISSION_DENIED", details=[detail])

    def _answer_metadata(self, request: Request) -> Reply:
        path = request.path.removeprefix("/computeMetadata/v1/")
        for tpu in self.all_tpus:
            for index, worker in enumerate(tpu.workers):
                if worker.address != request.address:
                    continue
                if request.headers.get("metadata-flavor") != "Google":
                    return Reply(403, b"Missing Metadata-Flavor:Google header.")
                if re.fullmatch("instance/service-accounts/[^/]+/token", path):
                    return self._token_reply()
                if re.fullmatch("instance/service-accounts/[^/]+/", path):
                    return json_reply({"email": ACCOUNT, "scopes": ["https://www.googleapis.com/auth/cloud-platform"]})
                attributes = dict(tpu.metadata)
                if tpu.api == "tpu":
                    attributes |= {"agent-worker-number": str(index), "accelerator-type": tpu.body["acceleratorType"]}
                values = {f"instance/attributes/{key}": value for key, value in attributes.items()}
                values |= {"project/project-id": PROJECT, "instance/zone": f"projects/1/zones/{tpu.zone}"}
                values["instance/name"] = worker.hostname if tpu.api == "tpu" else tpu.name
                if path in values:
                    return Reply(200, values[path].encode(), {"metadata-flavor": "Google"})
        return Reply(404)


def token_of(request: Request) -> str:
    return request.headers.get("authorization", "").removeprefix("Bearer ")
