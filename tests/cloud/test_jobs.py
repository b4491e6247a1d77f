"""Detached jobs, and their mail through a real SMTP server."""

import os
import signal
import uuid
from pathlib import Path

import pytest
from helpers import AWKWARD, files_in, processes_with, rent
from mail_server import mailpit

WAIT_FOR_GO = "until [ -e go ]; do sleep 0.1; done"


def states(laptop):
    return [(job["id"], job["state"]) for job in laptop.json("job", "list")["jobs"]]


def go(*workers):
    for worker in workers:
        (worker.home / "ablate/src/go").touch()


def test_jobs_run_in_order_whatever_the_earlier_ones_do(laptop, cloud):
    (worker,) = rent(laptop, cloud, kind="v4-8")
    first = f"sleep 1000 & {WAIT_FOR_GO}; echo 1 >>order; exit 3"
    assert laptop.run("job", "submit", "sh", "-c", first).stdout == "1\n"
    for name in ["z", "dropped", "a", "z"]:
        laptop.run("job", "submit", "--id", name, "sh", "-c", f"echo {name} >>order")
    laptop.run("job", "submit", "--dry-run", "true")
    laptop.run("job", "cancel", "dropped")
    assert states(laptop) == [("1", "running"), ("z", "queued"), ("dropped", "cancelled"), ("a", "queued")]
    go(worker)
    assert laptop.json("job", "wait")["jobs"][0]["id"] == "a"
    assert "failed (3)" in laptop.run("job", "wait", 1, status=3).stdout
    assert "there already" in laptop.run("job", "submit", "--id", "z", "sh", "-c", "echo z >>order").stderr
    assert (worker.home / "ablate/src/order").read_text() == "1\nz\na\n"
    assert "no job 'b'" in laptop.run("job", "logs", "b", status=2).stderr


def test_each_worker_gets_the_arguments_and_reports_its_own_status(laptop, cloud):
    workers = rent(laptop, cloud)
    script = 'printf "%s\\n" "$@" "${#TOKEN}"; printf unended >&2; exit $((ABLATE_WORKER * 5))'
    laptop.run("job", "submit", "--env", "TOKEN", "sh", "-c", script, "sh", *AWKWARD, TOKEN="hush")
    assert [job["status"] for job in laptop.json("job", "wait", status=5)["jobs"]] == [0, 5]
    assert laptop.run("job", "logs", "--worker", 1).stdout.splitlines() == [*AWKWARD, "4", "unended"]
    assert "[0] a b\n" in laptop.run("job", "logs", 1).stdout
    assert "hush" not in str(files_in(workers[0].home))


def descendants(pid):
    children = [
        child for task in Path(f"/proc/{pid}/task").iterdir() for child in (task / "children").read_text().split()
    ]
    return [each for child in map(int, children) for each in [child, *descendants(child)]]


def test_a_log_goes_on_after_a_lost_connection_with_no_line_lost_or_repeated(laptop, cloud):
    (worker,) = rent(laptop, cloud, kind="v4-8")
    laptop.run("job", "submit", "sh", "-c", f"printf 'one\\ntw'; {WAIT_FOR_GO}; echo o; seq 3 20000")
    follower = laptop.start("job", "logs", "--follow")
    assert follower.stdout.readline() == "one\n"
    (ssh,) = descendants(follower.pid)
    os.kill(ssh, signal.SIGKILL)
    assert "the job goes on" in follower.stderr.readline()
    go(worker)
    assert follower.stdout.read().split() == ["two", *map(str, range(3, 20001))]
    assert follower.wait() == 0


def test_cancel_lets_a_job_save_and_stops_its_children(laptop, cloud, until):
    (worker,) = rent(laptop, cloud, kind="v4-8")
    mark = uuid.uuid4().hex
    script = f"trap 'sleep 0.3; echo saved >>order; exit' TERM; sh -c '{WAIT_FOR_GO}' {mark} & touch up; wait"
    laptop.run("job", "submit", "sh", "-c", script)
    laptop.run("job", "submit", "sh", "-c", "echo next >>order")
    until((worker.home / "ablate/src/up").exists)
    for _ in range(2):
        assert laptop.json("job", "cancel", 1)["jobs"][0]["state"] == "cancelled"
    assert not processes_with(mark)
    laptop.run("job", "wait", 2)
    assert (worker.home / "ablate/src/order").read_text() == "saved\nnext\n"
    laptop.run("job", "wait", 1, status=1)


def test_a_job_is_lost_in_a_restart_and_can_be_submitted_again(laptop, cloud):
    rent(laptop, cloud, kind="v4-8")
    submit = ["job", "submit", "--id", "train", "sh", "-c", WAIT_FOR_GO]
    laptop.run(*submit)
    laptop.run("tpu", "stop")
    assert "ablate tpu start" in laptop.run("job", "list", status=1).stderr
    laptop.run("tpu", "start")
    assert "lost" in laptop.run("job", "wait", status=1).stdout
    laptop.run(*submit)
    laptop.run("exec", "touch", "go")
    laptop.run("job", "wait")


def test_the_workers_send_the_mail_and_keep_no_password(laptop, cloud, until):
    with mailpit(cloud, laptop, 587, "--smtp-require-starttls") as messages:
        workers = rent(laptop, cloud)
        script = f"env; echo up; {WAIT_FOR_GO}; exit $((ABLATE_WORKER * 4))"
        submitted = laptop.run("job", "submit", "--notify", "you@example.org", "sh", "-c", script, ABLATE_LOG="debug")
        until(lambda: all((worker.home / "ablate/src").exists() for worker in workers))
        assert not processes_with("w0rd")
        go(*workers)
        laptop.run("job", "wait", status=4)
        arrived = messages()
    subjects = ["ablate: job 1 on n1 failed with exit status 4", "ablate: job 1 on n1 succeeded"]
    assert sorted(message["Subject"] for message in arrived) == subjects
    assert all(message["To"][0]["Address"] == "you@example.org" for message in arrived)
    assert "w0rd" not in submitted.stderr + str(files_in(workers[0].home))


def test_text_stays_text_in_a_mail(laptop, cloud):
    subject, body = "Größe " * 20 + "=?x?= \r\nBcc: thief@example.org", "one\n.\nQUIT\nü"
    with mailpit(cloud, laptop, 465, "--smtp-require-tls") as messages:
        laptop.run("job", "mail", "you@example.org", "--subject", subject, "--body", body)
        wrong = laptop.run("job", "mail", "you@example.org", status=1, SMTP_PASSWORD="guess")
        untrusted = laptop.run("job", "mail", "you@example.org", status=1, SSL_CERT_FILE=None)
        (message,) = messages()
    assert message["Subject"].split() == subject.split()
    assert message["Text"].splitlines() == body.splitlines()
    assert not message["Bcc"]
    assert "check SMTP_USER" in wrong.stderr and "guess" not in wrong.stderr
    assert "certificate" in untrusted.stderr


def test_the_password_goes_to_no_server_without_tls(laptop, cloud):
    with mailpit(cloud, laptop, 587) as messages:
        assert "must offer TLS" in laptop.run("job", "mail", "you@example.org", status=1).stderr
        assert not messages()


@pytest.mark.parametrize(("key", "value"), [("SMTP_PORT", 25), ("SMTP_HOST", "a/b"), ("SMTP_FROM", "a\nb@c")])
def test_bad_mail_settings_are_named(laptop, key, value):
    settings = {"SMTP_HOST": "127.0.0.1", "SMTP_FROM": "me@example.org", key: value}
    assert key in laptop.run("job", "mail", "you@example.org", status=2, **settings).stderr
