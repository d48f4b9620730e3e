"""What Python sees of tensors and storages: their devices, factories, moves and pickles."""

import functools

import torch
import torch.utils._device
from torch import Tensor, UntypedStorage

from stand_in_gpu import driver, memory, operations
from stand_in_gpu.memory import PAGEABLE, PINNED, is_gpu, place_of, put

_FACTORIES = """arange empty empty_strided eye full linspace logspace normal ones rand randint randn
    randperm scalar_tensor tril_indices triu_indices zeros"""
_LIKE = "empty_like full_like ones_like rand_like randint_like randn_like zeros_like"
_NEW = "new_empty new_empty_strided new_full new_ones new_zeros"
_FROM_DATA = "as_tensor asarray sparse_coo_tensor tensor"

_empty_like = torch.empty_like


def _replaces(owner, name=None):
    """The decorated function gets the original as its first argument."""

    def replace(function):
        original = getattr(owner, name or function.__name__)

        @functools.wraps(original)
        def replacement(*args, **kwargs):
            return function(original, *args, **kwargs)

        setattr(owner, name or function.__name__, replacement)

    return replace


def _place(device):
    """None for a device that is neither the CPU nor CUDA, such as `meta`."""
    kind = "cuda" if isinstance(device, int) else torch.device(device).type
    return driver.ordinal(device) if kind == "cuda" else PAGEABLE if kind == "cpu" else None


def _device(value, real):
    place = place_of(value)
    return torch.device("cuda", place) if is_gpu(place) else real(value)


def _pinned():
    driver.ordinal()
    return PINNED


def _copy_to(tensor, place, non_blocking=False):
    with memory.unobserved():
        if tensor.is_sparse:
            memory.copy(put(_empty_like(tensor._values()), place), tensor._values(), False)
            return put(tensor.clone(), place)
        target = _empty_like(tensor)
    return memory.copy(put(target, place), tensor, non_blocking)


class _Move(torch.autograd.Function):
    @staticmethod
    def forward(context, tensor, place, non_blocking):
        context.origin = place_of(tensor)
        return _copy_to(tensor, place, non_blocking)

    @staticmethod
    def backward(context, gradient):
        return _move(gradient, context.origin if is_gpu(context.origin) else PAGEABLE), None, None


def _move(tensor, place, non_blocking=False):
    origin = place_of(tensor)
    if origin == place or not (is_gpu(origin) or is_gpu(place)):
        return tensor
    if origin == memory.UNDECIDED:
        put(tensor, PAGEABLE)
    if non_blocking and not is_gpu(place):
        place = PINNED
    if torch.is_grad_enabled() and tensor.requires_grad:
        return _Move.apply(tensor, place, non_blocking)
    return _copy_to(tensor, place, non_blocking)


def _create(original, *args, device=None, pin_memory=False, **kwargs):
    if device is None:
        model = next(operations.tensors_in([*args, *kwargs.values()]), None)
        place = place_of(model) if model is not None and model.is_cuda else PAGEABLE
    else:
        place = _place(device)
        kwargs["device"] = device if place is None else "cpu"
    if pin_memory and is_gpu(place):
        raise RuntimeError("Only dense CPU tensors can be pinned")
    with operations.creating_at(place):
        created = original(*args, **kwargs)
    return created if place is None else put(created, _pinned() if pin_memory else place)


def _from_data(original, *args, device=None, pin_memory=False, **kwargs):
    place = None if device is None else _place(device)
    if device is not None:
        kwargs["device"] = device if place is None else "cpu"
    needs_gradient = kwargs.pop("requires_grad", False)
    created = original(*args, **kwargs)
    if place_of(created) == memory.UNDECIDED:
        put(created, PAGEABLE)
    created = created if place is None else _move(created, place)
    created = created.pin_memory() if pin_memory else created
    return created.requires_grad_() if needs_gradient else created


def _install_factories():
    # `with torch.device("meta")` must go on knowing PyTorch's own functions.
    torch.utils._device._device_constructors()
    for name in (_FACTORIES + " " + _LIKE).split():
        _replaces(torch, name)(_create)
    for name in _NEW.split():
        _replaces(Tensor, name)(_create)
    for name in _FROM_DATA.split():
        _replaces(torch, name)(_from_data)

    @_replaces(Tensor)
    def new_tensor(original, self, *args, device=None, **kwargs):
        device = self.device if device is None else device
        return _from_data(original, self, *args, device=device, **kwargs)


