"""A project of the user's own builds against an installation, with the system's compiler and CMake."""

import shutil
import subprocess

from compatibility.kept import KEPT
from installs import CACHE, ROOT, give_up, run_apart


def test_the_examples_build_and_run_against_an_installation(tmp_path):
    if not all(shutil.which(tool, path="/usr/bin") for tool in ["cmake", "g++", "make"]):
        give_up("this needs the system's cmake, g++ and make")
    prefix, build = tmp_path / "prefix", tmp_path / "build"
    subprocess.run([ROOT / "dev", "install", prefix], check=True)
    sources = prefix / "share/ablate/examples/library"
    run_apart(["cmake", "-S", sources, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}"], tmp_path, CXX="g++")
    run_apart(["cmake", "--build", build], tmp_path)
    shutil.copytree(CACHE / "plugins/cpu", tmp_path / ".cache/ablate/plugins/cpu")
    smaller = ["seeds=1", "train.steps=2", "model.layers=1"]
    command = [build / "own_block", sources / "own_block.yaml", tmp_path / "out", *smaller]
    assert "sigmoid-attention" in run_apart(command, tmp_path)
    command = [build / "own_kinds", sources / "own_kinds.yaml", tmp_path / "kinds", "seeds=1", "train.steps=2"]
    assert "layers.1.middle" in run_apart(command, tmp_path)
    command = [build / "read_hooks", tmp_path / "out/runs/baseline/seed-0", "a b"]
    assert "layers.0.ffn.neurons" in run_apart(command, tmp_path)

    # The project file of release 0.1 finds today's package too.
    kept, build = shutil.copytree(KEPT / "examples/library", tmp_path / "kept"), tmp_path / "kept-build"
    run_apart(["cmake", "-S", kept, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}"], tmp_path, CXX="g++")
    run_apart(["cmake", "--build", build, "--target", "own_loop"], tmp_path)
    assert "step" in run_apart([build / "own_loop", tmp_path / "loop"], tmp_path)
