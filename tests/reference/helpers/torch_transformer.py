"""The Transformer of a study's `model` keys, from PyTorch's and Transformers' parts.

It takes one example at a time and one head at a time, so it shares nothing with ablate's padding, packing and grouping.
Only the parameters' names are ablate's.
"""

import math
from functools import partial

import torch
import torch.nn.functional as F
from torch import nn
from torch_mixers import Convolution, DeltaNet
from transformers import LlamaConfig
from transformers.models.bloom.modeling_bloom import build_alibi_tensor
from transformers.models.llama.modeling_llama import LlamaRotaryEmbedding, apply_rotary_pos_emb

DEFAULTS = {
    "position": "learned",
    "position_offset": 0,
    "rotary.theta": 10000,
    "rotary.scale": 1,
    "norm": "layer",
    "norm_position": "pre",
    "norm_epsilon": 1e-5,
    "ffn": "gelu",
    "mixing": "attention",
    "residual": True,
    "bias": True,
    "tie_embeddings": True,
    "dropout_after_attention": True,
    "pooling": "mean",
    "head.layers": [],
    "remove": [],
    "freeze": [],
}
WHOLE_LISTS = ("head.layers", "remove", "freeze")
ACTIVATIONS = {
    "gelu": F.gelu,
    "gelu_tanh": partial(F.gelu, approximate="tanh"),
    "relu": F.relu,
    "swiglu": F.silu,
    "geglu": F.gelu,
    "tanh": torch.tanh,
}


def selected(selectors, site):
    """Whether a selector names the site, or something that holds it."""

    def matches(pattern, part):
        if part.isdigit() and pattern != "*":
            return int(pattern.split("-")[0]) <= int(part) <= int(pattern.split("-")[-1])
        return pattern in ("*", part)

    parts = site.split(".")
    return any(text.count(".") < len(parts) and all(map(matches, text.split("."), parts)) for text in selectors)


