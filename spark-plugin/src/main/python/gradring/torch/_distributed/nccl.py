"""PyTorch's own NCCL, for CUDA tensors, under Gradring's checks and deadlines."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from gradring._errors import GradringError
from gradring._worker.comm import Communicator
from gradring._worker.rank import current_rank
from gradring.torch._distributed.call_log import call_log, confirm_series
from gradring.torch._distributed.signatures import Signatures
from gradring.torch._distributed.store import DriverStore

# Gradring's deadline comes this long before PyTorch's, since its error says more.
_HEAD_START = timedelta(seconds=3)

_EARLIER_NAMES = {
    "all_gather_single": "_allgather_base",
    "all_gather_single_coalesced": "allgather_into_tensor_coalesced",
    "reduce_scatter_single": "_reduce_scatter_base",
    "reduce_scatter_single_coalesced": "reduce_scatter_tensor_coalesced",
    "all_to_all_single": "alltoall_base",
}
_NEWEST_NAMES = {earlier: name for name, earlier in _EARLIER_NAMES.items()}
_COLLECTIVES = {
    *_EARLIER_NAMES,
    *("allreduce", "allreduce_coalesced", "broadcast", "reduce", "reduce_scatter", "alltoall"),
    *("allgather", "allgather_coalesced", "gather", "gather_single", "scatter"),
}
_TRANSFERS = {"send", "recv"}

_group_numbers = itertools.count(1)


@functools.cache
def nccl_group(comm: Communicator) -> NcclGroup:
    """The NCCL group of these ranks. All of them make the first call together.

    It is not registered with `torch.distributed`, so call its own methods.
    """
    members = comm.all_gather_object((current_rank().comm.rank, next(_group_numbers)))
    leader, number = members[0]
    store = dist.PrefixStore(f"group{leader}-{number}", DriverStore())
    return NcclGroup(store, f"gradring-{number}", [rank for rank, _ in members])


class NcclGroup:
    """Has a process group's collectives and transfers, under the names of every version."""

    def __init__(
        self, store: dist.Store, name: str, world_ranks: list[int], timeout: timedelta | None = None
    ) -> None:
        """A local call: NCCL's ranks meet through the store when they first communicate."""
        world_rank = current_rank().comm.rank
        current_rank().refuse_plaintext("NCCL")
        if not dist.is_nccl_available():
            raise GradringError(
                f"Cannot communicate CUDA tensors on rank {world_rank}: PyTorch"
                f" {torch.__version__} was built without NCCL"
            )
        options = dist.ProcessGroupNCCL.Options()
        options._timeout = _deadline(timeout)
        if hasattr(options, "group_name"):
            options.group_name = name
        if hasattr(options, "global_ranks_in_group"):
            options.global_ranks_in_group = world_ranks
        rank, size = world_ranks.index(world_rank), len(world_ranks)
        backend = dist.ProcessGroupNCCL(dist.PrefixStore("cuda/", store), rank, size, options)
        self._group = group_around(backend, store, "nccl", "cuda")
        if hasattr(self._group, "_set_group_name"):
            self._group._set_group_name(name)
        self._log = call_log()
        self._signatures = Signatures(self._log, name, world_ranks, rank)
        self.backend = _Backend(backend, self._start)
        self.has_collectives = False

    def __getattr__(self, name: str) -> Any:
        method = _NEWEST_NAMES.get(name, name)
        if method in _COLLECTIVES or method in _TRANSFERS:
            return functools.partial(self.call, method)
        if name in ("rank", "size", "shutdown", "abort"):
            return getattr(self._group, name)
        raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")

    def call(self, method: str, *args: Any) -> dist.Work:
        """A last argument of None stands for the default options."""
        if args[-1] is None:
            args = args[:-1]
        group = self._group
        function = getattr(group, method, None) or getattr(group, _EARLIER_NAMES[method])
        work = self._log.launch(getattr(self._signatures, method)(*args), function, *args)
        if method in _COLLECTIVES:
            self.has_collectives = True
        return work

    def queue_barrier(self) -> Callable[[], None]:
        """Returns what waits for it, and until the collectives before it are known to match."""
        token = [torch.zeros(1, device="cuda")]
        calls = self._signatures.collective("barrier()")
        self._log.launch(calls, self._group.allreduce, token).wait()
        passed = torch.cuda.current_stream().record_event()

        def wait() -> None:
            confirm_series(self._signatures.series)
            passed.synchronize()

        return wait

    def start_coalescing(self, device: torch.device) -> None:
        self._group._start_coalescing(device)

    def end_coalescing(self, device: torch.device) -> dist.Work:
        """NCCL connects the peers of grouped calls here, and waits for them."""
        return self._log.launch(
            self._signatures.local("groupEnd()"), self._group._end_coalescing, device
        )

    def set_timeout(self, timeout: timedelta) -> None:
        self._group.set_timeout(_deadline(timeout))

    def _start(self, connect: Callable[[torch.device], None], device: torch.device) -> None:
        self._log.launch(self._signatures.collective("start()"), connect, device)


class _Backend:
    """NCCL's backend as `torch.distributed` gets it, which starts it if given a `device_id`."""

    def __init__(self, backend: dist._Backend, start: Callable[..., None]) -> None:
        self._backend = backend
        self._start = start

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._backend, name)
        is_start = name == "eager_connect_single_device"
        return functools.partial(self._start, found) if is_start else found


def group_around(
    backend: dist._Backend, store: dist.Store, name: str, device: str
) -> dist.ProcessGroup:
    """Only a process group has all the calls, under the same names in every version."""
    kind = getattr(dist.ProcessGroup.BackendType, name.upper())
    if hasattr(dist.ProcessGroup, "_set_default_backend"):
        group = dist.ProcessGroup(store, backend.rank(), backend.size())
        group._set_default_backend(kind)
    else:
        options = dist.ProcessGroup.Options(backend=name)
        group = dist.ProcessGroup(store, backend.rank(), backend.size(), options)
    group._register_backend(torch.device(device), kind, backend)
    return group


def _deadline(chosen: timedelta | None) -> timedelta:
    """For PyTorch's watchdog. A group's own timeout can shorten it, but its default does not."""
    deadline = timedelta(seconds=current_rank().timeout) + _HEAD_START
    if chosen is None or chosen == dist.constants.default_pg_timeout:
        return deadline
    return min(chosen, deadline)
