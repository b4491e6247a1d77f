"""A finished study whose names are all traps, a browser, and a server. Run by ./dev test pages."""

import os
import re
import shutil
import subprocess

import pytest
from cli.studies import write_study
from playwright.sync_api import sync_playwright
from support.requirements import give_up
from traps import LABELS, NAMES, TOKEN

from fake_cloud.network import is_isolated, raise_loopback


@pytest.fixture(scope="session", autouse=True)
def own_network():
    """A browser calls its maker on its own."""
    if not is_isolated():
        give_up("these tests need a network namespace with loopback alone; run ./dev test pages")
    raise_loopback()


@pytest.fixture(scope="session")
def program():
    return lambda name: shutil.which(name) or give_up(f"this test needs {name}")


@pytest.fixture(scope="session")
def study(ablate, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shelf")
    variants = {name: {"train.lr": lr} for name, lr in zip(NAMES, [0, 0.003, 0.03], strict=True)}
    knockouts = {name: {"analysis": name} for name in ["heads", "pruning", "probe", "attention"]}
    knockouts["sweep"] = {"each": "layers.*.heads.*", "with": "zero"}
    sections = {"train": {"epochs": 6}, "grid": {"train.weight_decay": [0.1, 1, 10]}, "compare": {"metric": "loss"}}
    file = write_study(folder, name="<script>a_b&c%", seeds=3, variants=variants, knockouts=knockouts, **sections)
    for data in folder.glob("*.csv"):
        data.write_text(re.sub("more|less", lambda found: LABELS[found[0]], data.read_text()).replace("c a", "<i>"))
    ablate("run", file, "--out", folder / "traps")
    return folder / "traps"


@pytest.fixture(scope="session")
def browser(program):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture
def page(browser):
    """`page.problems` collects the console's errors, and any dialog, which a script in a name would open."""
    page = browser.new_page(viewport={"width": 1280, "height": 900})
    page.set_default_timeout(120_000)
    page.problems = []
    page.on("console", lambda message: message.type in ("error", "warning") and page.problems.append(message.text))
    page.on("pageerror", lambda error: page.problems.append(str(error)))
    page.on("dialog", lambda dialog: (page.problems.append(dialog.message), dialog.dismiss()))
    yield page
    page.close()


@pytest.fixture
def serve(bin_dir, tmp_path):
    """Starts `ablate serve`, and gives its address."""
    started = []

    def start(*args, token=TOKEN, **env):
        env = os.environ | {"ABLATE_SERVE_TOKEN": token} | env
        command = [bin_dir / "ablate", "serve", *args, "--port", "0"]
        with (tmp_path / "server.log").open("w") as log:
            started.append(
                subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True, env=env, cwd=tmp_path)
            )
        return started[-1].stdout.readline().strip()

    yield start
    for server in started:
        with server:
            server.terminate()
        assert server.returncode == 0
