"""`seeds: {min, max}`, and what `plan` says of a weak design."""

import json
import subprocess
import sys

import yaml
from studies import read_json, results, write_study

SCRIPT = """
import json, os, random
gain = json.load(open(os.environ["ABLATE_CONFIG"]))["gain"]
seed = os.environ["ABLATE_SEED"]
value = random.Random(seed).gauss(0, 5) + random.Random(f"{seed} {gain}").gauss(gain, 0.7)
json.dump({"accuracy": value}, open(os.environ["ABLATE_OUT"] + "/scores.json", "w"))
"""


def write_script_study(folder):
    (folder / "train.py").write_text(SCRIPT)
    study = {
        "command": [sys.executable, "-S", "train.py"],
        "params": {"gain": 0},
        "variants": {"plain": {"params.gain": 100}, "slight": {"params.gain": 2.5}, "idle": {"params.gain": 0.001}},
        "seeds": {"min": 3, "max": 9},
    }
    (folder / "study.yaml").write_text(yaml.safe_dump(study | {"compare": {"metric": "accuracy"}}, sort_keys=False))
    return folder / "study.yaml"


def test_shards_and_earlier_runs_do_not_change_the_outcome(ablate, bin_dir, tmp_path):
    study = write_script_study(tmp_path)
    ablate("run", study, "--out", tmp_path / "alone")
    alone = results(tmp_path / "alone")
    assert [row["verdict"] for row in alone.values()] == [None, "better", "better", "inconclusive"]
    counts = {name: len(row["seeds"]) for name, row in alone.items()}
    assert (counts["baseline"], counts["plain"], counts["idle"]) == (9, 3, 9)
    assert 3 < counts["slight"] < 9
    assert len(list((tmp_path / "alone").glob("runs/*/*/result.json"))) == sum(counts.values())

    for shard in ("1/2", "0/2"):
        ablate("run", study, "--out", tmp_path / "in-turn", "--shard", shard)
    command = [bin_dir / "ablate", "run", study, "--out", tmp_path / "at-once", "--shard"]
    shards = [subprocess.Popen([*command, f"{i}/3"], stdout=subprocess.DEVNULL) for i in range(3)]
    assert [shard.wait() for shard in shards] == [0, 0, 0]
    ablate("run", study, "--out", tmp_path / "after-more", "--set", "seeds=6")
    ablate("run", study, "--out", tmp_path / "after-more")
    for other in ("in-turn", "at-once", "after-more"):
        assert results(tmp_path / other) == alone, other


def test_a_model_study_stops_and_is_then_done(ablate, tmp_path):
    variants = {"untrained": {"train.lr": 1e-9}}
    study = write_study(tmp_path, seeds={"min": 3, "max": 5}, variants=variants, compare={"equivalent_within": 5})
    ablate("run", study, "--out", tmp_path / "out", "--set", "compare.metric=loss", "--set", "train.epochs=8")
    row = read_json(tmp_path / "out/results.json")["variants"][1]
    assert (row["seeds"], row["verdict"], row["test"]) == ([0, 1, 2], "equivalent", "sequential")
    assert "pending" not in ablate("status", tmp_path / "out").stdout


def test_plan_says_when_a_design_is_too_weak(ablate, tmp_path):
    study = write_study(tmp_path, seeds=3, variants={f"w{width}": {"model.width": width} for width in range(2, 14, 2)})

    def power(*flags):
        return json.loads(ablate("plan", study, "--no-compile", "--json", *flags).stdout)["power"]

    # By SciPy's noncentral t, for 3 pairs at 0.05 / 6.
    assert abs(power()["detectable_sds"] - 8.02) < 0.01
    assert power()["too_weak"]
    assert "too weak" in " ".join(ablate("plan", study, "--no-compile").stdout.split())
    assert power("--set", "seeds=1")["too_weak"]
    assert not power("--set", "seeds=8")["too_weak"]
    assert not power("--set", "seeds={min: 3, max: 12}")["too_weak"]
