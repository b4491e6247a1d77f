"""The whole fake: the APIs behind one port, their tokens, and each worker's metadata server."""

import json
import os
import re
import sys
import traceback
from pathlib import Path
from urllib.parse import parse_qsl

from fake_cloud.account_apis import os_login, resource_manager, user_info
from fake_cloud.compute_api import ComputeApi
from fake_cloud.discovery import mistakes_of
from fake_cloud.network import is_isolated
from fake_cloud.packages import pack_wheel
from fake_cloud.project import ACCOUNT, PEOPLE, PROJECT, Project
from fake_cloud.server import Refusal, Reply, Request, Service, error_reply, json_reply
from fake_cloud.small_apis import artifact_registry, service_usage
from fake_cloud.storage import FakeStorage
from fake_cloud.tpu_api import TpuApi
from fake_cloud.tunnel import Closing, Tunnel
from fake_cloud.worker import Sharing

# Beside Editor, the role with which a machine may use each API.
ROLES = {"tpu": "roles/tpu.admin", "compute": "roles/compute.instanceAdmin.v1", "storage": "roles/storage.objectUser"}


class FakeCloud(Project, Service):
    def __init__(self, folder: Path, build: Path, cache: Path) -> None:
        """Workers can read `build`, and the plugins and libraries in `cache`."""
        if not is_isolated():
            raise RuntimeError("the fake cloud needs a network namespace with loopback alone")
        Path("/proc/sys/net/ipv4/ip_unprivileged_port_start").write_text("0")  # each sshd takes port 22
        # Shared, so that a compile is not paid for once a worker.
        shared = {"/var/cache/programs": build / "fake-cloud/programs"}
        libraries = [Path(os.environ["ABLATE_ENV"])] if os.environ.get("ABLATE_ENV") else []
        readable = [build, cache, Path(sys.base_prefix), *libraries]
        Project.__init__(self, folder, Sharing(readable, shared), build / "fake-cloud/package")
        Service.__init__(self)
        self.mistakes: list[str] = []  # by the discovery documents, in the requests so far
        self.tunnels: list[str] = []  # the machine of each connection through the relay
        self._plugin, self._wheels = cache / "plugins/cpu", build / "fake-cloud/wheels"
        self._tokens: dict[str, bool] = {}  # whether each is in force
        self._accounts: dict[str, str] = {}  # by token

        self.storage = FakeStorage()
        self.storage.fault = lambda request: self.fault(request)
        self.storage.authorize = self._authorize_storage
        self._tunnel = Tunnel(self._destination)
        # On every loopback address, since the one that is called tells which worker asks for its metadata.
        self.host = self.listen(address="0.0.0.0")
        self.url, self.port = f"http://{self.host}", self.host.split(":")[1]
        self._routes = {
            "tpu": TpuApi(self).routes(),
            "compute": ComputeApi(self, self.url).routes(),
            "serviceusage": service_usage(self),
            "artifactregistry": artifact_registry(self),
            "cloudresourcemanager": resource_manager(self),
            "oslogin": os_login(self),
            "oauth2": user_info(),
        }
        urls = {api.upper(): f"{self.url}/" for api in self._routes}
        urls |= {"COMPUTE": f"{self.url}/compute/v1/", "STORAGE": f"{self.storage.url}/storage/v1/"}
        self._endpoints = {f"CLOUDSDK_API_ENDPOINT_OVERRIDES_{api}": url for api, url in urls.items()}
        self._endpoints["ABLATE_IAP_ENDPOINT"] = self._tunnel.url
        self.worker_env = self._endpoints | {"ABLATE_COMPILE_CACHE": "/var/cache/programs", "PIP_NO_INDEX": "1"}
        # There is no Cloud NAT: pip finds nothing, and mail goes to a port that is closed.
        self.offline_env = {"PIP_FIND_LINKS": "/var/tmp"}
        self.offline_env |= dict.fromkeys(["smtp_proxy", "smtps_proxy"], "socks5://127.0.0.1:1")
        for plugin in self._plugin.glob("xla_plugins/*/*.so"):
            self.worker_env["ABLATE_PJRT_PLUGIN"] = str(plugin)

    def client_env(self, account: str = PEOPLE[0]) -> dict[str, str]:
        """The variables that lead ablate and gcloud here, signed in."""
        login, token = self.folder / f"{account}.json", self.folder / f"{account}.token"
        secrets = dict.fromkeys(["client_secret", "refresh_token"], "not-a-real-secret") | {"client_id": account}
        login.write_text(json.dumps({"type": "authorized_user", "token_uri": f"{self.url}/token"} | secrets))
        token.write_text(self._new_token(account))
        env = self._endpoints | {f"GCE_METADATA_{name}": self.host for name in ["HOST", "ROOT", "IP"]}
        env |= {"GOOGLE_APPLICATION_CREDENTIALS": str(login), "CLOUDSDK_AUTH_ACCESS_TOKEN_FILE": str(token)}
        env |= {"CLOUDSDK_CONFIG": str(self.folder / "gcloud"), "CLOUDSDK_CORE_PROJECT": PROJECT}
        return env | {"CLOUDSDK_COMPONENT_MANAGER_DISABLE_UPDATE_CHECK": "true"}

    def withhold_plugin(self) -> None:
        """New workers have none. With an external address, their pip finds the CPU's."""
        pack_wheel(self._plugin, self._wheels)
        del self.worker_env["ABLATE_PJRT_PLUGIN"]
        self.worker_env["PIP_FIND_LINKS"] = str(self._wheels)

    def expire_tokens(self) -> None:
        """Ends all tokens before their time. Cloud Storage goes on taking them, as Google's client expects."""
        with self.lock:
            self._tokens = dict.fromkeys(self._tokens, False)

    def close(self) -> None:
        self.shut_down()
        self.storage.close()
        self._tunnel.close()
        super().close()

    def answer(self, request: Request) -> Reply:
        with self.lock:
            self.requests.append(request)
            try:
                if request.path == "/token":
                    return self._token_reply(dict(parse_qsl(request.body.decode())).get("client_id", PEOPLE[0]))
                if request.path == "/" or request.path.startswith("/computeMetadata/"):
                    return self._answer_metadata(request)
                return self._answer_api(request)
            except Refusal as refusal:
                return refusal.reply
            except Exception as error:
                traceback.print_exc()
                return error_reply(400, f"The fake cloud does not understand this request: {error!r}")

    def _new_token(self, account: str) -> str:
        token = f"not-a-real-token-{next(self.ids)}"
        self._tokens[token], self._accounts[token] = True, account
        return token

    def _token_reply(self, account: str) -> Reply:
        token = {"access_token": self._new_token(account), "expires_in": 3600}
        return json_reply(token | {"id_token": "", "token_type": "Bearer"})

    def _may_use(self, api: str, request: Request) -> bool:
        request.account = self._accounts[token_of(request)]
        has_role = api not in ROLES or {"roles/editor", ROLES[api]} & self.roles_of_machines()
        return api not in self.forbidden and (request.account != ACCOUNT or bool(has_role))

    def _check_form(self, api: str, request: Request) -> list[str]:
        found = mistakes_of(api, request)
        self.mistakes += found
        return found

    def _authorize_storage(self, request: Request) -> int | None:
        if token_of(request) not in self._tokens:
            return 401
        return 400 if self._check_form("storage", request) else None if self._may_use("storage", request) else 403

    def _destination(self, request: Request) -> tuple[str, int]:
        with self.lock:
            if not self._tokens.get(token_of(request)) or not self._may_use("iap", request):
                raise Closing(4033, "not authorized")
            if request.account == ACCOUNT and "roles/iap.tunnelResourceAccessor" not in self.roles:
                raise Closing(4033, "not authorized")
            wanted = [request.query.get(key) for key in ["project", "zone", "instance", "interface"]]
            for tpu in self.all_tpus:
                for worker in tpu.workers:
                    if wanted != [PROJECT, tpu.zone, worker.hostname if tpu.api == "tpu" else tpu.name, "nic0"]:
                        continue
                    sources = {each for rule in self.rules_of(tpu) for each in rule.get("sourceRanges", [])}
                    if not {"0.0.0.0/0", "35.235.240.0/20"} & sources:
                        raise Closing(4003, "failed to connect to backend")
                    self.tunnels.append(tpu.name)
                    return worker.address, int(request.query["port"])
            raise Closing(4047, "Failed to lookup instance")

    def _answer_api(self, request: Request) -> Reply:
        if not self._tokens.get(token_of(request)):
            raise Refusal(401, "Request had invalid authentication credentials.", status="UNAUTHENTICATED")
        for api, routes in self._routes.items():
            for method, pattern, handle in routes:
                if method == request.method and (match := re.fullmatch(pattern, request.path)):
                    self._check_access(api, request)
                    if found := self._check_form(api, request):
                        raise Refusal(400, f"Invalid request: {'; '.join(found)}", status="INVALID_ARGUMENT")
                    return json_reply(handle(request, *match.groups()))
        self.mistakes.append(f"The fake cloud does not serve {request.method} {request.path}")
        raise Refusal(400, self.mistakes[-1])

    def _check_access(self, api: str, request: Request) -> None:
        if not self._may_use(api, request) or re.search(f"/projects/(?!{PROJECT}($|[/:]))", request.path):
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
                    return self._token_reply(ACCOUNT)
                if re.fullmatch("instance/service-accounts/[^/]+/", path):
                    return json_reply({"email": ACCOUNT, "scopes": ["https://www.googleapis.com/auth/cloud-platform"]})
                attributes = dict(tpu.metadata)
                if tpu.api == "tpu":
                    attributes |= {"agent-worker-number": str(index), "accelerator-type": tpu.body["acceleratorType"]}
                values = {f"instance/attributes/{key}": value for key, value in attributes.items()}
                values |= {"project/project-id": PROJECT, "instance/zone": f"projects/1/zones/{tpu.zone}"}
                values["instance/service-accounts/default/email"] = ACCOUNT
                values["instance/name"] = worker.hostname if tpu.api == "tpu" else tpu.name
                if path in values:
                    return Reply(200, values[path].encode(), {"metadata-flavor": "Google"})
        return Reply(404)


def token_of(request: Request) -> str:
    return request.headers.get("authorization", "").removeprefix("Bearer ")
