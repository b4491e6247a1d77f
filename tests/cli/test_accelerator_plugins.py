"""What ablate asks of an accelerator's plugin, and what it does when one fails. The CPU plugin poses as them."""

import fcntl
import os
import shutil
from pathlib import Path

import pytest
from studies import write_study
from support.posing import posing

pytestmark = pytest.mark.cpu_only

XLA_ERROR = "ptxas does not know this card"


@pytest.fixture
def study(tmp_path):
    return write_study(tmp_path)


@pytest.fixture
def asked(ablate, bin_dir, tmp_path):
    """Runs a command on the posing GPU, and gives the options that the plugin got."""

    def run(*args, **env):
        record = tmp_path / "record"
        record.unlink(missing_ok=True)
        ablate(*args, env=posing(bin_dir, "gpu", POSING_RECORD=record) | env)
        return record.read_text(errors="replace")

    return run


@pytest.fixture
def cuda_wheel(bin_dir, tmp_path):
    """Lays the posing GPU out in ablate's cache as that CUDA's wheel is, and gives the library."""

    def install(cuda):
        packages = tmp_path / "cache/plugins" / ("cuda" if cuda == 13 else "cuda12")
        library = packages / f"jax_plugins/xla_cuda{cuda}/xla_cuda_plugin.so"
        library.parent.mkdir(parents=True)
        return shutil.copy(posing(bin_dir, "gpu")["ABLATE_PJRT_PLUGIN"], library)

    return install


@pytest.fixture
def driver(tmp_path):
    """The environment of a machine whose nvidia-smi reports this driver and card."""

    def install(version, card):
        program = tmp_path / "bin/nvidia-smi"
        program.parent.mkdir()
        program.write_text(f'#!/bin/sh\ncase "$1" in *driver_version) echo {version} ;; *) echo "{card}" ;; esac\n')
        program.chmod(0o755)
        return {"PATH": f"{program.parent}:{os.environ['PATH']}", "ABLATE_CACHE": tmp_path / "cache"}

    return install


@pytest.mark.parametrize(("cuda", "toolkit"), [(13, "nvidia/cu13"), (12, "nvidia/cuda_nvcc")])
def test_a_compile_takes_the_wheels_ptxas_and_tunes_alone(asked, cuda_wheel, tmp_path, cuda, toolkit):
    library = cuda_wheel(cuda)
    folder = library.parents[2] / toolkit
    (folder / "bin").mkdir(parents=True)
    (folder / "bin/ptxas").touch()
    options = asked("doctor", ABLATE_PJRT_PLUGIN=library, ABLATE_COMPILE_CACHE=tmp_path / "cold")
    assert "xla_gpu_cuda_data_dir" in options and str(folder) in options
    assert "xla_gpu_shard_autotuning\x12\x02\x10\x00" in options, "the flag, and false in the wire format"


def test_training_takes_the_cards_memory_in_one_piece_unless_it_is_shared(asked, study, tmp_path):
    assert "preallocate=true" in asked("run", study, "--out", tmp_path / "own")
    assert "preallocate=false" in asked("doctor")
    shared = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "XLA_PYTHON_CLIENT_MEM_FRACTION": 0.25}
    assert "memory_fraction=0.250000\npreallocate=false" in asked("run", study, "--out", tmp_path / "shared", **shared)


def test_a_wrong_share_of_the_card_is_refused(ablate, bin_dir):
    errors = ablate("doctor", env=posing(bin_dir, "gpu", XLA_PYTHON_CLIENT_MEM_FRACTION="50%"), status=2).stderr
    assert "XLA_PYTHON_CLIENT_MEM_FRACTION cannot be '50%'" in errors


@pytest.mark.parametrize(
    ("version", "card", "outcome"),
    [
        ("580.65.06", "9.0, NVIDIA H100", "could not install jax-cuda13-plugin"),
        ("570.86.15", "9.0, NVIDIA H100", "could not install jax-cuda12-plugin"),
        ("580.65.06", "7.0, Tesla V100", "could not install jax-cuda12-plugin"),
        ("470.57.02", "8.0, NVIDIA A100", "needs NVIDIA's driver 525 or later, and this machine has 470"),
    ],
)
def test_the_driver_and_the_card_choose_the_cuda_to_install(ablate, driver, tmp_path, version, card, outcome):
    offline = driver(version, card) | {"PIP_NO_INDEX": 1, "PIP_FIND_LINKS": tmp_path}
    assert outcome in ablate("backend", "install", "cuda", env=offline, status=1).stderr


