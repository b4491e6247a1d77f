"""GPT-NeoX, Qwen, Gemma, OLMo 2, SmolLM3 and ModernBERT against Transformers: reading, fine-tuning and export."""

import copy
import json

import pytest
import torch
import transformers
from checkpoints import (
    RECENT_FAMILIES,
    compare_logits,
    edit_config,
    edit_tensors,
    json_lines,
    language_task,
    make,
    random_rows,
    read_json,
    run_study,
    slow,
    write_rows,
    write_study,
)
from safetensors.torch import load_file

ONE_STEP = {"steps": 1, "batch_size": 4, "lr": 1e-2}
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 32, "rope_theta": 30.0}
LINEAR = {"rope_type": "linear", "factor": 4.0}
FULL, SLIDING = "full_attention", "sliding_attention"


def rows_for(task):
    return random_rows(task, 3, masks=task == "masked_lm")


@pytest.fixture
def round_trip(ablate, tmp_path):
    """Compares ablate's logits with Transformers' on a checkpoint, and on its export."""

    def run(folder, task):
        export = tmp_path / "export"
        compare_logits(ablate, folder, folder, task, rows_for(task), tmp_path)
        assert "exported for Transformers" in ablate("export", folder, export).stdout
        compare_logits(ablate, folder, export, task, rows_for(task), tmp_path)
        assert read_json(export / "config.json")["architectures"] == read_json(folder / "config.json")["architectures"]
        ours, theirs = (load_file(each / "model.safetensors") for each in (export, folder))
        torch.testing.assert_close(ours, {name: tensor.float() for name, tensor in theirs.items()}, rtol=0, atol=3e-7)

    return run


def cases():
    yield from ((family, language_task(family), {}) for family in RECENT_FAMILIES)
    yield "modernbert", "classify", {"classifier_pooling": "mean", "classifier_bias": True, "mlp_bias": True}
    yield "qwen3", "tag", {"rope_parameters": YARN, "attention_bias": True}
    for family in RECENT_FAMILIES:
        yield slow(family, "classify", {})
        if family not in ("gemma3_text", "olmo2"):
            yield slow(family, "tag", {})
    for family, changes in [
        ("gpt_neox", {"use_parallel_residual": False, "attention_bias": False, "tie_word_embeddings": True}),
        ("gpt_neox", {"rope_parameters": YARN | {"partial_rotary_factor": 0.75}, "dtype": torch.float16}),
        ("qwen2", {"use_sliding_window": False, "head_dim": 6, "num_attention_heads": 6, "tie_word_embeddings": True}),
        ("qwen2", {"rope_parameters": YARN | {"beta_fast": 4.0, "beta_slow": 0.5, "truncate": False}}),
        ("qwen3", {"rope_parameters": YARN | {"mscale": 3.0, "mscale_all_dim": 0.5}}),
        ("llama", {"rope_parameters": YARN | {"attention_factor": 1.5}, "mlp_bias": True}),
        ("llama", {"attention_bias": True}),
        ("gemma2", {"layer_types": [FULL, FULL], "attn_logit_softcapping": None, "dtype": torch.bfloat16}),
        ("gemma2", {"query_pre_attn_scalar": 12, "num_hidden_layers": 3, "tie_word_embeddings": False}),
        ("gemma3_text", {"rope_scaling": LINEAR, "final_logit_softcapping": 3.0, "attention_bias": True}),
        ("olmo2", {"attention_bias": True, "num_key_value_heads": 4}),
        ("smollm3", {"no_rope_layers": [0, 1], "use_sliding_window": True, "sliding_window": 3, "mlp_bias": True}),
        ("modernbert", {"attention_bias": True, "norm_bias": True, "decoder_bias": False, "local_attention": 7}),
        ("modernbert", {"hidden_activation": "silu", "classifier_activation": "silu", "tie_word_embeddings": False}),
        ("modernbert", {"layer_types": [SLIDING, FULL], "rope_scaling": LINEAR}),
    ]:
        yield slow(family, language_task(family), changes)


@pytest.mark.parametrize(("family", "task", "changes"), list(cases()), ids=str)
def test_a_checkpoint_gives_their_logits_and_comes_back_as_it_was(round_trip, tmp_path, family, task, changes):
    round_trip(make(tmp_path / "model", family, task, **copy.deepcopy(changes)), task)


