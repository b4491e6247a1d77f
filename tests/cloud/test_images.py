"""Images in a real registry, and the arguments that `docker` receives, since no Docker engine runs here."""

import base64
import itertools
import json
import os
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest
from helpers import AWKWARD, install, is_listening, rent, tool

REGISTRY, TOKEN = "127.0.0.1:5001", "not-a-real-token-7"
TOKEN_HASH = "$2b$04$.UURy3eUrkljf.sMF4u28OWDDNEWb.7AQD3C1WAd8NlT4FjS0kNDq"  # bcrypt
IMAGE = f"{REGISTRY}/demo/ablate/ablate:latest"
DEMO = Path(__file__).parents[2] / "examples/demo.yaml"


@pytest.fixture
def crane(laptop, cloud, tmp_path, until):
    """Starts a registry that takes only the fake cloud's token, and gives a way to run crane on it."""
    cloud.ids = itertools.repeat(7)
    program, folder = tool("crane"), tmp_path / "registry"
    laptop.env |= {"ABLATE_REGISTRY": REGISTRY, "PATH": f"{program.parent}:{os.environ['PATH']}"}
    folder.mkdir()
    (folder / "users").write_text(f"oauth2accesstoken:{TOKEN_HASH}\n")
    login = {"username": "oauth2accesstoken", "password": TOKEN}
    (folder / "config.json").write_text(json.dumps({"auths": {REGISTRY: login}}))
    config = {"version": "0.1", "http": {"addr": REGISTRY}}
    config["storage"] = {"filesystem": {"rootdirectory": str(folder)}, "delete": {"enabled": True}}
    config["auth"] = {"htpasswd": {"realm": "test", "path": str(folder / "users")}}
    (folder / "registry.yml").write_text(json.dumps(config))

    def run(*args, check=True):
        return subprocess.run([program, *args], env={"DOCKER_CONFIG": folder}, check=check, capture_output=True).stdout

    quiet = dict.fromkeys(["stdout", "stderr"], subprocess.DEVNULL)
    with subprocess.Popen([tool("docker-registry"), "serve", folder / "registry.yml"], **quiet) as server:
        try:
            until(lambda: is_listening("127.0.0.1", 5001))
            yield run
        finally:
            server.kill()
    shutil.rmtree(folder)


def write_glibc_layer(file):
    """All that the package may expect of a base image."""
    libc = Path(re.search(r"libc\.so\.6 => (\S+)", subprocess.check_output(["ldd", "/bin/sh"], text=True))[1])
    names = ["libm.so.6", "libdl.so.2", "librt.so.1", "libpthread.so.0", "libresolv.so.2"]
    with tarfile.open(file, "w", dereference=True) as layer:
        for path in ["/lib64/ld-linux-x86-64.so.2", libc, *(libc.parent / name for name in names)]:
            layer.add(path)


def test_the_pushed_image_runs_the_demo_with_nothing_of_this_machine(laptop, cloud, crane, tmp_path):
    write_glibc_layer(tmp_path / "base.tar")
    crane("append", "--new_layer", tmp_path / "base.tar", "--new_tag", f"{REGISTRY}/base")
    laptop.run("image", "build", "--base", f"{REGISTRY}/base")
    laptop.run("image", "push", "--dry-run")
    assert not cloud.repositories and not crane("digest", IMAGE, check=False)
    assert laptop.json("image", "push")["digest"] == crane("digest", IMAGE).decode().strip()
    assert list(cloud.repositories) == [("us-central2", "ablate")]

    root = tmp_path / "root"
    crane("export", IMAGE, tmp_path / "files.tar")
    with tarfile.open(tmp_path / "files.tar") as files:
        files.extractall(root, filter="tar")
    sandbox = ["bwrap", "--bind", root, "/", "--proc", "/proc", "--dev", "/dev", "--ro-bind", DEMO, "/demo.yaml"]
    sandbox += ["--ro-bind", cloud.worker_env["ABLATE_PJRT_PLUGIN"], "/cpu.so", "--clearenv", "--setenv", "HOME", "/"]
    sandbox += ["--setenv", "ABLATE_PJRT_PLUGIN", "/cpu.so", "/usr/local/bin/ablate", "run", "/demo.yaml"]
    smaller = ["seeds=1", "train.steps=5", "model.layers=1", "knockouts={}"]
    subprocess.run([*sandbox, "--out", "/out", *(f"--set={each}" for each in smaller)], check=True)
    results = json.loads((root / "out/results.json").read_text())
    assert [variant["name"] for variant in results["variants"]] == ["baseline", "no-positions", "no-attention"]
    shutil.rmtree(root)
    (tmp_path / "files.tar").unlink()

    laptop.run("image", "delete", answer="n\n", status=1)
    assert crane("digest", IMAGE)
    for _ in range(2):
        laptop.run("image", "delete", "--yes")
    assert not crane("digest", IMAGE, check=False) and not laptop.files("cache/images")


