"""A remembered clang-tidy pass must never hide a finding."""

import json
import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "scripts/tidy.py"


def test_only_a_clean_unchanged_source_is_skipped(tmp_path):
    source, header, tool, calls = (tmp_path / name for name in ["a.cpp", "a.h", "tool", "calls"])
    source.write_text('#include "a.h"\n')
    tool.write_text(f"#!/bin/sh\necho >>'{calls}'\n! grep finding '{header}'\n")
    tool.chmod(0o755)

    def lint(header_text, flags=""):
        header.write_text(header_text)
        entry = {"directory": str(tmp_path), "file": str(source), "command": f"c++ {flags} -o a.o -c a.cpp"}
        (tmp_path / "compile_commands.json").write_text(json.dumps([entry]))
        options = ["--tool", tool, "--build", tmp_path, "--stamps", tmp_path / "stamps", "--include=.", "--jobs=1"]
        status = subprocess.run([sys.executable, SCRIPT, *options, "--clang=true", source], check=False).returncode
        return status, len(calls.read_text())

    assert lint("// clean") == (0, 1)
    assert lint("// clean") == (0, 1)
    assert lint("// finding") == (1, 2)
    assert lint("// finding") == (1, 3)
    assert lint("// clean", "-DOTHER") == (0, 4)
