"""Service Usage with its quotas, and Artifact Registry's repositories. Their operations are done at once."""

from fake_cloud.project import PROJECT, ZONES, Project, check_name_and_labels, region_of, timestamp
from fake_cloud.server import Json, Refusal, Request, Route, page_of


def service_usage(project: Project) -> list[Route]:
    def describe(request: Request, api: str) -> Json:
        state = "DISABLED" if api in project.disabled else "ENABLED"
        return {"name": f"projects/{PROJECT}/services/{api}.googleapis.com", "state": state}

    def enable(request: Request, api: str) -> Json:
        project.disabled.discard(api)
        return {"name": "operations/noop.DONE_OPERATION", "done": True, "response": {}}

    def quotas(request: Request, api: str) -> Json:
        places = [{"zone": zone} for zone in ZONES if not project.lacks_quota(api, zone)]
        if api == "tpu":
            limits = dict.fromkeys(["tpu-v4", "tpu-v5s-litepod", "tpu-v5p", "tpu-v6e"], places)
        else:
            regions = [{"region": region_of(place["zone"])} for place in places]
            limits = {"cpus": regions, "tpus_per_tpu_family": [each | {"tpu_family": "CT6E"} for each in regions]}
        metrics = []
        for name, granted in limits.items():
            buckets = [{}, *({"dimensions": place, "effectiveLimit": "512"} for place in granted)]
            metrics.append(
                {"metric": f"{api}.googleapis.com/{name}", "consumerQuotaLimits": [{"quotaBuckets": buckets}]}
            )
        return page_of(request, "metrics", metrics)

    service = r"projects/[^/]+/services/(\w+)\.googleapis\.com"
    return [
        ("GET", f"/v1/{service}", describe),
        ("POST", f"/v1/{service}:enable", enable),
        ("GET", f"/v1beta1/{service}/consumerQuotaMetrics", quotas),
    ]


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
