"""The archive must run on a machine that has only glibc and a plugin. Run by ./dev test package."""

import os
import re
import subprocess
import tarfile
from pathlib import Path

import pytest

GLIBC = re.compile(r"(ld-linux-x86-64|lib(c|m|mvec|dl|rt|pthread|resolv|util))\.so\.\d")


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    if "ABLATE_ARCHIVE" not in os.environ:
        pytest.skip("run ./dev test package")
    folder = tmp_path_factory.mktemp("archive") / "moved here"
    with tarfile.open(os.environ["ABLATE_ARCHIVE"]) as archive:
        archive.extractall(folder, filter="data")
    [root] = folder.iterdir()
    return root


@pytest.mark.parametrize("preloaded", [[], ["lib/ablate/libablate_arrow.so"]])
def test_every_library_but_glibc_comes_from_the_archive(unpacked, preloaded):
    env = {"LD_TRACE_LOADED_OBJECTS": "1", "LD_PRELOAD": " ".join(preloaded)}
    listing = subprocess.check_output([unpacked / "bin/ablate"], env=env, cwd=unpacked, text=True)
    libraries = dict(re.findall(r"(\S+) => (.*?)(?: \(0x\w+\))?$", listing, re.MULTILINE))
    assert "libstdc++.so.6" in libraries
    for name, path in libraries.items():
        assert GLIBC.fullmatch(name) or Path(path).resolve().is_relative_to(unpacked), f"{name} is {path}"


def test_it_finds_its_reader_of_parquet(unpacked, data_dir, tmp_path):
    (tmp_path / "ablate").symlink_to(unpacked / "bin/ablate")
    command = [tmp_path / "ablate", "data", "show", data_dir / "parquet/delta_encoding_optional_column.parquet"]
    assert "rows     100\n" in subprocess.check_output(command, env={}, text=True)


def test_nothing_needs_a_glibc_newer_than_2_28(unpacked):
    files = [unpacked / "bin/ablate", *unpacked.glob("lib/ablate/*")]
    versions = subprocess.check_output(["readelf", "--version-info", *files], text=True)
    assert max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", versions)) <= 28


def test_it_carries_the_licences(unpacked):
    assert "Apache License" in (unpacked / "share/ablate/LICENSE").read_text()
    assert re.search(r"^openssl .*Apache", (unpacked / "share/ablate/licenses/README").read_text(), re.MULTILINE)


@pytest.mark.parametrize("arguments", [["doctor"], ["plan", "share/ablate/examples/demo.yaml"]])
def test_it_runs_with_conda_out_of_reach(unpacked, tmp_path, arguments):
    # An empty folder covers the environment, for this process alone. Where the kernel forbids that, the test of the
    # libraries above still shows that none comes from there.
    hide = ["unshare", "--map-root-user", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"']
    hide.append(os.environ["ABLATE_ENV"])
    env = {"PATH": "/usr/bin:/bin", "HOME": str(tmp_path), "ABLATE_CACHE": str(tmp_path)}
    if subprocess.run(["env", *hide, "true"], env=env, capture_output=True, check=False).returncode != 0:
        hide = []
    (tmp_path / "plugins").mkdir()
    (tmp_path / "plugins/cpu").symlink_to(Path(os.environ["ABLATE_CACHE"], "plugins/cpu"))
    result = subprocess.run(
        [*hide, unpacked / "bin/ablate", *arguments], cwd=unpacked, env=env, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout
