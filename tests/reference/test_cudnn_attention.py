"""The calls to cuDNN's attention, against those that JAX lowers for CUDA. Neither is compiled or run here."""

import json
import random
import subprocess
from types import SimpleNamespace

import jax
import numpy as np
import pytest
from jax._src.cudnn import fused_attention_stablehlo as cudnn
from jax._src.interpreters import mlir
from jax._src.lib.mlir import ir

jax.config.update("jax_platforms", "cpu")

HEADS, SIZE, ROW_LENGTH = 3, 16, 40
# What these ops give is their operand of this number, in another shape or with its padding zeroed.
PASSED_THROUGH = {"stablehlo.reshape": 0, "stablehlo.convert": 0, "stablehlo.select": 1, "stablehlo.multiply": 1}


def probe(bin_dir, lengths, causal=False, dropout=0):
    words = [HEADS, SIZE, ROW_LENGTH, int(causal), dropout, *lengths]
    output = subprocess.check_output([bin_dir / "fused_attention_probe", *map(str, words)], text=True)
    head, text = output.split("\n\n", 1)
    names, *lines = [line.split() for line in head.splitlines()]
    starts, *integers = [list(map(int, line)) for line in lines]
    # The offsets have one more column than the lengths.
    rows = len(integers[2]) - len(integers[0])
    return SimpleNamespace(names=names, starts=starts, integers=integers, rows=rows, text=text)


def lower_with_jax(rows, segments, causal, dropout):
    mask = cudnn.MaskType.PADDING_CAUSAL if causal else cudnn.MaskType.PADDING

    def attend(q, k, v, seed, lengths, offsets):
        packing = {"q_seqlen": lengths, "kv_seqlen": lengths, "q_offsets": offsets, "kv_offsets": offsets}
        options = {"scale": SIZE**-0.5, "mask_type": mask, "dropout_rate": dropout, "seed": 0}
        output, pull_back = jax.vjp(lambda *qkv: cudnn.dot_product_attention(*qkv, **packing, **options), q, k, v)
        return output, *pull_back(seed)

    floats = [jax.ShapeDtypeStruct((rows, ROW_LENGTH, HEADS, SIZE), "bfloat16")] * 4
    integers = [jax.ShapeDtypeStruct((rows, columns), "int32") for columns in (segments, segments + 1)]
    return jax.jit(attend).trace(*floats, *integers).lower(lowering_platforms=("cuda",)).as_text()


def without_defaults(config):
    """Protocol buffers read an absent field as zero or empty."""
    if not isinstance(config, dict):
        return config
    return {
        key: without_defaults(value)
        for key, value in config.items()
        if value not in (0, "0", [], "PRIMITIVE_TYPE_INVALID")
    }


def origin(value, names):
    """The argument or the call's result that a float value is, with the transposes on the way."""
    if isinstance(value.owner, ir.Block):
        return names[ir.BlockArgument(value).arg_number]
    op = value.owner
    if op.name == "stablehlo.custom_call":
        return f"{op.attributes['call_target_name']}#{ir.OpResult(value).result_number}"
    if op.name == "stablehlo.transpose":
        return f"{origin(op.operands[0], names)} by {op.attributes['permutation']}"
    return origin(op.operands[PASSED_THROUGH[op.name]], names)


def describe(text, names):
    with mlir.make_ir_context():
        module = ir.Module.parse(text)
        ops = [op.operation for op in module.body.operations[0].regions[0].blocks[0]]
        calls = [
            {
                "target": op.attributes["call_target_name"].value,
                "config": without_defaults(json.loads(op.attributes["backend_config"].value)),
                "operands": [(str(x.type), "i32" in str(x.type) or origin(x, names)) for x in op.operands],
                "results": [str(x.type) for x in op.results],
            }
            | {name: str(op.attributes[name]) for name in ("api_version", "operand_layouts", "result_layouts")}
            for op in ops
            if op.name == "stablehlo.custom_call"
        ]
        return calls, [origin(x, names) for x in ops[-1].operands]


@pytest.mark.parametrize(("causal", "dropout"), [(False, 0), (True, 0), (False, 0.1)])
def test_the_calls_are_those_of_jax(bin_dir, monkeypatch, causal, dropout):
    # JAX asks these of the GPU before it lowers anything.
    monkeypatch.setattr(cudnn, "check_cudnn_version", lambda: 91200)
    monkeypatch.setattr(cudnn, "check_compute_capability", lambda capability: True)
    ours = probe(bin_dir, [40, 5, 31, 11, 30, 1, 7, 3, 2], causal, dropout)
    theirs = lower_with_jax(ours.rows, len(ours.integers[0]) // ours.rows, causal, dropout)
    calls, results = describe(ours.text, ours.names)
    assert len(calls) == 2
    assert (calls, results) == describe(theirs, ["q", "k", "v", "seed"])


@pytest.mark.parametrize("seed", range(3))
def test_packed_lengths_and_offsets_are_those_of_jax(bin_dir, seed):
    draw = random.Random(seed)
    lengths = [draw.randint(1, draw.choice([6, ROW_LENGTH])) for _ in range(12)]
    ours = probe(bin_dir, lengths)
    # JAX takes a table with a row for each row of the batch, padded with -1, and makes of it the lists for cuDNN.
    sizes, offsets = np.full((2, ours.rows, len(lengths)), -1, np.int32)
    for start, length in sorted(zip(ours.starts, lengths, strict=True)):
        row = start // ROW_LENGTH
        place = row, np.count_nonzero(sizes[row] >= 0)
        sizes[place], offsets[place] = length, start % ROW_LENGTH
    query = np.empty((ours.rows, ROW_LENGTH, HEADS, SIZE))
    theirs = cudnn._fix_seqlen_offsets(sizes, sizes, offsets, offsets, query, query)
    # The lists of the forward call, and then of the backward one. JAX's only have more padding.
    for our_list, their_list in zip(ours.integers, theirs * 2, strict=True):
        assert len(our_list) > len(lengths)
        assert our_list == their_list.flatten()[: len(our_list)].tolist()
