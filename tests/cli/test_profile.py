import json

import pytest
from studies import write_study

WIDTH, FFN = 16, 64


@pytest.fixture
def profile(ablate, tmp_path):
    def run(study, *flags):
        return json.loads(ablate("profile", study, "--out", tmp_path, "--steps", 2, "--json", *flags).stdout)

    return run


def test_the_parts_have_the_sizes_that_arithmetic_gives(ablate, profile, tmp_path):
    study = write_study(tmp_path, model={"layers": 2}, variants={"v": {"model.remove": ["layers.0.attention"]}})
    result = profile(study, "--variant", "v")
    parts = {part["name"]: part for part in result["parts"]}
    assert list(parts) == ["embeddings", "layers.0.ffn", "layers.1.attention", "layers.1.ffn", "head"]
    rows, length = result["pass"]["rows"], result["pass"]["row_length"]
    ffn, attention = parts["layers.0.ffn"], parts["layers.1.attention"]
    assert ffn["parameters"] == 2 * WIDTH * FFN + FFN + 3 * WIDTH
    assert ffn["state_bytes"] == 16 * ffn["parameters"]
    # A product is done once forwards and twice backwards.
    assert ffn["flops"] == 3 * 2 * rows * length * 2 * WIDTH * FFN
    assert attention["flops"] == 3 * 2 * rows * length * (4 * WIDTH * WIDTH + 2 * length * WIDTH)
    assert 2 * FFN <= ffn["activation_bytes"] / (4 * rows * length) <= 6 * (FFN + WIDTH)
    plan = json.loads(ablate("plan", study, "--out", tmp_path, "--no-compile", "--json").stdout)
    assert sum(part["parameters"] for part in parts.values()) == plan["variants"][1]["parameters"]
    assert min(*result["seconds"].values(), *(part["seconds"] for part in parts.values())) > 0
    assert result["step"]["examples"] == 8
    assert not (tmp_path / "runs").exists()


def test_recomputation_and_freezing_show(profile, tmp_path):
    study = write_study(tmp_path, model={"freeze": ["embeddings"]}, train={"recompute": True, "micro_batch_size": 4})
    result = profile(study, "--set", "train.parallel=data", "--devices", 2)
    parts = {part["name"]: part for part in result["parts"]}
    assert parts["embeddings"]["state_bytes"] == 4 * parts["embeddings"]["parameters"]
    tokens = result["pass"]["rows"] * result["pass"]["row_length"]
    # The first of the FFN's two products is done a fourth time.
    assert parts["layers.0.ffn"]["flops"] == 7 * 2 * tokens * WIDTH * FFN
    assert parts["layers.0.ffn"]["activation_bytes"] < 4 * tokens * FFN
    assert parts["head"]["seconds"] is None


def test_the_table_and_mistakes(ablate, tmp_path):
    study = write_study(tmp_path, variants={"flat": {"model.position": "none"}})
    output = ablate("profile", study, "--steps", 1, cwd=tmp_path).stdout
    assert all(word in output for word in ("A step takes", "layers.0.attention", "results/tiny/profile/baseline"))
    assert "did you mean 'flat'" in ablate("profile", study, "--variant", "flta", status=2).stderr
    assert "--steps must be" in ablate("profile", study, "--steps", 0, status=2).stderr
