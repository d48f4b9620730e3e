"""Says what the ranks must agree on in each call that NCCL has, in the host's words."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from gradring.torch._distributed.call_log import Call, CallLog


class Signatures:
    """One group's. The methods have the names and the arguments of a process group's.

    The group's collectives form one series. NCCL matches transfers by their order between two
    ranks, so there each direction of each pair has its own.
    """

    def __init__(self, log: CallLog, name: str, world_ranks: list[int], rank: int) -> None:
        self._log = log
        self._group = name, world_ranks
        self._world_ranks = world_ranks
        self._rank = rank
        # PyTorch's default group has this name.
        self._title = " on the GPU" if name == "0" else f" of group {name} on the GPU"
        self._pairs: dict[tuple[str, int, int], int] = {}
        self.series = log.new_series(name, world_ranks, self._title)

    def allreduce(self, tensors: Tensor | list[Tensor], opts: Any = None) -> list[Call]:
        return self.collective(f"allReduce({_sizes(tensors)}, {_op(opts)})")

    allreduce_coalesced = allreduce

    def broadcast(self, tensors: Tensor | list[Tensor], opts: Any = None) -> list[Call]:
        return self.collective(f"broadcast({_sizes(tensors)}, root {_root(opts)})")

    def reduce(self, tensors: list[Tensor], opts: Any = None) -> list[Call]:
        return self.collective(f"reduce({_sizes(tensors)}, {_op(opts)}, root {_root(opts)})")

    def allgather(self, outputs: list[list[Tensor]], inputs: Any, opts: Any = None) -> list[Call]:
        return self.collective(f"allGather({_parts(outputs[0])})")

    def all_gather_single(self, whole: Any, mine: Any, opts: Any = None) -> list[Call]:
        return self.collective(f"allGather({_sizes(mine)})")

    allgather_coalesced = all_gather_single_coalesced = all_gather_single

    def reduce_scatter(
        self, outputs: Any, inputs: list[list[Tensor]], opts: Any = None
    ) -> list[Call]:
        return self.collective(f"reduceScatter({_parts(inputs[0])}, {_op(opts)})")

    def reduce_scatter_single(self, mine: Any, whole: Any, opts: Any = None) -> list[Call]:
        return self.collective(f"reduceScatter({_sizes(mine)}, {_op(opts)})")

    reduce_scatter_single_coalesced = reduce_scatter_single

    def gather(self, outputs: Any, mine: Any, opts: Any = None) -> list[Call]:
        return self.collective(f"gather({_sizes(mine)}, root {_root(opts)})")

    gather_single = gather

    def scatter(self, mine: list[Tensor], inputs: Any, opts: Any = None) -> list[Call]:
        return self.collective(f"scatter({_sizes(mine)}, root {_root(opts)})")

    def alltoall(self, received: list[Tensor], sent: list[Tensor], opts: Any = None) -> list[Call]:
        return self._exchange([_bytes(part) for part in received], [_bytes(part) for part in sent])

    def all_to_all_single(
        self,
        received: Tensor,
        sent: Tensor,
        received_rows: list[int],
        sent_rows: list[int],
        opts: Any = None,
    ) -> list[Call]:
        if received_rows or sent_rows:
            return self._exchange(
                self._split(received, received_rows), self._split(sent, sent_rows)
            )
        count = sent.numel() // len(self._world_ranks)
        return self.collective(f"allToAll({count} x {_type(sent.dtype)})")

    def send(self, tensors: list[Tensor], to: int, tag: int = 0) -> list[Call]:
        return [self._half("transfer", "send", to, _bytes(tensors[0]))]

    def recv(self, tensors: list[Tensor], source: int, tag: int = 0) -> list[Call]:
        return [self._half("transfer", "receive", source, _bytes(tensors[0]))]

    def collective(self, text: str) -> list[Call]:
        return [Call(self.series, text)]

    def local(self, text: str) -> list[Call]:
        """A step that has nothing to compare, and still needs a deadline."""
        return [Call(self._pair("local", self._rank, self._rank), text)]

    def _exchange(self, received: list[int], sent: list[int]) -> list[Call]:
        """No rank knows all the parts' sizes, so each part is compared with its other end."""
        calls = self.collective("allToAll(parts of any size)")
        for peer, incoming, outgoing in zip(range(len(self._world_ranks)), received, sent):
            if peer != self._rank:
                calls.append(self._half("allToAll", "send", peer, outgoing))
                calls.append(self._half("allToAll", "receive", peer, incoming))
        return calls

    def _split(self, tensor: Tensor, rows: list[int]) -> list[int]:
        """Each rank's bytes. No `rows` means equal parts."""
        size = len(self._world_ranks)
        row = tensor.shape[1:].numel() * tensor.element_size()
        return [row * count for count in rows] or [_bytes(tensor) // size] * size

    def _half(self, kind: str, verb: str, peer: int, size: int) -> Call:
        if not 0 <= peer < len(self._world_ranks):
            raise ValueError(
                f"Cannot {verb} on rank {self._rank}: {peer} is no rank of its group of"
                f" {len(self._world_ranks)}"
            )
        ends = (self._rank, peer) if verb == "send" else (peer, self._rank)
        return Call(self._pair(kind, *ends), f"{verb}({size} bytes, peer {peer})", str(size))

    def _pair(self, kind: str, sender: int, receiver: int) -> int:
        key = kind, sender, receiver
        if key not in self._pairs:
            members = [self._world_ranks[rank] for rank in sorted({sender, receiver})]
            title = f" in an allToAll{self._title}" if kind == "allToAll" else self._title
            self._pairs[key] = self._log.new_series((self._group, key), members, title)
        return self._pairs[key]


def _sizes(tensors: Tensor | Sequence[Tensor]) -> str:
    if isinstance(tensors, Tensor):
        tensors = [tensors]
    return ", ".join([f"{tensor.numel()} x {_type(tensor.dtype)}" for tensor in tensors])


def _parts(parts: list[Tensor]) -> str:
    """NCCL takes even parts as it takes one tensor that holds them all."""
    return _sizes(parts[:1] if len({part.numel() for part in parts}) == 1 else parts)


def _bytes(tensor: Tensor) -> int:
    return int(tensor.numel() * tensor.element_size())


def _root(opts: Any) -> int:
    return 0 if opts is None else int(getattr(opts, "rootRank", opts))


def _op(opts: Any) -> str:
    """A process group also takes the reduction itself in place of the options."""
    op = getattr(opts, "reduceOp", opts)
    return "SUM" if op is None else _op_name(getattr(op, "op", op))


@functools.cache
def _op_name(op: Any) -> str:
    return "AVERAGE" if op.name == "AVG" else str(op.name)


@functools.cache
def _type(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.").upper()
