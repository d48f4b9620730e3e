"""Watches every operation: checks its tensors' devices, places its results and counts waits."""

import atexit
import contextlib
import functools
import threading

import torch
from torch.utils import _python_dispatch

from stand_in_gpu import driver, memory
from stand_in_gpu.memory import PAGEABLE, UNDECIDED, is_gpu, place_of

_INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}
# Their value or their result's shape depends on the data.
_WAITING = {
    *("_local_scalar_dense", "item", "is_nonzero", "equal", "allclose"),
    *("nonzero", "masked_select", "bincount", "_unique", "_unique2", "unique_dim"),
    *("unique_consecutive", "_to_sparse", "_coalesce"),
}


class _Thread(threading.local):
    destination = None


_thread = _Thread()


@contextlib.contextmanager
def creating_at(place):
    outer, _thread.destination = _thread.destination, place
    try:
        yield
    finally:
        _thread.destination = outer


def tensors_in(values):
    for value in values:
        if isinstance(value, torch.Tensor):
            yield value
        elif isinstance(value, (list, tuple)):
            yield from tensors_in(value)


class _Watcher(_python_dispatch.TorchDispatchMode):
    @classmethod
    def _should_skip_dynamo(cls):
        """Otherwise the first operation would import the compiler."""
        return False

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        # A subclass such as DTensor goes first, and the operations on what it wraps come back here.
        if any(hasattr(kind, "__tensor_flatten__") for kind in types):
            return NotImplemented
        kwargs = kwargs or {}
        name = operation._schema.name.partition("::")[2]
        if operation.namespace != "aten" or name == "set_":
            return operation(*args, **kwargs)
        if name == "copy_":
            return memory.copy(*args[:2], any(args[2:]))
        if name == "_foreach_copy_":
            for target, source in zip(*args[:2]):
                memory.copy(target, source, any(args[2:]))
            return None
        inputs = list(tensors_in([*args, *kwargs.values()]))
        place = _thread.destination
        if place is None:
            place = _common_place(operation, name, args, inputs)
        if place != PAGEABLE and inputs:
            driver.finish_calls()
        if not is_gpu(place):
            results = operation(*args, **kwargs)
        else:
            if name in _WAITING or operation is torch.ops.aten.repeat_interleave.Tensor:
                driver.wait(name)
            with _generator_of_gpu(operation):
                results = operation(*args, **kwargs)
        if place != PAGEABLE:
            for result in tensors_in([results]):
                if is_gpu(place) or not any(result is tensor for tensor in inputs):
                    memory.put(result, place)
        return results


def _common_place(operation, name, args, inputs):
    places = [place_of(tensor) for tensor in inputs]
    gpu = next(filter(is_gpu, places), None)
    # A number on the host may go with any tensor, unless it is in a list or is written to.
    numbers = [] if gpu is None and UNDECIDED not in places else _numbers(operation, args)
    others = [
        (tensor, place)
        for tensor, place in zip(inputs, places)
        if place != gpu and (is_gpu(place) or not any(tensor is number for number in numbers))
    ]
    if gpu is None:
        is_undecided = UNDECIDED in places and all(place == UNDECIDED for _, place in others)
        return UNDECIDED if is_undecided or not inputs else PAGEABLE
    indices = list(tensors_in(args[1])) if name in _INDEXING else []
    for tensor, place in others:
        if place == UNDECIDED:
            memory.put(tensor, gpu)
        elif not is_gpu(place) and any(tensor is index for index in indices):
            driver.wait("upload")
        else:
            raise RuntimeError(
                "Expected all tensors to be on the same device, but found at least two devices,"
                f" cuda:{gpu} and {tensor.device}! (in {operation})"
            )
    # Writing one number through a mask needs no count of the mask.
    if any(index.dtype == torch.bool for index in indices) and (name == "index" or args[2].dim()):
        driver.wait("mask")
    return gpu


def _numbers(operation, args):
    return [
        value
        for value, declared in zip(args, operation._schema.arguments)
        if isinstance(value, torch.Tensor)
        and not value.dim()
        and not (declared.alias_info and declared.alias_info.is_write)
        and place_of(value) != UNDECIDED
    ]


@functools.cache
def _is_random(operation):
    return torch.Tag.nondeterministic_seeded in operation.tags


@contextlib.contextmanager
def _generator_of_gpu(operation):
    if not _is_random(operation):
        yield
        return
    of_cpu = torch.get_rng_state()
    torch.set_rng_state(driver.generator.get_state())
    try:
        yield
    finally:
        driver.generator.set_state(torch.get_rng_state())
        torch.set_rng_state(of_cpu)


def install():
    """A mode belongs to one thread, so each new thread gets its own."""
    run_thread = threading.Thread._bootstrap_inner

    def run_watched(thread):
        _python_dispatch._push_mode(_Watcher())
        try:
            run_thread(thread)
        finally:
            _python_dispatch._pop_mode()

    threading.Thread._bootstrap_inner = run_watched
    _python_dispatch._push_mode(_Watcher())
    atexit.register(_python_dispatch._pop_mode)
