"""A PyTorch module in the place of a built-in part: its results, its hash, its files and its mistakes."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from cli.studies import column, finished_at, read_json, results, write_study
from safetensors.torch import load_file

MODEL = {"layers": 2, "dropout": 0.2, "init_std": 0.2, "ffn": "swiglu"}
# Adam would blow the rounding of a gradient that is really 0 up to a whole step.
TRAIN = {"epsilon": 1e-4, "weight_decay": 0.5}
SWIGLU = {"model.blocks.ffn": "ideas.py:SwiGlu"}


def run_of(out, variant):
    return out / f"runs/{variant}/seed-0"


def weights(out, variant):
    return load_file(run_of(out, variant) / "model/model.safetensors")


def assert_same_run(out, ours, theirs="baseline"):
    for name in ("loss", "gradient_norm", "validation_loss"):
        assert column(run_of(out, ours), name) == pytest.approx(column(run_of(out, theirs), name), rel=2e-4)
    torch.testing.assert_close(weights(out, ours), weights(out, theirs), rtol=0, atol=1e-3)


@pytest.fixture(scope="module")
def finished(with_torch, add_ideas, tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    add_ideas(folder)
    (folder / "more.py").write_text("from ideas import Norm as Mine\n")
    variants = {"ffn": SWIGLU, "norm": {"model.blocks.norm": "more.py:Mine"}}
    with_torch("run", write_study(folder, model=MODEL, train=TRAIN, variants=variants), "--out", folder / "out")
    assert with_torch.starts() == 1
    return folder


@pytest.fixture
def folder(finished, tmp_path):
    return Path(shutil.copytree(finished, tmp_path / "copy"))


@pytest.mark.parametrize("variant", ["ffn", "norm"])
def test_a_built_in_part_written_in_pytorch_trains_as_that_part_does(finished, variant):
    assert_same_run(finished / "out", variant)
    table = results(finished / "out")
    assert [table[variant][key] for key in ("parameters", "flops")] == [
        table["baseline"][key] for key in ("parameters", "flops")
    ]


def test_the_graph_lies_with_the_study_and_the_model(finished):
    run = run_of(finished / "out", "ffn")
    graphs = read_json(run / "config.json")["graphs"]
    assert list(graphs) == ["layers.0.ffn", "layers.1.ffn"]
    [name] = set(graphs.values())
    assert (run / "model" / name).read_bytes() == (finished / "out/graphs" / name).read_bytes()


def test_whoever_has_the_folder_needs_no_python(without_python, folder):
    study = [folder / "study.yaml", "--out", folder / "out"]
    without_python("plan", *study, "--no-compile")
    without_python("run", *study, "--set", "seeds=2", "--shard", "1/2")
    assert (folder / "out/runs/ffn/seed-1/result.json").exists()
    error = without_python("plan", folder / "study.yaml", "--out", folder / "new", status=2).stderr
    assert "study.yaml:" in error and "model.blocks.ffn" in error and "absent" in error


def test_only_a_change_to_the_graph_trains_again(with_torch, folder):
    before = finished_at(folder / "out")
    ideas, study = folder / "ideas.py", folder / "study.yaml"
    # The norm comes by an import, and the FFN gets new lines and another name.
    text = ideas.read_text().replace("super().__init__(width)", "super().__init__(width, eps=0.1)")
    ideas.write_text("# A comment.\n\n" + text.replace("SwiGlu", "Renamed"))
    study.write_text(study.read_text().replace("SwiGlu", "Renamed"))
    with_torch("run", study, "--out", folder / "out")
    after = finished_at(folder / "out")
    assert [name for name in before if before[name] != after[name]] == ["runs/norm/seed-0/result.json"]
    with_torch("run", study, "--out", folder / "out")
    assert with_torch.starts() == 0


@pytest.mark.slow
def test_each_file_that_imports_an_edited_helper_is_traced_again(with_torch, tmp_path):
    """The helper's folder has no __init__.py."""
    (tmp_path / "lib").mkdir()
    for name in ("first", "second"):
        (tmp_path / f"{name}.py").write_text(f"from lib import util\ndef {name}(x): return x * util.SCALE\n")
    inserts = [{"at": "embeddings", "block": f"{name}.py:{name}"} for name in ("first", "second")]
    study = write_study(tmp_path, model={"insert": inserts})
    for scale in (2, 30):
        (tmp_path / "lib/util.py").write_text(f"SCALE = {scale}\n")
        log = with_torch("plan", study, "--no-compile", cwd=tmp_path).stderr
        assert "tracing first.py" in log and "tracing second.py" in log


