"""The gradient of a batch whose rows lie on all ranks.

Ranks sum their gradients, their losses and the losses' divisors, and then divide. DDP would
average the ranks' means, which is not the mean over rows once batches or their weights are uneven.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import nn

from gradring._worker.comm import Communicator
from gradring.torch._distributed.nccl import nccl_group
from gradring.torch._estimator.sparse import SparseGradients

# DDP's sizes. The first bucket is small, so that NCCL starts early.
_FIRST_BUCKET_BYTES = 1 << 20
_BUCKET_BYTES = 25 << 20


class GradientSum:
    """`is_mean` says whether the gradients are divided."""

    def __init__(
        self, comm: Communicator, module: nn.Module, is_mean: bool, sparse: SparseGradients
    ) -> None:
        self._comm = comm
        self._is_mean = is_mean
        self._sparse = sparse
        apart = set(map(id, sparse.parameters))
        self._parameters = [
            p for p in module.parameters() if p.requires_grad and id(p) not in apart
        ]
        is_double = any(p.dtype == torch.float64 for p in self._parameters)
        self._dtype = "float64" if is_double else "float32"

    def backward(self, loss_sum: torch.Tensor | None, divisor: float) -> tuple[Any, float]:
        """Gives each parameter the whole batch's gradient, or none if no rank has used it.

        Takes this rank's loss, or None if it has no rows, and its divisor. Returns their sums over
        all ranks. On a GPU the first is a tensor, which the next call overwrites.
        """
        raise NotImplementedError

    def clear(self) -> None:
        for parameter in (*self._parameters, *self._sparse.parameters):
            parameter.grad = None

    def clip(self, max_norm: float) -> None:
        """As PyTorch's `clip_grad_norm_`, which takes no sparse gradients."""
        parameters = *self._parameters, *self._sparse.parameters
        parts = [
            p.grad._values() if p.grad.is_sparse else p.grad
            for p in parameters
            if p.grad is not None
        ]
        if parts:
            norm = torch.linalg.vector_norm(torch.stack(torch._foreach_norm(parts)))
            factor = (max_norm / (norm + 1e-6)).clamp(max=1)
            for part in parts:
                part.mul_(factor)

    def _used(self) -> list[bool]:
        return [parameter.grad is not None for parameter in self._parameters]

    def _hand_out(
        self, sums: torch.Tensor, views: Sequence[torch.Tensor], uses: list[float], divisor: float
    ) -> None:
        if self._is_mean and divisor:
            sums.div_(divisor)
        for parameter, view, ranks in zip(self._parameters, views, uses):
            parameter.grad = view.to(parameter.dtype) if ranks else None
        self._sparse.sum(divisor if self._is_mean and divisor else 1)


class CpuGradientSum(GradientSum):
    """One allreduce in shared memory has everything."""

    def __init__(
        self, comm: Communicator, module: nn.Module, is_mean: bool, sparse: SparseGradients
    ) -> None:
        super().__init__(comm, module, is_mean, sparse)
        sizes = [p.numel() for p in self._parameters]
        # After the gradients: the loss, its divisor, and on how many ranks each parameter was used.
        self._all = torch.from_numpy(comm.empty(sum(sizes) + 2 + len(sizes), self._dtype))
        self._sums, figures = self._all.split([sum(sizes), 2 + len(sizes)])
        self._figures = figures.numpy()
        self._views = [
            part.view(p.shape) for p, part in zip(self._parameters, self._sums.split(sizes or [0]))
        ]

    def backward(self, loss_sum: torch.Tensor | None, divisor: float) -> tuple[Any, float]:
        if loss_sum is not None:
            loss_sum.backward()
        with torch.no_grad():
            for parameter, view in zip(self._parameters, self._views):
                if parameter.grad is None:
                    view.zero_()
                else:
                    view.copy_(parameter.grad.to_dense())
            self._figures[:] = [0 if loss_sum is None else loss_sum.item(), divisor, *self._used()]
            self._comm.all_reduce(self._all)
            total, divisor, *uses = self._figures.tolist()
            self._hand_out(self._sums, self._views, uses, divisor)
        return total, divisor


