"""The process group: checks PyTorch's arguments, and decides where and when a call runs."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from gradring._worker.comm import Communicator
from gradring._worker.rank import current_rank
from gradring.torch._distributed import buckets, collectives, monitored_barrier
from gradring.torch._distributed.call_log import call_log
from gradring.torch._distributed.eager import never_compiled
from gradring.torch._distributed.messages import Channel, mailbox, shared_key
from gradring.torch._distributed.nccl import NcclGroup
from gradring.torch._distributed.work import Work

NAME = "gradring"

_OPS = {
    dist.ReduceOp.SUM: "sum",
    dist.ReduceOp.AVG: "average",
    dist.ReduceOp.MIN: "min",
    dist.ReduceOp.MAX: "max",
    dist.ReduceOp.PRODUCT: "product",
    dist.ReduceOp.BAND: "band",
    dist.ReduceOp.BOR: "bor",
    dist.ReduceOp.BXOR: "bxor",
}


class _ThreadState(threading.local):
    is_communicating = False


_thread = _ThreadState()


@never_compiled
class ProcessGroupGradring(dist.ProcessGroup):
    """CPU tensors go through the communicator, and CUDA tensors through NCCL.

    PyTorch fixes the methods' names and arguments. `opts` is one of its option classes.
    """

    def __init__(
        self,
        comm: Communicator,
        world_ranks: list[int],
        name: str,
        store: dist.Store,
        timeout: timedelta,
    ) -> None:
        super().__init__(comm.rank, comm.size)
        self._comm = comm
        self._name = name
        self._description = ""
        self._store = store
        self._timeout = timeout
        self._world_ranks = world_ranks
        self._nccl: NcclGroup | None = None
        # Opened now, since later that could wait for a collective which waits for a send.
        self._mailbox = mailbox()
        call_log()
        key = shared_key(name, world_ranks)
        self._channel = Channel(key, world_ranks, min(timeout, self._mailbox.timeout))

    def allreduce(self, tensors: Any, opts: Any = None, *, op: Any = None) -> dist.Work:
        if isinstance(tensors, Tensor):
            tensors = [tensors]
        if not isinstance(opts, dist.AllreduceOptions):
            opts = _with_op(dist.AllreduceOptions(), op if opts is None else opts)
        tensor = _only(tensors)
        if tensor.is_cuda:
            return self._on_gpu("allreduce", tensors, opts)
        if getattr(opts, "asyncOp", True):
            buckets.share_if_bucket(self._comm, tensor, sys._getframe().f_back)
        return self._run("all_reduce", opts, tensors, collectives.all_reduce, tensor, _op(opts))

    def allreduce_coalesced(self, tensors: list[Tensor], opts: Any = None) -> dist.Work:
        _check_types("all_reduce_coalesced", tensors)
        if tensors[0].is_cuda:
            return self._on_gpu("allreduce_coalesced", tensors, opts)
        call = collectives.all_reduce_coalesced
        return self._run("all_reduce", opts, tensors, call, tensors, _op(opts))

    def broadcast(self, tensors: Any, opts: Any = None) -> dist.Work:
        if isinstance(tensors, Tensor):
            tensors, root, opts = [tensors], opts, dist.BroadcastOptions()
            opts.rootRank = root
        tensor = _only(tensors)
        if tensor.is_cuda:
            return self._on_gpu("broadcast", tensors, opts)
        call = Communicator.broadcast
        return self._run("broadcast", opts, tensors, call, tensor, self._root(opts))

    def reduce(self, tensors: list[Tensor], opts: Any = None) -> dist.Work:
        tensor = _only(tensors)
        if tensor.is_cuda:
            return self._on_gpu("reduce", tensors, opts)
        call = collectives.reduce
        return self._run("reduce", opts, tensors, call, tensor, _op(opts), self._root(opts))

    def allgather(
        self, outputs: list[list[Tensor]], inputs: list[Tensor], opts: Any = None
    ) -> dist.Work:
        mine = _only(inputs)
        if mine.is_cuda:
            return self._on_gpu("allgather", outputs, inputs, opts)
        parts = self._parts("all_gather", _only(outputs), mine)
        return self._run("all_gather", opts, parts, collectives.all_gather, parts, mine)

    def allgather_coalesced(
        self, outputs: list[list[Tensor]], inputs: list[Tensor], opts: Any = None
    ) -> dist.Work:
        if inputs[0].is_cuda:
            return self._on_gpu("allgather_coalesced", outputs, inputs, opts)
        if any(len(of_rank) != len(inputs) for of_rank in outputs):
            raise ValueError(
                "Cannot all_gather_coalesced: each rank needs one output for each input"
            )
        calls = [
            (self._parts("all_gather_coalesced", [of_rank[i] for of_rank in outputs], mine), mine)
            for i, mine in enumerate(inputs)
        ]
        results = [part for of_rank in outputs for part in of_rank]
        return self._run("all_gather", opts, results, _each, collectives.all_gather, calls)

    def all_gather_single(self, whole: Tensor, mine: Tensor, opts: Any = None) -> dist.Work:
        if mine.is_cuda:
            return self._on_gpu("all_gather_single", whole, mine, opts)
        return self._run("all_gather", opts, [whole], Communicator.all_gather, mine, whole)

    def all_gather_single_coalesced(
        self, wholes: list[Tensor], inputs: list[Tensor], opts: Any = None
    ) -> dist.Work:
        if inputs[0].is_cuda:
            return self._on_gpu("all_gather_single_coalesced", wholes, inputs, opts)
        calls = list(zip(inputs, wholes))
        return self._run("all_gather", opts, wholes, _each, Communicator.all_gather, calls)

    def reduce_scatter(
        self, outputs: list[Tensor], inputs: list[list[Tensor]], opts: Any = None
    ) -> dist.Work:
        mine = _only(outputs)
        if mine.is_cuda:
            return self._on_gpu("reduce_scatter", outputs, inputs, opts)
        parts = self._parts("reduce_scatter", _only(inputs), mine)
        call = collectives.reduce_scatter
        return self._run("reduce_scatter", opts, outputs, call, mine, parts, _op(opts))

    def reduce_scatter_single(self, mine: Tensor, whole: Tensor, opts: Any = None) -> dist.Work:
        if mine.is_cuda:
            return self._on_gpu("reduce_scatter_single", mine, whole, opts)
        call = collectives.reduce_scatter_single
        return self._run("reduce_scatter", opts, [mine], call, mine, whole, _op(opts))

    def reduce_scatter_single_coalesced(
        self, outputs: list[Tensor], wholes: list[Tensor], opts: Any = None
    ) -> dist.Work:
        if outputs[0].is_cuda:
            return self._on_gpu("reduce_scatter_single_coalesced", outputs, wholes, opts)
        calls = [(mine, whole, _op(opts)) for mine, whole in zip(outputs, wholes)]
        call = collectives.reduce_scatter_single
        return self._run("reduce_scatter", opts, outputs, _each, call, calls)

    def gather(
        self, outputs: list[list[Tensor]], inputs: list[Tensor], opts: Any = None
    ) -> dist.Work:
        mine, root = _only(inputs), self._root(opts)
        if mine.is_cuda:
            return self._on_gpu("gather", outputs, inputs, opts)
        parts = self._parts("gather", _only(outputs), mine) if root == self._comm.rank else []
        return self._run("gather", opts, parts, collectives.gather, parts, mine, root)

    def gather_single(self, whole: Tensor, mine: Tensor, opts: Any = None) -> dist.Work:
        if mine.is_cuda:
            return self._on_gpu("gather_single", whole, mine, opts)
        is_root = self._root(opts) == self._comm.rank
        return self.gather([self._split(whole.view(-1), [])] if is_root else [], [mine], opts)

    def scatter(
        self, outputs: list[Tensor], inputs: list[list[Tensor]], opts: Any = None
    ) -> dist.Work:
        mine, root = _only(outputs), self._root(opts)
        if mine.is_cuda:
            return self._on_gpu("scatter", outputs, inputs, opts)
        parts = self._parts("scatter", _only(inputs), mine) if root == self._comm.rank else []
        return self._run("scatter", opts, outputs, collectives.scatter, mine, parts, root)

    def alltoall(self, received: list[Tensor], sent: list[Tensor], opts: Any = None) -> dist.Work:
        if sent[0].is_cuda:
            return self._on_gpu("alltoall", received, sent, opts)
        self._parts("all_to_all", sent)
        self._parts("all_to_all", received, sent[self._comm.rank])
        return self._run("all_to_all", opts, received, collectives.all_to_all, received, sent)

    def all_to_all_single(
        self,
        received: Tensor,
        sent: Tensor,
        received_rows: list[int],
        sent_rows: list[int],
        opts: Any = None,
    ) -> dist.Work:
        if sent.is_cuda:
            return self._on_gpu("all_to_all_single", received, sent, received_rows, sent_rows, opts)
        if not received_rows and not sent_rows:
            return self._run(
                "all_to_all", opts, [received], Communicator.all_to_all, sent, received
            )
        outgoing = self._split(sent, sent_rows)
        incoming = self._split(received, received_rows)
        self._parts("all_to_all_single", incoming, outgoing[self._comm.rank])
        call = collectives.all_to_all
        return self._run("all_to_all", opts, [received], call, incoming, outgoing)

    # Their names in earlier versions.
    _allgather_base = all_gather_single
    allgather_into_tensor_coalesced = all_gather_single_coalesced
    _reduce_scatter_base = reduce_scatter_single
    reduce_scatter_tensor_coalesced = reduce_scatter_single_coalesced
    alltoall_base = all_to_all_single

    def barrier(self, opts: Any = None) -> dist.Work:
        """As NCCL's does, it also waits for the current stream and the group's collectives."""
        if self._nccl is not None and self._nccl.has_collectives:
            wait_for_gpu = self._nccl.queue_barrier()
        elif torch.cuda.is_initialized():
            wait_for_gpu = torch.cuda.current_stream().record_event().synchronize
        else:
            return self._run("barrier", opts, [], Communicator.barrier)

        def after_gpu(comm: Communicator) -> None:
            wait_for_gpu()
            comm.barrier()

        return self._run("barrier", opts, [], after_gpu)

    def monitored_barrier(self, timeout: timedelta, wait_all_ranks: bool = False) -> None:
        """Rank 0 names every rank that is missing, so `wait_all_ranks` changes nothing."""
        monitored_barrier.run(self._mailbox, self._channel, self._comm.rank, timeout)

    def send(self, tensors: list[Tensor], to: int, tag: int = 0) -> dist.Work:
        if _only(tensors).is_cuda:
            return self._on_gpu("send", tensors, to, tag)
        return self._mailbox.send(self._channel, tensors[0], to, tag)

    def recv(self, tensors: list[Tensor], source: int, tag: int = 0) -> dist.Work:
        if _only(tensors).is_cuda:
            return self._on_gpu("recv", tensors, source, tag)
        return self._mailbox.receive(self._channel, tensors[0], source, tag)

    def recv_anysource(self, tensors: list[Tensor], tag: int = 0) -> dist.Work:
        if _only(tensors).is_cuda:
            raise ValueError("Cannot receive a CUDA tensor from any source: NCCL needs the rank")
        return self._mailbox.receive(self._channel, tensors[0], None, tag)

    def _start_coalescing(self, device: torch.device) -> None:
        if device.type == "cuda":
            self._gpu_group().start_coalescing(device)

    def _end_coalescing(self, device: torch.device) -> dist.Work:
        if device.type == "cuda":
            return self._gpu_group().end_coalescing(device)
        # Calls run in order, so this one ends after those that were made in between.
        return self._run("coalesced", None, [], lambda comm: None)

    def getBackendName(self) -> str:
        return NAME

    def setGroupName(self, name: str) -> None:
        self._name = name

    def getGroupName(self) -> str:
        return self._name

    def setGroupDesc(self, description: str) -> None:
        self._description = description

    def getGroupDesc(self) -> str:
        return self._description

    group_name = property(getGroupName)
    group_desc = property(getGroupDesc)

    @property
    def _device_types(self) -> list[torch.device]:
        has_gpu = current_rank().has_gpu or self._nccl is not None
        return [torch.device("cpu"), torch.device("cuda")] if has_gpu else [torch.device("cpu")]

    def _get_backend(self, device: torch.device) -> object:
        if device.type != "cuda":
            return self
        # Some versions ask any group for it, and take this type of error for a no.
        if not torch.cuda.is_available():
            raise RuntimeError(f"Rank {self._comm.rank} has no backend for CUDA, as it sees no GPU")
        return self._gpu_group().backend

    def set_timeout(self, timeout: timedelta) -> None:
        self._timeout = timeout
        self._channel = self._channel._replace(timeout=min(timeout, self._mailbox.timeout))
        if self._nccl is not None:
            self._nccl.set_timeout(timeout)

    def shutdown(self) -> None:
        if self._nccl is not None:
            self._nccl.shutdown()

    def abort(self) -> None:
        if self._nccl is not None:
            self._nccl.abort()

    def _run(
        self, name: str, opts: Any, results: list[Tensor], call: Callable[..., None], *args: Any
    ) -> Work:
        """Runs `call(comm, *args)`: here if the caller waits for it, else in the background."""
        # A callback's calls are not queued: it may wait for them, and their order would vary.
        if not getattr(opts, "asyncOp", True) or _thread.is_communicating:
            call(self._comm, *args)
            return Work(name, results, finished=True)
        work = Work(name, results)
        work.retain()

        def steps() -> None:
            _thread.is_communicating = True
            try:
                call(self._comm, *args)
            except BaseException as error:
                work.finish(error)
            else:
                work.finish()

        self._comm._submit(steps)
        return work

    def _gpu_group(self) -> NcclGroup:
        if self._nccl is None:
            self._nccl = NcclGroup(self._store, self._name, self._world_ranks, self._timeout)
        return self._nccl

    def _on_gpu(self, method: str, *args: Any) -> dist.Work:
        return self._gpu_group().call(method, *args)

    def _root(self, opts: Any) -> int:
        root: int = 0 if opts is None else opts.rootRank
        if not 0 <= root < self._comm.size:
            raise ValueError(f"Cannot take {root} as the root of a group of {self._comm.size}")
        return root

    def _parts(self, name: str, parts: list[Tensor], mine: Tensor | None = None) -> list[Tensor]:
        """Checks a list of one tensor for each rank, in which this rank's is like `mine`."""
        if len(parts) != self._comm.size:
            raise ValueError(f"Cannot {name} {len(parts)} tensors in a group of {self._comm.size}")
        own = parts[self._comm.rank]
        _check_types(name, parts if mine is None else [*parts, mine])
        if mine is not None and own.numel() != mine.numel():
            raise ValueError(
                f"Cannot {name} on rank {self._comm.rank}: its own part has {own.numel()} elements"
                f" on one side and {mine.numel()} on the other"
            )
        return parts

    def _split(self, tensor: Tensor, rows: list[int]) -> list[Tensor]:
        """One part for each rank. No `rows` means equal parts."""
        size = self._comm.size
        rows = rows or [len(tensor) // size] * size
        if len(rows) != size or sum(rows) != len(tensor):
            raise ValueError(f"Cannot split {len(tensor)} rows among {size} ranks as {rows}")
        return list(tensor.detach().split(rows))


def _only(items: Sequence[Any]) -> Any:
    if len(items) != 1:
        raise ValueError(f"The backend {NAME} takes one tensor for each rank, not {len(items)}")
    return items[0]


def _check_types(name: str, tensors: Sequence[Tensor]) -> None:
    kinds = {(tensor.dtype, tensor.device.type, tensor.layout) for tensor in tensors}
    if len(kinds) != 1:
        raise ValueError(f"Cannot {name} tensors of different kinds: {sorted(map(str, kinds))}")


def _with_op(opts: Any, op: Any) -> Any:
    if op is not None:
        opts.reduceOp = op
    return opts


def _op(opts: Any) -> str:
    if opts is None:
        return "sum"
    try:
        return _OPS[opts.reduceOp.op]
    except KeyError:
        raise ValueError(f"Cannot reduce CPU tensors with {opts.reduceOp.op}") from None


def _each(comm: Communicator, call: Callable[..., None], calls: Sequence[Sequence[Any]]) -> None:
    for args in calls:
        call(comm, *args)
