"""Moves contiguous tensors: the CPU's through Gradring, and a GPU's through PyTorch's NCCL."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch
import torch.distributed as dist

if TYPE_CHECKING:
    from gradring._worker.comm import Communicator


class HostTransport:
    def __init__(self, comm: Communicator) -> None:
        self._comm = comm

    def all_reduce(self, tensor: torch.Tensor, op: str) -> None:
        self._comm.all_reduce(tensor, op)

    def reduce_scatter(self, whole: torch.Tensor, part: torch.Tensor, op: str) -> None:
        self._comm.reduce_scatter(whole, part, op)

    def broadcast(self, tensor: torch.Tensor, root: int) -> None:
        self._comm.broadcast(tensor, root)

    def all_gather(self, part: torch.Tensor, whole: torch.Tensor) -> None:
        self._comm.all_gather(part, whole)

    def all_to_all(
        self, send: torch.Tensor, receive: torch.Tensor, splits: list[list[int]]
    ) -> None:
        """`splits[i][j]` rows go from rank i to rank j."""
        comm, rank = self._comm, self._comm.rank
        if len({count for counts in splits for count in counts}) == 1:
            comm.all_to_all(send, receive)
            return
        incoming = receive.split([counts[rank] for counts in splits])
        comm._move_parts("all_to_all", send.split(splits[rank]), incoming)


class NcclTransport:
    """Each call makes the current stream wait for its result."""

    def __init__(self, group: Any) -> None:
        self._group = group

    def all_reduce(self, tensor: torch.Tensor, op: str) -> None:
        self._group.allreduce([tensor], _with_op(dist.AllreduceOptions(), op)).wait()

    def reduce_scatter(self, whole: torch.Tensor, part: torch.Tensor, op: str) -> None:
        parts = list(whole.view(self._group.size(), *part.shape))
        options = _with_op(dist.ReduceScatterOptions(), op)
        self._group.reduce_scatter([part], [parts], options).wait()

    def broadcast(self, tensor: torch.Tensor, root: int) -> None:
        options = dist.BroadcastOptions()
        options.rootRank = root
        self._group.broadcast([_bytes(tensor)], options).wait()

    def all_gather(self, part: torch.Tensor, whole: torch.Tensor) -> None:
        parts = list(_bytes(whole).view(self._group.size(), part.numel() * part.element_size()))
        self._group.allgather([parts], [_bytes(part)]).wait()

    def all_to_all(
        self, send: torch.Tensor, receive: torch.Tensor, splits: list[list[int]]
    ) -> None:
        rank = self._group.rank()
        row = send.shape[1:].numel() * send.element_size()
        self._group.alltoall_base(
            _bytes(receive),
            _bytes(send),
            [row * counts[rank] for counts in splits],
            [row * count for count in splits[rank]],
            dist.AllToAllOptions(),
        ).wait()


def _with_op(options: Any, op: str) -> Any:
    options.reduceOp = getattr(dist.ReduceOp, "AVG" if op == "average" else op.upper())
    return options


def _bytes(tensor: torch.Tensor) -> torch.Tensor:
    """NCCL lacks some types, such as int16, which makes no difference to a call that only moves."""
    return tensor.as_strided([tensor.numel()], [1]).view(torch.uint8)
