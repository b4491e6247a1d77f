"""Tab, pressed in real shells."""

import os
import pty
import re
import select
import shutil
import subprocess

import pytest
from support.machine import wait_until

# Each loads the script as docs/install.md says, or as a file that the shell finds by itself.
SHELLS = {
    "bash": (["bash", "--norc"], "source <(ablate completion bash)"),
    "zsh": (["zsh", "-f"], "autoload -U compinit; compinit -D -u; source <(ablate completion zsh)"),
    "zsh-fpath": (["zsh", "-f"], "ablate completion zsh >_ablate; fpath+=($PWD); autoload -U compinit; compinit -D -u"),
    "fish": (["fish", "--no-config"], "ablate completion fish | source"),
}
TYPED = {
    "kno\t": ["knockout"],
    "backend ins\tcu\t": ["backend", "install", "cuda"],
    "report x --form\tht\t": ["report", "x", "--format", "html"],
    "report x --format=te\t": ["report", "x", "--format=tex"],
    "plan --json my\t--device t\t": ["plan", "--json", "my study.yaml", "--device", "tpu"],
    "run x --set model.norm_p\tpo\t": ["run", "x", "--set", "model.norm_position=post"],
    "run gs://a/b --out=fol\tin\t": ["run", "gs://a/b", "--out=folder/inner"],
    "knockout --analysis pru\t": ["knockout", "--analysis", "pruning"],
    "run --devices my\t": ["run", "--devices", "my"],
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_commands_flags_choices_and_files(shell, bin_dir, tmp_path):
    command, setup = SHELLS[shell]
    if not shutil.which(command[0]):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {command[0]}")
    for folder in ["bin", "folder", ".local/share/fish/generated_completions"]:  # else fish reads every manual
        (tmp_path / folder).mkdir(parents=True)
    for name in ["my study.yaml", "folder/inner", "entered"]:
        (tmp_path / name).touch()
    # It records what was entered, in place of running it.
    script = """#!/bin/sh
        case $1 in completion | complete-words) exec "$REAL" "$@" ;; esac
        IFS='|'; echo "$*" >>entered"""
    (tmp_path / "bin/ablate").write_text(script)
    (tmp_path / "bin/ablate").chmod(0o755)
    env = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "HOME": tmp_path, "TERM": "dumb", "REAL": bin_dir / "ablate"}

    keyboard, terminal = pty.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
    process = subprocess.Popen(["setsid", "--ctty", *command], cwd=tmp_path, env=env, **streams)

    def entered():
        while select.select([keyboard], [], [], 0)[0]:
            print(os.read(keyboard, 4096).decode(errors="replace"), end="")
        return [line.split("|") for line in (tmp_path / "entered").read_text().splitlines()]

    try:
        for count, keys in enumerate([f"{setup}; ablate ready", *(f"ablate {keys}" for keys in TYPED)]):
            os.write(keyboard, f"{keys}\n".encode())
            wait_until(lambda count=count: len(entered()) > count)
        assert entered()[1:] == list(TYPED.values())
    finally:
        process.kill()
        process.wait()
        os.close(keyboard)
        os.close(terminal)


def test_it_offers_the_commands_and_flags_that_the_help_lists(ablate):
    def offered(*words):
        return {line.split("\t")[0] for line in ablate("complete-words", "ablate", *words).stdout.splitlines()[1:]}

    def visit(*path):
        options, _, commands = ablate(*path, "--help").stdout.partition("SUBCOMMANDS:")
        assert offered(*path, "-") == set(re.findall(r"^ {2,10}(?:-h, +)?(--[\w-]+)", options, re.MULTILINE))
        names = set(re.findall(r"^  (\w[\w-]*)", commands, re.MULTILINE))
        assert not names or offered(*path, "") == names
        return 1 + sum(visit(*path, name) for name in names)

    assert visit() > 50


def test_another_shell_is_refused(ablate):
    assert "bash, zsh, fish" in ablate("completion", "powershell", status=2).stderr
