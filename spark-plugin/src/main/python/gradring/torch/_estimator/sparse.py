"""The gradients of sparse embeddings, of which only the rows that a step has used travel."""

from __future__ import annotations

import numpy as np
import torch
from torch import nn

from gradring._worker.comm import Communicator
from gradring.torch._device import upload

# How a rank describes a gradient that is no list of rows.
_UNUSED, _DENSE = -1, -2


class SparseGradients:
    """They stay sparse for an optimizer that takes them so."""

    def __init__(
        self, comm: Communicator, module: nn.Module, optimizer: torch.optim.Optimizer
    ) -> None:
        self._comm = comm
        weights = (
            layer.weight
            for layer in module.modules()
            if isinstance(layer, (nn.Embedding, nn.EmbeddingBag)) and layer.sparse
        )
        self.parameters = list(
            {id(p): p for p in weights if p.requires_grad and p.is_leaf}.values()
        )
        self._stay_sparse = {
            id(parameter)
            for group in optimizer.param_groups
            for parameter in group["params"]
            if isinstance(optimizer, (torch.optim.SparseAdam, torch.optim.SGD, torch.optim.Adagrad))
            and not any(map(group.get, ("weight_decay", "fused")))
        }

    def sum(self, divisor: float) -> None:
        """Gives each parameter the sum over all ranks, divided. This is a collective call."""
        if not self.parameters:
            return
        own = [_on_host(parameter.grad) for parameter in self.parameters]
        counts = np.empty((self._comm.size, len(own)), np.int64)
        self._comm.all_gather(np.array([_count(gradient) for gradient in own], np.int64), counts)
        for parameter, gradient, of_ranks in zip(self.parameters, own, counts.T):
            if (of_ranks == _UNUSED).all():
                continue
            # A weight that another layer shares has a dense gradient, as in a plain loop.
            if (of_ranks == _DENSE).any():
                total = upload(self._dense_sum(parameter, gradient) / divisor, parameter.device)
            else:
                total = self._sparse_sum(parameter, gradient, of_ranks.clip(0).tolist(), divisor)
            parameter.grad = total if id(parameter) in self._stay_sparse else total.to_dense()

    def _dense_sum(self, parameter: torch.Tensor, gradient: torch.Tensor | None) -> torch.Tensor:
        total = (
            torch.zeros(parameter.shape, dtype=parameter.dtype)
            if gradient is None
            else gradient.to_dense()
        )
        self._comm.all_reduce(total)
        return total

    def _sparse_sum(
        self,
        parameter: torch.Tensor,
        gradient: torch.Tensor | None,
        counts: list[int],
        divisor: float,
    ) -> torch.Tensor:
        indices = torch.empty(sum(counts), dtype=torch.int64)
        values = torch.empty(sum(counts), parameter.shape[1], dtype=parameter.dtype)
        own = (
            (indices[:0], values[:0])
            if gradient is None
            else (gradient.indices()[0], gradient.values())
        )
        for part, whole in zip(own, (indices, values)):
            self._comm._move_parts("all_gather", [part], whole.split(counts))
        # Summed on the host and in rank order, so that all ranks get the same bits.
        rows, places = indices.unique(return_inverse=True)
        sums = values.new_zeros(len(rows), values.shape[1]).index_add_(0, places, values)
        parts = upload(rows[None], parameter.device), upload(sums.div_(divisor), parameter.device)
        total = torch.sparse_coo_tensor(*parts, parameter.shape, check_invariants=False)
        return total._coalesced_(True)


def _on_host(gradient: torch.Tensor | None) -> torch.Tensor | None:
    if gradient is None:
        return None
    return (gradient.coalesce() if gradient.is_sparse else gradient).cpu()


def _count(gradient: torch.Tensor | None) -> int:
    if gradient is None:
        return _UNUSED
    return int(gradient._nnz()) if gradient.is_sparse else _DENSE
