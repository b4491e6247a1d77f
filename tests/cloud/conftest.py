"""The fake cloud, and a user of it. The suite runs only where there is no network but loopback, as ./dev test cloud
arranges."""

import os
from pathlib import Path

import pytest
from cli.studies import write_study
from launches import RUN, SECTIONS, digests
from support.machine import Machine, wait_until
from support.requirements import give_up

from fake_cloud.cloud import FakeCloud
from fake_cloud.network import is_isolated, raise_loopback
from fake_cloud.project import PEOPLE
from fake_cloud.worker import missing_programs

CACHE = Path(os.environ.get("ABLATE_CACHE") or Path.home() / ".cache/ablate")
SETTINGS = "PROJECT_ID=demo\nTPU_ZONE=us-central2-b\nTPU_NAME=n1\nTPU_TYPE=v4-16\nBUCKET_NAME=test-bucket\n"


@pytest.fixture(scope="session", autouse=True)
def own_network():
    """Each process gets a loopback of its own, so tests that run side by side can take the same ports."""
    if not is_isolated():
        give_up("these tests need a network namespace with loopback alone; run ./dev test cloud")
    if missing := missing_programs():
        give_up(f"these tests need {', '.join(missing)}; see docs/cloud-commands.md")
    os.unshare(os.CLONE_NEWNET)
    raise_loopback()


@pytest.fixture
def cloud(tmp_path, bin_dir):
    fake = FakeCloud(tmp_path / "cloud", bin_dir.parent, CACHE)
    fake.disabled.clear()  # as `cloud check --yes` leaves it
    yield fake
    fake.close()
    assert not fake.mistakes


def user(name, tmp_path, bin_dir, cloud, account=PEOPLE[0]):
    env = cloud.client_env(account)
    env |= {"HF_HUB_OFFLINE": 1, "ABLATE_COMPILE_CACHE": bin_dir.parent / "fake-cloud/programs"}
    with Machine(tmp_path / name, bin_dir, env) as machine:
        machine.write({".env": SETTINGS})
        yield machine


@pytest.fixture
def laptop(tmp_path, bin_dir, cloud):
    yield from user("laptop", tmp_path, bin_dir, cloud)


@pytest.fixture
def other(tmp_path, bin_dir, cloud):
    """Another machine, with the same login and the same .env."""
    yield from user("other", tmp_path, bin_dir, cloud)


@pytest.fixture
def colleague(tmp_path, bin_dir, cloud):
    """Another person in the same project, with the same .env."""
    yield from user("colleague", tmp_path, bin_dir, cloud, PEOPLE[1])


@pytest.fixture
def study(laptop, other, colleague):
    for machine in (laptop, other, colleague):
        write_study(machine.home, **SECTIONS)
        machine.env["ABLATE_LEASE_SECONDS"] = 3


@pytest.fixture(scope="session")
def local(ablate, bin_dir, tmp_path_factory):
    """What a run of that study on this machine leaves."""
    folder = tmp_path_factory.mktemp("local")
    write_study(folder, **SECTIONS)
    ablate(*RUN, cwd=folder, env={"ABLATE_COMPILE_CACHE": bin_dir.parent / "fake-cloud/programs"})
    return digests(folder / "results/tiny")


@pytest.fixture
def until():
    return wait_until