@dataclass
class _Bucket:
    start: int
    end: int
    members: list[int] = field(default_factory=list)
    # The members that this backward pass has not reached.
    missing: set[int] = field(default_factory=set)


class GpuGradientSum(GradientSum):
    """NCCL sums each bucket of gradients while the backward pass fills the next.

    The hosts know the divisors and which parameters they used, and sum those among themselves. So
    no host needs a value from its GPU.
    """

    def __init__(
        self,
        comm: Communicator,
        module: nn.Module,
        is_mean: bool,
        sparse: SparseGradients,
        device: torch.device,
    ) -> None:
        super().__init__(comm, module, is_mean, sparse)
        self._nccl = nccl_group(comm)
        length = sum(p.numel() for p in self._parameters)
        self._all = torch.empty(length + 1, dtype=getattr(torch, self._dtype), device=device)
        self._sums, self._loss = self._all[:length], self._all[length]
        self._buckets = [_Bucket(0, 0)]
        # A backward pass meets the parameters in about the opposite order.
        self._views = [self._add(index) for index in reversed(range(len(self._parameters)))][::-1]
        self._buckets[-1].end += 1
        self._works: list[Any] = []
        self._overlaps = True
        self._is_stale = False

    def backward(self, loss_sum: torch.Tensor | None, divisor: float) -> tuple[Any, float]:
        for bucket in self._buckets:
            bucket.missing = set(bucket.members)
        self._is_stale = False
        self._set_loss(loss_sum)
        if loss_sum is not None:
            loss_sum.backward()
        self._finish_buckets()
        figures = np.array([divisor, self._is_stale, *self._used()], np.float64)
        self._comm.all_reduce(figures)
        divisor, stale, *uses = figures.tolist()
        if stale:
            self._overlaps = False
            self._set_loss(loss_sum)
            self._finish_buckets()
        self._hand_out(self._sums, self._views, uses, divisor)
        return self._loss, divisor

    def _add(self, index: int) -> torch.Tensor:
        """Puts a parameter in a bucket, and returns the place of its gradient."""
        parameter, bucket = self._parameters[index], self._buckets[-1]
        limit = _FIRST_BUCKET_BYTES if len(self._buckets) == 1 else _BUCKET_BYTES
        if (bucket.end - bucket.start) * self._all.element_size() >= limit:
            bucket = _Bucket(bucket.end, bucket.end)
            self._buckets.append(bucket)
        start, bucket.end = bucket.end, bucket.end + parameter.numel()
        bucket.members.append(index)
        parameter.register_post_accumulate_grad_hook(
            functools.partial(self._on_gradient, len(self._buckets) - 1, index)
        )
        # Optimizers' fast kernels need a gradient to have its parameter's layout.
        strides = torch.empty_like(parameter, device="meta").stride()
        return self._all.as_strided(parameter.shape, strides, start)

    def _set_loss(self, loss_sum: torch.Tensor | None) -> None:
        if loss_sum is None:
            self._loss.zero_()
        else:
            self._loss.copy_(loss_sum.detach())

    def _on_gradient(self, bucket: int, index: int, _: torch.Tensor) -> None:
        # Reentrant checkpointing can add to a gradient that has gone. All then sum once more.
        self._is_stale |= bucket < len(self._works)
        self._buckets[bucket].missing.discard(index)
        # Every rank starts the buckets in one order, whichever parameters it has used.
        for ready in self._buckets[len(self._works) :]:
            if ready.missing or not self._overlaps:
                break
            self._start(ready)

    def _finish_buckets(self) -> None:
        for bucket in self._buckets[len(self._works) :]:
            self._start(bucket)
        works, self._works = self._works, []
        for work in works:
            # The stream waits for NCCL, and the host does not.
            work.wait()

    @torch.no_grad()  # type: ignore[untyped-decorator, unused-ignore]
    def _start(self, bucket: _Bucket) -> None:
        views, gradients = [], []
        for index in bucket.members:
            gradient = self._parameters[index].grad
            if gradient is None:
                self._views[index].zero_()
            else:
                views.append(self._views[index])
                gradients.append(gradient.to_dense())
        if views:
            torch._foreach_copy_(views, gradients)
        self._works.append(self._nccl.allreduce([self._all[bucket.start : bucket.end]]))
