"""The set-up steps of ./dev, on a machine without conda. A loopback server stands in for GitHub."""

import hashlib
import http.server
import os
import shutil
import subprocess
import threading
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TOOLS = "bash cat chmod cut dirname flock mkdir mv nproc readlink realpath rm sed sha256sum touch uname".split()  # noqa: SIM905
# Records its arguments and makes the folder, unless told to fail half-way.
FAKE_CONDA = b'#!/bin/sh\necho "$*" >>"$HOME/calls"\nmkdir -p "$5"\n[ -z "$FAIL" ]\n'


class Releases(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        self.send_response(404 if self.server.body is None else 200 if self.path == "/storage" else 302)
        self.send_header("Location", "/storage")
        self.end_headers()
        self.wfile.write(self.server.body if self.path == "/storage" else b"")

    def log_message(self, *args):
        pass


@pytest.fixture
def releases():
    with http.server.HTTPServer(("127.0.0.1", 0), Releases) as server:
        server.paths, server.body = [], FAKE_CONDA
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(params=["curl", "wget"])
def bare_shell(request, tmp_path, releases):
    if not shutil.which(request.param):
        pytest.skip(f"{request.param} is not installed")
    (tmp_path / "bin").mkdir()
    for tool in [*TOOLS, request.param]:
        if path := shutil.which(tool):
            (tmp_path / "bin" / tool).symlink_to(path)
    env = {
        "HOME": str(tmp_path),
        "PATH": str(tmp_path / "bin"),
        "ABLATE_MICROMAMBA_RELEASES": f"http://127.0.0.1:{releases.server_port}",
    }
    return lambda script: subprocess.run(
        ["bash", "-c", script], cwd=ROOT, env=env, capture_output=True, text=True, check=False
    )


def install(before=""):
    checksum = hashlib.sha256(FAKE_CONDA).hexdigest()
    return f"source scripts/common.sh; micromamba_sha256={checksum}; {before} conda_environment env environment.yml"


def programs_in(home):
    return list(home.glob(".cache/ablate/micromamba-*/*"))


def test_fetches_micromamba_and_installs_once(bare_shell, releases, tmp_path):
    first, second = bare_shell(install()), bare_shell(install())
    assert first.returncode == 0, first.stderr
    assert first.stdout == second.stdout
    assert Path(first.stdout.strip()).parent == tmp_path / ".cache/ablate"
    assert releases.paths == ["/2.9.0-0/micromamba-linux-64", "/storage"]
    [call] = (tmp_path / "calls").read_text().splitlines()
    assert "--override-channels --channel conda-forge cxx-compiler=" in call
    assert " sysroot_linux-64=2.28 cmake=" in call


def test_an_interrupted_installation_is_done_again(bare_shell, tmp_path):
    assert bare_shell(install("FAIL=1")).returncode != 0
    assert bare_shell(install()).returncode == 0
    assert len((tmp_path / "calls").read_text().splitlines()) == 2


@pytest.mark.parametrize(("body", "message"), [(FAKE_CONDA, "does not match its checksum"), (None, "cannot download")])
def test_a_bad_download_is_neither_run_nor_kept(bare_shell, releases, tmp_path, body, message):
    releases.body = body
    result = bare_shell("./dev build")
    assert result.returncode == 1
    assert message in result.stderr
    assert not (tmp_path / "calls").exists()
    assert programs_in(tmp_path) == []


def test_the_pinned_checksum_is_that_of_the_real_micromamba(bare_shell, releases):
    real = shutil.which("micromamba")
    if not real or subprocess.check_output([real, "--version"], text=True).strip() != "2.9.0":
        pytest.skip("micromamba 2.9.0 is not in PATH")
    releases.body = Path(real).read_bytes()
    if os.fsencode(Path(real).resolve().parents[1]) + b"/ssl" in releases.body:
        pytest.skip("conda has written its own path into this micromamba")
    result = bare_shell('source scripts/common.sh; "$(find_conda)" --version')
    assert result.stdout == "2.9.0\n", result.stderr


def test_an_installed_conda_is_preferred(bare_shell, releases, tmp_path):
    (tmp_path / "bin/conda").write_bytes(FAKE_CONDA)
    (tmp_path / "bin/conda").chmod(0o755)
    assert bare_shell(install()).returncode == 0
    assert (tmp_path / "calls").exists()
    assert releases.paths == []


@pytest.mark.parametrize("command", ["", "bulid", "verify all", "install", "lint no-such-file"])
def test_wrong_usage_installs_nothing(bare_shell, releases, command):
    result = bare_shell(f"./dev {command}")
    assert result.returncode == 2, result.stderr
    assert releases.paths == []
