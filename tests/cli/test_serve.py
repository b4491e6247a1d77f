"""The API that a TPU's container offers."""

import json
import os
import subprocess
import urllib.error
import urllib.request
from contextlib import contextmanager

from studies import read_json, write_study


@contextmanager
def serving(bin_dir, *args, env=None):
    command = [bin_dir / "ablate", "serve", *args, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=env) as server:
        try:
            yield server, server.stdout.readline().strip()
        finally:
            server.terminate()
    assert server.returncode == 0


def ask(url, **options):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(urllib.request.Request(url, **options)) as reply:
            return reply.status, json.load(reply)
    except urllib.error.HTTPError as error:
        with error:
            return error.code, json.load(error)


def test_it_gives_the_studies_of_its_folder_and_nothing_else(ablate, bin_dir, tmp_path):
    out = tmp_path / "logs/a b"
    ablate("run", write_study(tmp_path), "--out", out)
    (tmp_path / "logs/link").symlink_to(out)
    with serving(bin_dir, tmp_path / "logs") as (_, url):
        assert ask(url) == (200, {"studies": [{"id": "a b"}]})
        results = read_json(out / "results.json")
        assert ask(f"{url}/a%20b")[1]["results"] == results
        run = {"variant": "baseline", "seed": 0, "state": "finished", "value": results["variants"][0]["mean"]}
        assert ask(f"{url}/a%20b/runs")[1] == {"runs": [run]}
        assert [ask(f"{url}/{name}")[0] for name in ["link", "..%2Flogs%2Fa%20b", "a%20b/study.json"]] == [404] * 3
        assert ask(url, headers={"Host": "example.org"})[0] == 403
        assert ask(url, method="DELETE")[0] == 405
        assert "taken" in ablate("serve", out, "--port", url.split(":")[2].split("/")[0], status=1).stderr
        (out / "study.json").write_text("{")
        assert ask(f"{url}/a%20b")[0] == 409


def test_tensorboard_is_started_on_loopback(ablate, bin_dir, tmp_path):
    assert "pip install" in ablate("serve", tmp_path, "--tensorboard", env={"PATH": tmp_path}, status=2).stderr
    (tmp_path / "tensorboard").write_text('#!/bin/sh\necho "$@"\n')
    (tmp_path / "tensorboard").chmod(0o755)
    with serving(bin_dir, tmp_path, "--tensorboard", env=os.environ | {"PATH": str(tmp_path)}) as (server, _):
        assert server.stderr.readline().split() == [f"--logdir={tmp_path}", "--host=127.0.0.1", "--port=6006"]
