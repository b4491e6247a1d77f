"""Finding, fetching and checking plugins."""

import re
import zipfile
from pathlib import Path

import pytest
from studies import contents, write_study

pytestmark = pytest.mark.cpu_only

LIBRARY = "xla_plugins/xla_cpu_pjrt/xla_cpu_pjrt.so"


@pytest.fixture(scope="module")
def plugin(ablate):
    return Path(re.search(r"^plugin +(.*)$", ablate("doctor", "--device", "cpu").stdout, re.MULTILINE)[1])


def test_doctor_checks_every_device(ablate):
    report = ablate("doctor", "--device", "cpu", "--devices", 3).stdout
    assert all(f"ok on device {device}" in report for device in range(3))
    assert "ok over 3 devices" in report


def test_doctor_says_what_is_wrong(ablate, tmp_path):
    (tmp_path / "broken.so").write_text("not a library")
    assert "cannot load" in ablate("doctor", env={"ABLATE_PJRT_PLUGIN": tmp_path / "broken.so"}, status=1).stderr
    assert "no file" in ablate("doctor", env={"ABLATE_PJRT_PLUGIN": tmp_path / "missing.so"}, status=2).stderr
    nowhere = {"ABLATE_CACHE": tmp_path, "PATH": "", "VIRTUAL_ENV": "", "CONDA_PREFIX": ""}
    assert "ablate backend install cpu" in ablate("doctor", "--device", "cpu", env=nowhere, status=1).stderr
    if not list(Path("/dev").glob("accel*")) and not list(Path("/dev/vfio").glob("[0-9]*")):
        assert "no TPU device file" in ablate("doctor", "--device", "tpu", status=1).stderr


def test_a_plugin_is_found_by_name_or_in_the_active_environment(ablate, plugin, tmp_path):
    linked = tmp_path / "lib/python3.99/site-packages" / LIBRARY
    linked.parent.mkdir(parents=True)
    linked.symlink_to(plugin)
    for variable, value in (("VIRTUAL_ENV", tmp_path), ("ABLATE_PJRT_PLUGIN", linked)):
        assert (
            str(linked) in ablate("doctor", "--device", "cpu", env={"ABLATE_CACHE": tmp_path, variable: value}).stdout
        )


def test_install_fetches_the_pinned_wheel(ablate, tmp_path):
    offline = {"ABLATE_CACHE": tmp_path / "cache", "PIP_NO_INDEX": 1, "PIP_FIND_LINKS": tmp_path}
    assert "could not install libtpu==" in ablate("backend", "install", "tpu", env=offline, status=1).stderr
    with zipfile.ZipFile(tmp_path / "libtpu-0.0.55-py3-none-any.whl", "w") as wheel:
        wheel.writestr("libtpu/libtpu.so", "stand-in")
        # The library needs no Python, whatever its wheel asks for.
        metadata = "Metadata-Version: 2.1\nName: libtpu\nVersion: 0.0.55\nRequires-Python: >=3.99\n"
        wheel.writestr("libtpu-0.0.55.dist-info/METADATA", metadata)
        wheel.writestr("libtpu-0.0.55.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("libtpu-0.0.55.dist-info/RECORD", "")
    installed = Path(ablate("backend", "install", "tpu", env=offline).stdout.strip())
    assert installed.is_relative_to(tmp_path / "cache")
    assert installed.read_text() == "stand-in"


def test_programs_are_cached_and_shared_by_seeds_and_learning_rates(ablate, tmp_path):
    study = write_study(tmp_path, seeds=3, grid={"train.lr": [0.001, 0.003]})
    env = {"ABLATE_COMPILE_CACHE": tmp_path / "programs", "ABLATE_LOG": "debug"}
    cold = ablate("run", study, "--out", tmp_path / "cold", env=env).stderr
    # Batches vary in length, and still share a gradient program or two, an update and an evaluation.
    assert 3 <= cold.count("compiled ") <= 4
    assert "compiled " not in ablate("run", study, "--out", tmp_path / "warm", env=env).stderr
    assert contents(tmp_path / "cold") == contents(tmp_path / "warm")