def of_layer(config, number):
    """The config with that layer's entry of each list, and its automatic sizes."""
    lists = {key: value for key, value in config.items() if isinstance(value, list) and key not in WHOLE_LISTS}
    own = config | {key: value[number % len(value)] for key, value in lists.items()}
    width = own["width"]
    return {"kv_heads": own["heads"], "head_size": width // own["heads"], "ffn_width": 4 * width} | own


def kept(config, site, count):
    return [unit for unit in range(count) if not selected(config["remove"], f"{site}.{unit}")]


def drop(config, key, x):
    """Dropout at the rate of that key. Only a test of dropout sets a rate, so there is no mode without it."""
    return F.dropout(x, config.get(key, config["dropout"]))


def make_norm(config):
    width, epsilon = config["width"], config["norm_epsilon"]
    if config["norm"] == "layer":
        return nn.LayerNorm(width, epsilon, bias=config["bias"])
    return nn.RMSNorm(width, epsilon) if config["norm"] == "rms" else nn.Identity()


class BiasOnly(nn.Module):
    """What is left of a block that has lost all its heads or neurons."""

    def __init__(self, projection, width):
        super().__init__()
        self.add_module(projection, nn.ParameterDict({"bias": torch.zeros(width)}))

    def forward(self, x):
        return next(self.parameters()).expand_as(x)


class FeedForward(nn.Module):
    def __init__(self, config, neurons):
        super().__init__()
        self.neurons = neurons
        self.activation = ACTIVATIONS[config["ffn"]]
        self.up = nn.Linear(config["width"], len(neurons), config["bias"])
        self.gate = nn.Linear(config["width"], len(neurons), config["bias"]) if "glu" in config["ffn"] else None
        self.down = nn.Linear(len(neurons), config["width"], config["bias"])

    def forward(self, x):
        return self.down(self.activation(self.gate(x)) * self.up(x) if self.gate else self.activation(self.up(x)))


def make_rotary(config):
    rope = {"rope_type": "linear", "rope_theta": config["rotary.theta"], "factor": float(config["rotary.scale"])}
    if length := config.get("rotary.original_length"):
        rope |= {"rope_type": "llama3", "original_max_position_embeddings": length}
        rope |= {"low_freq_factor": config["rotary.low_frequency"], "high_freq_factor": config["rotary.high_frequency"]}
    return LlamaRotaryEmbedding(LlamaConfig(head_dim=config["head_size"], rope_parameters=rope))


class Attention(nn.Module):
    def __init__(self, config, mixing, heads):
        super().__init__()
        self.config, self.mixing, self.heads = config, mixing, heads
        self.groups = sorted({self.group_of(head) for head in heads})
        width, size, bias = config["width"], config["head_size"], config["bias"]
        if mixing != "average":
            self.query = nn.Linear(width, len(heads) * size, bias)
            self.key = nn.Linear(width, len(self.groups) * size, bias)
        self.value = nn.Linear(width, len(self.groups) * size, bias)
        self.output = nn.Linear(len(heads) * size, width, bias)
        self.rotary = make_rotary(config) if config["position"] == "rotary" else None

    def group_of(self, head):
        return head * self.config["kv_heads"] // self.config["heads"]

    def split(self, x, units):
        return dict(zip(units, x.chunk(len(units), dim=1), strict=True))

    def forward(self, x):
        config, places = self.config, torch.arange(len(x))
        distance = (places[:, None] - places).abs()
        allowed = torch.ones(len(x), len(x), dtype=torch.bool)
        if config["type"] == "decoder":
            allowed = allowed.tril()
        if self.mixing == "window":
            allowed &= distance < config["window"]

        values = self.split(self.value(x), self.groups)
        if self.mixing == "average":
            uniform = allowed.to(x.dtype) / allowed.sum(1, keepdim=True)
            return self.output(torch.cat([uniform @ values[self.group_of(head)] for head in self.heads], dim=1))

        queries, keys = self.split(self.query(x), self.heads), self.split(self.key(x), self.groups)
        # BLOOM's biases at a distance of 1 are the slopes.
        slopes = build_alibi_tensor(torch.ones(1, 2), config["heads"], x.dtype)[:, 0, 1]
        outputs = []
        for head in self.heads:
            group = self.group_of(head)
            q, k, v = (part[None, None] for part in (queries[head], keys[group], values[group]))
            if self.rotary:
                q, k = apply_rotary_pos_emb(q, k, *self.rotary(x, places[None]))
            mask = allowed
            if config["position"] == "alibi":
                mask = (-slopes[head] * distance).masked_fill(~allowed, -math.inf)
            rate = config.get("attention_dropout", config["dropout"])
            outputs.append(F.scaled_dot_product_attention(q, k, v, mask, rate)[0, 0])
        return self.output(torch.cat(outputs, dim=1))


class Layer(nn.Module):
    def __init__(self, config, number):
        super().__init__()
        self.config = config
        site = f"layers.{number}"
        mixing = config["mixing"]
        heads = kept(config, f"{site}.heads", config["heads"])
        neurons = kept(config, f"{site}.neurons", config["ffn_width"])

        if selected(config["remove"], f"{site}.attention"):
            self.attention = None
        elif mixing == "ffn":
            self.attention = FeedForward(config, range(config["ffn_width"]))
        elif mixing == "convolution":
            self.attention = Convolution(config)
        elif mixing == "delta_net" and heads:
            self.attention = DeltaNet(config, heads)
        else:
            self.attention = Attention(config, mixing, heads) if heads else BiasOnly("output", config["width"])
        if selected(config["remove"], f"{site}.ffn"):
            self.ffn = None
        else:
            self.ffn = FeedForward(config, neurons) if neurons else BiasOnly("down", config["width"])

        def norm_for(block):
            has_reader = (
                config["norm_position"] == "post" or isinstance(block, nn.Module) and not isinstance(block, BiasOnly)
            )
            return make_norm(config) if has_reader else nn.Identity()

        self.attention_norm, self.ffn_norm = norm_for(self.attention), norm_for(self.ffn)

    def forward(self, x):
        post = self.config["norm_position"] == "post"
        for block, norm in ((self.attention, self.attention_norm), (self.ffn, self.ffn_norm)):
            if block:
                y = block(x if post else norm(x))
                if block is self.ffn or self.config["dropout_after_attention"]:
                    y = drop(self.config, "dropout", y)
                x = x + y if self.config["residual"] else y
            if post:
                x = norm(x)
        return x


def sinusoids(length, width):
    """Section 3.5 of Vaswani et al. 2017."""
    rows = [
        [(math.cos if i % 2 else math.sin)(place / 10000 ** (2 * (i // 2) / width)) for i in range(width)]
        for place in range(length)
    ]
    return torch.tensor(rows, dtype=torch.float64)


class Transformer(nn.Module):
    """`classes` is None for a causal language model."""

    def __init__(self, keys, vocabulary, max_length, classes):
        super().__init__()
        width = keys["width"]
        whole = DEFAULTS | {"type": "encoder" if classes else "decoder"} | keys
        config = self.config = of_layer(whole, 0)
        self.classes = classes

        def stays(site):
            return not selected(config["remove"], site)

        self.embeddings = nn.ModuleDict({"token": nn.Embedding(vocabulary, width)})
        if config["position"] == "learned" and stays("embeddings.position"):
            self.embeddings["position"] = nn.Embedding(config.get("max_positions", max_length), width)
        if config.get("token_types") and stays("embeddings.type"):
            self.embeddings["segment"] = nn.Embedding(config["token_types"], width)
        self.embeddings["norm"] = make_norm(config) if config.get("embedding_norm") else nn.Identity()
        numbers = kept(config, "layers", config["layers"])
        self.layers = nn.ModuleDict({str(n): Layer(of_layer(whole, n), n) for n in numbers})
        config = of_layer(whole, -1)
        self.final_norm = make_norm(config) if config["norm_position"] == "pre" and stays("final_norm") else None

        self.head = nn.ModuleDict()
        if classes:
            if "head.pooler" in config:
                self.head["pooler"] = nn.Linear(width, width, config["bias"])
            widths = [width, *config["head.layers"]]
            self.head["layers"] = nn.ModuleList(map(partial(nn.Linear, bias=config["bias"]), widths, widths[1:]))
            outputs = 1 if config.get("head.one_logit") else classes
            self.head["output"] = nn.Linear(widths[-1], outputs, config.get("head.bias", config["bias"]))
        else:
            self.head["vocabulary"] = nn.Linear(width, vocabulary, bias=False)
            if config["tie_embeddings"]:
                self.head.vocabulary.weight = self.embeddings.token.weight
        self.double()

    def weights(self):
        # A module cannot be called `type`, which is a method.
        return {name.replace(".segment.", ".type."): value for name, value in self.named_parameters()}

    def forward(self, ids, types):
        config = self.config
        x = self.embeddings.token(ids)
        if config["position"] == "sinusoidal":
            x = x * math.sqrt(config["width"]) + sinusoids(len(ids), config["width"])
        if "position" in self.embeddings:
            x = x + self.embeddings.position(torch.arange(len(ids)) + config["position_offset"])
        if "segment" in self.embeddings:
            x = x + self.embeddings.segment(types)
        x = drop(config, "embedding_dropout", self.embeddings.norm(x))
        for layer in self.layers.values():
            x = layer(x)
        if self.final_norm:
            x = self.final_norm(x)
        if not self.classes:
            return self.head.vocabulary(x)

        x = {"mean": x.mean(0), "first": x[0], "last": x[-1]}[config["pooling"]]
        if "pooler" in self.head:
            if config.get("head.dropout_before_pooler"):
                x = drop(config, "head.dropout", x)
            x = ACTIVATIONS[config["head.pooler"]](self.head.pooler(x))
        for layer in self.head.layers:
            x = F.gelu(layer(drop(config, "head.dropout", x)))
        return self.head.output(drop(config, "head.dropout", x))

    def frozen(self):
        """For each parameter, which of its entries training must leave alone."""
        freeze = self.config["freeze"]
        masks = {}
        for name, value in self.weights().items():
            # A block's norm is part of the block.
            site = name.replace("attention_norm", "attention").replace("ffn_norm", "ffn")
            masks[name] = torch.full(value.shape, selected(freeze, site))

        def mark(path, readers, writer, position, size):
            entries = slice(position * size, (position + 1) * size)
            for name, mask in masks.items():
                if name.rsplit(".", 1)[0] in [f"{path}.{reader}" for reader in readers]:
                    mask[entries] = True
                elif name == f"{path}.{writer}.weight":
                    mask[:, entries] = True

        for number, layer in self.layers.items():
            site, block, size = f"layers.{number}", layer.attention, layer.config["head_size"]
            for head in block.own_heads if isinstance(block, DeltaNet) else []:
                if selected(freeze, f"{site}.heads.{head}"):
                    block.freeze(
                        head, {name: masks[f"{site}.attention.{name}"] for name, _ in block.named_parameters()}
                    )
            for position, head in enumerate(getattr(block, "heads", [])):
                if selected(freeze, f"{site}.heads.{head}"):
                    mark(f"{site}.attention", ["query"], "output", position, size)
                    mark(f"{site}.attention", ["key", "value"], None, block.groups.index(block.group_of(head)), size)
            for position, neuron in enumerate(getattr(layer.ffn, "neurons", [])):
                if selected(freeze, f"{site}.neurons.{neuron}"):
                    mark(f"{site}.ffn", ["up", "gate"], "down", position, 1)
        return masks
