"""`ProcessGroupNCCL`, on Gloo. Like NCCL it connects at its first call, and takes no CPU tensor.

Unlike NCCL's, a work's `wait` holds up the host. That is not counted as a wait.
"""

import functools
from collections import Counter
from datetime import timedelta

import torch
import torch.distributed as dist
from torch._C._distributed_c10d import _create_work_from_future

from stand_in_gpu import driver, memory
from stand_in_gpu.operations import tensors_in

calls = Counter()

# Groups are never freed: that can hang PyTorch 2.1, and C++ does not hold their Python objects.
_groups = []
_backend_of = {}
_FORWARDED = [
    *("rank", "size", "barrier", "_start_coalescing", "_end_coalescing", "_get_backend"),
    *("all_gather_single", "reduce_scatter_single", "all_to_all_single"),
]


def _call(method):
    _FORWARDED.append(method.__name__)

    @functools.wraps(method)
    def checked(self, *args, **kwargs):
        for tensor in tensors_in([*args, *kwargs.values()]):
            if not tensor.is_cuda and memory.place_of(tensor) != memory.UNDECIDED:
                raise RuntimeError("No backend type associated with device type cpu")
            if tensor.is_sparse or not _is_dense(tensor):
                raise ValueError("Tensors must be CUDA, dense and contiguous")
            if tensor.dtype == torch.int16:
                raise TypeError("Input tensor data type is not supported for NCCL process group")
        calls[method.__name__] += 1
        with memory.unobserved(), torch.no_grad():
            return method(self, *args, **kwargs)

    return checked


def _is_dense(tensor):
    with memory.unobserved():
        order = sorted(range(tensor.dim()), key=tensor.stride, reverse=True)
        return tensor.permute(order).is_contiguous()


def _done(results):
    future = torch.futures.Future()
    future.set_result(results)
    return _create_work_from_future(future)


