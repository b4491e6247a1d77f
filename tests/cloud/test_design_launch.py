"""`ablate run --on` with settings, folds and adaptive seeds."""

import pytest
from cli.own_script import write_script_study
from cli.studies import read_json, write_study
from launches import QUICK, RUN, assert_nothing_left, at_home, creations, digests

OTHER = {"data": {"train": "more/rows.csv", "validation": 0.25, "test": 0.25}}


def test_settings_travel_with_their_data_and_what_is_done_is_not_done_again(cloud, laptop):
    write_study(laptop.home, train={"epochs": 1}, across={"data": {"own": {}, "other": OTHER}})
    laptop.write(
        {"more/rows.csv": "text,label\n" + "".join(f"{'a' * n}b.,more\n{'b' * n}a.,less\n" for n in range(2, 14))}
    )
    laptop.run(*RUN, "--out", "here")
    laptop.run(*RUN, "--set", "across=null", "--set", "across.data.old-name={}")
    run = laptop.run(*QUICK, "--on", "v4-16")
    assert "[other] baseline seed 0" in run.stderr and "[own] baseline seed 0" not in run.stderr
    home = {name: digest for name, digest in at_home(laptop).items() if not name.startswith("settings/old-name")}
    assert home == digests(laptop.home / "here")
    assert "nothing is left to do" in laptop.run(*QUICK, "--on", "v4-16").stderr
    renamed = ["--set", "across.data.own=null", "--set", "across.data.new-name={}"]
    assert "nothing is left to do" in laptop.run(*QUICK, "--on", "v4-16", *renamed).stderr
    assert (laptop.home / "results/tiny/settings/new-name/runs/baseline/seed-0/result.json").exists()
    assert len(creations(cloud)) == 1
    assert_nothing_left(cloud, laptop)


@pytest.mark.slow
def test_two_hosts_settle_a_scripts_adaptive_seeds_and_then_nothing_is_rented(cloud, laptop):
    noise = 'scores["accuracy"] += params["noise"] * (-1) ** seed'
    sections = {"params": {"lr": 1, "gate": False, "noise": 0}, "across": {"params.lr": [1, 2]}}
    variants = {"gated": {"params.gate": True}, "noisy": {"params.noise": 0.1}}
    write_script_study(laptop.home, noise, python="python3", seeds={"min": 3, "max": 6}, variants=variants, **sections)
    laptop.run(*QUICK, "--on", "v4-16")
    there = read_json(laptop.home / "results/own/results.json")
    assert [len(row["seeds"]) for row in there["variants"]] == [6, 3, 6]
    laptop.run(*RUN, "--out", "here")
    assert there["variants"] == read_json(laptop.home / "here/results.json")["variants"]
    assert "nothing is left to do" in laptop.run(*QUICK, "--on", "v4-16").stderr
    assert len(creations(cloud)) == 1


@pytest.mark.slow
def test_a_controller_sees_the_folds_of_each_setting_through(cloud, laptop):
    data = {"test": None, "validation": 0.2}
    write_study(laptop.home, train={"epochs": 1}, data=data, folds=2, across={"model.width": [8, 12]})
    laptop.run(*RUN, "--out", "here")
    assert "4 of 4 runs are left" in laptop.run(*QUICK, "--on", "v4-8", "--detach").stderr
    laptop.run(*QUICK, "--on", "v4-8")
    assert at_home(laptop) == digests(laptop.home / "here")
    assert_nothing_left(cloud, laptop)