def test_a_model_runs_no_python_whatever_its_config_says(with_torch, folder):
    model = run_of(folder / "out", "ffn") / "model"
    study = write_study(folder, "next.yaml", model={"from": str(model)}, data={"tokenizer": None})
    with_torch("plan", study, "--no-compile", "--out", folder / "next")
    error = with_torch("plan", study, "--set", "model.blocks.ffn.args.bias=false", status=2).stderr
    assert "came with the starting model" in error and with_torch.starts() == 0

    config = read_json(model / "config.json")
    (model / "config.json").write_text(json.dumps({key: value for key, value in config.items() if key != "blocks"}))
    for command in (["predict", model, "--data", folder / "test.csv"], ["plan", study]):
        assert "loading a model runs no Python" in with_torch(*command, status=2).stderr
        assert with_torch.starts() == 0


@pytest.mark.slow
def test_matching_finds_the_width_that_the_built_in_ffn_gets(with_torch, add_ideas, tmp_path):
    add_ideas(tmp_path)
    variants = {"ours": {"model.ffn": "swiglu", "match": "parameters"}, "theirs": SWIGLU | {"match": "parameters"}}
    plan = json.loads(with_torch("plan", write_study(tmp_path, variants=variants), "--no-compile", "--json").stdout)
    _, ours, theirs = (variant["parameters"] for variant in plan["variants"])
    assert ours == theirs
    assert with_torch.starts() == 1


@pytest.mark.slow
def test_matching_comes_as_near_as_a_rounded_width_can(with_torch, add_ideas, tmp_path):
    add_ideas(tmp_path)
    variants = {"theirs": {"model.blocks.ffn": "ideas.py:Rounded", "match": "flops"}}
    variants |= {f"{width}": {"model.ffn": "swiglu", "model.ffn_width": width} for width in range(48, 88, 8)}
    study = write_study(tmp_path, model={"ffn_width": 100}, variants=variants)
    plan = json.loads(with_torch("plan", study, "--no-compile", "--json").stdout)
    target, found, *others = (variant["flops"] for variant in plan["variants"])
    assert found == min(others, key=lambda flops: abs(flops - target))


@pytest.mark.slow
@pytest.mark.parametrize("task", ["classify", "causal_lm"])
def test_attention_in_pytorch_equals_the_built_in_one(with_torch, add_ideas, tmp_path, task):
    add_ideas(tmp_path)
    model = MODEL | {"attention_dropout": 0, "pooling": "last", "mup.base_width": 8, "attention_scale": 8**-0.5}
    variants = {"all": SWIGLU | {"model.blocks.attention": "ideas.py:Attention"}}
    variants["second"] = {"model.blocks.attention": ["none", "ideas.py:Attention"]}
    study = write_study(tmp_path, task=task, model=model, train=TRAIN | {"optimizer": "muon"}, variants=variants)
    with_torch("run", study, "--out", tmp_path / "out")
    for name in variants:
        assert_same_run(tmp_path / "out", name)
    log = with_torch("plan", study, "--no-compile", "--set", "model.position=rotary")
    assert "'ideas.py:Attention' ignores model.position: rotary" in log.stdout + log.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [
        {"shared_layers": "all"},
        {"lora": {"rank": 2, "dropout": 0.3, "sites": ["layers.*.ffn"]}},
        {"freeze": ["layers.0.ffn"], "remove": ["layers.1.attention"], "zero_init": ["ffn"], "pooling": "first"},
    ],
    ids=lambda model: next(iter(model)),
)
def test_other_keys_treat_it_as_the_built_in_part(with_torch, add_ideas, tmp_path, model):
    add_ideas(tmp_path)
    # An adapter's dropout goes by its place's name, which is the same, and by the token.
    train = TRAIN | {"lr_scale": {"layers.1.ffn": 3}}
    with_torch("run", write_study(tmp_path, model=MODEL | model, train=train, variants={"ffn": SWIGLU}), cwd=tmp_path)
    assert_same_run(tmp_path / "results/tiny", "ffn")