# As Transformers 4 wrote them, and then with nothing said, so that the defaults count.
OLDER = {
    "gpt_neox": {"rotary_pct": 0.75, "rotary_emb_base": 30, "rope_scaling": {"type": "linear", "factor": 2.0}},
    "qwen2": {"rope_theta": 30.0, "rope_scaling": {"type": "yarn", "factor": 4.0}, "max_window_layers": 3},
    "qwen3": {"rope_theta": 30.0, "rope_scaling": None, "sliding_window": 3, "max_window_layers": 0},
    "gemma2": {"rope_theta": 30.0, "hidden_act": "gelu"},
    "gemma3_text": {"rope_theta": 30, "rope_local_base_freq": 900, "sliding_window_pattern": 3, "rope_scaling": LINEAR},
    "olmo2": {"rope_theta": 30, "rope_scaling": None},
    "smollm3": {"rope_theta": 30.0, "no_rope_layer_interval": 3},
    "modernbert": {"global_rope_theta": 30.0, "local_rope_theta": 900.0, "global_attn_every_n_layers": 2},
}
SIZES = {"vocab_size", "hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads", "head_dim"}
SIZES |= {"num_key_value_heads", "model_type", "architectures", "pad_token_id", "sliding_window", "local_attention"}


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        (pytest.param if family in ("gemma3_text", "modernbert") else slow)(family, settings)
        for family, settings in OLDER.items()
    ]
    + [slow(family, None) for family in OLDER],
    ids=str,
)
def test_older_and_absent_keys(ablate, tmp_path, family, settings):
    task = language_task(family)
    folder = make(tmp_path / "model", family, task, num_hidden_layers=4 if settings else 6)
    config = read_json(folder / "config.json")
    newer = ["rope_parameters", "layer_types", "no_rope_layers", "_sliding_window_pattern"]
    edit_config(folder, drop=newer if settings else set(config) - SIZES, **settings or {})
    compare_logits(ablate, folder, folder, task, rows_for(task), tmp_path)


@pytest.mark.parametrize(
    ("family", "changes"),
    [
        ("gpt_neox", {"rope_theta": 7.0}),
        ("gpt_neox", {"rope_scaling": {"type": "dynamic", "factor": 2.0}}),
        ("qwen2", {"layer_types": [FULL, "chunked_attention"]}),
        ("qwen2", {"layer_types": [FULL]}),
        ("qwen2", {"use_sliding_window": False}),
        ("qwen3", {"rope_parameters": {"partial_rotary_factor": 0.5}}),
        ("gemma2", {"use_bidirectional_attention": True}),
        ("gemma2", {"sliding_window": None}),
        ("gemma3_text", {"attn_logit_softcapping": 50.0}),
        ("gemma3_text", {"rope_parameters": {"rope_theta": 10.0}}),
        ("gemma3_text", {"rope_scaling": {"type": "linear", "factor": 2.0}}),
        ("gemma3_text", {"model_type": "gemma3"}),
        ("smollm3", {"no_rope_layers": [1, "no"]}),
        ("modernbert", {"classifier_activation": "silu"}),
        ("modernbert", {"classifier_pooling": "max"}),
        ("modernbert", {"mlp_dropout": 0.1}),
    ],
    ids=str,
)
def test_what_is_not_computed_is_refused_by_name(ablate, tmp_path, family, changes):
    folder = make(tmp_path / "model", family)
    edit_config(folder, **changes)
    data = write_rows(tmp_path / "rows.jsonl", rows_for("classify"))
    assert f"config.json: {next(iter(changes))}" in ablate("predict", folder, "--data", data, status=2).stderr


def test_the_buffers_of_pythia_and_its_heads_name_in_memory(ablate, tmp_path):
    def edit(tensors):
        tensors["lm_head.weight"] = tensors.pop("embed_out.weight")
        buffers = ["bias", "masked_bias", "rotary_emb.inv_freq"]
        return tensors | {f"gpt_neox.layers.0.attention.{name}": torch.ones(2, dtype=torch.uint8) for name in buffers}

    folder, theirs = (make(tmp_path / name, "gpt_neox", "causal_lm") for name in ("model", "theirs"))
    edit_tensors(folder, edit)
    compare_logits(ablate, folder, theirs, "causal_lm", rows_for("causal_lm"), tmp_path)
    assert "not used" not in ablate("predict", folder, "--data", tmp_path / "rows.jsonl").stderr


