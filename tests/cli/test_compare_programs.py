"""scripts/compare_programs.py finds what differs between two binaries, and only that."""

import subprocess
import sys

import pytest
from studies import ROOT

pytestmark = pytest.mark.cpu_only

CHANGES = {
    "nothing": ('exec "$real" "$@"', set()),
    "names": (
        """"$real" "$@" && sed -i 's/loc("/&other./; s/^module @/&other_/' programs/*.mlir""",
        set(),
    ),
    "an op": (""""$real" "$@" && sed -i s/stablehlo.subtract/stablehlo.add/ programs/update*""", {"program"}),
    "the learning rate": ('exec "$real" "$@" --set train.lr=0.5', {"another", "other"}),
    "a failure": ("exit 3", {"status"}),
}


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    return tmp_path_factory.mktemp("compared")


@pytest.mark.parametrize("change", CHANGES)
def test_what_it_finds(bin_dir, work, tmp_path, change):
    script, expected = CHANGES[change]
    new = tmp_path / "ablate"
    new.write_text(f"#!/bin/sh\nreal='{bin_dir}/ablate'\n{script}\n")
    new.chmod(0o755)
    command = [sys.executable, ROOT / "scripts/compare_programs.py", bin_dir / "ablate", new]
    result = subprocess.run([*command, "--work", work, "--only", "no-layers"], capture_output=True, text=True)
    assert result.returncode == bool(expected), result.stdout + result.stderr
    assert {word for word in ("program", "another", "other", "status") if f" {word} " in result.stdout} == expected