@pytest.mark.slow
def test_arguments_keep_their_types_and_each_layer_gets_its_number(with_torch, add_ideas, tmp_path):
    add_ideas(tmp_path)
    insert = {"at": "layers.*.ffn", "block": "ideas.py:Depth", "args": {"kind": "7"}}
    model = {"layers": 2, "insert": insert, "blocks.ffn": {"args": {"bias": False}, "block": "ideas.py:SwiGlu"}}
    grid = {"model.blocks.ffn.args.bias": [False, True]}
    with_torch("run", write_study(tmp_path, model=model, train={"lr": 0}, grid=grid), "--out", tmp_path / "out")
    found = weights(tmp_path / "out", "baseline")
    assert [found[f"layers.{layer}.ffn.inserted.scale"].item() for layer in range(2)] == [1, 0.5]
    table = results(tmp_path / "out")
    assert table["bias=true"]["parameters"] - table["bias=false"]["parameters"] == 2 * (64 + 64 + 16)


MISTAKES = [
    ("blocks.ffn: idea.py:SwiGlu", ["there is no file", "did you mean 'ideas.py'?"]),
    ("blocks.ffn: ideas.py", ["name the class too"]),
    ("blocks.ffn: ideas.SwiGlu", ["ideas.py:MyBlock"]),
    ("blocks.norm: rms", ["must be a PyTorch module"]),
    ("blocks.ffn: {block: ideas.py:SwiGlu, bias: false}", ["unknown key 'bias'", "args: {bias: ...}"]),
    ("blocks.ffn.args.bias: false", ["only a PyTorch module takes args"]),
    ("blocks.ffn: ideas.py:SwiGlu, experts.count: 2", ["cannot be an expert"]),
    ("insert: [{block: ideas.py:Gate}]", ["needs one `at` and one `block`"]),
    ("insert: [{at: layers.*.attention.inpt, block: ideas.py:Gate}]", ["did you mean 'layers.*.attention.input'?"]),
    ("insert: [{at: layers.2.ffn, block: ideas.py:Gate}]", ["numbered 0 to 1"]),
    ("insert: [{at: stream, block: ideas.py:Gate}]", ["matches no hook", "layers.*.ffn.neurons"]),
    ("freeze: [inserted]", ["no model.insert"]),
    ("blocks.ffn: ideas.py:SwiGLU", ["SwiGlu"]),
    pytest.param("blocks.ffn: {block: ideas.py:SwiGlu, args: {bais: false}}", ["bais"], marks=pytest.mark.slow),
    pytest.param("blocks.ffn: ideas.py:Narrow", ["ideas.py:", "15"], marks=pytest.mark.slow),
]


@pytest.mark.parametrize(("keys", "words"), MISTAKES)
def test_a_mistake_names_its_line(with_torch, add_ideas, tmp_path, keys, words):
    add_ideas(tmp_path)
    (tmp_path / "s.yaml").write_text(f"task: classify\ndata: {{synthetic: order}}\nmodel: {{width: 16, {keys}}}\n")
    error = with_torch("run", "s.yaml", cwd=tmp_path, status=2).stderr
    assert [word for word in ["s.yaml:3: ", *words] if word not in error] == [], error
    assert not (tmp_path / "results").exists()


@pytest.mark.slow
def test_the_example_finds_that_a_convolution_helps_recall(with_torch, tmp_path):
    with_torch("run", Path(__file__).resolve().parents[3] / "examples/own-block.yaml", "--out", tmp_path)
    table = results(tmp_path)
    assert table["conv"]["mean"] > table["baseline"]["mean"] + 0.2
