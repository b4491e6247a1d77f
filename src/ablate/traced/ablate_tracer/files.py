"""Writes the container of graphs and samples, which sealed.h describes."""

import ctypes
import hashlib
import json
import math
from typing import Any

import torch

FORMAT = 1

Json = Any


def number(value: float) -> Json:
    """JSON has no infinities."""
    return value if math.isfinite(value) else str(value)


def stored_type(dtype: torch.dtype) -> str:
    """Our ops have no 64-bit types."""
    if dtype.is_complex:
        return "complex"
    named = {torch.bool: "bool", torch.bfloat16: "bf16", torch.float16: "f16"}
    return named.get(dtype, "f32" if dtype.is_floating_point else "i32")


def bytes_of(tensor: torch.Tensor) -> bytes:
    tensor = tensor.detach().resolve_conj().resolve_neg().contiguous()
    return ctypes.string_at(tensor.data_ptr(), tensor.nbytes) if tensor.numel() else b""


class Arrays:
    """The numbers that follow a file's JSON. Equal arrays are stored once."""

    def __init__(self) -> None:
        self.data = bytearray()
        self.offsets: dict[bytes, int] = {}

    def add(self, tensor: torch.Tensor) -> Json:
        if tensor.is_floating_point():
            tensor = tensor.float()
        elif tensor.dtype != torch.bool:
            tensor = tensor.long().clamp(-(2**31), 2**31 - 1).int()
        data = bytes_of(tensor)
        key = hashlib.sha256(data).digest()
        if key not in self.offsets:
            self.offsets[key] = len(self.data)
            self.data += data
        return {"dtype": stored_type(tensor.dtype), "shape": list(tensor.shape), "offset": self.offsets[key]}


def compact(value: Json) -> bytes:
    return json.dumps(value, separators=(",", ":"), allow_nan=False).encode()


def seal(kind: str, header: Json, arrays: Arrays) -> bytes:
    body = compact(header) + b"\n" + arrays.data
    return compact({"format": FORMAT, "kind": kind, "sha256": hashlib.sha256(body).hexdigest()}) + b"\n" + body
