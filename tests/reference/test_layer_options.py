"""Logits, gradients and ten AdamW steps of each layer option, against the class of Transformers that has it."""

from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace

import pytest
import torch
import transformers
from tiny_studies import MAX_LENGTH, make_rows, overrides, run_study, write_study
from tokenizers import Tokenizer
from torch import nn
from torch_training import GRADIENT_STEP, Reference, weights_of

ROWS = make_rows(6)
ADAMW = {"steps": 10, "batch_size": len(ROWS), "lr": 0.02, "epsilon": 1e-4, "weight_decay": 0.1, "warmup": 0}
SIZE = 8  # of a head

OURS = {"layers": 2, "heads": 2, "head_size": SIZE, "ffn_width": 24, "norm_epsilon": 1e-3}
THEIRS = {"num_hidden_layers": 2, "hidden_size": 16, "num_attention_heads": 2, "intermediate_size": 24}
THEIRS |= {"pad_token_id": None, "bos_token_id": None, "eos_token_id": None, "tie_word_embeddings": False}
OUR_LLAMA = {"position": "rotary", "norm": "rms", "ffn": "swiglu", "bias": False, "heads": 4, "kv_heads": 2}
THEIR_LLAMA = {"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": SIZE, "rms_norm_eps": 1e-3}

LLAMA_NAMES = {
    "embeddings.token": "model.embed_tokens",
    "final_norm": "model.norm",
    "attention_norm": "input_layernorm",
    "ffn_norm": "post_attention_layernorm",
    **{f"attention.{name}": f"self_attn.{name[0]}_proj" for name in ("query", "key", "value", "output")},
    **{f"attention.{name}_norm": f"self_attn.{name[0]}_norm" for name in ("query", "key")},
    **{f"ffn.{name}": f"mlp.{name}_proj" for name in ("gate", "up", "down")},
}
OUTPUT_NORMS = {"attention_output_norm": "post_attention_layernorm", "ffn_output_norm": "post_feedforward_layernorm"}
GEMMA_NAMES = LLAMA_NAMES | OUTPUT_NORMS | {"ffn_norm": "pre_feedforward_layernorm"}


def renamed(weights, names, layers="model.layers.{}", output="lm_head"):
    theirs = {f"{output}.weight": weights["embeddings.token.weight"]} if output else {}
    for name, value in weights.items():
        *path, kind = name.split(".")
        if path[0] == "layers":
            theirs[f"{layers.format(path[1])}.{names['.'.join(path[2:])]}.{kind}"] = value
        else:
            theirs[f"{names['.'.join(path)]}.{kind}"] = value
    return theirs


def as_llama(weights):
    return renamed(weights, LLAMA_NAMES)


def with_gains_less_one(weights):
    return {name: value - 1 if "norm" in name else value for name, value in weights.items()}


def joined_by_head(weights, *projections):
    """The first projection holds them all, head after head."""
    joined = dict(weights)
    for name in weights:
        if f".attention.{projections[0]}." in name:
            parts = [joined.pop(name.replace(projections[0], each)).unflatten(0, (-1, SIZE)) for each in projections]
            joined[name] = torch.cat(parts, 1).flatten(0, 1)
    return joined


def as_gpt_neox(weights):
    names = LLAMA_NAMES | {"embeddings.token": "gpt_neox.embed_in", "final_norm": "gpt_neox.final_layer_norm"}
    names |= {"attention.query": "attention.query_key_value", "attention.output": "attention.dense"}
    names |= {"ffn.up": "mlp.dense_h_to_4h", "ffn.down": "mlp.dense_4h_to_h"}
    return renamed(joined_by_head(weights, "query", "key", "value"), names, "gpt_neox.layers.{}")


