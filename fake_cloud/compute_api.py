"""Compute Engine: instances, disks, subnets and firewall rules."""

import time
from collections.abc import Callable

from fake_cloud import rules
from fake_cloud.project import ACCOUNT, PROJECT, ZONES, Project, Tpu, check_name_and_labels, timestamp
from fake_cloud.server import Json, Refusal, Request, Route, page_of

# Each is offered where the TPU API offers the type beside it.
MACHINE_TYPES = {f"ct6e-standard-{chips}t": f"v6e-{chips}" for chips in [1, 4, 8]}
MACHINE_TYPES |= {"ct5p-hightpu-4t": "v5p-8", "tpu7x-standard-4t": "v5p-8"}
DISK_BYTES = 32 << 20  # whatever was asked for


def not_found(path: str) -> Refusal:
    return Refusal(
        404, f"The resource 'projects/{PROJECT}/zones/{path}' was not found", errors=[{"reason": "notFound"}]
    )


def exists(name: str) -> Refusal:
    return Refusal(409, f"The resource '{name}' already exists", errors=[{"reason": "alreadyExists"}])


def last_part(link: str) -> str:
    return link.split("/")[-1]


def machine_types(zone: str) -> list[str]:
    return ["e2-micro", *(name for name, kind in MACHINE_TYPES.items() if kind in ZONES[zone])]


class ComputeApi:
    def __init__(self, project: Project, url: str) -> None:
        self.project, self.url = project, f"{url}/compute/v1/projects/{PROJECT}"
        self.operations: dict[str, Json] = {}

    def routes(self) -> list[Route]:
        top = "/compute/v1/projects/[^/]+"
        zone = f"{top}/zones/([^/]+)"
        instance, disk = f"{zone}/instances/([^/]+)", f"{zone}/disks/([^/]+)"
        return [
            ("GET", top, self.describe_project),
            ("GET", f"{top}/regions/([^/]+)", self.describe_region),
            ("GET", f"{top}/aggregated/subnetworks", self.list_subnets),
            ("GET", f"{top}/aggregated/(instances|disks|machineTypes)", self.list_everywhere),
            ("GET", f"{top}/global/firewalls", lambda request: page_of(request, "items", self.project.firewalls)),
            ("POST", f"{top}/global/firewalls", self.create_firewall),
            ("GET", f"{top}/(?:global|zones/[^/]+)/operations/([^/]+)", lambda request, name: self.operations[name]),
            ("POST", f"{top}/zones/[^/]+/operations/([^/]+)/wait", lambda request, name: self.operations[name]),
            ("GET", zone, lambda request, zone: {"name": zone, "status": "UP", "selfLink": self.link(zone)}),
            ("GET", f"{zone}/(instances|disks)", lambda request, *where: page_of(request, "items", self.all(*where))),
            ("POST", f"{zone}/instances", self.create_instance),
            ("GET", instance, lambda request, zone, name: self.describe(self.instance(zone, name))),
            ("DELETE", instance, self.delete_instance),
            ("GET", f"{instance}/getGuestAttributes", self.guest_attributes),
            ("POST", f"{instance}/(stop|start)", self.switch),
            ("POST", f"{instance}/setMetadata", self.set_metadata),
            ("POST", f"{instance}/attachDisk", self.attach_disk),
            ("POST", f"{instance}/detachDisk", self.detach_disk),
            ("POST", f"{zone}/disks", self.create_disk),
            ("GET", disk, lambda request, zone, name: self.disk(zone, name)),
            ("DELETE", disk, self.delete_disk),
        ]

    def link(self, *parts: str) -> str:
        return "/".join([self.url, "zones", *parts])

    def operation(self, zone: str, verb: str, target: str, work: Callable[[], tuple[str, str] | None]) -> Json:
        """`work` runs later, and gives the error's code and message, if there is one; ("", "") is "not yet"."""
        name = f"operation-{next(self.project.ids)}"
        scope = self.link(zone) if zone else f"{self.url}/global"
        operation: Json = {"kind": "compute#operation", "name": name, "status": "RUNNING", "operationType": verb}
        operation |= {"selfLink": f"{scope}/operations/{name}", "targetLink": f"{scope}/{target}"}
        operation |= {"zone": scope} if zone else {}

        def run() -> None:
            error = work()
            if error == ("", ""):
                return self.project.later(run, 0.05)
            failure = {"error": {"errors": [{"code": error[0], "message": error[1]}]}} if error else {}
            return operation.update(failure, status="DONE")

        self.operations[name] = operation
        self.project.later(run)
        return operation

    def instance(self, zone: str, name: str) -> Tpu:
        if tpu := self.project.find("compute", zone, name):
            return tpu
        raise not_found(f"{zone}/instances/{name}")

    def disk(self, zone: str, name: str) -> Json:
        if (zone, name) not in self.project.disks:
            raise not_found(f"{zone}/disks/{name}")
        users = [self.link(zone, "instances", tpu.name) for tpu, _ in self.project.users_of(zone, name)]
        return self.project.disks[zone, name] | ({"users": users} if users else {})

    def describe(self, tpu: Tpu) -> Json:
        items = [{"key": key, "value": value} for key, value in tpu.metadata.items()]
        disks = [{"boot": True, "source": self.link(tpu.zone, "disks", tpu.name), "deviceName": "persistent-disk-0"}]
        for name, mode, device in tpu.disks:
            disks.append({"source": self.link(tpu.zone, "disks", name), "mode": mode, "deviceName": device})
        return {key: value for key, value in tpu.body.items() if key != "params"} | {
            "kind": "compute#instance",
            "id": str(tpu.id),
            "status": tpu.state,
            "zone": self.link(tpu.zone),
            "selfLink": self.link(tpu.zone, "instances", tpu.name),
            "machineType": self.link(tpu.zone, "machineTypes", last_part(tpu.body["machineType"])),
            "creationTimestamp": tpu.created.replace("Z", "-00:00"),
            "metadata": {"items": items, "fingerprint": fingerprint(tpu)},
            "disks": disks,
            "networkInterfaces": [
                {"networkIP": worker.internal_address}
                | ({"accessConfigs": [{"natIP": worker.address}]} if tpu.is_external else {})
                for worker in tpu.workers
            ],
            **({"lastStartTimestamp": tpu.started.replace("Z", "-00:00")} if tpu.started else {}),
        }

    def describe_project(self, request: Request) -> Json:
        items = [{"key": "enable-oslogin", "value": "true"}] * ("compute.requireOsLogin" in self.project.policies)
        return {"name": PROJECT, "defaultServiceAccount": ACCOUNT, "commonInstanceMetadata": {"items": items}}

    def describe_region(self, request: Request, region: str) -> Json:
        used = {
            "limit": float(self.project.address_limit),
            "usage": float(rules.addresses_in_use(self.project, region)),
        }
        return {"name": region, "quotas": [{"metric": "CPUS", "limit": 24.0}, {"metric": "IN_USE_ADDRESSES"} | used]}

    def list_subnets(self, request: Request) -> Json:
        items: Json = {}
        for subnet in self.project.subnets:
            links = {"network": f"{self.url}/global/networks/{subnet['network']}"}
            links["region"] = f"{self.url}/regions/{subnet['region']}"
            items.setdefault(f"regions/{subnet['region']}", {"subnetworks": []})["subnetworks"].append(subnet | links)
        return {"items": items}

    def all(self, zone: str, kind: str) -> list[Json]:
        if kind == "machineTypes":
            return [{"name": name, "zone": zone} for name in machine_types(zone)]
        if kind == "disks":
            return [self.disk(*key) for key in self.project.disks if key[0] == zone]
        return [self.describe(tpu) for tpu in self.project.all_tpus if (tpu.api, tpu.zone) == ("compute", zone)]

    def list_everywhere(self, request: Request, kind: str) -> Json:
        zones = [zone for zone in ZONES if zone not in self.project.unreachable]
        page = page_of(request, "items", zones)
        page["items"] = {f"zones/{zone}": {kind: self.all(zone, kind)} for zone in page["items"]}
        return page | {"unreachables": [f"zones/{zone}" for zone in self.project.unreachable]}

    def create_firewall(self, request: Request) -> Json:
        rule = request.json
        if any(other["name"] == rule["name"] for other in self.project.firewalls):
            raise exists(rule["name"])
        return self.operation("", "insert", f"firewalls/{rule['name']}", lambda: self.project.firewalls.append(rule))

    def create_instance(self, request: Request, zone: str) -> Json:
        project, body = self.project, request.json
        name, scheduling = body["name"], body.get("scheduling", {})
        check_name_and_labels(name, body)
        if project.find("compute", zone, name):
            raise exists(name)
        if zone not in ZONES or last_part(body["machineType"]) not in machine_types(zone):
            raise Refusal(400, f"Machine type with name '{last_part(body['machineType'])}' does not exist in zone")
        tpu = Tpu("compute", zone, name, next(project.ids), body, metadata_in(body.get("metadata", {})), "PROVISIONING")
        if (scheduling.get("onHostMaintenance") == "TERMINATE") == tpu.is_ordinary:
            raise Refusal(400, "Instances with TPUs do not support live migration, and e2 instances need it.")
        if problem := rules.missing_network(project, tpu):
            raise Refusal(400, problem, errors=[{"reason": "invalid"}])
        if problem := rules.broken_policy(project, tpu):
            raise Refusal(412, problem, errors=[{"reason": "conditionNotMet"}])
        if "maxRunDuration" in scheduling and "instanceTerminationAction" not in scheduling:
            raise Refusal(400, "maxRunDuration needs an instanceTerminationAction.")
        patience = float(body.get("params", {}).get("requestValidForDuration", {}).get("seconds", 0))
        if patience and not 90 <= patience <= 7200:
            raise Refusal(400, "requestValidForDuration must be from 90 seconds to 2 hours.")
        if patience and float(scheduling["maxRunDuration"]["seconds"]) < 600:
            raise Refusal(400, "A flex-start instance runs for at least 10 minutes.")
        if patience and zone in project.no_queue:
            raise Refusal(400, f"The provisioning model FLEX_START is not supported in {zone}.")
        project.add(tpu)
        deadline = time.monotonic() + patience

        def provision() -> tuple[str, str] | None:
            if tpu.state not in ("PROVISIONING", "PENDING"):
                return "OPERATION_CANCELED_BY_USER", "The instance was deleted."
            error = self.obstacle(tpu)
            if error and error[0] == "ZONE_RESOURCE_POOL_EXHAUSTED" and time.monotonic() < deadline:
                tpu.state = "PENDING"
                return "", ""
            if error:
                project.remove(tpu)
                return error
            project.boot(tpu, 1, "RUNNING")
            if "maxRunDuration" in scheduling:
                project.later(lambda: self.expire(tpu), float(scheduling["maxRunDuration"]["seconds"]))
            return None

        return self.operation(zone, "insert", f"instances/{name}", provision)

    def obstacle(self, tpu: Tpu) -> tuple[str, str] | None:
        project = self.project
        if rules.lacks_addresses(project, tpu, 1):
            return "QUOTA_EXCEEDED", f"Quota 'IN_USE_ADDRESSES' exceeded. Limit: {project.address_limit:.1f}."
        if tpu.is_ordinary:
            return None
        if tpu.zone in project.barred:
            return "UNSUPPORTED_OPERATION", "This machine type cannot be used in this zone."
        if project.lacks_quota("compute", tpu.zone):
            return "QUOTA_EXCEEDED", "Quota 'TPUS_PER_TPU_FAMILY' exceeded. Limit: 0.0."
        if tpu.zone in project.stock_out:
            return "ZONE_RESOURCE_POOL_EXHAUSTED", "The zone does not have enough resources available."
        return None

    def expire(self, tpu: Tpu) -> None:
        self.project.halt(tpu, "TERMINATED")
        if tpu.body["scheduling"]["instanceTerminationAction"] == "DELETE":
            self.project.remove(tpu)

    def change(self, tpu: Tpu, verb: str, work: Callable[[], None] | None = None) -> Json:
        return self.operation(
            tpu.zone, verb, f"instances/{tpu.name}", work or (lambda: self.project.update_workers(tpu))
        )

    def delete_instance(self, request: Request, zone: str, name: str) -> Json:
        tpu = self.instance(zone, name)
        tpu.state = "STOPPING"
        return self.change(tpu, "delete", lambda: self.project.remove(tpu))

    def guest_attributes(self, request: Request, zone: str, name: str) -> Json:
        tpu = self.instance(zone, name)
        if (constraint := "compute.disableGuestAttributesAccess") in self.project.policies:
            raise Refusal(412, rules.violation(constraint), errors=[{"reason": "conditionNotMet"}])
        is_on = tpu.metadata.get("enable-guest-attributes", "").upper() == "TRUE"
        if not (is_on and tpu.workers and tpu.has_published()):
            raise not_found(f"{zone}/instances/{name}/guestAttributes/hostkeys/")
        return tpu.workers[0].guest_attributes(request.query["queryPath"])

    def switch(self, request: Request, zone: str, name: str, verb: str) -> Json:
        tpu = self.instance(zone, name)

        def work() -> None:
            if verb == "stop":
                self.project.halt(tpu, "TERMINATED")
            elif tpu.state == "TERMINATED":
                self.project.boot(tpu, 1, "RUNNING")

        return self.change(tpu, verb, work)

    def set_metadata(self, request: Request, zone: str, name: str) -> Json:
        tpu = self.instance(zone, name)
        if request.json.get("fingerprint") != fingerprint(tpu):
            raise Refusal(412, "Supplied fingerprint does not match current metadata fingerprint.")
        tpu.metadata = metadata_in(request.json)
        return self.change(tpu, "setMetadata")

    def attach_disk(self, request: Request, zone: str, name: str) -> Json:
        tpu, disk, mode = self.instance(zone, name), last_part(request.json["source"]), request.json["mode"]
        if any(attached == disk for attached, _, _ in tpu.disks):
            raise Refusal(400, f"The disk resource '{disk}' is already being used by '{name}'")
        self.project.check_attachment(tpu, disk, mode, 1)
        tpu.disks.append((disk, mode, request.json.get("deviceName", f"persistent-disk-{len(tpu.disks) + 1}")))
        return self.change(tpu, "attachDisk")

    def detach_disk(self, request: Request, zone: str, name: str) -> Json:
        tpu = self.instance(zone, name)
        kept = [disk for disk in tpu.disks if disk[2] != request.query["deviceName"]]
        if kept == tpu.disks:
            raise Refusal(400, "No attached disk found with that device name")
        tpu.disks = kept
        return self.change(tpu, "detachDisk")

    def create_disk(self, request: Request, zone: str) -> Json:
        name = request.json["name"]
        check_name_and_labels(name, request.json)
        if (zone, name) in self.project.disks:
            raise exists(name)
        known = {"kind": "compute#disk", "zone": self.link(zone), "selfLink": self.link(zone, "disks", name)}
        self.project.disks[zone, name] = request.json | known | {"status": "READY", "creationTimestamp": timestamp()}
        with open(self.project.disk_file(zone, name), "wb") as file:
            file.truncate(DISK_BYTES)
        return self.operation(zone, "insert", f"disks/{name}", lambda: None)

    def delete_disk(self, request: Request, zone: str, name: str) -> Json:
        if "users" in self.disk(zone, name):
            reason = [{"reason": "resourceInUseByAnotherResource"}]
            raise Refusal(400, f"The disk resource '{name}' is already being used", errors=reason)
        del self.project.disks[zone, name]
        return self.operation(zone, "delete", f"disks/{name}", self.project.disk_file(zone, name).unlink)


def metadata_in(body: Json) -> dict[str, str]:
    return {item["key"]: item["value"] for item in body.get("items", [])}


def fingerprint(tpu: Tpu) -> str:
    return f"{hash(tuple(tpu.metadata.items())) % 10**8:08}"
