"""Checks a collective's arguments, and says how it runs once all ranks have made it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

from gradring.horovod._basics import ProcessSet, group_of
from gradring.horovod._group import Group, ReduceOp, Reduction, scale
from gradring.horovod._negotiation import Call, Handle


class Operation(NamedTuple):
    group: Group
    call: Call
    run: Callable[[], Any]

    def start(self) -> Handle:
        return self.group.negotiator.start(self.call, self.run)

    def complete(self) -> Any:
        return self.group.negotiator.complete(self.call, self.run)

    def single(self) -> Operation:
        """The form of a grouped operation that is given one tensor, and returns one."""
        return Operation(self.group, self.call, lambda: self.run()[0])


def allreduce(
    tensors: Sequence[torch.Tensor],
    name: str | None,
    op: ReduceOp,
    prescale: float,
    postscale: float,
    process_set: ProcessSet,
    *,
    in_place: bool,
) -> Operation:
    group = group_of(process_set)
    inputs = _detached("allreduce", tensors)
    if len(inputs) > 1 and len(kinds := _by_kind(inputs)) > 1:
        how = (name, op, prescale, postscale, process_set)
        return _joined(kinds, lambda some: allreduce(some, *how, in_place=in_place), tensors)
    reduction = _reduction("allreduce", inputs, op, prescale, postscale)
    direct = in_place and len(inputs) == 1 and inputs[0].is_contiguous()
    flat = inputs[0] if direct else torch.cat([tensor.reshape(-1) for tensor in inputs])

    def run() -> list[torch.Tensor]:
        group.reduce(flat, reduction)
        if direct:
            return list(tensors)
        parts = flat.split([tensor.numel() for tensor in inputs])
        # Autograd forbids changing a view that a function returned, so these hide that they are.
        results = [part.view(tensor.shape).data for part, tensor in zip(parts, inputs)]
        if not in_place:
            return results
        for tensor, result in zip(inputs, results):
            tensor.copy_(result)
        return list(tensors)

    return Operation(group, Call("allreduce", name, reduction), group.as_caller(flat.device, run))


def sparse_allreduce(
    tensor: torch.Tensor, name: str | None, op: ReduceOp, process_set: ProcessSet
) -> Operation:
    if op not in (ReduceOp.AVERAGE, ReduceOp.SUM):
        raise ValueError(f"Cannot reduce a sparse tensor with {op}: use Average or Sum")
    if not (isinstance(tensor, torch.Tensor) and tensor.is_sparse):
        raise TypeError("Cannot run sparse_allreduce_async: it needs a sparse COO tensor")
    group = group_of(process_set)
    tensor = tensor.detach()
    parts = [tensor._indices().t().contiguous(), tensor._values().contiguous()]

    def run() -> torch.Tensor:
        indices, values = _gather(group, parts)
        if op is ReduceOp.AVERAGE:
            scale(values, 1 / group.comm.size)
        return torch.sparse_coo_tensor(indices.t(), values, tensor.shape, check_invariants=False)

    details = f"the {op.value} of {_describe([tensor])} in {tensor.sparse_dim()} sparse dimensions"
    call = Call("sparse allreduce", name, details)
    return Operation(group, call, group.as_caller(tensor.device, run))


def allgather(
    tensors: Sequence[torch.Tensor], name: str | None, process_set: ProcessSet
) -> Operation:
    group = group_of(process_set)
    # Horovod gathers a scalar as one row.
    inputs = [torch.atleast_1d(tensor).contiguous() for tensor in _detached("allgather", tensors)]
    call = Call("allgather", name, f"rows of {_describe(inputs, first=1)}")
    return Operation(group, call, group.as_caller(inputs[0].device, lambda: _gather(group, inputs)))


def broadcast(
    tensors: Sequence[torch.Tensor],
    root_rank: int,
    name: str | None,
    process_set: ProcessSet,
    *,
    in_place: bool,
    labels: str = "",
) -> Operation:
    group = group_of(process_set)
    root = root_in(group, root_rank)
    inputs = _detached("broadcast", tensors)
    outputs = inputs if in_place else [tensor.clone() for tensor in inputs]

    def run() -> list[torch.Tensor]:
        for output in outputs:
            packed = output.contiguous()
            if packed.numel() > 0:
                group.transport(packed).broadcast(packed, root)
            if packed is not output:
                output.copy_(packed)
        return list(tensors) if in_place else outputs

    call = Call("broadcast", name, f"{_describe(inputs)} from rank {root_rank}{labels}")
    device = next((tensor for tensor in inputs if tensor.is_cuda), inputs[0]).device
    return Operation(group, call, group.as_caller(device, run))


def alltoall(
    tensor: torch.Tensor,
    splits: torch.Tensor | Sequence[int] | None,
    name: str | None,
    process_set: ProcessSet,
) -> Operation:
    group = group_of(process_set)
    rank, size = group.comm.rank, group.comm.size
    send = _with_rows("alltoall", [tensor])[0].contiguous()
    counts = [len(send) // size] * size if splits is None else torch.as_tensor(splits).tolist()
    if (
        not isinstance(counts, list)
        or len(counts) != size
        or not all(isinstance(count, int) and count >= 0 for count in counts)
        or sum(counts) != len(send)
    ):
        raise ValueError(
            f"Cannot run alltoall of {len(send)} rows with splits {splits}: it needs a number of"
            f" rows for each of {size} ranks, which add up to the tensor's"
        )
    splits_device = splits.device if isinstance(splits, torch.Tensor) else "cpu"

    def run() -> tuple[torch.Tensor, torch.Tensor]:
        everyone = group.gather_counts(counts)
        received = [sent[rank] for sent in everyone]
        receive = send.new_empty((sum(received), *send.shape[1:]))
        group.transport(send).all_to_all(send, receive, everyone)
        return receive, torch.tensor(received, dtype=torch.int32, device=splits_device)

    call = Call("alltoall", name, f"rows of {_describe([send], first=1)}")
    return Operation(group, call, group.as_caller(send.device, run))


def reducescatter(
    tensors: Sequence[torch.Tensor],
    name: str | None,
    op: ReduceOp,
    prescale: float,
    postscale: float,
    process_set: ProcessSet,
) -> Operation:
    if op is ReduceOp.ADASUM:
        raise ValueError("Cannot run reducescatter with Adasum: use allreduce")
    group = group_of(process_set)
    rank, size = group.comm.rank, group.comm.size
    inputs = _with_rows("reducescatter", tensors)
    if len(kinds := _by_kind(inputs)) > 1:
        how = (name, op, prescale, postscale, process_set)
        return _joined(kinds, lambda some: reducescatter(some, *how), tensors)
    reduction = _reduction("reducescatter", inputs, op, prescale, postscale)
    copies = [tensor.clone(memory_format=torch.contiguous_format) for tensor in inputs]

    def scatter(whole: torch.Tensor) -> torch.Tensor:
        if len(whole) % size or whole.numel() == 0:
            # The first ranks get a row more.
            group.reduce(whole, reduction)
            return whole.tensor_split(size)[rank].clone()
        part = whole.new_empty((len(whole) // size, *whole.shape[1:]))
        transport_op, factor = group.split_average(reduction)
        scale(whole, prescale)
        group.transport(whole).reduce_scatter(whole, part, transport_op)
        scale(part, factor)
        return part

    run = group.as_caller(inputs[0].device, lambda: [scatter(whole) for whole in copies])
    return Operation(group, Call("reducescatter", name, reduction), run)


def root_in(group: Group, root_rank: int) -> int:
    """Horovod names a root by its global rank, also in a process set."""
    if root_rank not in group.ranks:
        raise ValueError(f"Cannot broadcast from rank {root_rank!r}: it is not in {group.ranks}")
    return group.ranks.index(root_rank)


def check_op(op: object) -> None:
    if not isinstance(op, ReduceOp):
        raise ValueError(
            f"Cannot reduce with {op!r}: use Average, Sum, Adasum, Min, Max or Product"
        )


def _by_kind(tensors: list[torch.Tensor]) -> list[list[int]]:
    """The places of the tensors of each type and device."""
    places: dict[object, list[int]] = {}
    for place, tensor in enumerate(tensors):
        places.setdefault((tensor.dtype, tensor.device), []).append(place)
    return list(places.values())


def _joined(
    kinds: list[list[int]],
    make: Callable[[list[torch.Tensor]], Operation],
    tensors: Sequence[torch.Tensor],
) -> Operation:
    """One call that runs an operation for each kind of tensor."""
    parts = [make([tensors[place] for place in places]) for places in kinds]

    def run() -> list[torch.Tensor]:
        results: dict[int, torch.Tensor] = {}
        for places, part in zip(kinds, parts):
            results.update(zip(places, part.run()))
        return [results[place] for place in range(len(tensors))]

    first = parts[0].call
    details = [part.call.details for part in parts]
    return Operation(parts[0].group, Call(first.kind, first.name, details), run)


def _gather(group: Group, tensors: list[torch.Tensor]) -> list[torch.Tensor]:
    results = []
    for tensor, lengths in zip(tensors, zip(*group.gather_counts([len(t) for t in tensors]))):
        longest, row = max(lengths), tensor.shape[1:]
        if len(tensor) < longest:
            tensor = torch.cat([tensor, tensor.new_zeros((longest - len(tensor), *row))])
        whole = tensor.new_empty((len(lengths) * longest, *row))
        if whole.numel() > 0:
            group.transport(tensor).all_gather(tensor, whole)
        if min(lengths) < longest:
            whole = torch.cat([part[:n] for part, n in zip(whole.split(longest), lengths)])
        results.append(whole)
    return results


def _reduction(
    kind: str, tensors: list[torch.Tensor], op: ReduceOp, prescale: float, postscale: float
) -> Reduction:
    check_op(op)
    first = tensors[0]
    if op is ReduceOp.ADASUM and not first.is_floating_point():
        raise TypeError(f"Cannot run {kind} of {first.dtype} with Adasum, which needs floats")
    shapes = tuple(tuple(tensor.shape) for tensor in tensors)
    return Reduction(op, first.dtype, first.device.type, shapes, float(prescale), float(postscale))


def _detached(kind: str, tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    if len(tensors) == 0:
        raise ValueError(f"Cannot run {kind} of no tensors")
    for tensor in tensors:
        if not isinstance(tensor, torch.Tensor):
            raise TypeError(f"Cannot run {kind} of a {type(tensor).__name__}: it needs a tensor")
        if tensor.layout != torch.strided or not (tensor.is_cpu or tensor.is_cuda):
            raise TypeError(
                f"Cannot run {kind} of a {tensor.layout} tensor on {tensor.device}: it needs a"
                " dense one, on the CPU or a GPU"
            )
    return [tensor.detach() for tensor in tensors]


def _with_rows(kind: str, tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    inputs = _detached(kind, tensors)
    if any(tensor.dim() == 0 for tensor in inputs):
        raise ValueError(f"Cannot run {kind} of a scalar: it splits the first dimension")
    return inputs


def _describe(tensors: list[torch.Tensor], first: int = 0) -> str:
    return ", ".join(f"{t.dtype} {list(t.shape[first:])} on {t.device.type}" for t in tensors)
