"""The wheel in a new virtual environment, where the notebook installs it."""

import importlib.metadata
import json
import os
import re
import subprocess
import sys
import sysconfig
import venv
import zipfile
import zlib
from pathlib import Path

import nbclient
import nbformat
import pytest
from installs import CACHE, DEMO, ROOT, check_demo, newest_glibc, run_apart

NOTEBOOK = ROOT / "examples/notebook.ipynb"


def execute(home):
    """Runs the notebook in `home`, with an empty cache and a kernel in the new environment home/venv."""
    venv.create(home / "venv", symlinks=True)
    # It borrows pip, the kernel and PyTorch, which saves installing them.
    [packages] = home.glob("venv/lib/*/site-packages")
    where = [os.environ["ABLATE_TORCH_PYTHON"], "-c", "import sysconfig; print(sysconfig.get_path('purelib'))"]
    (packages / "borrowed.pth").write_text(
        f"{sysconfig.get_path('purelib')}\n{subprocess.check_output(where, text=True)}"
    )
    kernel = {"argv": [f"{home}/venv/bin/python", "-m", "ipykernel", "-f", "{connection_file}"], "display_name": "new"}
    (home / "kernels/new").mkdir(parents=True)
    (home / "kernels/new/kernel.json").write_text(json.dumps(kernel))
    return in_new_kernel(home, nbformat.read(NOTEBOOK, as_version=4))


def in_new_kernel(home, notebook, **options):
    with pytest.MonkeyPatch.context() as patch:
        for name in ["JUPYTER_PATH", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"]:
            patch.setenv(name, str(home))
        patch.setenv("ABLATE_CACHE", str(home / "cache"))
        patch.setenv("PATH", "/usr/bin:/bin")
        return nbclient.execute(notebook, cwd=home, kernel_name="new", timeout=600, **options)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("notebook user")


@pytest.fixture(scope="module")
def executed(home, wheel):
    (home / wheel.name).symlink_to(wheel)
    return execute(home)


@pytest.fixture(scope="module")
def prefix(home, executed):
    return home / "venv"


def test_the_notebook_trains_the_blocks_of_its_cells_and_shows_their_table(home, executed):
    rows = {row["name"]: row for row in json.loads((home / "results/notebook/results.json").read_text())["variants"]}
    assert min(rows[name]["mean"] for name in ("baseline", "swiglu", "conv")) > 0.9 > 0.6 > rows["no-positions"]["mean"]
    assert "class MyFfn(nn.Module):" in (home / "results/notebook/source/code_MyFfn.py").read_text()
    outputs = [output for cell in executed.cells for output in cell.get("outputs", [])]
    [page] = [
        output.data["text/html"] for output in outputs if "<caption>" in output.get("data", {}).get("text/html", "")
    ]
    assert f"<td>swiglu</td><td>{rows['swiglu']['parameters']}</td>" in page
    assert "data:image/svg+xml" in page


def test_a_new_kernel_retrains_nothing_and_an_error_names_its_cell(home, executed):
    def finished_at():
        return {path: path.stat().st_mtime_ns for path in home.glob("results/notebook/runs/*/*/result.json")}

    before = finished_at()
    blocks, study = (cell.source for cell in executed.cells if re.search(r"class MyFfn|ablate\.run\(", cell.source))
    wrong = "class Wrong(nn.Module):\n    def forward(self, x):\n        return x if x.sum() > 0 else -x"
    again = "study['variants'] = {'<i>': {'model.blocks.ffn': Wrong}}\nablate.run(study, out='results/wrong')"
    sources = ["DATA = ''", "# moved down\n" + blocks, study, wrong, again]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in sources])
    cells = in_new_kernel(home, notebook, allow_errors=True).cells
    [progress] = cells[2].outputs
    assert "swiglu" in progress.data["text/html"]
    assert len(before) == 12 and finished_at() == before
    assert "Cell In[4], line 3" in cells[4].outputs[-1].evalue


def test_the_package_is_typed_and_finds_the_program_of_its_wheel(prefix, tmp_path):
    script = "import ablate, sys; assert not {'numpy', 'pandas', 'torch'} & set(sys.modules); print(ablate.__file__)"

    def python(*words):
        return subprocess.check_output([prefix / "bin/python", *words], cwd=tmp_path, env={}, text=True).strip()

    package = Path(python("-c", script)).parent
    assert package.is_relative_to(prefix) and (package / "py.typed").exists()
    assert python("-m", "ablate", "--version").startswith("ablate ")


def test_the_archive_offers_the_package_too(unpacked, tmp_path):
    env = {"PYTHONPATH": unpacked / "lib/ablate/python"}
    version = subprocess.check_output([sys.executable, "-m", "ablate", "--version"], cwd=tmp_path, env=env, text=True)
    assert version.startswith("ablate ")


def test_the_notebook_asks_for_the_wheel(tmp_path):
    with pytest.raises(nbclient.exceptions.CellExecutionError, match="found 0 files named"):
        execute(tmp_path)


