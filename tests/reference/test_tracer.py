"""PyTorch modules as graphs: each is traced, and compared with the module itself in values and gradients."""

import inspect
from pathlib import Path

import numpy as np
import pytest
import torch
import traced_cases
from op_families import FAMILIES
from scipy import stats
from tracing import BATCH, LENGTH, given, request, run_probe, trace_all

HELPERS = Path(__file__).parent / "helpers"
CASES = HELPERS / "traced_cases.py"
FOREIGN = HELPERS / "foreign_blocks.py"
# Float32's rounding, and far below what the product allows.
ROUNDING = 2e-5

FAMILIES_IN_CI = ("indexing", "products", "randomness")
REFUSED = "MissingOp Branches Selects Loops Recurrent Measures Counts Tosses Mistaken Needy Narrow Pair Unlisted"
REFUSED += " OddStart PythonStart Remembers OwnBackward"
RANDOM_STARTS = "features scaled normal uniform xavier kaiming truncated orthogonal mamba halved.weight joined unit"
SIZES = [(batch, length) for batch in (1, 2, 7) for length in (1, 2, 3, 20, 21, 64, 100, 101, 4096)]
GATE = """
import torch
from sizes import SCALE
class Gate(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.a = torch.nn.Linear(width, width)
        self.b = torch.nn.Parameter(torch.randn(width))
    def forward(self, x):
        hidden = self.a(x)
        return hidden * self.b * SCALE
"""
REWORDED = "# A comment.\n" + GATE.replace("Gate", "Door").replace("hidden", "h").replace("(x)\n", "(x); x.exp()\n")


def family_request(family):
    return request(HELPERS / "op_families.py", "Family", args={"family": family}, outputs=[])


def gate_request(folder, text, scale=2, name="Gate"):
    folder.mkdir()
    (folder / f"{name.lower()}.py").write_text(text)
    (folder / "sizes.py").write_text(f"SCALE = {scale}\n")
    return request(folder / f"{name.lower()}.py", name, check=False)


@pytest.fixture(scope="module")
def traced(bin_dir, tmp_path_factory):
    folder = tmp_path_factory.mktemp("traced")
    scores = [BATCH, 2, LENGTH, LENGTH]
    of_loss = [given("logits", [BATCH, 5]), given("labels", [BATCH], "labels", classes=5)]
    requests = {name: request(CASES, name) for name in REFUSED.split()}
    requests |= {name: request(CASES, name, sizes=SIZES) for name in ("Windowed", "Tabled", "Placed", "Chunked")}
    requests |= {name: request(CASES, name) for name in ("Modes", "OwnAttention", "KeepsForPlots", "Absent")}
    requests |= {name: request(CASES, name, inputs=of_loss, outputs=[[], [BATCH]]) for name in ("focal", "penalty")}
    requests["TalkingHeads"] = request(CASES, "TalkingHeads", inputs=[given("x", scores)], outputs=[scores])
    requests["Starts"] = request(CASES, "Starts", args={"gain": 3.0}, seeds=[1, 1, 2])
    requests |= {family: family_request(family) for family in FAMILIES_IN_CI}
    requests["gate"] = gate_request(folder / "gate", GATE)
    requests["reworded"] = gate_request(folder / "reworded", REWORDED, name="Door")
    requests["rescaled"] = gate_request(folder / "rescaled", GATE, scale=3)
    requests["restarted"] = gate_request(folder / "restarted", GATE.replace("randn", "rand"))
    requests["unparsed"] = gate_request(folder / "unparsed", GATE.replace("(self, x):", "(self, x)"))
    requests["script"] = gate_request(folder / "script", GATE + "raise SystemExit(0)\n")
    requests["crash"] = gate_request(folder / "crash", "import os\nos._exit(3)\n")
    return trace_all(bin_dir, folder, requests)


def assert_agrees(answer):
    assert answer["refusal"] == ""
    assert answer["difference"] < ROUNDING


@pytest.mark.parametrize(
    "name", [*FAMILIES_IN_CI, "OwnAttention", "KeepsForPlots", "TalkingHeads", "Starts", "focal", "penalty"]
)
def test_a_graph_agrees_with_its_module(traced, name):
    assert_agrees(traced[name])


@pytest.mark.slow
@pytest.mark.parametrize("plain", ["", "all"])
def test_all_families_of_ops_agree_with_pytorch(bin_dir, tmp_path, plain):
    families = ("norms", "products") if plain else FAMILIES
    requests = {family: family_request(family) for family in families}
    requests |= {name: request(CASES, name) for name in ("Encoder", "OwnAttention")}
    answers = trace_all(bin_dir, tmp_path, requests, ABLATE_PLAIN=plain)
    assert {
        name: x["refusal"] or x["difference"] for name, x in answers.items() if x.get("difference", 1) > ROUNDING
    } == {}


