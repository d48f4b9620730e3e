"""Wraps the functions of `torch.distributed` that would go wrong in a rank without a word."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

import torch.distributed as dist
from torch.distributed import distributed_c10d

from gradring._worker.rank import current_rank, in_a_run
from gradring.torch._distributed.group import NAME, ProcessGroupGradring


def apply() -> None:
    for name, wrapper in ("batch_isend_irecv", _grouped), ("new_subgroups", _refusing_no_shards):
        wrapped = wrapper(getattr(distributed_c10d, name))
        setattr(distributed_c10d, name, wrapped)
        setattr(dist, name, wrapped)
    c10d: Any = distributed_c10d
    c10d._new_process_group_helper = _refusing_plaintext(c10d._new_process_group_helper)


def _refusing_plaintext(original: Callable[..., Any]) -> Callable[..., Any]:
    """Every process group is made here. Only Gradring's own encrypts its links."""

    @functools.wraps(original)
    def new_group(size: Any, rank: Any, ranks: Any, backend: str, *args: Any, **kwargs: Any) -> Any:
        names = {part.rpartition(":")[2] for part in str(backend).split(",")}
        if in_a_run() and size > 1 and names != {NAME}:
            current_rank().refuse_plaintext(f"PyTorch's backend {backend}")
        return original(size, rank, ranks, backend, *args, **kwargs)

    return new_group


def _grouped(original: Callable[..., Any]) -> Callable[..., Any]:
    """Some releases group the calls only on PyTorch's own class of process group.

    Alone, each send waits for a receive that is queued behind the peer's own send.
    """

    @functools.wraps(original)
    def batch_isend_irecv(p2p_op_list: list[dist.P2POp]) -> Any:
        distributed_c10d._check_p2p_op_list(p2p_op_list)
        group, tensor = p2p_op_list[0].group or dist.group.WORLD, p2p_op_list[0].tensor
        if not (isinstance(group, ProcessGroupGradring) and tensor.is_cuda):
            return original(p2p_op_list)
        with distributed_c10d._coalescing_manager(group, tensor.device, async_ops=True) as batch:
            for call in p2p_op_list:
                call.op(call.tensor, call.peer, call.group, call.tag)
        return batch.works

    return batch_isend_irecv


def _refusing_no_shards(original: Callable[..., Any]) -> Callable[..., Any]:
    """Without a mesh, FSDP's hybrid strategies shard over as many ranks as one process has GPUs."""

    @functools.wraps(original)
    def new_subgroups(group_size: int | None = None, *args: Any, **kwargs: Any) -> Any:
        caller = sys._getframe(1).f_globals.get("__name__", "")
        if group_size == 1 and caller.startswith("torch.distributed.fsdp") and in_a_run():
            _refuse_hybrid_sharding()
        return original(group_size, *args, **kwargs)

    return new_subgroups


def _refuse_hybrid_sharding() -> None:
    comm = current_rank().comm
    if comm.size > 1:
        raise ValueError(
            f"Cannot use FSDP's hybrid sharding without a mesh on rank {comm.rank}: FSDP counts the"
            " GPUs that a process sees, and a rank sees only its own, so nothing would be sharded."
            " Give it device_mesh=init_device_mesh('cuda', (replicas, shards)), or a pair of groups"
            " as process_group. This host has comm.local_size ="
            f" {comm.local_size} of the {comm.size} ranks"
        )
