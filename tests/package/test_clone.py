"""An installation from a git URL. It takes the last commit, not the working tree."""

import os
import shutil
import subprocess

import pytest
from installs import CACHE, ROOT, check_demo, run_apart


@pytest.mark.slow
def test_a_clone_installs_a_program_that_outlives_it(tmp_path):
    clone, prefix = tmp_path / "clone", tmp_path / "my prefix"
    subprocess.run(["git", "clone", "--quiet", ROOT.as_uri(), clone], check=True)
    env = {name: value for name, value in os.environ.items() if name != "ABLATE_BUILD_DIR"}
    subprocess.run(["./dev", "install", prefix], cwd=clone, env=env, check=True)
    shutil.rmtree(clone)
    # The build left the plugin in the cache, of which nothing else is kept.
    shutil.copytree(CACHE / "plugins/cpu", tmp_path / ".cache/ablate/plugins/cpu")
    run_apart(["sh", "-c", "ablate init && ablate run study.yaml"], tmp_path, PATH=f"{prefix}/bin:/usr/bin:/bin")
    check_demo(tmp_path / "results/study")
