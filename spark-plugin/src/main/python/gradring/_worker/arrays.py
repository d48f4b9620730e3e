"""NumPy arrays and CPU tensors as runs of elements that the JVM knows."""

from __future__ import annotations

import functools
import sys
from typing import Any

import numpy as np

# In the order of `DataType`, with their sizes.
_NAMES = ["int8", "uint8", "int32", "int64", "float16", "bfloat16", "float32", "float64"]
ELEMENT_BYTES = [1, 1, 4, 8, 2, 2, 4, 8]

# In the order of `Op`.
OPS = {"sum": 0, "average": 1, "min": 2, "max": 3, "product": 4, "adasum": 5}

# What other types are reduced as. Integers wrap around alike when they are narrowed again.
_WIDER = {"bool": "int32", "int16": "int32", "uint16": "int32", "uint32": "int64"}


def plain(array: Any) -> tuple[int, int, int] | None:
    """The address, count and type of an array that needs no conversion and may be written."""
    try:
        data_type = _data_type(array.dtype)
        if data_type < 0:
            return None
        if not isinstance(array, np.ndarray):
            if array.is_cpu and array.is_contiguous() and (address := array.data_ptr()):
                return None if array.is_neg() else (address, array.numel(), data_type)
        elif array.flags.carray:
            return array.__array_interface__["data"][0], array.size, data_type
    except (AttributeError, TypeError, RuntimeError):
        pass  # `Operand` says what is wrong with it.
    return None


class Operand:
    """An argument of a call. Where its layout or type will not do, this is a copy."""

    def __init__(self, operation: str, array: Any, *, written: bool, op: str | None = None) -> None:
        """`op` is the call's reduction. A call without one moves any type, as bytes."""
        self._array = array
        self._is_numpy = isinstance(array, np.ndarray)
        _check(operation, array, written)
        self.type_name = _name(array.dtype)
        held, carried = _conversion(operation, self.type_name, op)
        if self._is_numpy:
            dtype: Any = array.dtype.newbyteorder("=") if held == self.type_name else held
            self._dense = np.require(array, dtype, ["C", "A"])
            self.address: int = self._dense.__array_interface__["data"][0]
            self.size: int = self._dense.nbytes
        else:
            self._array = array.detach()
            dense = self._array.to(getattr(sys.modules["torch"], held))
            self._dense = dense.resolve_conj().resolve_neg().contiguous()
            self.address = self._dense.data_ptr()
            self.size = self._dense.numel() * self._dense.element_size()
        self.type = _NAMES.index(carried)
        self.count = self.size // ELEMENT_BYTES[self.type]

    def write_back(self) -> None:
        if self._dense is self._array:
            return
        if self._is_numpy:
            np.copyto(self._array, self._dense, casting="unsafe")
        else:
            with sys.modules["torch"].inference_mode(self._array.is_inference()):
                self._array.copy_(self._dense)


@functools.cache
def _name(dtype: Any) -> str:
    if isinstance(dtype, np.dtype):
        return dtype.name
    return str(dtype).removeprefix("torch.")


@functools.cache
def _data_type(dtype: Any) -> int:
    """Its `DataType`, or -1. NumPy prints a type of the other byte order as `>f4`."""
    name = str(dtype).removeprefix("torch.")
    return _NAMES.index(name) if name in _NAMES else -1


def _conversion(operation: str, name: str, op: str | None) -> tuple[str, str]:
    """The type that the values are converted to, and the one that the JVM takes those bytes for."""
    if name in _NAMES and (op != "adasum" or "float" in name):
        return name, name
    if op is None:
        return name, "uint8"
    if name in _WIDER and op != "adasum":
        return _WIDER[name], _WIDER[name]
    if name in ("complex64", "complex128") and op in ("sum", "average"):
        return name, "float32" if name == "complex64" else "float64"
    raise TypeError(f"Cannot {operation} values of type {name} with the op {op!r}")


def _check(operation: str, array: Any, written: bool) -> None:
    torch = sys.modules.get("torch")
    if isinstance(array, np.ndarray):
        if array.dtype.hasobject:
            raise TypeError(f"Cannot {operation} an array of objects: use the calls for objects")
        if written and not array.flags.writeable:
            raise ValueError(f"Cannot {operation} into an array that is read-only: pass a copy")
    elif torch is None or not isinstance(array, torch.Tensor):
        raise TypeError(
            f"Cannot {operation} a {type(array).__name__}: pass a NumPy array or a CPU tensor"
        )
    elif not array.is_cpu or array.layout != torch.strided:
        raise TypeError(
            f"Cannot {operation} a {array.layout} tensor on {array.device}: pass a dense one on the"
            " CPU, or use torch.distributed"
        )
    elif array.numel() and not array.data_ptr():
        raise TypeError(
            f"Cannot {operation} a {type(array).__name__} with no memory: pass its local tensor"
        )