class ProcessGroupNCCL(dist.ProcessGroup):
    class Options:
        is_high_priority_stream = False
        split_from = None
        _timeout = dist.constants.default_pg_timeout

    supports_coalescing = True
    supports_splitting = False

    def __init__(self, store, rank, size, options=None):
        super().__init__(rank, size)
        if not torch.cuda.is_available():
            raise ValueError("ProcessGroupNCCL is only supported with GPUs, no GPUs found!")
        self._options = options or self.Options()
        self._store = store
        self._name = self._description = ""
        self._coalesced = None
        _groups.append(self)

    @functools.cached_property
    def _gloo(self):
        return dist.ProcessGroupGloo(self._store, self.rank(), self.size(), self._options._timeout)

    @_call
    def allreduce(self, tensors, opts=None):
        op = dist.ReduceOp.SUM if opts is None else opts.reduceOp
        options = dist.AllreduceOptions()
        if op != dist.ReduceOp.AVG:
            options.reduceOp = op
            return self._gloo.allreduce(tensors, options)
        self._gloo.allreduce(tensors, options).wait()
        return _done([tensor.div_(self.size()) for tensor in tensors])

    @_call
    def allreduce_coalesced(self, tensors, opts=None):
        for tensor in tensors:
            self._reduce(tensor, opts)
        return _done(tensors)

    @_call
    def reduce(self, tensors, opts):
        total = self._reduce(tensors[0].clone(), opts)
        return _done([tensors[0].copy_(total)] if opts.rootRank == self.rank() else tensors)

    @_call
    def reduce_scatter(self, outputs, inputs, opts=None):
        totals = [self._reduce(part.clone(), opts) for part in inputs[0]]
        return _done([outputs[0].copy_(totals[self.rank()])])

    @_call
    def _reduce_scatter_base(self, mine, whole, opts=None):
        total = self._reduce(whole.clone(), opts)
        return _done([mine.copy_(total.view(self.size(), *mine.shape)[self.rank()])])

    @_call
    def broadcast(self, tensors, opts):
        return self._gloo.broadcast(tensors, opts)

    @_call
    def allgather(self, outputs, inputs, opts=None):
        return self._exchange(outputs[0], inputs * self.size())

    @_call
    def _allgather_base(self, whole, mine, opts=None):
        return self._exchange(list(whole.view(self.size(), *mine.shape)), [mine] * self.size())

    @_call
    def gather(self, outputs, inputs, opts):
        return self._gloo.gather(outputs, inputs, opts)

    @_call
    def scatter(self, outputs, inputs, opts):
        return self._gloo.scatter(outputs, inputs, opts)

    @_call
    def alltoall(self, received, sent, opts=None):
        return self._exchange(received, sent)

    @_call
    def alltoall_base(self, received, sent, received_rows, sent_rows, opts=None):
        options = dist.AllToAllOptions()
        return self._gloo.alltoall_base(received, sent, received_rows, sent_rows, options)

    @_call
    def send(self, tensors, to, tag=0):
        return self._transfer(self._gloo.send(tensors, to, 0))

    @_call
    def recv(self, tensors, source, tag=0):
        return self._transfer(self._gloo.recv(tensors, source, 0))

    all_gather_single = _allgather_base
    reduce_scatter_single = _reduce_scatter_base
    all_to_all_single = alltoall_base

    def barrier(self, opts=None):
        driver.wait("barrier")
        return self._gloo.barrier(dist.BarrierOptions())

    def _start_coalescing(self, device):
        self._coalesced = []

    def _end_coalescing(self, device):
        works, self._coalesced = self._coalesced, None
        for work in works:
            work.wait()
        return _done([])

    def _get_backend(self, device):
        if device.type != "cuda":
            raise RuntimeError(f"No backend type associated with device type {device.type}")
        return self

    def _set_sequence_number_for_group(self):
        """Gloo needs none."""

    def _has_hooks(self):
        return False

    def getBackendName(self):
        return "nccl"

    def setGroupName(self, name):
        self._name = name

    def getGroupName(self):
        return self._name

    def setGroupDesc(self, description):
        self._description = description

    def getGroupDesc(self):
        return self._description

    group_name = property(getGroupName)
    group_desc = property(getGroupDesc)
    _device_types = property(lambda self: [torch.device("cuda")])

    def _reduce(self, tensor, opts):
        ProcessGroupNCCL.allreduce.__wrapped__(self, [tensor], opts).wait()
        return tensor

    def _exchange(self, received, sent):
        peers = [rank for rank in range(self.size()) if rank != self.rank()]
        works = [self._gloo.send([sent[peer].contiguous()], peer, 1) for peer in peers]
        works += [self._gloo.recv([received[peer]], peer, 1) for peer in peers]
        received[self.rank()].copy_(sent[self.rank()])
        for work in works:
            work.wait()
        return _done(received)

    def _transfer(self, work):
        if self._coalesced is None:
            return work
        self._coalesced.append(work)
        return _done([])


def _forward(name):
    """C++ would choose a group's backend by the tensors' real device, so Python does it."""
    original = vars(dist.ProcessGroup).get(name)

    class Forwarder:
        def __get__(self, group, owner):
            backend = _backend_of.get(group)
            return original.__get__(group, owner) if backend is None else getattr(backend, name)

    if original is not None:
        setattr(dist.ProcessGroup, name, Forwarder())


def install():
    register = dist.ProcessGroup._register_backend

    def register_backend(group, device, kind, backend=None):
        if isinstance(backend, ProcessGroupNCCL):
            _backend_of[group] = backend
        else:
            register(group, device, kind, backend)

    dist.ProcessGroup._register_backend = register_backend
    for name in _FORWARDED:
        _forward(name)
    dist.ProcessGroupNCCL = dist.distributed_c10d.ProcessGroupNCCL = ProcessGroupNCCL
    dist.distributed_c10d._NCCL_AVAILABLE = True
    dist.distributed_c10d.default_pg_nccl_timeout = timedelta(minutes=10)
    torch._C._nccl_version = lambda: 2 << 32 | 28 << 16 | 9
    torch._C._nccl_version_suffix = lambda: b""
