"""Where each storage is, and the copies between those places.

A place is a GPU's ordinal, or one of the names below.
"""

import contextlib
import math
import threading

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from stand_in_gpu import driver

PAGEABLE, PINNED = "pageable", "pinned"
# C++ made it like some other tensor, as for DDP's buckets. It joins the first tensor that it meets.
UNDECIDED = "undecided"

real_device = torch.Tensor.device.__get__

# A weak reference keeps a storage's address from being reused.
_places = {}
_sweep_at = 1024
_lock = threading.RLock()


@contextlib.contextmanager
def unobserved():
    with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
        yield


def is_gpu(place):
    return isinstance(place, int)


def place_of(value):
    """Of a tensor or an untyped storage."""
    storage = _storage(value)
    return PAGEABLE if storage is None else _places.get(storage._cdata, (PAGEABLE,))[0]


def put(value, place):
    global _sweep_at
    storage = _storage(value)
    if storage is None:
        return value
    with _lock:
        if place == PAGEABLE:
            _places.pop(storage._cdata, None)
        else:
            _places[storage._cdata] = place, StorageWeakRef(storage)
        if len(_places) > _sweep_at:
            _sweep()
            _sweep_at = 1024 + 2 * len(_places)
    return value


def copy(target, source, non_blocking):
    """`target.copy_(source)`, with the waits that CUDA would make."""
    to, origin = place_of(target), place_of(source)
    if {to, origin} - {PAGEABLE, PINNED}:
        driver.finish_calls()
    if to == UNDECIDED:
        put(target, PAGEABLE if origin == PINNED else origin)
    elif origin != UNDECIDED and is_gpu(to) != is_gpu(origin) and target.numel():
        if is_gpu(to):
            driver.uploads.append((origin, tuple(source.shape)))
        if not non_blocking or PAGEABLE in (to, origin):
            driver.wait("upload" if is_gpu(to) else "download")
        elif to == PINNED:
            return _download_later(target, source)
    with unobserved():
        return target.copy_(source)


def _download_later(target, source):
    with unobserved():
        values = source.clone()
        target.fill_(math.nan if target.is_floating_point() else 113)

    def finish():
        with unobserved(), torch.inference_mode():
            target.data.copy_(values)

    driver.defer(finish)
    return target


def _storage(value):
    if isinstance(value, torch.UntypedStorage):
        return value
    with torch._C.DisableTorchFunction():
        if value.layout == torch.strided:
            return None if value.is_meta else value.untyped_storage()
        if value.layout == torch.sparse_coo:
            with unobserved():
                return value._values().untyped_storage()
    return None


def _sweep():
    for address, (_, reference) in list(_places.items()):
        if reference.expired():
            del _places[address]
