"""The archive must run on a machine that has only glibc and a plugin. Run by ./dev test package."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from installs import CACHE, DEMO, ROOT, check_demo, give_up, newest_glibc, run_apart

GLIBC = re.compile(r"(ld-linux-x86-64|lib(c|m|mvec|dl|rt|pthread|resolv|util))\.so\.\d")


@pytest.mark.parametrize("preloaded", [[], ["lib/ablate/libablate_arrow.so"]])
def test_every_library_but_glibc_comes_from_the_archive(unpacked, preloaded):
    env = {"LD_TRACE_LOADED_OBJECTS": "1", "LD_PRELOAD": " ".join(preloaded)}
    listing = subprocess.check_output([unpacked / "bin/ablate"], env=env, cwd=unpacked, text=True)
    libraries = dict(re.findall(r"(\S+) => (.*?)(?: \(0x\w+\))?$", listing, re.MULTILINE))
    assert {"libstdc++.so.6", "libdnnl.so.3", "libhwy.so.1"} <= libraries.keys()
    for name, path in libraries.items():
        assert GLIBC.fullmatch(name) or Path(path).resolve().is_relative_to(unpacked), f"{name} is {path}"


def test_it_finds_its_reader_of_parquet(unpacked, data_dir, tmp_path):
    (tmp_path / "ablate").symlink_to(unpacked / "bin/ablate")
    command = [tmp_path / "ablate", "data", "show", data_dir / "parquet/delta_encoding_optional_column.parquet"]
    assert "rows     100\n" in subprocess.check_output(command, env={}, text=True)


def test_nothing_needs_a_glibc_newer_than_2_28(unpacked):
    assert newest_glibc([unpacked, CACHE / "plugins/cpu"]) <= 28


def test_it_carries_the_licences(unpacked):
    assert "Apache License" in (unpacked / "share/ablate/LICENSE").read_text()
    licences = unpacked / "share/ablate/licenses"
    for package in ("openssl", "onednn", "libhwy"):
        assert re.search(rf"^{package} .*Apache", (licences / "README").read_text(), re.MULTILINE)
    # oneDNN holds others' code, whose licences ask for their notices too.
    for text in ("onednn/LICENSE", "onednn/THIRD-PARTY-PROGRAMS", "libhwy/LICENSE", "cpp-httplib/LICENSE"):
        assert "copyright" in (licences / text).read_text().lower()


def test_it_carries_the_schema_and_the_completions(unpacked, ablate):
    for name, arguments in {
        "ablate/ablate.schema.json": ["schema"],
        "bash-completion/completions/ablate": ["completion", "bash"],
        "fish/vendor_completions.d/ablate.fish": ["completion", "fish"],
        "zsh/site-functions/_ablate": ["completion", "zsh"],
    }.items():
        assert (unpacked / "share" / name).read_text() == ablate(*arguments).stdout


def test_its_name_has_its_version(unpacked):
    [name, version] = subprocess.check_output([unpacked / "bin/ablate", "--version"], env={}, text=True).split()
    assert unpacked.name == f"{name}-{version}-linux-x86_64"


def test_the_demo_runs_on_a_machine_that_has_only_glibc_2_28(unpacked, tmp_path):
    if not shutil.which("bwrap") or subprocess.run(["bwrap", "--bind", "/", "/", "true"], check=False).returncode != 0:
        give_up("this needs bubblewrap, and user namespaces")
    glibc = Path(os.environ["ABLATE_ENV"], "x86_64-conda-linux-gnu/sysroot/lib64")
    assert (glibc / "libc.so.6").resolve().name == "libc-2.28.so"
    machine = ["bwrap", "--unshare-net", "--clearenv", "--setenv", "HOME", "/home", "--chdir", "/home"]
    machine += ["--dev", "/dev", "--ro-bind", "/proc", "/proc", "--tmpfs", "/tmp", "--bind", tmp_path, "/home"]
    machine += ["--ro-bind", glibc, "/lib64", "--ro-bind", unpacked, "/opt/ablate"]
    machine += ["--ro-bind", CACHE / "plugins/cpu", "/home/.cache/ablate/plugins/cpu"]
    subprocess.run([*machine, "/opt/ablate/bin/ablate", "run", f"/opt/ablate/{DEMO}", "--set", "seeds=1"], check=True)
    check_demo(tmp_path / "results/demo")


@pytest.mark.parametrize("packages", ["lib/python3.11/dist-packages", "lib64/python3.9/site-packages"])
def test_it_finds_a_plugin_in_a_system_wide_prefix(unpacked, tmp_path, packages):
    prefix = shutil.copytree(unpacked, tmp_path / "usr/local", copy_function=os.link)
    plugin = prefix / packages / "libtpu/libtpu.so"
    plugin.parent.mkdir(parents=True)
    plugin.touch()
    assert f" {plugin}\n" in run_apart([prefix / "bin/ablate", "backend", "list"], tmp_path)


def test_an_archive_at_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    from pack_archive import pack

    tree, dist = tmp_path / "tree", tmp_path / "dist"
    tree.mkdir()
    dist.mkdir()
    (tree / "library").write_bytes(os.urandom(100_000))
    with pytest.raises(SystemExit, match="must stay under 0.1"):
        pack(tree, dist, 0, limit=100_000)
    assert not list(dist.iterdir())
    assert pack(tree, dist, 0, limit=110_000).is_file()
