"""What keeps a machine from being created in either API: policies, networks and the quota of addresses."""

from fake_cloud.project import PROJECT, Project, Tpu, region_of
from fake_cloud.server import Json


def violation(constraint: str) -> str:
    return f"Constraint constraints/{constraint} violated for project {PROJECT}."


def broken_policy(project: Project, tpu: Tpu) -> str | None:
    breaks = {
        "compute.vmExternalIpAccess": tpu.is_external,
        "compute.requireOsLogin": tpu.metadata.get("enable-oslogin", "TRUE").upper() != "TRUE",
    }
    return next((violation(name) for name, does in breaks.items() if does and name in project.policies), None)


def subnet_of(project: Project, tpu: Tpu) -> Json | None:
    """Both APIs fall back on the name "default"."""
    wanted = (tpu.network, tpu.interface.get("subnetwork", "default").split("/")[-1], region_of(tpu.zone))
    return next((each for each in project.subnets if (each["network"], each["name"], each["region"]) == wanted), None)


def missing_network(project: Project, tpu: Tpu) -> str | None:
    if all(each["network"] != tpu.network for each in project.subnets):
        return f"The resource 'projects/{PROJECT}/global/networks/{tpu.network}' was not found"
    if not subnet_of(project, tpu):
        return "No default subnetwork was found in the region of the instance."
    return None


def addresses_in_use(project: Project, region: str) -> int:
    return sum(len(tpu.workers) for tpu in project.all_tpus if tpu.is_external and region_of(tpu.zone) == region)


def lacks_addresses(project: Project, tpu: Tpu, workers: int) -> bool:
    return tpu.is_external and addresses_in_use(project, region_of(tpu.zone)) + workers > project.address_limit