@pytest.mark.parametrize(
    ("version", "card", "cause"),
    [
        ("570.86.15", "9.0, NVIDIA H100", "CUDA 13 needs NVIDIA's driver 580 or later, and this machine has 570"),
        ("580.65.06", "7.0, Tesla V100", "CUDA 13 needs compute capability 7.5, and the Tesla V100 has 7.0"),
    ],
)
def test_doctor_says_why_cuda_13_is_not_for_this_machine(ablate, cuda_wheel, driver, version, card, cause):
    env = driver(version, card)
    wrong = ablate("doctor", env=env | {"ABLATE_PJRT_PLUGIN": cuda_wheel(13)})
    assert f"for CUDA 12: {cause}" in wrong.stdout
    assert f"{cause}; run `ablate backend install cuda12`" in wrong.stderr
    assert ablate("doctor", env=env | {"ABLATE_PJRT_PLUGIN": cuda_wheel(12)}).stderr == ""


def test_xlas_errors_are_shown_only_beside_a_failure(ablate, bin_dir, study, tmp_path):
    def run(fault, status):
        env = posing(bin_dir, "gpu", POSING_FAULT=fault, ABLATE_COMPILE_CACHE=tmp_path / "cold")
        return ablate("run", study, "--out", tmp_path / fault, env=env, status=status).stderr

    assert f"(Aborted) (XLA had logged: {XLA_ERROR})" in run("abort", 1)
    assert XLA_ERROR in ablate("status", tmp_path / "abort").stdout
    assert XLA_ERROR not in run("complain", 0)


def test_the_real_plugins_last_words_are_kept(ablate, study, tmp_path):
    errors = ablate("run", study, "--out", tmp_path, env={"XLA_FLAGS": "--xla_no_such_flag=1"}, status=1).stderr
    assert "XLA had logged: Unknown flag" in errors


def test_out_of_memory_is_known_by_its_code(ablate, bin_dir, study, tmp_path):
    env = posing(bin_dir, "tpu", POSING_FAULT="exhaust")
    errors = ablate("run", study, "--out", tmp_path, env=env, status=1).stderr
    assert "does not fit in the device's memory" in errors and "train.micro_batch_size" in errors


def test_evaluation_stays_in_float32_and_tells_of_bf16(ablate, bin_dir, study, tmp_path):
    ablate("run", study, "--out", tmp_path)
    run = tmp_path / "runs/baseline/seed-0"
    gpu = posing(bin_dir, "gpu")
    for command in ("evaluate", "knockout"):
        words = [command, run, "--data", tmp_path / "test.csv", "--json"]
        default, chosen = ablate(*words, env=gpu), ablate(*words, "--precision", "f32", env=gpu)
        assert default.stdout == chosen.stdout
        assert "--precision bf16" in default.stderr
        assert "bf16" not in chosen.stderr + ablate(*words).stderr


def test_libtpus_lock_file_goes_with_the_worker_unless_another_holds_it(ablate, bin_dir, study, tmp_path):
    env = posing(bin_dir, "tpu", TMPDIR=tmp_path)
    lock = tmp_path / "libtpu_lockfile"
    with lock.open("w") as held:
        fcntl.lockf(held, fcntl.LOCK_EX)
        ablate("run", study, "--out", tmp_path / "held", env=env)
        assert lock.exists()
    ablate("run", study, "--out", tmp_path / "left", env=env)
    assert not lock.exists()


def test_a_tpu_plugin_that_might_ask_the_metadata_server_is_not_loaded(ablate, bin_dir):
    if [*Path("/dev").glob("accel[0-9]*"), *Path("/dev/vfio").glob("[0-9]*")]:
        pytest.skip("this machine may have a TPU")
    assert "no TPU device file" in ablate("doctor", env=posing(bin_dir, "tpu", TPU_SKIP_MDS_QUERY=""), status=1).stderr
