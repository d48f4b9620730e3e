"""Starting Horovod in a worker, its ranks, and its process sets."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import torch

from gradring._worker.rank import current_rank
from gradring.horovod._group import Group
from gradring.horovod._negotiation import Call, wait_for_all


class ProcessSet:
    """Some of the ranks. Pass it to `init` or `add_process_set` on all ranks, then to calls."""

    def __init__(self, ranks: Iterable[int]) -> None:
        self.ranks = sorted(map(operator.index, ranks))
        self.process_set_id: int | None = None

    def size(self) -> int | None:
        return None if self.process_set_id is None else len(self.ranks)

    def rank(self) -> int | None:
        """This rank's place in the set, or -1 if it is no member."""
        if self.process_set_id is None:
            return None
        return self.ranks.index(rank()) if self.included() else -1

    def included(self) -> bool:
        return rank() in self.ranks

    def __repr__(self) -> str:
        return f"ProcessSet(process_set_id={self.process_set_id}, ranks={self.ranks})"

    def __reduce_ex__(self, protocol: Any) -> Any:
        # A function that names it is sent to the workers, where it must be theirs and no copy.
        if self is global_process_set:
            return "global_process_set"
        return super().__reduce_ex__(protocol)


global_process_set = ProcessSet([])
global_process_set.process_set_id = 0


@dataclass
class _Session:
    world: Group
    local_rank: int
    local_size: int
    cross_ranks: list[int]
    homogeneous: bool
    # By id. The group is None where this rank is no member.
    sets: dict[int, tuple[ProcessSet, Group | None]] = field(default_factory=dict)
    next_id: int = 1


_session: _Session | None = None


def init(comm: Any = None, process_sets: Iterable[ProcessSet] | str | None = None) -> None:
    """Starts Horovod in a worker. Every rank calls it; a second call does nothing."""
    global _session
    if _session is not None:
        return
    if comm is not None:
        raise ValueError("Cannot start Horovod on some of the ranks: use process_sets, not comm")
    worker = current_rank()
    own = worker.comm
    # A rank sees only its own GPU, so set_device(local_rank()) needs a 0.
    local = (0, 1) if worker.has_gpu else (own.local_rank, own.local_size)
    everywhere = own.all_gather_object(local)
    global_process_set.ranks = list(range(own.size))
    world = Group(own, global_process_set.ranks, worker.timeout)
    _session = _Session(
        world,
        *local,
        cross_ranks=[rank for rank, other in enumerate(everywhere) if other[0] == local[0]],
        homogeneous=all(other[1] == local[1] for other in everywhere),
    )
    worker.on_return(shutdown)
    # Horovod's "dynamic" allows later sets, as is always so here.
    if process_sets is not None and not isinstance(process_sets, str):
        for process_set in process_sets:
            if process_set is not global_process_set:
                add_process_set(process_set)


def shutdown() -> None:
    """Waits for the calls under way. It happens by itself when the function returns."""
    global _session
    wait_for_all()
    if _session is not None:
        for process_set, _ in _session.sets.values():
            process_set.process_set_id = None
    _session = None


def is_initialized() -> bool:
    return _session is not None


def rank() -> int:
    return _started().world.comm.rank


def size() -> int:
    return _started().world.comm.size


def local_rank() -> int:
    """The rank on its host. With a GPU it is 0, the number of the one GPU that the rank sees."""
    return _started().local_rank


def local_size() -> int:
    """The ranks on this host. With a GPU it is 1."""
    return _started().local_size


def cross_rank() -> int:
    """The place among the ranks that have the same local rank."""
    return _started().cross_ranks.index(rank())


def cross_size() -> int:
    return len(_started().cross_ranks)


def is_homogeneous() -> bool:
    return _started().homogeneous


def cuda_built() -> bool:
    return bool(torch.backends.cuda.is_built())


def nccl_built() -> bool:
    return bool(torch.distributed.is_available() and torch.distributed.is_nccl_available())


def unused_library() -> bool:
    """Gradring uses no MPI, Gloo, oneCCL, DDL or ROCm."""
    return False


def add_process_set(process_set: ProcessSet | Iterable[int]) -> ProcessSet:
    """Every rank calls it, member or not."""
    session = _started()
    added = process_set if isinstance(process_set, ProcessSet) else ProcessSet(process_set)
    ranks = list(added.ranks)
    if not ranks or len(set(ranks)) < len(ranks) or ranks[0] < 0 or ranks[-1] >= size():
        raise ValueError(
            f"Cannot add a process set of {ranks}: it needs distinct ranks from 0 to {size() - 1}"
        )
    if len(ranks) == size() or any(ranks == other.ranks for other, _ in session.sets.values()):
        raise ValueError(f"Cannot add a process set of {ranks}: there is one already")

    def make() -> Group | None:
        if not added.included():
            return None
        return Group(session.world.comm._subgroup(ranks), ranks, current_rank().timeout)

    group = session.world.negotiator.complete(Call("add_process_set", None, ranks), make)
    added.process_set_id = session.next_id
    session.sets[session.next_id] = (added, group)
    session.next_id += 1
    return added


def remove_process_set(process_set: ProcessSet) -> bool:
    """Returns whether there was such a set. The global one stays."""
    if process_set.process_set_id not in _started().sets:
        return False
    del _started().sets[process_set.process_set_id]
    process_set.process_set_id = None
    return True


def group_of(process_set: ProcessSet) -> Group:
    session = _started()
    if process_set.process_set_id == 0:
        return session.world
    if process_set.process_set_id not in session.sets:
        raise ValueError(f"Cannot use {process_set}: pass it to init or add_process_set first")
    group = session.sets[process_set.process_set_id][1]
    if group is None:
        raise ValueError(f"Cannot use {process_set} on rank {rank()}, which is no member")
    return group


def _started() -> _Session:
    if _session is None:
        raise ValueError("Horovod has not been initialized: call hvd.init() in the worker")
    return _session
