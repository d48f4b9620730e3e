"""PyTorch's collectives on CPU tensors, made of a communicator's calls. All of them block."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import torch
from torch import Tensor

from gradring._worker.comm import Communicator

_BITWISE = {"band": torch.bitwise_and, "bor": torch.bitwise_or, "bxor": torch.bitwise_xor}


def all_reduce(comm: Communicator, tensor: Tensor, op: str) -> None:
    if tensor.is_sparse:
        _sum_sparse(comm, tensor, op)
    elif op in _BITWISE:
        _copy(functools.reduce(_BITWISE[op], _stack_ranks(comm, tensor)), tensor)
    else:
        comm.all_reduce(tensor, op)


def all_reduce_coalesced(comm: Communicator, tensors: Sequence[Tensor], op: str) -> None:
    flat = _concatenate(tensors)
    all_reduce(comm, flat, op)
    for part, tensor in zip(flat.split([tensor.numel() for tensor in tensors]), tensors):
        _copy(part, tensor)


def reduce(comm: Communicator, tensor: Tensor, op: str, root: int) -> None:
    if op in _BITWISE:
        all_reduce(comm, tensor if comm.rank == root else tensor.clone(), op)
    else:
        comm.reduce(tensor, op, root)


def all_gather(comm: Communicator, parts: Sequence[Tensor], mine: Tensor) -> None:
    if _are_even(parts):
        for received, part in zip(_stack_ranks(comm, mine), parts):
            _copy(received, part)
    else:
        comm._move_parts("all_gather", [mine], parts)


def reduce_scatter_single(comm: Communicator, mine: Tensor, whole: Tensor, op: str) -> None:
    if op in _BITWISE:
        reduce_scatter(comm, mine, whole.reshape(comm.size, -1).unbind(), op)
    else:
        comm.reduce_scatter(whole, mine, op)


def reduce_scatter(comm: Communicator, mine: Tensor, parts: Sequence[Tensor], op: str) -> None:
    whole = _concatenate(parts)
    if _are_even(parts) and op not in _BITWISE:
        comm.reduce_scatter(whole, mine, op)
    else:
        all_reduce(comm, whole, op)
        _copy(whole.split([part.numel() for part in parts])[comm.rank], mine)


def gather(comm: Communicator, parts: Sequence[Tensor], mine: Tensor, root: int) -> None:
    if comm.rank != root:
        comm.send(mine, root)
        return
    _copy(mine, parts[root])
    for peer, part in enumerate(parts):
        if peer != root:
            comm.receive(part, peer)


def scatter(comm: Communicator, mine: Tensor, parts: Sequence[Tensor], root: int) -> None:
    if comm.rank != root:
        comm.receive(mine, root)
        return
    for peer, part in enumerate(parts):
        if peer != root:
            comm.send(part, peer)
    _copy(parts[root], mine)


def all_to_all(comm: Communicator, received: Sequence[Tensor], sent: Sequence[Tensor]) -> None:
    comm._move_parts("all_to_all", sent, received)


def _sum_sparse(comm: Communicator, tensor: Tensor, op: str) -> None:
    if op != "sum":
        raise ValueError(f"Cannot all_reduce a sparse tensor with {op}: only SUM is defined")
    with torch.no_grad():
        mine = tensor.coalesce()
        indices, values = mine.indices().t(), mine.values()
        counts = _stack_ranks(comm, torch.tensor([len(values)])).flatten().tolist()
        total = torch.sparse_coo_tensor(
            _gather_rows(comm, indices, counts).t(),
            _gather_rows(comm, values, counts),
            tensor.shape,
            check_invariants=True,  # The ranks may differ in their shapes.
        )
        tensor.copy_(total.coalesce())


def _gather_rows(comm: Communicator, mine: Tensor, counts: list[int]) -> Tensor:
    whole = mine.new_empty((sum(counts), *mine.shape[1:]))
    all_gather(comm, whole.split(counts), mine)
    return whole


def _stack_ranks(comm: Communicator, mine: Tensor) -> Tensor:
    whole = mine.new_empty((comm.size, *mine.shape))
    comm.all_gather(mine, whole)
    return whole


def _are_even(parts: Sequence[Tensor]) -> bool:
    return len({part.numel() for part in parts}) == 1


def _concatenate(tensors: Sequence[Tensor]) -> Tensor:
    return torch.cat([tensor.detach().reshape(-1) for tensor in tensors])


def _copy(source: Tensor, target: Tensor) -> None:
    # This mode, which belongs to a thread, may write to parameters and to inference tensors.
    with torch.inference_mode():
        target.copy_(source.reshape(target.shape))
