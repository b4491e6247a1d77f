"""The reference Transformer with a block in it. It takes one example at a time, so the block meets no padding."""

import inspect
from types import SimpleNamespace

import torch
from tiny_studies import BASE_MODEL, Case, column, make_rows, read_csv, run_study, write_study
from torch_training import Reference, weights_of

ROWS = make_rows(12)
TRAIN = {"steps": 10, "batch_size": 6, "lr": 0.02, "epsilon": 1e-4, "weight_decay": 0, "warmup": 0, "shuffle": False}
WIDTH, HEADS = BASE_MODEL["width"], BASE_MODEL["heads"]


def for_one_example(kind, causal):
    """The block, taking and giving [length, width]."""
    sizes = {"width": WIDTH, "heads": HEADS, "head_size": WIDTH // HEADS, "ffn_width": 4 * WIDTH, "layer": 0}
    block = kind(**{name: size for name, size in sizes.items() if name in inspect.signature(kind).parameters})
    named = inspect.signature(block.forward).parameters

    def as_batch(_, args, __):
        (x,) = args
        mask = torch.ones(1, len(x), len(x), dtype=torch.bool)
        offered = {"mask": mask.tril() if causal else mask, "positions": torch.arange(len(x))[None]}
        return (x[None],), {name: value for name, value in offered.items() if name in named}

    block.register_forward_pre_hook(as_batch, with_kwargs=True)
    block.register_forward_hook(lambda _, __, y: y[0])
    return block


class Twin(Reference):
    """`place` is ffn, attention, norm or insert."""

    def __init__(self, task, run, kind, place):
        self.place, self.make = place, lambda: for_one_example(kind, task == "causal_lm")
        super().__init__(Case({}, task), ROWS, run)

    def load(self, run):
        # Others' modules have float32 constants.
        model = self.model.float()
        layer = model.layers["0"]
        if self.place == "norm":
            layer.attention_norm, layer.ffn_norm, model.final_norm = self.make(), self.make(), self.make()
        elif self.place == "insert":
            model.embeddings["inserted"] = self.make()
            model.embeddings.norm.register_forward_hook(lambda _, __, x: model.embeddings.inserted(x))
        else:
            setattr(layer, self.place, self.make())
        stored, own = weights_of(run), model.weights() | dict(model.named_buffers())
        for name, value in stored.items():
            own[name].data = value.float().reshape(own[name].shape)
        # Only a parameter that the block never reads may be missing.
        self.loss([0]).backward()
        assert [name for name, value in model.weights().items() if value.grad is not None and name not in stored] == []


def train_with_blocks(ablate, folder, task, places):
    """One study, with a variant for each class in `places`, and one that keeps its starting weights."""
    variants = {}
    for kind, place in places.items():
        block = f"{inspect.getfile(kind)}:{kind.__name__}"
        keys = {"model.insert": [{"at": "embeddings", "block": block}]}
        variants[kind.__name__] = keys if place == "insert" else {f"model.blocks.{place}": block}
        variants[f"{kind.__name__}-start"] = variants[kind.__name__] | {"train.lr": 0}
    study = write_study(folder, ROWS, task=task, train=TRAIN | {"evaluate_every": 10}, variants=variants)
    return SimpleNamespace(task=task, places=places, study=study, runs=run_study(ablate, study))


def assert_trained_as_in_pytorch(trained, kind):
    """Its ten steps, on packed rows, against PyTorch's from the same weights."""
    twin = Twin(trained.task, trained.runs[f"{kind.__name__}-start"], kind, trained.places[kind])
    theirs, ours = twin.train(TRAIN), read_csv(trained.runs[kind.__name__] / "metrics.csv")
    for name, tolerance in {"loss": 2e-4, "gradient_norm": 2e-3}.items():
        torch.testing.assert_close(column(ours, name), theirs[name], rtol=tolerance, atol=0)
