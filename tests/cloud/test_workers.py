"""ssh, exec, tunnel and verify, on real sshds."""

import json
import urllib.request
import uuid

import pytest
from helpers import AWKWARD, PYTHON, files_in, install, is_listening, processes_with, rent


def test_arguments_arrive_unchanged_and_the_status_comes_back(laptop, cloud):
    workers = rent(laptop, cloud)
    words = [*AWKWARD, "", "two\nlines", "--json", "--", "-h"]
    result = json.loads(laptop.run("exec", "--json", "printf", r"%s\0", *words).stdout)
    assert [each["output"].split("\0")[:-1] for each in result["workers"]] == [words, words]
    assert laptop.run("tpu", "ssh", "--", "printf", r"%s\0", *words).stdout.split("\0")[:-1] == words
    assert not [path for worker in workers for path in worker.home.rglob("pwned")]

    script = 'echo "$ABLATE_WORKER of $ABLATE_WORKERS"; printf warned >&2; exit $((ABLATE_WORKER * 7))'
    result = laptop.run("exec", "sh", "-c", script, status=7)
    assert sorted(result.stdout.splitlines()) == ["[0] 0 of 2", "[1] 1 of 2"]
    assert "[1] warned\n" in result.stderr
    assert laptop.run("exec", "--worker", 1, "sh", "-c", "cat; exit 255", answer="in", status=255).stdout == "in"
    laptop.run("exec", "--worker", 0, "no-such-program", status=127)
    assert "from 0 to 1" in laptop.run("exec", "--worker", 2, "true", status=2).stderr


def test_a_script_is_sent_and_run_with_its_variables(laptop, cloud):
    (worker,) = rent(laptop, cloud, kind="v4-8")
    install(cloud, "python3", PYTHON)
    laptop.write({"my train.py": "import os, sys\nprint(os.environ['TOKEN'], os.environ['A'], sys.argv[1:])"})
    command = ["--env", "TOKEN", "--env", "A=$(b) 'c'", "my train.py", "--lr", "0.1"]
    laptop.run("exec", "--dry-run", *command, TOKEN="hush")
    assert not (worker.home / "ablate").exists()
    assert laptop.run("exec", *command, TOKEN="hush").stdout == "hush $(b) 'c' ['--lr', '0.1']\n"
    assert "hush" not in str(files_in(worker.home))


def test_a_command_does_not_outlive_its_client(laptop, cloud, until):
    rent(laptop, cloud, kind="v4-8")
    mark = uuid.uuid4().hex
    client = laptop.start("exec", "sh", "-c", "echo up; while sleep 1; do :; done", mark)
    assert client.stdout.readline() == "up\n"
    assert processes_with(mark)
    client.kill()
    until(lambda: not processes_with(mark))


def test_a_colleague_adds_a_key_and_keeps_the_owners(laptop, other, cloud):
    rent(laptop, cloud, kind="v4-8")
    tpu = cloud.tpus["n1"]
    keys = tpu.metadata["ssh-keys"]
    other.run("exec", "--dry-run", "true")
    assert tpu.metadata["ssh-keys"] == keys
    for _ in range(2):
        other.run("tpu", "ssh", "true")
    assert tpu.metadata["ssh-keys"].startswith(keys.strip())
    assert len(tpu.metadata["ssh-keys"].split("ssh-ed25519")) == 3
    laptop.run("tpu", "ssh", "true")


def test_a_server_with_another_host_key_gets_nothing(laptop, cloud):
    first, second = rent(laptop, cloud)
    laptop.run("exec", "true")
    second.host_key = first.host_key
    result = laptop.run("exec", "touch", "ran", status=1, ABLATE_CLOUD_PATIENCE=1)
    assert "worker 1 of n1" in result.stderr and "not the one that Google lists" in result.stderr
    assert not list(second.home.rglob("ran"))


def test_a_preempted_tpu_is_named_as_such(laptop, cloud):
    rent(laptop, cloud, "--spot", kind="v4-8")
    cloud.preempt("n1")
    assert "n1 is PREEMPTED" in laptop.run("exec", "true", status=1).stderr


