"""Google's client and gcloud look for a metadata server on their own, so this suite runs only where there is no network
but loopback, as ./dev test storage arranges. Their variables point at the stand-in as well."""

import pytest
from support.machine import Machine, wait_until
from support.requirements import give_up

from fake_cloud.network import is_isolated, raise_loopback
from fake_cloud.storage import FakeStorage


@pytest.fixture(scope="session", autouse=True)
def only_loopback():
    if not is_isolated():
        message = "these tests need a network namespace with loopback alone; run ./dev test storage"
        give_up(message)
    raise_loopback()


@pytest.fixture
def storage():
    stand_in = FakeStorage()
    yield stand_in
    stand_in.close()


@pytest.fixture
def machines(tmp_path, bin_dir, storage):
    env = {f"GCE_METADATA_{name}": storage.host for name in ["HOST", "ROOT", "IP"]}
    env |= {"CLOUD_STORAGE_EMULATOR_ENDPOINT": storage.url, "HF_ENDPOINT": storage.url}
    with Machine(tmp_path / "laptop", bin_dir, env) as first, Machine(tmp_path / "other", bin_dir, env) as second:
        yield [first, second]


@pytest.fixture
def laptop(machines):
    return machines[0]


@pytest.fixture
def other(machines):
    return machines[1]


@pytest.fixture
def until():
    return wait_until
