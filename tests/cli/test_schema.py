"""`ablate schema` agrees with the program about which studies are right."""

import json
import re

import jsonschema
import pytest
import yaml
from studies import ROOT


class EditorLoader(yaml.SafeLoader):
    """Reads 1e-3 as a number, as YAML 1.2 does."""


EditorLoader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"^-?[\d.]+e-?\d+$"), list("-.0123456789"))

RIGHT = [
    "train: {tokens: 1.5k}\nvariants: {a: {train.flops: 1e9}, b: {model.ffn: swiglu, match: flops}}",
    "tune: {seeds: 2, model: {dropout: [0, 0.1]}, train.lr: [1e-3, 0.01]}\ntune.train.clip: [0, 1]",
    "model: {lora: {rank: 2, sites: layers.*.ffn}}",
    "model: {rotary: {theta: 500}, rotary.scale: 2}",
    "model.rotary: {theta: 500}\nmodel.layers: 1",
    "train: {lr: 1e-3, steps: 1e2, shuffle: no, checkpoint: {every: 1_000}}",
    "model: {attention_dropout: auto, embedding_dropout: 0.1, head.bias: false, mixing: [window, ffn]}",
    "model: {remove: layers.0.ffn}\ntrain:\ngrid:",
    "seeds: [0, 999999]",
    "seeds: 1000",
    "variants: {lr-0.1: {train: {lr: 0.1}}, wide: {model.ffn: swiglu, match: parameters}}",
    "variants.slim.model.heads: 2\nvariants.lr-0.1.train: {lr: 0.1}\nvariants.deep: {model.layers: 3}",
    "grid: {model: {layers: [1, 2]}, model.remove: [[layers.0.ffn], []], train.lr: 0.1, match: none}",
    "grid.model.layers: [1, 2]",
    "knockouts: {heads: {each: layers.*.heads.*, with: [zero, mean]}}\nknockouts.heads.seed: 1",
    "evaluate: {short: {max_length: 12}, own: {}}\ncompare: {metric: short.accuracy, also: [loss, own.loss]}",
    "tune: {lr: [1e-3, 0.01]}\ncompare: {metric: f1_macro, alpha: 0.5}\ntrack.enabled: false",
    "train: {class_weights: {A: 2}, lr_scale: {head: 2, layers.*: 1e-1}, weight_decay_scale.embeddings: 0}",
    "variants: {a: {train.lr_scale.head: 2}}",
    "grid: {train.class_weights: [[1, 2, 3, 4], balanced], train.lr_scale.head: [3, 4]}",
    "across: {size: {S: {model.width: 8}, M: {model: {width: 16, heads: 2}, tune: {lr: [0.1]}}, same: {}}}",
    "model.dropout: 0.1\nacross: {a: {x: {model.dropout: null, compare: {metric: loss}}}, model.layers: [1, 2]}",
    "across.a.x: {evaluate: {own: {}}, compare.equivalent_within: 0.1, task: classify}",
    "ladder: {a: {model.norm: rms}, b: {model.ffn: swiglu, match: flops}}\ncompare.pairs: [[b, baseline]]",
    "leave_one_out: {bias: {model.bias: false}}\nseeds: {min: 3, max: 12}",
    "folds: 3\nseeds: 2",
]
WRONG = [
    "across: {size: {S: {model.haeds: 2}}}",
    "across: {size: {S: {seeds: 2}}}",
    "across: {size: {S: {compare.alpha: 0.1}}}",
    "across: {S: {model.width: 8}}",
    "across: {size: [S, M]}",
    "ladder: {a: {model.haeds: 2}}",
    "compare.pairs: [[a, b, c]]",
    "seeds: {min: 1, max: 12}",
    "seeds: {most: 12}",
    "folds: 1",
    "train: {tokens: many}",
    "tune: {model.haeds: [2, 4]}",
    "tune.model: {dropout: [0, 2]}",
    "modle: {layers: 2}",
    "model: {haeds: 2}",
    "model.rotary: {thetta: 2}",
    "model: 2",
    "model: {layers: }",
    "model: {position: absolute}",
    "model: {mixing: [window, conv]}",
    "model: {layers: 1.5}",
    "model: {layers: two}",
    "model: {heads: 0}",
    "model: {dropout: 1.5}",
    "model: {bias: maybe}",
    "train: {lr: -1e-3}",
    "train: {lr: [0.1]}",
    "train: {lr_scale: [2]}",
    "train: {lr_scale: {head: -1}}",
    "train: {class_weights: even}",
    "seeds: 0",
    "seeds: 1001",
    "seeds: [1, 1]",
    "seeds: [1000000]",
    "variants: [slim]",
    "variants: {slim: {model.haeds: 2}}",
    "variants: {slim: {seeds: 2}}",
    "variants: {slim: {match: tokens}}",
    "variants.slim.model.heads: 0",
    "grid: {model.norm: [rms, batch]}",
    "grid: {model.layers: []}",
    "grid.model.haeds: [2]",
    "knockouts: {heads: {with: noise}}",
    "knockouts.heads.eahc: layers.0",
    "evaluate.arc.choises: a",
    "compare.also: [acuracy]",
    "compare: {metric: acuracy}",
    "compare.alpha: 0.6",
]


