"""A rank's rows as tensors."""

from __future__ import annotations

from typing import Any

import torch

from gradring._rows.rows import Batches, Rows
from gradring.torch._device import device, upload


def batches(rows: Rows, size: int, shuffle: bool = False, seed: int = 0) -> Batches[dict[str, Any]]:
    """`rows.batches`, with numbers and booleans as tensors of the same type on the rank's device.

    Strings, binary, dates and arrays of unequal lengths stay NumPy arrays.
    """
    arrays = rows.batches(size, shuffle, seed)
    target = device()

    def to_tensors(batch: dict[str, Any]) -> dict[str, Any]:
        return {
            name: upload(torch.from_numpy(values), target) if values.dtype.kind in "bif" else values
            for name, values in batch.items()
        }

    return Batches(lambda: map(to_tensors, arrays), len(arrays))
