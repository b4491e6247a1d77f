"""A Transformer in plain JAX, in the form that XLA runs fastest: activations are [tokens, width], attention is
batched products, and GELU comes from erf. Its weights have ablate's names."""

import math
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax._src.cudnn import fused_attention_stablehlo as cudnn
from job import DROPOUT, JOB

Weights = dict[str, Array]
COMPUTE = jnp.bfloat16 if JOB["precision"] == "bf16" else jnp.float32


@dataclass(frozen=True)
class Config:
    layers: int
    heads: int
    is_bert: bool = False  # norms after the blocks, and a pooler on the first token
    ffn: str = "gelu"
    epsilon: float = 1e-5
    is_decoder: bool = False  # causal, on full rows, with the token embeddings as its head
    rotary: bool = False
    drops: bool = True


def linear(weights: Weights, name: str, x: Array) -> Array:
    y = jnp.einsum("ti,oi->to", x.astype(COMPUTE), weights[f"{name}.weight"].astype(COMPUTE))
    return y + weights[f"{name}.bias"].astype(COMPUTE)


def norm(weights: Weights, name: str, x: Array, config: Config) -> Array:
    """RMS norm if it has no bias."""
    bias = weights.get(f"{name}.bias")
    x = x if bias is None else x - x.mean(-1, keepdims=True)
    y = x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + config.epsilon) * weights[f"{name}.weight"]
    return y if bias is None else y + bias


def dropout(x: Array, keys: Iterator[Array] | None) -> Array:
    if keys is None:
        return x
    kept = jax.random.bits(next(keys), x.shape, jnp.uint32) >= jnp.uint32(DROPOUT * 2**32)
    return jnp.where(kept, x * (1 / (1 - DROPOUT)), 0)


def rotate(x: Array) -> Array:
    """Of [batch, position, head, size]."""
    a, b = jnp.split(x, 2, -1)
    half = a.shape[-1]
    angles = np.arange(x.shape[1])[:, None, None] * 1e4 ** (-np.arange(half) / half)
    cos, sin = np.cos(angles), np.sin(angles)
    return jnp.concatenate([a * cos - b * sin, b * cos + a * sin], -1).astype(x.dtype)


def cudnn_attention(q: Array, k: Array, v: Array, at: str, mask: Array | None, causal: bool, drops: bool) -> Array:
    """JAX's public function for this has no dropout."""
    lengths = None if mask is None else mask.sum(1, dtype=jnp.int32)
    unpadded = cudnn.MaskType.CAUSAL if causal else cudnn.MaskType.NO_MASK
    return cudnn.dot_product_attention(
        q,
        k,
        v,
        q_seqlen=lengths,
        kv_seqlen=lengths,
        scale=1 / math.sqrt(q.shape[-1]),
        mask_type=unpadded if mask is None else cudnn.MaskType.PADDING,
        seed=zlib.crc32(at.encode()) >> 1,
        dropout_rate=DROPOUT if drops else 0.0,
    )


def attention(
    weights: Weights, at: str, x: Array, config: Config, rows: int, mask: Array | None, keys: Iterator[Array] | None
) -> Array:
    shape = rows, len(x) // rows, config.heads, -1
    q, k, v = (linear(weights, f"{at}.{part}", x).reshape(shape) for part in ("query", "key", "value"))
    if config.rotary:
        q, k = rotate(q), rotate(k)
    if JOB.get("cudnn"):
        mixed = cudnn_attention(q, k, v, at, mask, config.is_decoder, keys is not None)
        return linear(weights, f"{at}.output", mixed.reshape(x.shape))
    q, k, v = (each.transpose(0, 2, 1, 3) for each in (q, k, v))
    scores = jnp.einsum("bhqd,bhkd->bhqk", q, k, preferred_element_type=jnp.float32) * (1 / math.sqrt(q.shape[-1]))
    if config.is_decoder:
        scores = jnp.where(jnp.tri(shape[1], dtype=bool), scores, -1e30)
    shares = jax.nn.softmax(scores if mask is None else jnp.where(mask[:, None, None, :], scores, -1e30))
    mixed = dropout(shares, keys).astype(COMPUTE) @ v
    return linear(weights, f"{at}.output", mixed.transpose(0, 2, 1, 3).reshape(x.shape))


def feed_forward(weights: Weights, at: str, x: Array, config: Config) -> Array:
    up = linear(weights, f"{at}.up", x)
    if config.ffn == "swiglu":
        hidden = jax.nn.silu(linear(weights, f"{at}.gate", x)) * up
    elif config.ffn == "gelu_tanh":
        hidden = jax.nn.gelu(up)
    else:
        hidden = jax.nn.relu(up) if config.ffn == "relu" else up * (0.5 + 0.5 * jax.lax.erf(up * math.sqrt(0.5)))
    return linear(weights, f"{at}.down", hidden)


def logits_of(weights: Weights, config: Config, ids: Array, mask: Array | None, key: Array | None) -> Array:
    """Without a key there is no dropout."""
    keys = None if key is None else iter(jax.random.split(key, 3 * config.layers + 2))
    x = weights["embeddings.token.weight"][ids]
    if "embeddings.position.weight" in weights:
        x += weights["embeddings.position.weight"][: ids.shape[1]]
    x = x.reshape(ids.size, -1)
    if config.is_bert:
        x = norm(weights, "embeddings.norm", x + weights["embeddings.type.weight"][0], config)
    x = dropout(x, keys)
    for at in (f"layers.{layer}.{block}" for layer in range(config.layers) for block in ("attention", "ffn")):
        if f"{at}_norm.weight" not in weights:
            continue
        entering = x if config.is_bert else norm(weights, f"{at}_norm", x, config)
        if at.endswith("ffn"):
            x += dropout(feed_forward(weights, at, entering, config), keys)
        else:
            x += dropout(attention(weights, at, entering, config, len(ids), mask, keys), keys)
        x = norm(weights, f"{at}_norm", x, config) if config.is_bert else x
    if config.is_decoder:
        x, table = norm(weights, "final_norm", x, config), weights["embeddings.token.weight"]
        return jnp.einsum("ti,oi->to", x.astype(COMPUTE), table.astype(COMPUTE)).astype(jnp.float32)
    if config.is_bert:
        pooled = jnp.tanh(linear(weights, "head.pooler", x[:: ids.shape[1]]))
    else:
        x = norm(weights, "final_norm", x, config).reshape(*ids.shape, -1)
        pooled = x.mean(1) if mask is None else (x * mask[..., None]).sum(1) / mask.sum(1, keepdims=True)
    return linear(weights, "head.output", dropout(pooled, keys)).astype(jnp.float32)
