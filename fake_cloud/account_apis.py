"""Who is calling and what they may do: OAuth's user info, OS Login, and Resource Manager's roles and policies."""

import hashlib
from urllib.parse import unquote

from fake_cloud.project import ACCOUNT, Project, login_of
from fake_cloud.server import Json, Refusal, Request, Route


def user_info() -> list[Route]:
    def describe(request: Request) -> Json:
        """A service account's token has no scope that shows its address."""
        return {} if request.account == ACCOUNT else {"email": request.account}

    return [("GET", "/oauth2/v2/userinfo", describe)]


def os_login(project: Project) -> list[Route]:
    def profile(request: Request, user: str) -> Json:
        if unquote(user) != request.account:
            raise Refusal(403, "End user credentials must match the user specified in the request.")
        keys = {hashlib.sha256(key.encode()).hexdigest(): {"key": key} for key in project.login_keys[request.account]}
        accounts = [{"username": "retired"}, {"username": login_of(request.account), "primary": True}]
        return {"name": "1"} | ({"posixAccounts": accounts, "sshPublicKeys": keys} if keys else {})

    def add_key(request: Request, user: str) -> Json:
        profile(request, user)
        project.login_keys[request.account].add(request.json["key"])
        for tpu in project.all_tpus:
            project.update_workers(tpu)
        return {"loginProfile": profile(request, user)}

    return [
        ("GET", "/v1/users/([^/:]+)/loginProfile", profile),
        ("POST", "/v1/users/([^/:]+):importSshPublicKey", add_key),
    ]


def resource_manager(project: Project) -> list[Route]:
    def roles(request: Request) -> Json:
        bindings = [{"role": role, "members": [f"serviceAccount:{ACCOUNT}"]} for role in project.roles_of_machines()]
        return {"bindings": [{"role": "roles/owner", "members": [f"user:{request.account}"]}, *bindings]}

    def policy(request: Request) -> Json:
        constraint = request.json["constraint"]
        holds = constraint.removeprefix("constraints/") in project.policies
        if constraint.endswith("vmExternalIpAccess"):
            return {"constraint": constraint, "listPolicy": {"allValues": "DENY" if holds else "ALLOW"}}
        return {"constraint": constraint, "booleanPolicy": {"enforced": True} if holds else {}}

    return [
        ("POST", "/v1/projects/[^/:]+:getIamPolicy", roles),
        ("POST", "/v1/projects/[^/:]+:getEffectiveOrgPolicy", policy),
    ]
