"""Service Usage, and Artifact Registry's repositories. Their operations are done at once."""

from fake_cloud.project import PROJECT, Project, check_name_and_labels, timestamp
from fake_cloud.server import Json, Refusal, Request, Route, page_of


def service_usage(project: Project) -> list[Route]:
    def describe(request: Request, api: str) -> Json:
        state = "DISABLED" if api in project.disabled else "ENABLED"
        return {"name": f"projects/{PROJECT}/services/{api}.googleapis.com", "state": state}

    def enable(request: Request, api: str) -> Json:
        project.disabled.discard(api)
        return {"name": "operations/noop.DONE_OPERATION", "done": True, "response": {}}

    service = r"/v1/projects/[^/]+/services/(\w+)\.googleapis\.com"
    return [("GET", service, describe), ("POST", f"{service}:enable", enable)]


def artifact_registry(project: Project) -> list[Route]:
    def done(request: Request, region: str) -> Json:
        return {"name": f"projects/{PROJECT}/locations/{region}/operations/done", "done": True, "response": {}}

    def describe(request: Request, region: str, name: str) -> Json:
        if (region, name) not in project.repositories:
            raise Refusal(404, "Requested entity was not found.", status="NOT_FOUND")
        return project.repositories[region, name]

    def create(request: Request, region: str) -> Json:
        name = request.query["repositoryId"]
        check_name_and_labels(name, request.json)
        if (region, name) in project.repositories:
            raise Refusal(409, "the repository already exists", status="ALREADY_EXISTS")
        known = {"name": f"projects/{PROJECT}/locations/{region}/repositories/{name}", "createTime": timestamp()}
        project.repositories[region, name] = request.json | known
        return done(request, region)

    def delete(request: Request, region: str, name: str) -> Json:
        describe(request, region, name)
        del project.repositories[region, name]
        return done(request, region)

    def list_all(request: Request, region: str) -> Json:
        return page_of(
            request, "repositories", [each for key, each in project.repositories.items() if key[0] == region]
        )

    place = "/v1/projects/[^/]+/locations/([^/]+)"
    return [
        ("GET", f"{place}/operations/done", done),
        ("GET", f"{place}/repositories", list_all),
        ("POST", f"{place}/repositories", create),
        ("GET", f"{place}/repositories/([^/]+)", describe),
        ("DELETE", f"{place}/repositories/([^/]+)", delete),
    ]