def _install_tensors():
    Tensor.device = property(lambda self: _device(self, memory.real_device))
    Tensor.is_cuda = property(lambda self: is_gpu(place_of(self)))
    Tensor.is_cpu = property(lambda self: self.device.type == "cpu")
    Tensor.get_device = lambda self: place_of(self) if self.is_cuda else -1
    Tensor.is_pinned = lambda self: place_of(self) == PINNED
    Tensor.record_stream = lambda self, stream: None
    Tensor.type_as = lambda self, other: self.to(other)
    Tensor.cpu = lambda self, **kwargs: self.to("cpu", **kwargs)
    Tensor.cuda = lambda self, device=None, non_blocking=False: self.to(
        torch.device("cuda", driver.ordinal(device)), non_blocking=non_blocking
    )

    @_replaces(Tensor)
    def to(original, self, *args, copy=False, **kwargs):
        if args and isinstance(args[0], Tensor):
            args = (args[0].device, args[0].dtype, *args[1:])
        if args and type(args[0]) is int:
            args = (torch.device("cuda", args[0]), *args[1:])
        if type(kwargs.get("device")) is int:
            kwargs["device"] = torch.device("cuda", kwargs["device"])
        device, dtype, non_blocking, layout = torch._C._nn._parse_to(*args, **kwargs)
        place = None if device is None else _place(device)
        if place is None or self.is_meta:
            return original(self, *args, copy=copy, **kwargs)
        moved = _move(self, place, non_blocking)
        if moved is not self and moved.is_pinned() and dtype not in (None, self.dtype):
            return _move(original(self, dtype), place, non_blocking)
        layout = layout or torch.preserve_format
        return original(moved, dtype=dtype, copy=copy and moved is self, memory_format=layout)

    @_replaces(Tensor)
    def pin_memory(_, self):
        if self.is_cuda:
            raise RuntimeError("cannot pin a CUDA tensor: only dense CPU tensors can be pinned")
        return self if self.is_pinned() else _copy_to(self.detach(), _pinned())

    @_replaces(Tensor)
    def numpy(original, self, *, force=False):
        if self.is_cuda and not force:
            raise TypeError(
                f"can't convert {self.device} device type tensor to numpy. Use Tensor.cpu() to"
                " copy the tensor to host memory first."
            )
        return original(self.cpu() if self.is_cuda else self, force=force)

    @_replaces(Tensor)
    def tolist(original, self):
        if self.is_cuda:
            driver.wait("tolist")
        return original(self)

    gradient = Tensor.grad

    def set_gradient(self, value):
        if value is not None and value.device != self.device:
            raise RuntimeError(
                f"attempting to assign a gradient on {value.device} to {self.device}"
            )
        gradient.__set__(self, value)

    Tensor.grad = property(gradient.__get__, set_gradient, gradient.__delete__)

    @_replaces(torch._C)
    def _group_tensors_by_device_and_dtype(original, *args):
        return {
            (lists[0][0].device, dtype): (lists, indices)
            for (_, dtype), (lists, indices) in original(*args).items()
        }


def _install_storages():
    real_device = UntypedStorage.device.__get__
    UntypedStorage.device = property(lambda self: _device(self, real_device))

    def copy_storage(storage, place):
        driver.finish_calls()
        with memory.unobserved():
            return put(UntypedStorage(storage.nbytes()).copy_(storage), place)

    @_replaces(UntypedStorage)
    def clone(original, self):
        return copy_storage(self, place_of(self)) if self.is_cuda else original(self)

    @_replaces(UntypedStorage)
    def cpu(original, self):
        if not self.is_cuda:
            return original(self)
        driver.wait("download")
        return copy_storage(self, PAGEABLE)

    def restore(storage, location):
        if not location.startswith("cuda") or not torch.cuda.is_available():
            return None
        return copy_storage(storage, driver.ordinal(location))

    # PyTorch's own entry for CUDA has the priority 20. It names the device, and refuses the rest.
    torch.serialization.register_package(19, lambda storage: None, restore)


def install():
    _install_factories()
    _install_tensors()
    _install_storages()
