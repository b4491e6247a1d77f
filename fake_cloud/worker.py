"""One VM of a TPU: a real sshd in a sandbox that has its own files and processes."""

import contextlib
import dataclasses
import os
import shutil
import signal
import subprocess
from pathlib import Path

from fake_cloud.packages import image_files, image_mounts

LOGIN = "ablate"
SSHD = shutil.which("sshd", path=f"{os.environ.get('PATH', '')}:/usr/sbin") or "sshd"
HOST_PARTS = ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/sys", "/etc/alternatives", "/etc/ssl", "/etc/ld.so.cache"]
PATH = "/opt/programs:/opt/fallback:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

# The sandbox has one user id. It shows as root to the start-up script, and as the login to sshd and its sessions.
BOOT = f"""
if [ -s /etc/startup-script ]; then (cd / && exec /etc/startup-script) >>/var/log/startup-script.log 2>&1 & fi
exec unshare --map-user=1000 --map-group=1000 {SSHD} -D -e -f /etc/ssh/sshd_config
"""
SUDO = """#!/bin/sh
while [ "${1#-}" != "$1" ]; do shift; done
exec unshare --map-root-user env "$@"
"""
SSHD_CONFIG = """HostKey /etc/ssh/host_key
AuthorizedKeysFile /etc/ssh/keys/%u
PasswordAuthentication no
KbdInteractiveAuthentication no
StrictModes no
PidFile none
MaxStartups 100
KexAlgorithms curve25519-sha256
Ciphers aes128-gcm@openssh.com
"""
# Nothing listens at an internal address, but a machine of the project finds its way from there to the worker.
SSH_CONFIG = "".join(f"Host 127.1.1.{last}\n  HostName 127.0.1.{last}\n" for last in range(256))
BLOCKED = "ProxyCommand /bin/false\n"


def missing_programs() -> list[str]:
    return [name for name in [SSHD, "ssh", "ssh-keygen", "rsync", "bwrap", "curl"] if not shutil.which(name)]


@dataclasses.dataclass
class Sharing:
    """What a worker sees of this machine, beside its programs."""

    readable: list[Path] = dataclasses.field(default_factory=list)
    writable: dict[str, Path] = dataclasses.field(default_factory=dict)  # by the path on the worker


class Worker:
    def __init__(self, root: Path, address: str, hostname: str, logins: list[str], lacks: set[str]) -> None:
        """`lacks` names the packages of Ubuntu that its image does not have."""
        self.root, self.address, self.hostname, self.logins, self.lacks = root, address, hostname, logins, lacks
        self.internal_address = address.replace("127.0.", "127.1.", 1)
        self.home = root / "home" / LOGIN
        self.devices = root / "devices"  # its /dev/disk/by-id
        self._process: subprocess.Popen[bytes] | None = None
        for folder in ["devices", "etc/ssh", "root", "tmp", "run", "mnt", "var/tmp", "var/lib", "var/log"]:
            (root / folder).mkdir(parents=True)
        for login in logins:
            (root / "home" / login).mkdir(parents=True)
        accounts = "".join(f"{login}:*:1000:1000::/home/{login}:/bin/bash\n" for login in logins)
        self._write("etc/passwd", f"root:*:0:0::/root:/bin/bash\n{accounts}")
        self._write("etc/group", f"root:x:0:\n{LOGIN}:x:1000:\n")
        self._write("etc/hosts", f"127.0.0.1 localhost\n{address} {hostname}\n")
        for name, text in (image_files(lacks) | {"opt/fallback/sudo": SUDO}).items():
            self._write(name, text)
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", root / "etc/ssh/host_key"], check=True)
        self.host_key = " ".join((root / "etc/ssh/host_key.pub").read_text().split()[:2])  # as it is published

    def guest_attributes(self, path: str) -> dict[str, object]:
        kind, key = self.host_key.split()
        items = [{"namespace": "hostkeys", "key": kind, "value": key}]
        items.append({"namespace": "deviceInfo", "key": "hostname", "value": self.hostname})
        found = [item for item in items if f"{item['namespace']}/".startswith(path)]
        return {"queryPath": path, "queryValue": {"items": found}}

    def authorize(self, ssh_keys: str) -> None:
        """Does what Google's guest agent does with lines of LOGIN:KEY, for the accounts that there are."""
        entries = [line.partition(":") for line in ssh_keys.splitlines()]
        for login in self.logins:
            self._write(f"etc/ssh/keys/{login}", "".join(f"{key}\n" for user, _, key in entries if user == login))

    def set_firewall(self, is_open: bool) -> None:
        """Whether its ssh reaches the project's other machines, other than through a relay."""
        self._write("etc/ssh/ssh_config", SSH_CONFIG if is_open else BLOCKED)

    def show_disks(self, files: dict[str, str]) -> None:
        for link in self.devices.iterdir():
            link.unlink()
        for device, file in files.items():
            (self.devices / f"google-{device}").symlink_to(file)

    def start(self, script: str, env: dict[str, str], sharing: Sharing) -> None:
        """The sandbox dies with the calling thread."""
        env = {"PATH": PATH} | env
        settings = " ".join(f'"{name}={value}"' for name, value in env.items())
        self._write("etc/ssh/sshd_config", f"{SSHD_CONFIG}ListenAddress {self.address}:22\nSetEnv {settings}\n")
        self._write("etc/startup-script", script if script.startswith("#!") or not script else f"#!/bin/bash\n{script}")
        command: list[str | Path] = ["bwrap", "--die-with-parent", "--unshare-user", "--unshare-pid", "--unshare-uts"]
        command += ["--cap-add", "CAP_SETFCAP", "--hostname", self.hostname, "--bind", self.root, "/"]
        command += ["--proc", "/proc", "--dev", "/dev", "--ro-bind", self.devices, "/dev/disk/by-id"]
        for readable in [*HOST_PARTS, *map(str, sharing.readable)]:
            command += ["--ro-bind-try", readable, readable]
        command += image_mounts(self.root, self.lacks)
        for there, here in sharing.writable.items():
            here.mkdir(parents=True, exist_ok=True)
            command += ["--bind", here, there]
        with open(self.root / "var/log/sshd.log", "ab") as log:
            self._process = subprocess.Popen(
                [*command, "--chdir", "/", "/bin/sh", "-c", BOOT],
                executable=shutil.which("bwrap"),
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def kill(self) -> None:
        """The sandbox's first process is in this group, and takes all the others with it."""
        if self._process:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
        self._process = None

    def _write(self, name: str, text: str) -> None:
        file = self.root / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        file.chmod(0o755)
