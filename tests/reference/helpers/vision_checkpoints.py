"""Small random ViTs and ResNets written by Transformers, images for them, and what Transformers makes of those."""

import json

import numpy as np
import torch
import transformers
from checkpoints import LABELS, json_lines, write_rows
from PIL import Image
from transformers.image_utils import load_image
from transformers.models.auto.image_processing_auto import AutoImageProcessor
from transformers.models.convnext.image_processing_pil_convnext import ConvNextImageProcessorPil
from transformers.models.vit.image_processing_pil_vit import ViTImageProcessorPil

AUTO = transformers.AutoModelForImageClassification
COLOURS = {"image_mean": [0.4, 0.5, 0.6], "image_std": [0.2, 0.3, 0.25]}
VIT = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 24}
# The side is odd at one stride and even at the others.
RESNET = {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [2, 1]}
MODELS = {
    "vit": ("vit", VIT | {"image_size": 12, "patch_size": 4, "layer_norm_eps": 1e-3}),
    "basic": ("resnet", RESNET | {"layer_type": "basic"}),
    "bottleneck": ("resnet", RESNET | {"layer_type": "bottleneck", "hidden_sizes": [16, 24]}),
}


def make(folder, name, auto=AUTO):
    """Every tensor is random, running statistics too, so that no mix-up goes unseen."""
    family, settings = MODELS[name]
    model = auto.from_config(transformers.AutoConfig.for_model(family, id2label=dict(enumerate(LABELS)), **settings))
    generator = torch.Generator().manual_seed(0)
    for key, tensor in model.state_dict().items():
        if tensor.is_floating_point():
            is_scale = tensor.ndim == 1 and key.endswith(("weight", "running_var"))
            tensor.copy_(0.2 * torch.randn(tensor.shape, generator=generator) + is_scale)
    model.save_pretrained(folder)
    if family == "vit":
        ViTImageProcessorPil(size={"height": 12, "width": 12}, **COLOURS).save_pretrained(folder)
    else:
        ConvNextImageProcessorPil(size={"shortest_edge": 22}, **COLOURS).save_pretrained(folder)
    return folder


def write_images(folder, count):
    """JPEGs of many shapes. Returns their rows, which are also in rows.jsonl."""
    generator = np.random.default_rng(0)
    rows = []
    for number in range(count):
        blots = Image.fromarray(generator.integers(0, 256, (4, 4, 3), dtype=np.uint8))
        blots.resize(tuple(generator.integers(10, 50, 2))).save(folder / f"{number}.jpg")
        rows.append({"photo": f"{number}.jpg", "label": LABELS[number % len(LABELS)]})
    write_rows(folder / "rows.jsonl", rows)
    return rows


def load(folder):
    """Fails on a missing or an unexpected weight."""
    model, report = AUTO.from_pretrained(folder, dtype=torch.float32, output_loading_info=True)
    assert not any(report.values()), report
    return model.eval()


def pixel_values(folder, paths):
    processor = AutoImageProcessor.from_pretrained(folder, backend="pil")
    return processor([load_image(str(path)) for path in paths], return_tensors="pt")["pixel_values"]


def compare_logits(ablate, ours, theirs, table, *flags):
    """Predicts with `ours` in ablate and with `theirs` in Transformers. Returns the largest difference."""
    lines = json_lines(ablate("predict", ours, "--data", table, "--image", "photo", *flags))
    paths = [table.parent / json.loads(line)["photo"] for line in table.read_text().splitlines()]
    model = load(theirs)
    with torch.no_grad():
        logits = model(pixel_values(theirs, paths)).logits.numpy()
    assert [line["label"] for line in lines] == [model.config.id2label[best] for best in logits.argmax(1)]
    return np.abs(np.float32([line["logits"] for line in lines]) - logits).max()
