"""`ProcessGroupNCCL`. Like NCCL it connects at its first call, and takes no CPU tensor.

A call returns at once, and so does its work's `wait`. The next operation on the GPU, or the host's
next wait, then goes on only when the call has ended.
"""

import ctypes
import functools
from collections import Counter, deque
from datetime import timedelta

import torch
import torch.distributed as dist

from stand_in_gpu import driver, memory
from stand_in_gpu.communicator import Communicator
from stand_in_gpu.operations import tensors_in

calls = Counter()

# C++ does not hold the Python objects of groups and works.
_groups = []
_works = deque(maxlen=1000)
_backend_of = {}
_FORWARDED = [
    *("rank", "size", "barrier", "_start_coalescing", "_end_coalescing", "_get_backend"),
    *("allgather_into_tensor_coalesced", "reduce_scatter_tensor_coalesced"),
    *("all_gather_single", "reduce_scatter_single", "all_to_all_single"),
]
_REDUCTIONS = {
    "SUM": lambda parts: parts.sum(0),
    "AVG": lambda parts: parts.sum(0) / len(parts),
    "MIN": lambda parts: parts.amin(0),
    "MAX": lambda parts: parts.amax(0),
    "PRODUCT": lambda parts: parts.prod(0),
}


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


def _size(tensor):
    return tensor.numel() * tensor.element_size()


def _read(tensor):
    return ctypes.string_at(tensor.data_ptr(), _size(tensor)) if tensor.numel() else b""


def _write(tensor, data):
    ctypes.memmove(tensor.data_ptr(), bytes(data), _size(tensor))


def _move(communicator, sends, receives):
    """Both are pairs of a peer and a tensor."""
    outgoing = [(peer, _read(tensor)) for peer, tensor in sends]
    incoming = communicator.exchange(outgoing, [(peer, _size(x)) for peer, x in receives])
    for (_, tensor), data in zip(receives, incoming):
        _write(tensor, data)


class _Work(dist.Work):
    def __init__(self, done, results):
        super().__init__()
        self._done, self._results = done, results
        _works.append(self)

    def wait(self, timeout=None):
        driver.put_behind(self._done)
        return True

    def is_completed(self):
        return self._done.done()

    def result(self):
        return self._results

    def get_future(self):
        """As NCCL's, it is complete at once, and whoever takes its value is put behind the call."""
        self.wait()
        future = torch.futures.Future()
        future.set_result(self._results)
        return future