def test_a_dockerfile_is_built_by_docker_and_only_googles_registry_gets_the_token(laptop, cloud, crane, tmp_path):
    write_glibc_layer(tmp_path / "base.tar")
    crane("append", "--new_layer", tmp_path / "base.tar", "--new_tag", "made", "--output", laptop.home / "made.tar")
    docker = '#!/bin/sh\nprintf "%s\\n" "$@" >>calls\n[ "$1" != save ] || cp made.tar "$3"\n'
    laptop.write({"bin/docker": docker, "my app/Dockerfile": "FROM scratch\n"})
    (laptop.home / "bin/docker").chmod(0o755)
    laptop.env["PATH"] = f"{laptop.home}/bin:{laptop.env['PATH']}"
    image = laptop.json("image", "build", "mine:v1", "--dockerfile", "my app/Dockerfile")["image"]
    folder = laptop.home / "my app"
    build = ["build", "--platform", "linux/amd64", "--file", f"{folder}/Dockerfile", "--tag", image, str(folder)]
    assert (laptop.home / "calls").read_text().splitlines()[: len(build)] == build
    assert "401 Unauthorized" in laptop.run("image", "push", image, status=1, ABLATE_REGISTRY=None).stderr
    laptop.run("image", "push", "mine:v1")
    assert crane("ls", f"{REGISTRY}/demo/ablate/mine") == b"v1\n"


# Records each call, and knows just enough to answer ours. `exec` runs its command on the worker.
DOCKER = """#!/bin/bash
{ printf '%s\\0' "$@"; printf '\\1'; } >>~/docker-calls
case "$1 $*" in
  pull*) cp "$DOCKER_CONFIG/config.json" ~/docker-login ;;
  image*ablate.package*) [[ ${@: -1} != */ablate:* ]] || echo 1 ;;
  image*) echo "id of ${@: -1}" ;;
  container*Labels*) echo 1 ;;
  container*) cat ~/container ;;
  run*)
    while [[ $1 != --entrypoint ]]; do shift; done
    echo "id of $3" >~/container
    echo "$ABLATE_SERVE_TOKEN" >~/serve-token
    ;;
  exec*)
    while [[ $1 != ablate ]]; do shift; done
    exec "${@:2}"
    ;;
esac
"""


def calls(worker, verb):
    listed = [call.split("\0")[:-1] for call in (worker.home / "docker-calls").read_text().split("\1")[:-1]]
    return [call for call in listed if call[0] == verb]


def test_create_starts_the_container_on_each_worker(laptop, cloud):
    install(cloud, "docker", DOCKER)
    image = "us-central2-docker.pkg.dev/demo/ablate/ablate:latest"
    laptop.env["ABLATE_SERVE_TOKEN"] = "a-not-real-token-to-serve"
    workers = rent(laptop, cloud, "--image", "ablate")
    rent(laptop, cloud, "--image", "ablate")
    for worker in workers:
        assert calls(worker, "pull")[0][-1] == image
        (run,) = calls(worker, "run")
        pairs = set(itertools.pairwise(run))
        for name in ["src", "models", "logs"]:
            assert ("--volume", f"/home/ablate/ablate/{name}:/workspace/{name}") in pairs
        assert {("--network", "host"), ("--ulimit", "memlock=-1:-1"), ("sh", image)} < pairs
        assert "--privileged" in run and "--publish" not in run
        assert run[-4:] == ["--tensorboard-port", "6006", "--port", "5000"]
        login = json.loads((worker.home / "docker-login").read_text())["auths"]["us-central2-docker.pkg.dev"]
        assert base64.b64decode(login["auth"]).startswith(b"oauth2accesstoken:not-a-real-token")
        assert (worker.home / "serve-token").read_text() == "a-not-real-token-to-serve\n"
        assert "real-token" not in (worker.home / "docker-calls").read_text()
        assert not list((worker.root / "tmp").rglob("config.json"))

    inside = ["--worker", 0, "--container", "--env", "A=1", "sh", "-c", 'printf "%s\\n" "$@"; exit 9', "sh", *AWKWARD]
    assert laptop.run("exec", *inside, status=9).stdout.splitlines() == AWKWARD
    assert ("--env", "A") in itertools.pairwise(calls(workers[0], "exec")[-1])
    laptop.run("job", "submit", "--worker", 1, "--container", "sleep", 1000)
    laptop.run("job", "cancel", 1)
    laptop.run("sync", "--restart")
    assert calls(workers[1], "restart") == [["restart", "ablate"]]


def test_a_vm_without_docker_gets_it(laptop, cloud):
    install(cloud, "docker-engine", DOCKER)
    (worker,) = rent(laptop, cloud, "--image", "ablate", kind="v6e-4")
    assert (worker.root / "var/log/apt.log").read_text() == "docker.io\n" and calls(worker, "run")


def test_another_image_replaces_the_container_and_borrows_our_package(laptop, cloud):
    install(cloud, "docker", DOCKER)
    (worker,) = rent(laptop, cloud, kind="v4-8")
    assert "there is no container" in laptop.run("exec", "--container", "true", status=1).stderr
    for tag in ["v1", "v2"]:
        rent(laptop, cloud, "--image", f"{REGISTRY}/torch:{tag}", kind="v4-8")
    assert calls(worker, "rm") == [["rm", "--force", "ablate"]]
    assert "/home/ablate/.ablate/package:/opt/ablate:ro" in calls(worker, "run")[1]
    assert (worker.home / "docker-login").read_text() == "{}"
