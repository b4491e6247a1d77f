"""The Cloud TPU API, v2. It has no deadlines: a node lives until someone deletes it."""

import time
from collections.abc import Callable

from fake_cloud import rules
from fake_cloud.project import PROJECT, ZONES, Project, Tpu, check_name_and_labels, timestamp
from fake_cloud.server import Json, Refusal, Request, Route, page_of

RUNTIMES = ["tpu-ubuntu2204-base", "v2-alpha-tpuv5", "v2-alpha-tpuv5-lite", "v2-alpha-tpuv6e"]
TYPE = "type.googleapis.com/google.cloud.tpu.v2."


def parent(zone: str) -> str:
    return f"projects/{PROJECT}/locations/{zone}"


class TpuApi:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.operations: dict[str, Json] = {}

    def routes(self) -> list[Route]:
        zone = "/v2/projects/[^/]+/locations/([^/]+)"
        node, queued = f"{zone}/nodes/([^/:]+)", f"{zone}/queuedResources/([^/:]+)"
        return [
            ("GET", "/v[12]/projects/[^/]+/locations", self.list_zones),
            ("GET", f"{zone}/acceleratorTypes", self.list_types),
            ("GET", f"{zone}/runtimeVersions", self.list_versions),
            ("GET", f"{zone}/operations/([^/]+)", lambda request, zone, name: self.operations[name]),
            ("GET", f"{zone}/nodes", self.list_nodes),
            ("POST", f"{zone}/nodes", self.create_node),
            ("GET", node, lambda request, zone, name: self.describe(self.node(zone, name))),
            ("PATCH", node, self.update_node),
            ("DELETE", node, self.delete_node),
            ("POST", f"{node}:stop", self.stop_node),
            ("POST", f"{node}:start", self.start_node),
            ("POST", f"{node}:getGuestAttributes", self.guest_attributes),
            ("GET", f"{zone}/queuedResources", self.list_queued),
            ("POST", f"{zone}/queuedResources", self.create_queued),
            ("GET", queued, lambda request, zone, name: self.queued(zone, name)),
            ("DELETE", queued, self.delete_queued),
        ]

    def check_zone(self, zone: str) -> None:
        if zone not in ZONES or zone in self.project.closed:
            raise Refusal(403, f"Location {zone} is not found or access is unauthorized.", status="PERMISSION_DENIED")

    def node(self, zone: str, name: str) -> Tpu:
        self.check_zone(zone)
        if tpu := self.project.find("tpu", zone, name):
            return tpu
        raise Refusal(404, f"Resource '{parent(zone)}/nodes/{name}' was not found", status="NOT_FOUND")

    def queued(self, zone: str, name: str) -> Json:
        self.check_zone(zone)
        if found := self.project.queued.get((zone, name)):
            return found
        raise Refusal(404, f"Resource '{parent(zone)}/queuedResources/{name}' was not found", status="NOT_FOUND")

    def describe(self, tpu: Tpu) -> Json:
        node = tpu.body | {"name": f"{parent(tpu.zone)}/nodes/{tpu.name}", "id": str(tpu.id), "state": tpu.state}
        node |= {"metadata": tpu.metadata, "createTime": tpu.created, "apiVersion": "V2"}
        node["networkEndpoints"] = [
            {"ipAddress": worker.internal_address, "port": 8470}
            | {"accessConfig": {"externalIp": worker.address} if tpu.is_external else {}}
            for worker in tpu.workers
        ]
        return node | ({"queuedResource": tpu.queued["name"]} if tpu.queued else {})

    def operation(self, zone: str, work: Callable[[], tuple[int, str] | None], tpu: Tpu | None = None) -> Json:
        """`work` runs later, and gives the error's code and message, if there is one."""
        name = f"operation-{next(self.project.ids)}"
        operation = self.operations[name] = {"name": f"{parent(zone)}/operations/{name}", "done": False}

        def run() -> None:
            error = work()
            response = {"@type": f"{TYPE}Node"} | self.describe(tpu) if tpu else {}
            operation.update({"error": {"code": error[0], "message": error[1]}} if error else {"response": response})
            operation["done"] = True

        self.project.later(run)
        return operation

    def listing(self, request: Request, zone: str, key: str, items: list[Json]) -> Json:
        self.check_zone(zone)
        return {"unreachable": [zone]} if zone in self.project.unreachable else page_of(request, key, items)

    def list_zones(self, request: Request) -> Json:
        return page_of(request, "locations", [{"name": parent(zone), "locationId": zone} for zone in ZONES])

    def list_types(self, request: Request, zone: str) -> Json:
        self.check_zone(zone)
        types = [{"name": f"{parent(zone)}/acceleratorTypes/{name}", "type": name} for name in ZONES[zone]]
        return self.listing(request, zone, "acceleratorTypes", types)

    def list_versions(self, request: Request, zone: str) -> Json:
        versions = [{"name": f"{parent(zone)}/runtimeVersions/{name}", "version": name} for name in RUNTIMES]
        return self.listing(request, zone, "runtimeVersions", versions)

    def list_nodes(self, request: Request, zone: str) -> Json:
        nodes = [self.describe(tpu) for tpu in self.project.all_tpus if (tpu.api, tpu.zone) == ("tpu", zone)]
        return self.listing(request, zone, "nodes", nodes)

    def list_queued(self, request: Request, zone: str) -> Json:
        found = [queued for (place, _), queued in self.project.queued.items() if place == zone]
        return self.listing(request, zone, "queuedResources", found)

    def admit(self, zone: str, name: str, body: Json) -> Tpu:
        self.check_zone(zone)
        check_name_and_labels(name, body)
        if self.project.find("tpu", zone, name):
            raise Refusal(409, f"Resource '{parent(zone)}/nodes/{name}' already exists", status="ALREADY_EXISTS")
        if body.get("acceleratorType") not in ZONES[zone]:
            raise Refusal(400, f"Accelerator type is not available in zone {zone}.", status="INVALID_ARGUMENT")
        if body.get("runtimeVersion") not in RUNTIMES:
            raise Refusal(400, "Cloud TPU received an invalid runtime version.", status="INVALID_ARGUMENT")
        if status := self.project.barred.get(zone):
            kind = f'accelerator type "{body["acceleratorType"]}"'
            raise Refusal(status, f"User does not have permission to submit requests for {kind} in location {zone}")
        if self.project.lacks_quota("tpu", zone):
            message = f"Quota limit 'TPUPerProjectPerZoneForTPUAPI' has been exceeded. Limit: 0 in zone {zone}."
            detail = {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"description": message}]}
            raise Refusal(429, message, status="RESOURCE_EXHAUSTED", details=[detail])
        tpu = Tpu("tpu", zone, name, next(self.project.ids), body, dict(body.get("metadata", {})), "CREATING")
        if problem := rules.missing_network(self.project, tpu):
            raise Refusal(400, problem, status="INVALID_ARGUMENT")
        self.set_disks(tpu, body.get("dataDisks", []))
        return tpu

    def set_disks(self, tpu: Tpu, disks: list[Json]) -> None:
        wanted = [
            (disk["sourceDisk"].split("/")[-1], disk.get("mode", "READ_WRITE"), f"persistent-disk-{number}")
            for number, disk in enumerate(disks, 1)
        ]
        for name, mode, _ in wanted:
            self.project.check_attachment(tpu, name, mode, worker_count(tpu))
        tpu.disks = wanted
        if disks or "dataDisks" in tpu.body:
            tpu.body["dataDisks"] = disks

    def create_node(self, request: Request, zone: str) -> Json:
        tpu = self.admit(zone, request.query.get("nodeId", ""), request.json)
        self.project.add(tpu)
        return self.operation(zone, lambda: self.provision(tpu), tpu)

    def provision(self, tpu: Tpu) -> tuple[int, str] | None:
        project = self.project
        if tpu.state != "CREATING":
            return 10, "The node was deleted."
        if problem := rules.broken_policy(project, tpu):
            project.remove(tpu)
            return 9, problem
        if rules.lacks_addresses(project, tpu, worker_count(tpu)):
            project.remove(tpu)
            return 8, f"You have reached IN_USE_ADDRESSES limit: {project.address_limit:.1f}."
        if project.create_errors or tpu.zone in project.stock_out:
            project.remove(tpu)
            shortage = 8, f'There is no more capacity in the zone "{tpu.zone}"; you can try in another zone.'
            return project.create_errors.pop(0) if project.create_errors else shortage
        if project.preempt_while_creating:
            project.preempt_while_creating -= 1
            project.preempt(tpu.name)
            return 3, "update is not supported while in state PREEMPTED"
        project.boot(tpu, worker_count(tpu), "READY")
        return None

    def update_node(self, request: Request, zone: str, name: str) -> Json:
        tpu = self.node(zone, name)
        if tpu.state != "READY":
            raise Refusal(400, f"update is not supported while in state {tpu.state}", status="INVALID_ARGUMENT")
        for field in request.query["updateMask"].split(","):
            if field == "data_disks":
                self.set_disks(tpu, request.json.get("dataDisks", []))
            elif field == "metadata":
                tpu.metadata = request.json.get("metadata", {})
            else:
                raise Refusal(400, f"The field {field} cannot be updated.", status="INVALID_ARGUMENT")
        return self.operation(zone, lambda: self.project.update_workers(tpu), tpu)

    def delete_node(self, request: Request, zone: str, name: str) -> Json:
        tpu = self.node(zone, name)
        if tpu.queued:
            raise Refusal(400, "The node belongs to a queued resource; delete that.", status="FAILED_PRECONDITION")
        tpu.state = "DELETING"
        return self.operation(zone, lambda: self.project.remove(tpu))

    def stop_node(self, request: Request, zone: str, name: str) -> Json:
        tpu = self.node(zone, name)
        if worker_count(tpu) > 1 or tpu.queued or tpu.state != "READY":
            raise Refusal(400, f"This node, in state {tpu.state}, cannot be stopped.", status="FAILED_PRECONDITION")
        tpu.state = "STOPPING"
        return self.operation(zone, lambda: self.project.halt(tpu, "STOPPED"), tpu)

    def start_node(self, request: Request, zone: str, name: str) -> Json:
        tpu = self.node(zone, name)
        if tpu.state != "STOPPED":
            raise Refusal(400, f"start is not supported while in state {tpu.state}", status="FAILED_PRECONDITION")
        tpu.state = "STARTING"
        return self.operation(zone, lambda: self.project.boot(tpu, worker_count(tpu), "READY"), tpu)

    def guest_attributes(self, request: Request, zone: str, name: str) -> Json:
        tpu, path = self.node(zone, name), request.json.get("queryPath", "")
        if not tpu.has_published() or "compute.disableGuestAttributesAccess" in self.project.policies:
            raise Refusal(400, 'The "GuestAttributes" value "" was not found', status="INVALID_ARGUMENT")
        return {"guestAttributes": [worker.guest_attributes(path) for worker in tpu.workers]}

    def create_queued(self, request: Request, zone: str) -> Json:
        name, queued = request.query.get("queuedResourceId", ""), request.json
        if (zone, name) in self.project.queued:
            raise Refusal(409, f"Resource '{name}' already exists", status="ALREADY_EXISTS")
        if zone in self.project.no_queue:
            raise Refusal(400, f"Queueing is not supported for accelerator type in location {zone}.")
        spec = queued["tpu"]["nodeSpec"][0]
        tpu = self.admit(zone, spec["nodeId"], spec["node"] | {"schedulingConfig": {"spot": "spot" in queued}})
        queued |= {"name": f"{parent(zone)}/queuedResources/{name}", "createTime": timestamp()}
        queued["state"] = {"state": "ACCEPTED"}
        tpu.queued = self.project.queued[zone, name] = queued
        policy, asked = queued.get("queueingPolicy", {}), time.monotonic()

        def advance() -> None:
            if self.project.queued.get((zone, name)) is not queued or queued["state"]["state"] == "DELETING":
                return
            if queued["state"]["state"] == "PROVISIONING":
                if self.project.keeps_provisioning:
                    self.project.later(advance, 0.05)
                    return
                error = self.provision(tpu)
            elif zone not in self.project.stock_out:
                queued["state"], tpu.created = {"state": "PROVISIONING"}, timestamp()
                self.project.add(tpu)
                self.project.later(advance, 0.05)
                return
            elif time.monotonic() > asked + float(policy.get("validUntilDuration", "inf").removesuffix("s")):
                error = 4, "The request expired before there was capacity."
            else:
                queued["state"] = {"state": "WAITING_FOR_RESOURCES"}
                self.project.later(advance, 0.05)
                return
            if not error:
                queued["state"] = {"state": "ACTIVE"}
            elif queued["state"]["state"] != "SUSPENDED":
                queued["state"] = {"state": "FAILED", "failedData": {"error": {"code": error[0], "message": error[1]}}}

        return self.operation(zone, lambda: self.project.later(advance))

    def delete_queued(self, request: Request, zone: str, name: str) -> Json:
        queued = self.queued(zone, name)
        nodes = [tpu for tpu in self.project.all_tpus if tpu.queued is queued]
        if queued["state"]["state"] == "PROVISIONING":
            message = "DeleteQueuedResource is not supported when state is PROVISIONING"
            raise Refusal(400, message, status="INVALID_ARGUMENT")
        if queued["state"]["state"] == "ACTIVE" and request.query.get("force", "").lower() != "true":
            raise Refusal(400, "An active queued resource is deleted only by force.", status="FAILED_PRECONDITION")
        queued["state"] = {"state": "DELETING"}

        def remove() -> None:
            for tpu in nodes:
                self.project.remove(tpu)
            if self.project.queued.get((zone, name)) is queued:
                del self.project.queued[zone, name]

        return self.operation(zone, remove)


def worker_count(tpu: Tpu) -> int:
    return ZONES[tpu.zone][tpu.body["acceleratorType"]]
