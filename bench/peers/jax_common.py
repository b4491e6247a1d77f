"""What the JAX peers share: one jitted program for a whole training step, and evaluation."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax_model import Config, Weights, logits_of
from job import JOB, NO_LABEL, Examples, Json, in_batches, lr_share

State = tuple[Weights, Weights, Weights]  # the weights, and AdamW's two moments
Batch = tuple[Array, Array | None, Array]
# Each length is a compile, which on an accelerator takes longer than the padding would.
MULTIPLE = 8 if JOB["device"] == "cpu" else JOB["max_length"]
# A cuDNN call that is recorded with the other kernels would replay its dropout mask.
OPTIONS = {"xla_gpu_enable_command_buffer": "FUSION,CUBLAS,CUBLASLT,CUSTOM_CALL"} if JOB.get("cudnn") else None


def cross_entropy(logits: Array, labels: Array) -> Array:
    # A comparison fuses with its neighbours, where a gather's gradient would be a scatter.
    chosen = jnp.where(jnp.arange(logits.shape[1]) == labels[:, None], logits, 0).sum(1)
    return jnp.mean(jax.nn.logsumexp(logits, 1) - chosen, where=labels != NO_LABEL)


@partial(jax.jit, static_argnums=0, donate_argnums=1, compiler_options=OPTIONS)
def train_step(config: Config, state: State, batch: Batch, key: Array, step: int, lr: float) -> tuple[State, Array]:
    """AdamW with no decay on biases and norms, and clipping at 1."""
    (weights, means, variances), (ids, mask, labels) = state, batch
    key = jax.random.fold_in(key, step) if config.drops else None
    loss, gradients = jax.value_and_grad(lambda w: cross_entropy(logits_of(w, config, ids, mask, key), labels))(weights)
    shrink = jnp.minimum(1, 1 / (jnp.sqrt(sum((g * g).sum() for g in gradients.values())) + 1e-6))
    means = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * shrink * g, means, gradients)
    variances = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * (shrink * g) ** 2, variances, gradients)
    first, second = 1 / (1 - 0.9 ** (step + 1)), jax.lax.rsqrt(1 - 0.999 ** (step + 1))

    def moved(weight: Array, mean: Array, variance: Array) -> Array:
        direction = mean * first / (jnp.sqrt(variance) * second + 1e-8)
        return weight - lr * (direction + JOB["weight_decay"] * weight if weight.ndim > 1 else direction)

    return (jax.tree.map(moved, weights, means, variances), means, variances), loss


predict = jax.jit(partial(logits_of, key=None), static_argnums=1)


def evaluate(weights: Weights, config: Config, examples: Examples, batch_size: int) -> Json:
    order = examples.lengths.argsort()
    # The last batch is filled up, so that it needs no program of its own.
    batches = in_batches(np.pad(order, (0, -len(order) % batch_size), "edge"), batch_size)
    parts = [predict(weights, config, *examples.batch(rows, 4 * MULTIPLE)[:2]) for rows in batches]
    logits, labels = np.concatenate(parts)[: len(order)], examples.labels[order]
    return {"loss": float(cross_entropy(logits, labels)), "accuracy": float((logits.argmax(1) == labels).mean())}


class Learner:
    def __init__(self, config: Config, weights: dict[str, np.ndarray], seed: int, steps: int) -> None:
        self.config, self.steps, self.taken = config, steps, 0
        self.key = jax.random.key(seed, impl=JOB["generator"])
        zeros = jax.tree.map(np.zeros_like, weights)
        self.state = jax.tree.map(jnp.array, (weights, zeros, zeros))

    def step(self, examples: Examples, rows: np.ndarray) -> Array:
        return self.learn(examples.batch(rows, MULTIPLE))

    def learn(self, batch: Batch) -> Array:
        lr = JOB["lr"] * lr_share(self.taken, self.steps)
        self.state, loss = train_step(self.config, self.state, batch, self.key, self.taken, lr)
        self.taken += 1
        return loss