def as_nanochat(weights):
    """It turns the other way, which is the same with the halves of each head swapped."""
    swapped = {
        name: value.unflatten(0, (-1, 2, SIZE // 2)).flip(1).flatten(0, 2)
        for name, value in weights.items()
        if "query" in name or "key" in name
    }
    return renamed(weights | swapped, LLAMA_NAMES | {"ffn.up": "mlp.fc1", "ffn.down": "mlp.fc2"})


def as_albert(weights):
    names = {"attention_norm": "attention.LayerNorm", "ffn_norm": "full_layer_layer_norm"}
    names |= {f"attention.{name}": f"attention.{name}" for name in ("query", "key", "value")}
    names |= {"attention.output": "attention.dense", "ffn.up": "ffn", "ffn.down": "ffn_output"}
    tables = {"token": "word_embeddings", "position": "position_embeddings", "type": "token_type_embeddings"}
    names |= {f"embeddings.{ours}": f"albert.embeddings.{theirs}" for ours, theirs in tables.items()}
    names |= {"embeddings.norm": "albert.embeddings.LayerNorm", "head.pooler": "albert.pooler"}
    names |= {"head.output": "classifier"}
    # Our embeddings have the model's width already.
    mapping = "albert.encoder.embedding_hidden_mapping_in"
    identity = {f"{mapping}.weight": torch.eye(16).double(), f"{mapping}.bias": torch.zeros(16).double()}
    return identity | renamed(weights, names, "albert.encoder.albert_layer_groups.0.albert_layers.{}", output=None)


def add_value_residual(model, weights):
    """No class has it, so hooks add ResFormer's formula to Llama."""
    first = {}
    layers = [layer.self_attn.v_proj for layer in model.model.layers]
    layers[0].register_forward_hook(lambda _module, _inputs, values: first.update(values=values))
    for number, projection in list(enumerate(layers))[1:]:
        weight = weights[f"layers.{number}.attention.value_residual.weight"]
        projection.register_forward_hook(lambda _m, _x, own, w=weight: (0.5 - w) * own + (0.5 + w) * first["values"])


@dataclass
class Option:
    model_type: str
    ours: dict
    theirs: dict
    convert: Callable = as_llama
    task: str = "causal_lm"
    prepare: Callable = lambda model, weights: None


def rope(theta=10000.0, **more):
    return {"rope_type": "default", "rope_theta": theta} | more


def yarn(**more):
    return rope(30.0, rope_type="yarn", factor=4.0, original_max_position_embeddings=64, **more)


OUR_YARN = {"rotary.yarn": True, "rotary.theta": 30, "rotary.scale": 4, "rotary.original_length": 64}
OUR_GEMMA = OUR_LLAMA | {"norm_position": "sandwich", "ffn": "geglu_tanh", "scale_embeddings": True}
OUR_GEMMA |= {"attention_scale": 0.5, "mixing": ["window", "attention"], "window": 5}
THEIR_GEMMA = THEIR_LLAMA | {"query_pre_attn_scalar": 4, "sliding_window": 5}
THEIR_GEMMA |= {"layer_types": ["sliding_attention", "full_attention"]}
OPTIONS = {
    "rotary-by-layer-and-yarn": Option(
        "smollm3",
        OUR_LLAMA | OUR_YARN | {"position": ["rotary", "none"]},
        THEIR_LLAMA | {"no_rope_layers": [1, 0], "rope_parameters": yarn(), "max_position_embeddings": 256},
    ),
    "plain-qk-norm-and-relu2": Option(
        "nanochat",
        OUR_LLAMA
        | {"qk_norm": "plain", "ffn": "relu2", "norm_gain": False, "embedding_norm": True, "softcap.logits": 3},
        THEIR_LLAMA | {"final_logit_softcapping": 3.0},
        as_nanochat,
    ),
    "sandwich-and-soft-caps": Option(
        "gemma2",
        OUR_GEMMA | {"softcap.attention": 2, "softcap.logits": 3},
        THEIR_GEMMA | {"attn_logit_softcapping": 2.0, "final_logit_softcapping": 3.0},
        lambda weights: renamed(with_gains_less_one(weights), GEMMA_NAMES),
    ),
    "gate": Option(
        "qwen3_next",
        OUR_LLAMA | {"qk_norm": "head", "attention_gate": True, "rotary.fraction": 0.25},
        THEIR_LLAMA
        | {"layer_types": ["full_attention"] * 2, "mlp_only_layers": [0, 1]}
        | {"rope_parameters": rope(partial_rotary_factor=0.25)},
        lambda weights: as_llama(with_gains_less_one(joined_by_head(weights, "query", "gate"))),
    ),
    "shared-layers": Option(
        "albert",
        {"layers": 3, "shared_layers": "all", "norm_position": "post", "embedding_norm": True, "token_types": 2}
        | {"ffn": "gelu_tanh", "pooling": "first", "head.pooler": "tanh"},
        {"num_hidden_layers": 3, "embedding_size": 16, "max_position_embeddings": MAX_LENGTH, "num_labels": 3}
        | {"layer_norm_eps": 1e-3},
        as_albert,
        "classify",
    ),
    "value-residual": Option(
        "llama",
        OUR_LLAMA | {"layers": 3, "value_residual": True},
        THEIR_LLAMA | {"num_hidden_layers": 3},
        lambda weights: as_llama({name: value for name, value in weights.items() if "value_residual" not in name}),
        prepare=add_value_residual,
    ),
}
# Their options are also in the cases above, or in the tests of their families.
SLOW_OPTIONS = {
    "whole-qk-norm-and-output-norm": Option(
        "olmo2",
        OUR_LLAMA | {"qk_norm": "whole", "norm_position": "output"},
        THEIR_LLAMA | {"rope_parameters": rope()},
        lambda weights: renamed(weights, LLAMA_NAMES | OUTPUT_NORMS),
    ),
    "partial-rotary-and-parallel": Option(
        "gpt_neox",
        {"position": "rotary", "rotary.fraction": 0.5, "parallel_residual": True},
        {"rope_parameters": rope(partial_rotary_factor=0.5), "layer_norm_eps": 1e-3},
        as_gpt_neox,
    ),
    "head-qk-norm-and-tuned-yarn": Option(
        "qwen3",
        OUR_LLAMA
        | OUR_YARN
        | {"qk_norm": "head", "rotary.beta_fast": 6, "rotary.beta_slow": 2}
        | {"rotary.truncate": False, "rotary.attention_factor": 1.3},
        THEIR_LLAMA
        | {"rope_parameters": yarn(beta_fast=6.0, beta_slow=2.0, truncate=False, attention_factor=1.3)}
        | {"max_position_embeddings": 256},
    ),
    "partial-yarn": Option(
        "gpt_neox",
        {"position": "rotary", "rotary.fraction": 0.75} | OUR_YARN,
        {"rope_parameters": yarn(partial_rotary_factor=0.75), "max_position_embeddings": 256}
        | {"layer_norm_eps": 1e-3, "use_parallel_residual": False},
        as_gpt_neox,
    ),
    "theta-by-layer": Option(
        "gemma3_text",
        OUR_GEMMA | {"qk_norm": "head", "rotary.theta": [10, 1000]},
        THEIR_GEMMA | {"rope_parameters": {"sliding_attention": rope(10.0), "full_attention": rope(1000.0)}},
        lambda weights: renamed(with_gains_less_one(weights), GEMMA_NAMES),
    ),
    "biases": Option("qwen2", OUR_LLAMA | {f"biases.{name}": True for name in ("query", "key", "value")}, THEIR_LLAMA),
    "clip": Option(
        "olmo",
        OUR_LLAMA | {"clip_qkv": 1, "norm": "layer", "norm_gain": False, "norm_epsilon": 1e-5},
        THEIR_LLAMA | {"clip_qkv": 1.0},
    ),
}


class TheirModel(nn.Module):
    """Their class, run on weights that have our names and layout, so that the gradients have them too."""

    def __init__(self, option, vocabulary, weights):
        super().__init__()
        self.convert, self.classes = option.convert, option.task == "classify"
        self.named = {name: nn.Parameter(value) for name, value in weights.items()}
        self.all = nn.ParameterList(self.named.values())
        config = transformers.AutoConfig.for_model(option.model_type, vocab_size=vocabulary, **THEIRS | option.theirs)
        auto = transformers.AutoModelForSequenceClassification if self.classes else transformers.AutoModelForCausalLM
        model = auto.from_config(config, attn_implementation="eager").double().eval()
        option.prepare(model, self.named)
        shapes = {name: value.shape for name, value in self.convert(self.named).items()}
        assert shapes == {name: value.shape for name, value in model.named_parameters()}
        self.call = lambda given, ids: torch.func.functional_call(model, given, ids[None]).logits[0]

    def weights(self):
        return self.named

    def forward(self, ids, _types):
        return self.call(self.convert(self.named), ids)


class TheirReference(Reference):
    def __init__(self, option, run):
        tokenizer = Tokenizer.from_file(str(run / "model/tokenizer.json"))
        tokenizer.enable_truncation(MAX_LENGTH)
        self.inputs = [(torch.tensor(tokenizer.encode(row["text"]).ids), None) for row in ROWS]
        self.labels = torch.tensor([row["label"] for row in ROWS])
        self.model = TheirModel(option, tokenizer.get_vocab_size(), weights_of(run))
        self.frozen = {name: torch.zeros_like(value, dtype=torch.bool) for name, value in self.model.weights().items()}


def adamw(model, train):
    groups = [
        {
            "params": [p for p in model.parameters() if (p.ndim > 1) == decays],
            "weight_decay": train["weight_decay"] * decays,
        }
        for decays in (True, False)
    ]
    return torch.optim.AdamW(groups, train["lr"], eps=train["epsilon"])


@pytest.fixture(
    scope="module", params=[*OPTIONS, *(pytest.param(name, marks=pytest.mark.slow) for name in SLOW_OPTIONS)]
)
def trained(request, ablate, tmp_path_factory):
    option, folder = (OPTIONS | SLOW_OPTIONS)[request.param], tmp_path_factory.mktemp(request.param)
    variants = {"start": {"train.lr": 0, "train.steps": 1}, "gradient": overrides("train", GRADIENT_STEP)}
    train = ADAMW | {"shuffle": False, "evaluate_every": 10}
    study = write_study(folder, ROWS, task=option.task, model=OURS | option.ours, train=train, variants=variants)
    return SimpleNamespace(option=option, study=study, **run_study(ablate, study))


def test_logits(trained, ablate):
    # After training, since biases start at 0 and norms at 1.
    reference = TheirReference(trained.option, trained.baseline)
    reference.assert_same_logits(ablate, trained.baseline, trained.study.with_name("train.jsonl"))


def test_gradients(trained):
    TheirReference(trained.option, trained.start).assert_same_gradient(trained.gradient)


def test_ten_adamw_steps(trained):
    reference = TheirReference(trained.option, trained.start)
    reference.assert_same_training(trained.baseline, ADAMW, make_optimizer=adamw)
