"""Moves DDP's buckets of gradients into shared memory, where they are reduced with no copy."""

from __future__ import annotations

import weakref
from types import FrameType

import torch

from gradring._worker.comm import Communicator

# A smaller one stays in the cache, where copying it costs little.
_MIN_BYTES = 256 << 10

_CAN_MOVE = hasattr(torch.UntypedStorage, "_swap_data_ptr_")
_seen: weakref.WeakSet[torch.UntypedStorage] = weakref.WeakSet()


def share_if_bucket(comm: Communicator, tensor: torch.Tensor, caller: FrameType | None) -> None:
    """A bucket is memory that C++ reduces in one backward pass after another.

    A user's own tensor is never moved: only its owner knows who else has its address.
    """
    if not _CAN_MOVE or comm.size == 1 or tensor.layout != torch.strided:
        return
    if caller is None or not caller.f_globals.get("__name__", "").startswith("torch.autograd"):
        return
    storage = tensor.untyped_storage()
    # Memory that has been moved, or lent to NumPy, cannot be resized.
    if storage.nbytes() < _MIN_BYTES or not storage.resizable() or storage.is_shared():
        return
    if storage not in _seen:
        _seen.add(storage)
        return
    shared = torch.from_numpy(comm.empty(storage.nbytes(), "uint8")).untyped_storage()
    shared.copy_(storage)
    storage._swap_data_ptr_(shared)
