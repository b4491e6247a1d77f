"""A user's machine, for the tests against the stand-ins for Google Cloud."""

import json
import os
import subprocess
import time

PATIENCE = 120


class Machine:
    """A user with a home folder and a cache, who has none of the tester's own settings."""

    def __init__(self, home, bin_dir, env):
        self.home, self.bin_dir, self.started = home, bin_dir, []
        cache = os.environ.get("ABLATE_CACHE") or os.path.expanduser("~/.cache/ablate")
        (home / "cache").mkdir(parents=True)
        (home / "cache/plugins").symlink_to(f"{cache}/plugins")
        self.env = {"PATH": os.environ["PATH"], "HOME": home, "ABLATE_CACHE": home / "cache"} | env
        self.env |= {name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")}

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for process in self.started:
            with process:
                process.kill()

    def start(self, *args, program="ablate", stdin=subprocess.PIPE, **env):
        """A variable that is None is unset."""
        env = {name: str(value) for name, value in (self.env | env).items() if value is not None}
        # Its own host name keeps it from seeing whether another machine's process is alive.
        rename = ["unshare", "--uts", "sh", "-c", 'echo "$0" >/proc/sys/kernel/hostname && exec "$@"', self.home.name]
        pipes = dict.fromkeys(["stdout", "stderr"], subprocess.PIPE) | {"stdin": stdin}
        command = [*rename, self.bin_dir / program, *map(str, args)]
        self.started.append(subprocess.Popen(command, env=env, cwd=self.home, text=True, **pipes))
        return self.started[-1]

    def run(self, *args, status=0, answer="", **options):
        process = self.start(*args, **options)
        output, errors = process.communicate(answer, timeout=PATIENCE)
        assert process.returncode == status, f"exit status {process.returncode}\n{output}{errors}"
        return subprocess.CompletedProcess(args, status, output, errors)

    def json(self, *args, **options):
        return json.loads(self.run(*args, "--json", **options).stdout)

    def write(self, files):
        for name, content in files.items():
            (self.home / name).parent.mkdir(parents=True, exist_ok=True)
            (self.home / name).write_bytes(content.encode() if isinstance(content, str) else content)

    def files(self, folder):
        root = self.home / folder
        return {str(path.relative_to(root)): path.read_bytes() for path in root.rglob("*") if path.is_file()}


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