@pytest.fixture(scope="module")
def validator(ablate):
    schema = json.loads(ablate("schema").stdout)
    assert jsonschema.validators.validator_for(schema, default=None) is jsonschema.Draft7Validator
    jsonschema.Draft7Validator.check_schema(schema)
    return jsonschema.Draft7Validator(schema)


def verdicts(validator, text):
    return {validator.is_valid(yaml.load(text, loader)) for loader in (yaml.SafeLoader, EditorLoader)}


def test_every_example_and_the_starter_are_valid(validator, ablate, tmp_path):
    ablate("init", cwd=tmp_path)
    studies = [
        *ROOT.glob("examples/*.yaml"),
        *ROOT.glob("examples/library/*.yaml"),
        *ROOT.glob("examples/own-script/*.yaml"),
        tmp_path / "study.yaml",
    ]
    assert len(studies) > 10
    # That one names the kinds that its program registers.
    assert [study.name for study in studies if verdicts(validator, study.read_text()) != {True}] == ["own_kinds.yaml"]


@pytest.mark.parametrize("keys", RIGHT + WRONG)
def test_it_agrees_with_the_program(validator, ablate, tmp_path, keys):
    text = f"data: {{synthetic: order, examples: 120}}\n{keys}\n"
    (tmp_path / "study.yaml").write_text(text)
    ablate("plan", "study.yaml", "--no-compile", cwd=tmp_path, status=0 if keys in RIGHT else 2)
    assert verdicts(validator, text) == {keys in RIGHT}


@pytest.mark.parametrize(
    ("keys", "is_right"),
    [
        ("variants: {a: {params.gate: true}, b: {params: {opt: {name: sgd}}}, c: {command: [other]}}", True),
        ("grid: {params.gate: [true, false]}\ntune: {params.lr: [1, 2]}\nparams.more: {}", True),
        ("variants.a.params.gate: 2\nacross: {size: {S: {params.lr: 2}, M: {params: {lr: 3}}}}", True),
        ("files: [study.yaml]\nrequirements: study.yaml\ncompare.also: [cost]\ncompare.lower_is_better: cost", True),
        ("variants: {a: {gate: true}}", False),
        ("files: {a: b}", False),
    ],
)
def test_it_agrees_with_the_program_on_a_study_with_command(validator, ablate, tmp_path, keys, is_right):
    text = "command: [a, 1]\nparams: {lr: 1, gate: false}\ncompare: {metric: skill, higher_is_better: true}\n" + keys
    (tmp_path / "study.yaml").write_text(text)
    ablate("plan", "study.yaml", cwd=tmp_path, status=0 if is_right else 2)
    assert verdicts(validator, text) == {is_right}


def test_an_evaluation_may_list_the_columns_of_its_choices(validator):
    text = "evaluate: {arc: {data: a.jsonl, choices: [a]}}\ncompare: {metric: arc.accuracy}"
    assert verdicts(validator, text) == {True}


def test_the_training_data_may_be_a_mixture(validator):
    mixture = [{"path": "web.txt", "weight": 0.8}, {"path": "code.txt", "weight": 0}]
    validator.validate({"data": {"train": mixture}, "grid": {"data.train": [mixture, "web.txt"]}})
    for wrong in [["web.txt"], [{"path": "web.txt"}], [{"path": "web.txt", "weight": -1}]]:
        assert not validator.is_valid({"data": {"train": wrong}})


def test_a_model_comes_from_a_name_or_a_study(validator):
    for source in ["gpt2", {"study": "first.yaml"}]:
        validator.validate({"model": {"from": source}, "variants": {"other": {"model.from": source}}})
    assert not validator.is_valid({"model": {"from": {"stduy": "first.yaml"}}})


def test_every_key_is_described_and_takes_its_default(validator, ablate):
    reference = ablate("keys").stdout
    keys = re.findall(r"^\| `([\w.]+)`", reference[reference.index("## Task") : reference.index("## Evalu")], re.M)
    assert len(keys) > 100
    definitions = validator.schema["definitions"]
    assert all(definitions[key]["description"] in reference for key in keys)
    defaults = {key: definitions[key]["default"] for key in keys if "default" in definitions[key]}
    assert defaults["train.lr"] == 0.001
    validator.validate(defaults)
