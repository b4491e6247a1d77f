"""sync and scrap."""

import os
import zipfile

from helpers import AWKWARD, PYTHON, files_in, install, rent

PRIVATE_KEY = "-----BEGIN {0} KEY-----\nnot a real one\n-----END {0} KEY-----\n".format("PRIVATE")


def test_only_changed_files_travel_under_their_own_names(laptop, cloud):
    workers = rent(laptop, cloud)
    files = {name: name for name in [*AWKWARD, "-rf", "two\nlines", "lit\\#012", "deep er/$HOME/x.py"]}
    laptop.write({f"code/{name}": text for name, text in files.items()})
    assert laptop.json("sync", "--dir", "code", "--dry-run")["files"] == sorted(files)
    assert not (workers[0].home / "ablate").exists()
    assert laptop.json("sync", "--dir", "code", "[a,b]", "*", "#c")["files"] == ["#c", "*", "[a,b]"]
    assert laptop.run("sync", "--dir", "code", "./-rf").stdout == "-rf\n"
    assert len(laptop.json("sync", "--dir", "code", "--all")["files"]) == len(files) - 4
    assert [files_in(worker.home / "ablate/src") for worker in workers] == [files, files]

    edited = laptop.home / "code/a b"
    before = edited.stat().st_mtime_ns
    edited.write_text("A B")
    os.utime(edited, ns=(before, before ^ 1))  # the same size, in the same second
    assert laptop.run("sync", "--dir", "code").stdout == "a b\n"
    assert laptop.json("scrap", "[a,b]", "*", "$(touch pwned)", "deep er")["files"] == [
        "$(touch pwned)",
        "*",
        "[a,b]",
        "deep er/$HOME/x.py",
    ]
    assert len(files_in(workers[1].home / "ablate/src")) == len(files) - 4


def test_secrets_stay_here(laptop, cloud):
    (worker,) = rent(laptop, cloud, kind="v4-8")
    secrets = dict.fromkeys([".env", "a/.env.local", "prod.env", ".git/config", ".netrc", "a/.ssh/x", "hf"], "x")
    secrets |= {"demo-1a2b.json": f'{{"private_key": {PRIVATE_KEY!r}}}', "notes": PRIVATE_KEY}
    secrets |= {"adc.json": '{"client_id": "a", "client_secret": "b"}'}
    laptop.write({f"code/{name}": text for name, text in secrets.items()})
    (laptop.home / "code/innocent").symlink_to("../.env")
    (laptop.home / "code/home").symlink_to("..")
    laptop.env["HF_TOKEN_PATH"] = "code/hf"
    laptop.run("sync", "--dir", "code")
    assert files_in(worker.home / "ablate") == {}

    laptop.write({"code/environment.py": "1", "code/__pycache__/a.pyc": "", "code/venv/pyvenv.cfg": ""})
    assert "leaving out demo-1a2b.json" in laptop.run("sync", "--dir", "code").stderr
    for name in ["demo-1a2b.json", "innocent", "a/.ssh/x", ".git"]:
        assert "looks like a secret" in laptop.run("sync", "--dir", "code", name, status=2).stderr
    assert files_in(worker.home / "ablate") == {"src/environment.py": "1"}


def test_watch_sends_edits_and_new_files(laptop, cloud):
    (worker,) = rent(laptop, cloud, kind="v4-8")
    laptop.write({"code/a": "1", "new": "2", "key": PRIVATE_KEY, "edit": "3"})
    watch = laptop.start("sync", "--dir", "code", "--watch")
    assert watch.stdout.readline() == "a\n"
    (laptop.home / "key").rename(laptop.home / "code/key")
    for source, name in [("new", "b"), ("edit", "a")]:
        (laptop.home / source).rename(laptop.home / "code" / name)
        assert watch.stdout.readline() == f"{name}\n"
    assert files_in(worker.home / "ablate/src") == {"a": "3", "b": "2"}


def test_pull_keeps_each_workers_files_and_never_sends_them_back(laptop, cloud):
    rent(laptop, cloud)
    script = """mkdir -p ../logs ../models; echo $ABLATE_WORKER >"../logs/it's a log"; ln -s /etc/passwd ../logs/link
                [ $ABLATE_WORKER = 1 ] || echo w >../models/weights"""
    laptop.run("exec", "sh", "-c", script)
    laptop.write({"code/train.py": ""})
    names = ["models/weights", "logs/it's a log", "logs/worker-1/it's a log"]
    assert laptop.json("sync", "--pull", "--dir", "code", "--dry-run")["files"] == names
    assert os.listdir(laptop.home / "code") == ["train.py"]
    assert laptop.json("sync", "--pull", "--dir", "code")["files"] == names
    assert [(laptop.home / "code" / name).read_text() for name in names] == ["w\n", "0\n", "1\n"]
    assert not os.path.lexists(laptop.home / "code/logs/link")
    assert laptop.json("sync", "--pull", "--dir", "code")["files"] == []
    assert laptop.json("sync", "--dir", "code")["files"] == ["train.py"]


def test_requirements_are_installed_by_pip(laptop, cloud):
    (worker,) = rent(laptop, cloud, kind="v4-8")
    install(cloud, "python3", PYTHON)
    wheel = "tiny-1-py3-none-any.whl"
    with zipfile.ZipFile(laptop.home / wheel, "w") as archive:
        archive.writestr("tiny.py", "print('installed')")
        archive.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n")
        archive.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr("tiny-1.dist-info/RECORD", "")
    laptop.write({"requirements.txt": f"--no-index\n./{wheel}\n"})
    laptop.run("sync", wheel, "--requirements", "requirements.txt")
    assert laptop.run("exec", "python3", "-m", "tiny").stdout == "installed\n"
    assert os.listdir(worker.home / "ablate/src") == [wheel]


def test_scrap_asks_first_and_stays_inside_src(laptop, cloud):
    (worker,) = rent(laptop, cloud, kind="v4-8")
    laptop.write({"code/kept": "", "code/old/gone": ""})
    laptop.run("sync", "--dir", "code")
    workspace = worker.home / "ablate"
    (workspace / "models").mkdir()
    (workspace / "models/weights").write_text("")
    (workspace / "src/out").symlink_to("../models")
    (laptop.home / "code/old/gone").unlink()

    assert laptop.json("scrap", "out/weights", "never-there")["files"] == []
    assert laptop.json("scrap", "--prune", "--dir", "code", "--dry-run")["files"] == ["old/gone", "out"]
    laptop.run("scrap", "--all", answer="n\n", status=1)
    assert set(files_in(workspace)) == {"models/weights", "src/kept", "src/old/gone"}
    laptop.run("scrap", "--prune", "--dir", "code", "--yes")
    assert set(files_in(workspace)) == {"models/weights", "src/kept"}
    laptop.run("scrap", "--all", "--yes")
    assert set(files_in(workspace)) == {"models/weights"}