@pytest.mark.parametrize("everything", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_modules_by_others_agree_with_pytorch(bin_dir, tmp_path, everything):
    import foreign_blocks

    names = foreign_blocks.BLOCKS if everything else foreign_blocks.IN_CI
    answers = trace_all(bin_dir, tmp_path, {name: request(FOREIGN, name, width=16, sizes=SIZES) for name in names})
    assert {
        name: x["refusal"] or x["difference"] for name, x in answers.items() if x.get("difference", 1) > ROUNDING
    } == {}
    assert {limit for answer in answers.values() for limit in answer["limits"]} == {""}


def marked_line(name):
    """The number of the line with a comment, and the comment."""
    lines, first = inspect.getsourcelines(getattr(traced_cases, "helper" if name == "MissingOp" else name))
    return next((first + index, line.split("  # ")[1].strip()) for index, line in enumerate(lines) if "  # " in line)


@pytest.mark.parametrize("name", REFUSED.split())
def test_a_refusal_names_the_line_and_the_cause(traced, name):
    line, words = marked_line(name)
    assert traced[name]["refusal"].startswith(f"traced_cases.py:{line}: ")
    assert words in traced[name]["refusal"]
    assert "\n" not in traced[name]["refusal"]


def test_a_file_that_cannot_be_used_says_why(traced):
    assert "no class or function 'Absent'; it defines Starts, " in traced["Absent"]["refusal"]
    assert traced["unparsed"]["refusal"].startswith("gate.py:9: SyntaxError")
    assert traced["script"]["refusal"].startswith("gate.py:12: the file ends the program")
    assert "ended with status 3 while it traced Gate" in traced["crash"]["refusal"]


def test_a_python_without_pytorch_is_named(bin_dir, tmp_path):
    (tmp_path / "torch.py").write_text("raise ImportError('no such module')")
    result = run_probe(bin_dir, tmp_path, [request(CASES, "Modes")], PYTHONPATH=str(tmp_path))
    assert "needs PyTorch" in result.stderr
    assert "ABLATE_PYTHON" in result.stderr
    result = run_probe(bin_dir, tmp_path, [request(CASES, "Modes")], ABLATE_PYTHON="python0")
    assert "needs python0, which was not found" in result.stderr


def test_each_branch_on_the_length_gets_a_graph(traced):
    assert_agrees(traced["Windowed"])
    assert set(traced["Windowed"]["limits"]) == {""}


@pytest.mark.parametrize(
    ("name", "works"),
    [
        ("Tabled", lambda length: length <= 100),
        ("Placed", lambda length: length <= 64),
        ("Chunked", lambda length: length % 4 == 0),
    ],
)
def test_a_graph_serves_just_the_lengths_that_its_module_does(traced, name, works):
    assert_agrees(traced[name])
    assert [not limit for limit in traced[name]["limits"]] == [works(length) for _, length in SIZES]


def test_a_limit_names_its_line(traced):
    line, words = marked_line("Chunked")
    limit = traced["Chunked"]["limits"][SIZES.index((2, 21))]
    assert limit.startswith(f"traced_cases.py:{line}: ")
    assert words in limit


def test_it_reports_what_a_module_takes(traced):
    assert_agrees(traced["Modes"])
    assert (traced["Modes"]["reads"], traced["Modes"]["draws_by_row"]) == (["x", "positions"], True)
    assert (traced["OwnAttention"]["reads"], traced["OwnAttention"]["draws_by_row"]) == (["x", "mask"], False)
    assert traced["Starts"]["named"] == ["layer", "width"]
    assert [Path(source).parts[-2:] for source in traced["rescaled"]["sources"]] == [
        ("rescaled", "gate.py"),
        ("rescaled", "sizes.py"),
    ]


def test_the_digest_changes_only_with_what_is_computed(traced):
    digests = [traced[name]["digest"] for name in ("gate", "reworded", "rescaled", "restarted")]
    assert digests[0] == digests[1]
    assert len(set(digests)) == 3


def starts_of(traced, name):
    parameter = traced["Starts"]["parameters"][name]
    return [np.reshape(values, parameter["shape"]) for values in parameter["values"]]


def test_only_pytorchs_defaults_are_left_to_the_study(traced):
    parameters = traced["Starts"]["parameters"]
    assert {name: each["start"] for name, each in parameters.items() if each["start"] != "own"} == {
        **dict.fromkeys(["plain.weight", "table.weight", "unset"], "matrix"),
        **dict.fromkeys(["plain.bias", "filter.bias", "zeroed.bias"], "bias"),
        "filter.weight": "filter",
    }
    assert [name for name, each in parameters.items() if each["frozen"]] == ["features", "frozen", "order"]
    assert not {"tied.weight", "steps"} & set(parameters)


@pytest.mark.parametrize("name", ["norm.weight", "norm.bias", "zeroed.weight", "scalar", "frozen", "own_seed"])
def test_a_fixed_start_is_exact(traced, name):
    expected = traced_cases.Starts(8, layer=1).get_parameter(name).detach().numpy()
    for values in starts_of(traced, name):
        np.testing.assert_array_equal(values.astype(np.float32), expected)


@pytest.mark.parametrize("name", RANDOM_STARTS.split())
def test_a_random_start_keeps_its_rule_and_follows_the_seed(traced, name):
    first, again, other = starts_of(traced, name)
    torch.manual_seed(0)
    expected = traced_cases.Starts(8, layer=1, gain=3.0).state_dict()[name].numpy()
    assert stats.ks_2samp(first.astype(np.float32).ravel().round(5), expected.ravel().round(5)).pvalue > 0.001
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)


def test_a_start_keeps_its_structure(traced):
    orthogonal, unit, joined, halved = (
        starts_of(traced, x)[0] for x in ("orthogonal", "unit", "joined", "halved.weight")
    )
    np.testing.assert_allclose(orthogonal @ orthogonal.T, 9 * np.eye(40), atol=1e-4)
    np.testing.assert_allclose(np.linalg.norm(unit, axis=1), 1, rtol=1e-6)
    np.testing.assert_array_equal(joined != 0, np.tri(40, 50, 30) == 1)
    first, _, other = starts_of(traced, "order")
    assert sorted(first) == list(range(8)) and list(first) != list(other)
    assert set(joined[0]) == {0, 1}
    assert 9 < halved[:20].std() / halved[20:].std() < 11
    np.testing.assert_array_equal(starts_of(traced, "copy"), starts_of(traced, "normal"))
