"""The example studies and library programs of release 0.1, as they were."""

import pytest
from cli.studies import results
from compatibility.kept import KEPT, answer, assert_same, unpack
from compatibility.stand_ins import EXAMPLES, lay_out, plan_of


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    return lay_out(unpack("examples", tmp_path_factory.mktemp("examples")))


@pytest.mark.parametrize("example", EXAMPLES)
def test_a_study_has_the_same_plan(ablate, examples, example):
    assert_same(plan_of(ablate, examples, example), answer(examples, example))


def test_run_study_prints_a_folders_table(ablate, program, tmp_path):
    folder = unpack("finished", tmp_path)
    table = program("run_study", "study.yaml", "out", cwd=folder).stdout
    for variant in answer(folder, "report")["variants"]:
        assert f"{variant['mean']:.4f} ± {variant['sd']:.4f}" in table


def test_own_block_trains_its_study(program, tmp_path):
    smaller = ["seeds=1", "train.steps=2", "model.layers=1", "data.examples=96", "compare.metric=loss"]
    program("own_block", KEPT / "examples/library/own_block.yaml", tmp_path, *smaller)
    variants = results(tmp_path)
    assert list(variants) == ["baseline", "squared-relu", "sigmoid-attention"]
    assert len({variant["mean"] for variant in variants.values()}) == 3


def test_own_loop_writes_its_events_and_its_profile(program, tmp_path):
    table = program("own_loop", tmp_path).stdout
    assert "input" in table and "step" in table
    [events] = tmp_path.glob("events.out.tfevents.*")
    assert events.read_bytes().count(b"train/loss") >= 500