class ProcessGroupNCCL(dist.ProcessGroup):
    class Options:
        is_high_priority_stream = False
        split_from = None
        group_name = ""
        global_ranks_in_group = ()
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
        self._everyone = tuple(range(size))
        self._communicators = {}
        self._coalesced = None
        _groups.append(self)

    @_call
    def allreduce(self, tensors, opts=None):
        return self._reduce([(x, [x] * self.size()) for x in tensors], opts)

    @_call
    def allreduce_coalesced(self, tensors, opts=None):
        return self._reduce([(x, [x] * self.size()) for x in tensors], opts)

    @_call
    def reduce(self, tensors, opts):
        result = tensors[0] if opts.rootRank == self.rank() else tensors[0].clone()
        return self._reduce([(result, tensors * self.size())], opts)

    @_call
    def reduce_scatter(self, outputs, inputs, opts=None):
        return self._reduce([(outputs[0], inputs[0])], opts)

    @_call
    def _reduce_scatter_base(self, mine, whole, opts=None):
        return self._reduce([(mine, self._split(whole))], opts)

    @_call
    def reduce_scatter_single_coalesced(self, outputs, wholes, opts=None):
        return self._reduce([(x, self._split(whole)) for x, whole in zip(outputs, wholes)], opts)

    @_call
    def broadcast(self, tensors, opts):
        sent = tensors * self.size() if opts.rootRank == self.rank() else []
        return self._collective(enumerate(sent), [(opts.rootRank, tensors[0])])

    @_call
    def allgather(self, outputs, inputs, opts=None):
        return self._collective(enumerate(inputs * self.size()), enumerate(outputs[0]))

    @_call
    def _allgather_base(self, whole, mine, opts=None):
        return self._all_gather([whole], [mine])

    @_call
    def all_gather_single_coalesced(self, wholes, inputs, opts=None):
        return self._all_gather(wholes, inputs)

    @_call
    def gather(self, outputs, inputs, opts):
        parts = outputs[0] if opts.rootRank == self.rank() else []
        return self._collective([(opts.rootRank, inputs[0])], enumerate(parts))

    @_call
    def scatter(self, outputs, inputs, opts):
        parts = inputs[0] if opts.rootRank == self.rank() else []
        return self._collective(enumerate(parts), [(opts.rootRank, outputs[0])])

    @_call
    def alltoall(self, received, sent, opts=None):
        return self._collective(enumerate(sent), enumerate(received))

    @_call
    def alltoall_base(self, received, sent, received_rows, sent_rows, opts=None):
        outgoing, incoming = self._split(sent, sent_rows), self._split(received, received_rows)
        return self._collective(enumerate(outgoing), enumerate(incoming))

    @_call
    def send(self, tensors, to, tag=0):
        return self._transfer(to, [(to, tensors[0])], [])

    @_call
    def recv(self, tensors, source, tag=0):
        return self._transfer(source, [], [(source, tensors[0])])

    all_gather_single = _allgather_base
    allgather_into_tensor_coalesced = all_gather_single_coalesced
    reduce_scatter_single = _reduce_scatter_base
    reduce_scatter_tensor_coalesced = reduce_scatter_single_coalesced
    all_to_all_single = alltoall_base

    def barrier(self, opts=None):
        work = self.allreduce([torch.zeros(1, device="cuda")])
        work.wait()
        driver.wait("barrier")
        return work

    def eager_connect_single_device(self, device):
        self._communicator(self._everyone)

    def _start_coalescing(self, device):
        self._coalesced = [], []

    def _end_coalescing(self, device):
        (sends, receives), self._coalesced = self._coalesced, None
        return self._collective(sends, receives)

    def _get_backend(self, device):
        if device.type != "cuda":
            raise RuntimeError(f"No backend type associated with device type {device.type}")
        return self

    def _set_sequence_number_for_group(self):
        """It numbers no calls."""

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

    options = property(lambda self: self._options)
    group_name = property(getGroupName)
    group_desc = property(getGroupDesc)
    _device_types = property(lambda self: [torch.device("cuda")])

    def _communicator(self, members):
        if members not in self._communicators:
            timeout = self._options._timeout
            self._communicators[members] = Communicator(self._store, self.rank(), members, timeout)
        return self._communicators[members]

    def _queue(self, members, steps, results):
        communicator = self._communicator(members)
        return _Work(communicator.queue(lambda: steps(communicator), driver.calls_ahead()), results)

    def _collective(self, sends, receives, members=None):
        sends, receives = list(sends), list(receives)
        return self._queue(
            members or self._everyone,
            lambda communicator: _move(communicator, sends, receives),
            [tensor for _, tensor in receives],
        )

    def _transfer(self, peer, sends, receives):
        """Outside a group of calls, each pair of ranks has a communicator of its own."""
        if self._coalesced is None:
            return self._collective(sends, receives, tuple(sorted({self.rank(), peer})))
        self._coalesced[0].extend(sends)
        self._coalesced[1].extend(receives)
        return None

    def _all_gather(self, wholes, inputs):
        return self._collective(
            [(peer, mine) for mine in inputs for peer in self._everyone],
            [pair for whole in wholes for pair in enumerate(self._split(whole))],
        )

    def _reduce(self, reductions, opts):
        """Each is this rank's result, and its part of each rank's."""
        combine = _REDUCTIONS["SUM" if opts is None else opts.reduceOp.op.name]

        def steps(communicator):
            for result, parts in reductions:
                stack = torch.empty(self.size(), result.numel(), dtype=result.dtype)
                _move(communicator, list(enumerate(parts)), list(enumerate(stack)))
                _write(result, _read(combine(stack).to(result.dtype)))

        return self._queue(self._everyone, steps, [result for result, _ in reductions])

    def _split(self, tensor, rows=None):
        return tensor.split(rows) if rows else tensor.view(-1).tensor_split(self.size())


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