def test_the_notebook_is_stored_clean():
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    nbformat.validate(notebook)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)


def test_the_demo_runs_without_activating_the_environment(prefix, tmp_path):
    run_apart([prefix / "bin/ablate", "run", prefix / DEMO, "--set", "seeds=1"], tmp_path)
    check_demo(tmp_path / "results/demo")


def test_the_activated_environment_gives_the_program_and_its_plugin(prefix, tmp_path):
    report = run_apart(["bash", "-c", 'source "$0/bin/activate" && ablate doctor --device cpu', prefix], tmp_path)
    assert re.search(rf"^plugin +{re.escape(str(prefix))}/lib", report, re.MULTILINE)


def test_it_reads_parquet(prefix, data_dir, tmp_path):
    file = data_dir / "parquet/delta_encoding_optional_column.parquet"
    assert "rows     100\n" in run_apart([prefix / "bin/ablate", "data", "show", file], tmp_path)


def test_it_holds_the_tree_of_the_archive(wheel, bin_dir):
    [tree] = (path for path in bin_dir.parent.glob("package/*") if path.is_dir())
    expected = {
        str(path.relative_to(tree)): zlib.crc32(path.read_bytes()) for path in tree.rglob("*") if path.is_file()
    }
    with zipfile.ZipFile(wheel) as archive:
        files = [file for file in archive.infolist() if ".data/" in file.filename]
    places = {"data": "", "scripts": "bin/"}
    assert {re.sub(r"^[^/]*/(\w+)/", lambda m: places[m[1]], file.filename): file.CRC for file in files} == expected


def test_a_wheel_over_the_limit_is_refused(bin_dir, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    monkeypatch.setattr(sys, "executable", f"{os.environ['ABLATE_ENV']}/bin/python")  # it has `wheel`
    from pack_wheel import pack

    tree, dist = tmp_path / "tree", tmp_path / "dist"
    (tree / "bin").mkdir(parents=True)
    (tree / "lib/ablate/python/ablate").mkdir(parents=True)
    dist.mkdir()
    (tree / "bin/ablate").write_text(f'#!/bin/sh\nexec "{bin_dir}/ablate" "$@"\n')
    (tree / "bin/ablate").chmod(0o755)
    (tree / "library").write_bytes(os.urandom(100_000))
    with pytest.raises(SystemExit, match="may have 0.1"):
        pack(tree, dist, limit=100_000)
    assert not list(dist.iterdir())
    assert pack(tree, dist, limit=110_000).is_file()


def test_its_tag_is_true(wheel, prefix):
    promised = int(re.search(r"manylinux_2_(\d+)_x86_64", wheel.name)[1])
    assert newest_glibc([prefix / "bin", prefix / "lib/ablate"]) <= promised


def test_the_wheel_the_program_and_dev_pin_the_same_plugins(wheel, ablate):
    pins = dict(line.split()[:2] for line in ablate("backend", "list").stdout.splitlines())
    [package] = importlib.metadata.distributions(name="ablate", path=[str(wheel)])
    extras = ["cuda", "cuda12", "tpu"]
    always = [pins["cpu"], "cloudpickle", "numpy", "pandas"]
    assert package.requires == [*always, *(f'{pins[extra]}; extra == "{extra}"' for extra in extras)]
    assert package.metadata.get_all("Provides-Extra") == extras
    of_dev = re.findall(r"install_plugin (\w+) (\S+) ([\d.]+)", (ROOT / "scripts/common.sh").read_text())
    assert {kind: f"{name}=={version}" for kind, name, version in of_dev} == {"cpu": pins["cpu"], "tpu": pins["tpu"]}


@pytest.mark.slow
def test_it_installs_for_one_user(wheel, tmp_path):
    python = Path(os.environ["ABLATE_ENV"], "bin/python")
    env = os.environ | {"PYTHONUSERBASE": str(tmp_path / ".local")}
    subprocess.run([python, "-m", "pip", "install", "--user", wheel], env=env, check=True)
    run_apart(["sh", "-c", ".local/bin/ablate init && .local/bin/ablate run study.yaml --set seeds=1"], tmp_path)
    check_demo(tmp_path / "results/study")


@pytest.mark.slow
def test_it_sends_itself_to_a_tpu(prefix, tmp_path):
    # A build folder of its own, so that the workers start without ablate, and cannot see this one.
    (tmp_path / "build").mkdir()
    env = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": tmp_path, "PYTHONPATH": ROOT}
    env |= {"ABLATE_BUILD_DIR": tmp_path / "build", "ABLATE_CACHE": CACHE}
    cloud = ["unshare", "--map-root-user", "--net", sys.executable, "-m", "fake_cloud"]
    run = [prefix / "bin/ablate", "run", prefix / DEMO, "--set", "seeds=1", "--devices", "1", "--no-compile"]
    subprocess.run([*cloud, *run, "--on", "v4-8", "--max-hours", "1", "--yes"], cwd=tmp_path, env=env, check=True)
    check_demo(tmp_path / "results/demo")
