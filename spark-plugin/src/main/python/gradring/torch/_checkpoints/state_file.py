"""Turns nested state into named tensors, and back. docs/dev/formats.md has the format.

It uses no pickle. Before PyTorch 2.6 a crafted file runs code even under `weights_only`, and which
types that accepts changes between versions, so a save could succeed and never load.
"""

from __future__ import annotations

import base64
import json
from collections import Counter, OrderedDict
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

Tensors = dict[str, torch.Tensor]

_STATE = "__state__"

DTYPES = {
    code: getattr(torch, name)
    for code, name in {
        "BOOL": "bool",
        "U8": "uint8",
        "I8": "int8",
        "U16": "uint16",
        "I16": "int16",
        "U32": "uint32",
        "I32": "int32",
        "U64": "uint64",
        "I64": "int64",
        "F8_E4M3": "float8_e4m3fn",
        "F8_E5M2": "float8_e5m2",
        "F16": "float16",
        "BF16": "bfloat16",
        "F32": "float32",
        "F64": "float64",
    }.items()
    if hasattr(torch, name)
}
CODES = {dtype: code for code, dtype in DTYPES.items()}
_COLLECTIONS: dict[str, Any] = {"size": torch.Size, "tuple": tuple, "list": list, "set": set}
_MAPPINGS: dict[str, Any] = {"counter": Counter, "ordered": OrderedDict, "dict": Mapping}


def to_tensors(state: Mapping[str, Any]) -> Tensors:
    """Copies no tensor. Raises TypeError, with the value's place, for what a file cannot hold."""
    encoder = _Encoder()
    structure = {name: encoder.encode(value, name) for name, value in state.items()}
    text = bytearray(json.dumps(structure).encode())
    return {**encoder.tensors, _STATE: torch.frombuffer(text, dtype=torch.uint8)}


def from_tensors(tensors: Tensors) -> dict[str, Any]:
    """Raises OSError for what `to_tensors` did not make."""
    try:
        structure = json.loads(tensors[_STATE].numpy().tobytes())
        return {name: _decode(value, tensors) for name, value in structure.items()}
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise OSError(f"its content is not that of a checkpoint ({error!r})") from error


class _Encoder:
    def __init__(self) -> None:
        self.tensors: Tensors = {}

    def encode(self, value: Any, place: str) -> Any:
        if isinstance(value, (np.ndarray, np.generic)) and value.dtype.kind in "biufc":
            data = torch.from_numpy(np.frombuffer(bytearray(value.tobytes()), np.uint8))
            kind = "array" if isinstance(value, np.ndarray) else "scalar"
            return {kind: [value.dtype.str, value.shape, self._add(data, place)]}
        if value is None or isinstance(value, (bool, int, float, str)):
            return value
        if isinstance(value, torch.Tensor):
            return self._encode_tensor(value.detach(), place)
        if isinstance(value, bytes):
            return {"bytes": base64.b64encode(value).decode()}
        for kind, collection in _COLLECTIONS.items():
            if isinstance(value, collection):
                return {kind: [self.encode(v, f"{place}.{i}") for i, v in enumerate(value)]}
        for kind, mapping in _MAPPINGS.items():
            if isinstance(value, mapping):
                return {
                    kind: [
                        [self.encode(key, place), self.encode(item, f"{place}.{key}")]
                        for key, item in value.items()
                        # An older OneCycleLR has a method in its state. A new one has its own.
                        if not (key == "anneal_func" and callable(item))
                    ]
                }
        raise TypeError(
            f"{place} is a {type(value).__name__}. A checkpoint holds tensors, NumPy arrays,"
            " numbers, strings, bytes and None, in lists, tuples, sets and dicts"
        )

    def _encode_tensor(self, tensor: torch.Tensor, place: str) -> Any:
        if tensor.is_sparse:
            parts = (tensor._indices(), tensor._values(), tensor.shape)
            return {"sparse": self.encode(parts, place)}
        if tensor.is_complex():
            return {"complex": self.encode(torch.view_as_real(tensor.resolve_conj()), place)}
        if type(tensor) is not torch.Tensor:
            raise TypeError(f"{place} is a {type(tensor).__name__}, not a plain tensor")
        if tensor.dtype not in DTYPES.values() or tensor.layout != torch.strided or tensor.is_meta:
            raise TypeError(
                f"{place} is a tensor of {tensor.dtype} in {tensor.layout} on {tensor.device},"
                " which a checkpoint cannot hold"
            )
        return {"tensor": self._add(tensor, place)}

    def _add(self, tensor: torch.Tensor, name: str) -> str:
        # {"a.b": x} and {"a": {"b": y}} have the same place.
        while name in self.tensors:
            name += "'"
        self.tensors[name] = tensor
        return name


def _decode(value: Any, tensors: Mapping[str, torch.Tensor]) -> Any:
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "tensor":
        return tensors[content]
    if kind == "complex":
        return torch.view_as_complex(_decode(content, tensors))
    if kind == "sparse":
        return torch.sparse_coo_tensor(*_decode(content, tensors), check_invariants=True)
    if kind in ("array", "scalar"):
        dtype, shape, name = content
        array = np.frombuffer(tensors[name].numpy().data, dtype).reshape(shape)
        return array if kind == "array" else array[()]
    if kind == "bytes":
        return base64.b64decode(content)
    if kind in _COLLECTIONS:
        return _COLLECTIONS[kind]([_decode(item, tensors) for item in content])
    items = {_decode(key, tensors): _decode(item, tensors) for key, item in content}
    return items if kind == "dict" else _MAPPINGS[kind](items)
