"""Runs a command, or a shell, against the fake cloud. ./dev fake-cloud starts it in a network namespace."""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from fake_cloud.cloud import FakeCloud
from fake_cloud.network import raise_loopback
from fake_cloud.project import PROJECT
from fake_cloud.storage import BUCKET
from fake_cloud.worker import missing_programs

SETTINGS = {"PROJECT_ID": PROJECT, "TPU_ZONE": "us-central2-b", "BUCKET_NAME": BUCKET}
# The user's own credentials and emulators would be used in place of the fake's.
HIDDEN = ["SERVICE_ACCOUNT_JSON", "CLOUD_STORAGE_EMULATOR_ENDPOINT", "STORAGE_EMULATOR_HOST"]


def main(command: list[str]) -> int:
    if missing := missing_programs():
        advice = "install openssh-server, openssh-client, rsync, bubblewrap and curl"
        sys.exit(f"the fake cloud needs {', '.join(missing)}; {advice}")
    raise_loopback()
    build = Path(os.environ["ABLATE_BUILD_DIR"])
    with tempfile.TemporaryDirectory(prefix="fake-cloud-", ignore_cleanup_errors=True) as temporary:
        folder = Path(temporary)
        cloud = FakeCloud(folder, build, Path(os.environ["ABLATE_CACHE"]))
        # The user's .env and ledger describe real resources, so the fake has its own.
        (folder / ".env").write_text("".join(f"{key}={value}\n" for key, value in SETTINGS.items()))
        env = {name: value for name, value in os.environ.items() if name not in [*HIDDEN, *SETTINGS]}
        env |= cloud.client_env() | {"ABLATE_DOTENV": str(folder / ".env"), "XDG_STATE_HOME": str(folder / "state")}
        env["PATH"] = f"{build}/bin:{env['PATH']}"
        if not command:
            print("This shell's Google Cloud is a fake, which ends with it. Try: ablate cloud zones", file=sys.stderr)
        signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the command
        try:
            status = subprocess.call(command or [os.environ.get("SHELL", "bash")], env=env)
        except OSError as error:
            sys.exit(f"cannot run {error.filename}: {error.strerror}")
        finally:
            cloud.close()
        return status if status >= 0 else 128 - status


sys.exit(main(sys.argv[1:]))