def test_odd_characters_in_our_own_folders(laptop, cloud):
    folder = laptop.home / """it's "100%h" \\ mine"""
    laptop.env |= {"XDG_STATE_HOME": folder / "state", "ABLATE_CACHE": folder / "cache"}
    (worker,) = rent(laptop, cloud, kind="v4-8")
    laptop.write({"a": "1"})
    laptop.run("sync", "a")
    assert files_in(worker.home / "ablate/src") == {"a": "1"}


def test_a_tunnel_reaches_a_workers_loopback(laptop, cloud, until):
    rent(laptop, cloud, kind="v4-8")
    usual = laptop.json("tpu", "tunnel", "--dry-run")["command"]
    assert {"127.0.0.1:6006:127.0.0.1:6006", "127.0.0.1:5000:127.0.0.1:5000"} < set(usual)
    # The fake's workers share our network, so the fake's own port stands for a dashboard.
    tunnel = laptop.start("tpu", "tunnel", "--port", f"7007:{cloud.port}")
    until(lambda: is_listening("127.0.0.1", 7007))
    assert not is_listening("127.0.0.2", 7007)
    with urllib.request.urlopen("http://127.0.0.1:7007/token") as reply:
        assert "access_token" in json.load(reply)
    laptop.run("tpu", "tunnel", "--port", "7007:1", status=255)
    tunnel.kill()
    until(lambda: not is_listening("127.0.0.1", 7007))


def test_verify_ships_a_package_that_uses_its_own_libraries(laptop, cloud):
    rent(laptop, cloud)
    reports = laptop.json("tpu", "verify")["workers"]
    assert [each["worker"] for each in reports if "all-reduce  ok" in each["report"]] == [0, 1]
    package = "/home/ablate/.ablate/package"
    listing = laptop.run(
        "tpu", "ssh", "ldd", f"{package}/bin/ablate", f"{package}/lib/ablate/libablate_arrow.so"
    ).stdout
    paths = [line.split()[2] for line in listing.splitlines() if " => " in line]
    assert [path for path in paths if "libparquet" in path]
    foreign = {path.split("/")[-1].split(".")[0] for path in paths if not path.startswith(package)}
    assert foreign <= {"libc", "libm", "libdl", "librt", "libpthread", "libresolv"}


def test_verify_installs_libtpu_and_fails_without_a_tpu(laptop, cloud):
    del cloud.worker_env["ABLATE_PJRT_PLUGIN"]
    (worker,) = rent(laptop, cloud, kind="v4-8")
    pip = """#!/bin/bash
        [[ $1 == -m ]] || exit
        echo "${@: -1}" >>~/installed
        mkdir -p "${@: -2:1}/libtpu" && touch "${@: -2:1}/libtpu/libtpu.so"
    """
    install(cloud, "python3", pip)
    for _ in range(2):
        assert "no TPU device file" in laptop.run("tpu", "verify", status=1).stderr
    assert (worker.home / "installed").read_text() == "libtpu==0.0.55\n"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["exec"], "nothing to run"),
        (["exec", "--wroker", "1", "ls"], "'--wroker' is neither"),
        (["exec", "--env", "a b=1", "ls"], "variable's name"),
        (["exec", "--env", "UNSET", "ls"], "not set"),
        (["sync", "--wach"], "did you mean '--watch'"),
        (["sync"], "say what to sync"),
        (["sync", "missing.py"], "there is no missing.py"),
        (["sync", ".env"], "looks like a secret"),
        (["sync", "../x"], "not inside"),
        (["sync", "--pull", "--all"], "give it no files"),
        (["scrap"], "say what to remove"),
        *[(["scrap", path], "not inside") for path in ["../x", "a/../../x", "/etc/passwd", ".", ""]],
        (["job", "submit", "--id", "../x", "true"], "cannot name a job"),
        (["job", "submit", "--notify", "a@example.org", "true"], "SMTP_HOST"),
        (["job", "submit", "--notify", "a@example.org\r\nBcc: b@example.org", "true"], "one e-mail address"),
        (["image", "build", "a b"], "not an image's name"),
        (["image", "push"], "has not been built"),
    ],
)
def test_bad_input_is_refused_before_any_request(laptop, cloud, command, message):
    assert message in laptop.run(*command, status=2).stderr
    assert not cloud.requests
