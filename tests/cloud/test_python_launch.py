"""ablate.run(..., on=...), for a dict whose script imports the package on a worker that never installed it."""

import sys

from cli.studies import column, results
from launches import assert_nothing_left
from support.scripts import PACKAGE

TRAIN = """
import ablate
with ablate.Tracker() as tracker:
    tracker.log({"loss": 0.5}, 1)
    tracker.finish({"score": float(open("score.txt").read())})
"""
STUDY = {"command": ["python3", "train.py"], "seeds": 1, "compare": {"metric": "score", "higher_is_better": True}}


def test_a_dict_and_the_package_travel(bin_dir, cloud, laptop):
    laptop.write({"train.py": TRAIN, "score.txt": "7"})
    script = f"import ablate; print(ablate.run({STUDY}, on='v4-8', devices=1, max_hours=1, yes=True).folder)"
    done = laptop.run("-c", script, program=sys.executable, PYTHONPATH=PACKAGE, ABLATE_BUILD_DIR=bin_dir.parent)
    out = laptop.home / "results/study"
    assert done.stdout.endswith(f"{out}\n")
    assert results(out)["baseline"]["values"] == [7]
    assert column(out / "runs/baseline/seed-0", "loss") == [0.5]
    assert_nothing_left(cloud, laptop)
