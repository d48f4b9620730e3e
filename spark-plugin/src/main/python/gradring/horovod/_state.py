"""Gives all ranks the same objects, parameters and optimizer state."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import torch

from gradring.horovod import _operations
from gradring.horovod._basics import ProcessSet, global_process_set, group_of, rank
from gradring.horovod._negotiation import Call
from gradring.horovod._optimizer import step_alone


def broadcast_object(
    obj: Any,
    root_rank: int = 0,
    name: str | None = None,
    process_set: ProcessSet = global_process_set,
) -> Any:
    group = group_of(process_set)
    root = _operations.root_in(group, root_rank)
    call = Call("broadcast_object", name, f"the root {root_rank}")
    result = group.negotiator.complete(call, lambda: group.comm.broadcast_object(obj, root))
    return obj if rank() == root_rank else result


def allgather_object(obj: Any, name: str | None = None) -> list[Any]:
    group = group_of(global_process_set)
    call = Call("allgather_object", name)
    return list(group.negotiator.complete(call, lambda: group.comm.all_gather_object(obj)))


def broadcast_parameters(params: Mapping[str, Any] | Iterable[Any], root_rank: int) -> None:
    """In place, on a module's `state_dict()`, `named_parameters()` or `parameters()`."""
    if isinstance(params, Mapping):
        named = [(name, params[name]) for name in sorted(params)]
    else:
        named = [item if isinstance(item, tuple) else ("", item) for item in params]
        named.sort(key=lambda item: item[0] or "")
    if named:
        names, tensors = zip(*named)
        _operations.broadcast(
            tensors, root_rank, "parameters", global_process_set, in_place=True, labels=f" {names}"
        ).complete()


class _Placeholder(NamedTuple):
    shape: torch.Size
    dtype: torch.dtype
    device: str


def broadcast_optimizer_state(optimizer: Any, root_rank: int, model: Any = None) -> None:
    """Gives every rank the root's state and options, such as the learning rate."""
    is_new = broadcast_object(not optimizer.state, root_rank, "optimizer is new")
    if is_new:
        _step_with_zeros(optimizer, model)
    is_root = rank() == root_rank
    own = optimizer.state_dict()
    # The tensors are too large to pickle, and follow by themselves.
    outline = {
        index: {key: _outline(value) for key, value in values.items()}
        for index, values in own["state"].items()
    }
    state, groups = broadcast_object((outline, own["param_groups"]), root_rank, "optimizer state")
    tensors = []
    for index, values in state.items():
        for key, value in values.items():
            if isinstance(value, _Placeholder):
                values[key] = (
                    own["state"][index][key]
                    if is_root
                    else torch.empty(value.shape, dtype=value.dtype, device=value.device)
                )
                tensors.append(values[key])
    broadcast_parameters(tensors, root_rank)
    if not is_root:
        optimizer.load_state_dict({"state": state, "param_groups": groups})
    if is_new:
        optimizer._state_of_zero_step = optimizer.state


def _outline(value: Any) -> Any:
    if isinstance(value, torch.Tensor) and not value.is_sparse:
        return _Placeholder(value.shape, value.dtype, value.device.type)
    return value


def _step_with_zeros(optimizer: Any, model: Any) -> None:
    """Horovod makes a new optimizer's state so. It counts as a step, and shows in the results."""
    if isinstance(optimizer, torch.optim.LBFGS):
        return
    embeddings = (torch.nn.Embedding, torch.nn.EmbeddingBag)
    modules = [] if model is None else model.modules()
    sparse = {
        module.weight for module in modules if isinstance(module, embeddings) and module.sparse
    }
    gradients = {
        parameter: parameter.grad
        for group in optimizer.param_groups
        for parameter in group["params"]
        if parameter.requires_grad
    }
    for parameter in gradients:
        zeros = torch.zeros_like(parameter)
        is_sparse = isinstance(optimizer, torch.optim.SparseAdam) or (
            isinstance(optimizer, torch.optim.SGD) and parameter in sparse
        )
        parameter.grad = zeros.to_sparse(1) if is_sparse else zeros
    step_alone(optimizer)
    for parameter, gradient in gradients.items():
        parameter.grad = gradient
