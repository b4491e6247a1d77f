"""Projects that an organisation has locked down: their own network, no external addresses, OS Login."""

import pytest
from helpers import ZONE, rent

from fake_cloud.project import ZONES

BOTH_APIS = pytest.mark.parametrize("kind", ["v4-8", "v6e-4"])


def checks(laptop, *flags, status=0):
    return {check["name"]: check for check in laptop.json("cloud", "check", *flags, status=status)["checks"]}


def open_subnets_to_google(cloud):
    for subnet in cloud.subnets:
        subnet["privateIpGoogleAccess"] = True


def test_check_finds_the_policies_and_what_they_need(laptop, cloud):
    assert {name for name, check in checks(laptop).items() if check["warning"]} == {"bucket"}
    cloud.policies |= {"compute.vmExternalIpAccess", "compute.requireOsLogin", "compute.disableGuestAttributesAccess"}
    cloud.policies.add("iam.automaticIamGrantsForDefaultServiceAccounts")
    cloud.subnets = [{"name": "lab-1", "network": "lab", "region": "us-central2"}]
    found = checks(laptop, status=1)
    assert all(policy in found["policies"]["detail"] for policy in cloud.policies)
    assert "set TPU_NETWORK to lab" in found["network"]["detail"]
    assert "roles/tpu.admin" in found["service account"]["detail"]

    laptop.env["TPU_NETWORK"] = "lab"
    found = checks(laptop, status=1)
    assert "--enable-private-ip-google-access" in found["network"]["detail"]
    assert "--allow-ssh-from 35.235.240.0/20" in found["firewall"]["detail"]
    open_subnets_to_google(cloud)
    cloud.roles.add("roles/tpu.admin")
    found = checks(laptop, "--allow-ssh-from", "35.235.240.0/20")
    assert not found["service account"]["warning"] and "roles/compute.instanceAdmin.v1" in found["--detach"]["detail"]
    cloud.firewalls.pop()
    assert "`ablate cloud check --allow-ssh-from 35.235.240.0/20` adds one" in checks(laptop)["--detach"]["detail"]


def test_check_shows_each_apis_quota_and_passes_over_what_it_may_not_read(laptop, cloud):
    cloud.no_quota |= {("compute", zone) for zone in ZONES}
    cloud.address_limit = 2
    found = checks(laptop, "--type", "v6e-4", "--zones", "us-central2")
    assert found["tpu quota"]["detail"] == f"tpu-v6e: 512 in {ZONE}"
    assert found["compute quota"]["warning"] and not found["addresses"]["warning"]
    assert "2 are free in us-central2, and a v4-32 needs 4" in checks(laptop, "--type", "v4-32")["addresses"]["detail"]
    cloud.forbidden.add("cloudresourcemanager")
    assert checks(laptop)["policies"]["detail"].startswith("not checked")


@BOTH_APIS
def test_a_project_with_its_own_network(laptop, cloud, kind):
    cloud.subnets = [{"name": "lab-1", "network": "lab", "region": "us-central2"}]
    assert "TPU_NETWORK" in laptop.run("tpu", "create", "--type", kind, status=1).stderr
    rent(laptop, cloud, "--network", "lab", kind=kind)
    assert cloud.tpus["n1"].interface["subnetwork"] == "projects/demo/regions/us-central2/subnetworks/lab-1"
    # The stand-in's firewall has no rule for this network.
    inside = ["ssh", "-o", "BatchMode=yes", cloud.tpus["n1"].workers[0].internal_address]
    assert "UNKNOWN port" in laptop.run("tpu", "ssh", *inside, status=255).stderr  # cut before any answer


@BOTH_APIS
def test_without_external_addresses_ssh_goes_through_iap(laptop, cloud, kind):
    cloud.policies.add("compute.vmExternalIpAccess")
    assert "--enable-private-ip-google-access" in laptop.run("tpu", "create", "--type", kind, status=1).stderr
    open_subnets_to_google(cloud)
    rent(laptop, cloud, kind=kind)
    # More, each way, than the relay passes on without an acknowledgement.
    text = "".join(f"{number}\n" for number in range(200_000))
    assert laptop.run("tpu", "ssh", "cat", answer=text).stdout == text and cloud.tunnels
    cloud.forbidden.add("iap")
    assert "IAP-secured Tunnel User" in laptop.run("tpu", "ssh", "true", status=1, ABLATE_CLOUD_PATIENCE=1).stderr


def test_a_slice_that_is_short_of_addresses_gets_internal_ones(laptop, cloud):
    cloud.address_limit = 1
    open_subnets_to_google(cloud)
    assert "IN_USE_ADDRESSES" in laptop.run("tpu", "create", "--ips", "external", status=1).stderr
    rent(laptop, cloud)
    assert sorted(laptop.run("exec", "printenv", "ABLATE_WORKER").stdout.splitlines()) == ["[0] 0", "[1] 1"]
    assert not cloud.tpus["n1"].is_external


@BOTH_APIS
def test_under_os_login_each_person_has_their_own_account(laptop, colleague, cloud, kind):
    cloud.policies.add("compute.requireOsLogin")
    rent(laptop, cloud, kind=kind)
    assert "ssh-keys" not in cloud.tpus["n1"].metadata
    for machine, login in [(laptop, "me_example_org"), (colleague, "colleague_example_org")]:
        assert machine.run("tpu", "ssh", "pwd").stdout == f"/home/{login}\n"


@BOTH_APIS
def test_host_keys_that_a_policy_hides_are_trusted_only_at_first(laptop, cloud, kind):
    cloud.policies.add("compute.disableGuestAttributesAccess")
    (worker,) = rent(laptop, cloud, kind=kind)
    assert "the first that are seen are trusted" in laptop.run("tpu", "ssh", "true").stderr
    [pinned] = (laptop.home / "cache/host-keys").iterdir()
    assert worker.host_key in pinned.read_text()
    another = (laptop.home / ".local/state/ablate/ssh/id_ed25519.pub").read_text()
    pinned.write_text(f"ablate-worker {another}")
    assert "nothing was sent" in laptop.run("tpu", "ssh", "true", status=1, ABLATE_CLOUD_PATIENCE=1).stderr
