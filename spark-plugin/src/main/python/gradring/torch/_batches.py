"""A rank's rows as tensors."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, MutableMapping
from typing import Any

import numpy as np
import torch

from gradring._rows.rows import Batches, Rows
from gradring.torch._device import device, upload


def batches(rows: Rows, size: int, shuffle: bool = False, seed: int = 0) -> Batches[dict[str, Any]]:
    """`rows.batches`, with numbers and booleans as tensors of the same type on the rank's device.

    Strings, binary, dates and arrays of unequal lengths stay NumPy arrays.
    """
    arrays = rows.batches(size, shuffle, seed)
    target = device()
    return Batches(lambda: (to_device(batch, target) for batch in arrays), len(arrays))


def to_tensors(batch: Any) -> Any:
    """Turns the arrays of numbers and booleans, at any depth, into tensors."""
    return map_leaves(_as_tensor, batch)


def to_device(batch: Any, target: torch.device) -> Any:
    """The same, and puts all tensors on the device."""
    if target.type == "cpu":
        return to_tensors(batch)

    def move(values: Any) -> Any:
        values = _as_tensor(values)
        return upload(values, target) if torch.is_tensor(values) and not values.is_cuda else values

    return map_leaves(move, batch)


def _as_tensor(values: Any) -> Any:
    is_numeric = isinstance(values, np.ndarray) and values.dtype.kind in "biuf"
    return torch.from_numpy(values) if is_numeric else values


def map_leaves(function: Callable[[Any], Any], batch: Any) -> Any:
    """Goes through mappings, tuples and lists, and keeps their types."""
    if isinstance(batch, (np.ndarray, torch.Tensor)):
        return function(batch)
    if isinstance(batch, Mapping):
        mapped = {name: map_leaves(function, part) for name, part in batch.items()}
        if type(batch) is dict or not isinstance(batch, MutableMapping):
            return mapped
        same_type = copy.copy(batch)
        same_type.update(mapped)
        return same_type
    if isinstance(batch, (tuple, list)):
        parts = [map_leaves(function, part) for part in batch]
        return type(batch)(*parts) if hasattr(batch, "_fields") else type(batch)(parts)
    return function(batch)
