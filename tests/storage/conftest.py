"""Google's client and gcloud look for a metadata server on their own, so this suite runs only where there is no network
but loopback, as ./dev test storage arranges. Their variables point at the stand-in as well."""

import fcntl
import os
import socket
import struct
import subprocess
import time

import pytest
from fake_storage import FakeStorage

SET_INTERFACE_FLAGS, UP = 0x8914, 1
PATIENCE = 120


@pytest.fixture(scope="session", autouse=True)
def only_loopback():
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        message = "these tests need a network namespace with loopback alone; run ./dev test storage"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(message)
    with socket.socket() as control:
        fcntl.ioctl(control, SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", UP))


@pytest.fixture
def storage():
    stand_in = FakeStorage()
    yield stand_in
    stand_in.close()


class Machine:
    """A user with a home folder and a cache, who has none of the tester's own settings."""

    def __init__(self, home, bin_dir, storage, plugins):
        self.home, self.bin_dir, self.started = home, bin_dir, []
        (home / "cache").mkdir(parents=True)
        (home / "cache/plugins").symlink_to(plugins)
        self.env = {f"GCE_METADATA_{name}": storage.host for name in ["HOST", "ROOT", "IP"]}
        self.env |= {"PATH": os.environ["PATH"], "HOME": home, "ABLATE_CACHE": home / "cache"}
        self.env |= {"CLOUD_STORAGE_EMULATOR_ENDPOINT": storage.url, "HF_ENDPOINT": storage.url}

    def start(self, *args, program="ablate", **env):
        """A variable that is None is unset."""
        env = {name: str(value) for name, value in (self.env | env).items() if value is not None}
        # Its own host name keeps it from seeing whether another machine's process is alive.
        rename = ["unshare", "--uts", "sh", "-c", 'echo "$0" >/proc/sys/kernel/hostname && exec "$@"', self.home.name]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        command = [*rename, self.bin_dir / program, *map(str, args)]
        self.started.append(subprocess.Popen(command, env=env, cwd=self.home, text=True, **pipes))
        return self.started[-1]

    def run(self, *args, status=0, answer="", **options):
        process = self.start(*args, **options)
        output, errors = process.communicate(answer, timeout=PATIENCE)
        assert process.returncode == status, output + errors
        return subprocess.CompletedProcess(args, status, output, errors)

    def write(self, files):
        for name, content in files.items():
            (self.home / name).parent.mkdir(parents=True, exist_ok=True)
            (self.home / name).write_bytes(content.encode() if isinstance(content, str) else content)

    def files(self, folder):
        root = self.home / folder
        return {str(path.relative_to(root)): path.read_bytes() for path in root.rglob("*") if path.is_file()}


@pytest.fixture
def machines(tmp_path, bin_dir, storage):
    plugins = os.environ.get("ABLATE_CACHE") or os.path.expanduser("~/.cache/ablate")
    pair = [Machine(tmp_path / name, bin_dir, storage, f"{plugins}/plugins") for name in ["laptop", "other"]]
    yield pair
    for machine in pair:
        for process in machine.started:
            with process:
                process.kill()


@pytest.fixture
def laptop(machines):
    return machines[0]


@pytest.fixture
def other(machines):
    return machines[1]


@pytest.fixture
def until():
    def wait(condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)

    return wait