def test_a_classifier_takes_over_modernberts_head_and_any_number_of_layers(ablate, tmp_path):
    folder = make(tmp_path / "model", "modernbert", "masked_lm", num_hidden_layers=7, classifier_pooling="mean")
    model = {"from": str(folder), "layers": 4, "freeze": ["embeddings", "layers.*"], "init_std": 0.3}
    variants = {"without-first": {"model.remove": ["layers.0"]}}
    plan = ablate("plan", write_study(tmp_path, "classify", random_rows("classify"), model, ONE_STEP), "--json")
    assert json.loads(plan.stdout)["variants"][0]["tensors"]["fresh"] == ["head.output.bias", "head.output.weight"]

    runs = run_study(ablate, tmp_path, "classify", random_rows("classify"), model, ONE_STEP, variants)
    ablate("export", runs / "baseline/seed-0", tmp_path / "export")
    compare_logits(ablate, runs / "baseline/seed-0", tmp_path / "export", "classify", rows_for("classify"), tmp_path)
    config = read_json(tmp_path / "export/config.json")
    assert (config["layer_types"], config["classifier_pooling"]) == ([FULL, SLIDING, SLIDING, FULL], "mean")
    said = ablate("export", runs / "without-first/seed-0", tmp_path / "other").stdout
    assert "Transformers has no modernbert model with model.first_attention_norm: true" in said


LLAMA = {"position": "rotary", "norm": "rms", "ffn": "swiglu", "bias": False}
WINDOWS = {"mixing": ["window", "attention"], "window": 3}
GEMMA = LLAMA | WINDOWS | {"norm_position": "sandwich", "scale_embeddings": True, "ffn": "geglu_tanh"}
DESIGNS = {
    "qwen2": LLAMA | {"biases": {"query": True, "key": True, "value": True}},
    "gpt_neox": {"position": "rotary", "rotary.fraction": 0.5, "parallel_residual": True},
    "qwen3": LLAMA | WINDOWS | {"qk_norm": "head"},
    "gemma2": GEMMA | {"softcap": {"attention": 2, "logits": 3}, "attention_scale": 0.25},
    "gemma3_text": GEMMA | {"qk_norm": "head", "rotary.theta": [20, 500]},
    "olmo2": LLAMA | {"qk_norm": "whole", "norm_position": "output"},
    "smollm3": LLAMA | {"position": ["rotary", "none"]},
    "modernbert": WINDOWS
    | {"position": "rotary", "ffn": "geglu", "embedding_norm": True, "first_attention_norm": False},
}


@pytest.mark.parametrize("family", [family if family == "qwen2" else slow(family) for family in DESIGNS])
def test_a_model_from_scratch_takes_the_family_of_its_design(ablate, tmp_path, family):
    model = {"layers": 2, "width": 16, "heads": 2, "init_std": 0.3} | DESIGNS[family]
    task, export = language_task(family), tmp_path / "export"
    runs = run_study(ablate, tmp_path, task, random_rows(task), model, ONE_STEP, tokenizer="characters")
    ablate("export", runs / "baseline/seed-0", export)
    assert read_json(export / "config.json")["model_type"] == family
    lines = compare_logits(ablate, runs / "baseline/seed-0", export, task, rows_for(task), tmp_path)
    again = ablate("predict", export, "--data", tmp_path / "rows.jsonl")
    assert "warning" not in again.stderr
    for line, other in zip(lines, json_lines(again), strict=True):
        torch.testing.assert_close(other["logits"], line["logits"], rtol=0, atol=1e-5)


@pytest.mark.slow
def test_a_model_without_a_head_has_the_name_of_their_base_class(ablate, tmp_path):
    rows = [row | {"label": i / 6} for i, row in enumerate(random_rows("regress", pairs=True))]
    model = {"from": str(make(tmp_path / "model", "gemma3_text", None))}
    runs = run_study(ablate, tmp_path, "embed", rows, model, ONE_STEP, label="label")
    said = ablate("export", runs / "baseline/seed-0", tmp_path / "export").stdout
    assert f"as {type(transformers.AutoModel.from_pretrained(tmp_path / 'export')).__name__}" in said
