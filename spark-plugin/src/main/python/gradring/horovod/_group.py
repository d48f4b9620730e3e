"""A process set as one of its members has it: where its calls are matched, and how they run."""

from __future__ import annotations

import enum
import functools
import math
from collections.abc import Callable
from itertools import accumulate
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch

from gradring.horovod._negotiation import Negotiator
from gradring.horovod._transports import HostTransport, NcclTransport

if TYPE_CHECKING:
    from gradring._worker.comm import Communicator


class ReduceOp(enum.Enum):
    AVERAGE = "average"
    SUM = "sum"
    ADASUM = "adasum"
    MIN = "min"
    MAX = "max"
    PRODUCT = "product"


class Reduction(NamedTuple):
    """An allreduce of tensors laid end to end, in enough detail for a joined rank to follow it."""

    op: ReduceOp
    dtype: torch.dtype
    device: str
    shapes: tuple[tuple[int, ...], ...]
    prescale: float = 1.0
    postscale: float = 1.0
    # Only for a bucket of gradients: its parameters' names and strides.
    members: tuple[tuple[str, tuple[int, ...]], ...] = ()

    @property
    def ends(self) -> list[int]:
        return list(accumulate(math.prod(shape) for shape in self.shapes))

    def __str__(self) -> str:
        shapes = ", ".join(str(list(shape)) for shape in self.shapes)
        text = f"the {self.op.value} of {self.dtype} {shapes} on {self.device}"
        if (self.prescale, self.postscale) != (1, 1):
            text += f", scaled by {self.prescale:g} and {self.postscale:g}"
        return f"{text} for {self.members}" if self.members else text


class Group:
    def __init__(self, comm: Communicator, ranks: list[int], timeout: float) -> None:
        self.comm = comm
        self.ranks = ranks
        self.negotiator = Negotiator(
            comm, ranks, timeout, {"allreduce": self._reduce_zeros, "barrier": lambda _: None}
        )
        self.optimizers = 0
        self._host = HostTransport(comm)
        self._nccl: NcclTransport | None = None
        self._stream: Any = None

    def transport(self, tensor: torch.Tensor) -> HostTransport | NcclTransport:
        """Only for a call that is running, since the members start NCCL together."""
        if not tensor.is_cuda:
            return self._host
        if self._nccl is None:
            from gradring.torch._distributed.nccl import nccl_group

            self._nccl = NcclTransport(nccl_group(self.comm))
        return self._nccl

    def empty(self, count: int, dtype: torch.dtype, device: torch.device) -> torch.Tensor:
        """On the CPU it is in shared memory, which is reduced with no copy."""
        if device.type != "cpu" or count == 0:
            return torch.empty(count, dtype=dtype, device=device)
        return torch.from_numpy(self.comm.empty(count * dtype.itemsize, np.uint8)).view(dtype)

    def as_caller(self, device: torch.device, run: Callable[[], Any]) -> Callable[[], Any]:
        """Lets another thread go on from where the calling one is."""
        if torch.is_inference_mode_enabled():
            run = torch.inference_mode()(run)
        if device.type != "cuda":
            return run
        caller = torch.cuda.current_stream(device)
        inputs_ready = caller.record_event()
        if self._stream is None:
            # On the caller's own stream, the rest of a backward pass would wait for NCCL.
            self._stream = torch.cuda.Stream(device)

        def on_stream() -> Any:
            with torch.cuda.device(device), torch.cuda.stream(self._stream):
                self._stream.wait_event(inputs_ready)
                result = run()
                self._stream.synchronize()
            # Otherwise a result's memory could be reused while the caller's stream still reads it.
            for tensor in result if isinstance(result, (list, tuple)) else [result]:
                if isinstance(tensor, torch.Tensor) and tensor.is_cuda:
                    dense = (tensor._indices(), tensor._values()) if tensor.is_sparse else [tensor]
                    for part in dense:
                        part.record_stream(caller)
            return result

        return on_stream

    def reduce(self, tensor: torch.Tensor, reduction: Reduction) -> None:
        """In place, on a contiguous tensor."""
        if tensor.numel() == 0:
            return
        scale(tensor, reduction.prescale)
        op, postscale = self.split_average(reduction)
        if reduction.op is ReduceOp.ADASUM:
            # NCCL has no Adasum.
            on_host = tensor.view(-1).cpu()
            self.comm._adasum(on_host, sorted(set(reduction.ends) - {0}))
            if tensor.is_cuda:
                tensor.view(-1).copy_(on_host)
        else:
            self.transport(tensor).all_reduce(tensor, op)
        scale(tensor, postscale)

    def split_average(self, reduction: Reduction) -> tuple[str, float]:
        """The transport's operation and the factor after it. Transports average only floats."""
        if reduction.op is ReduceOp.AVERAGE and not reduction.dtype.is_floating_point:
            return "sum", reduction.postscale / self.comm.size
        return reduction.op.value, reduction.postscale

    def gather_counts(self, counts: list[int]) -> list[list[int]]:
        """Every rank's numbers, by rank."""
        whole = np.empty((self.comm.size, len(counts)), np.int64)
        self.comm.all_gather(np.array(counts, np.int64), whole)
        gathered: list[list[int]] = whole.tolist()
        return gathered

    def _reduce_zeros(self, details: Reduction | list[Reduction]) -> None:
        """A grouped call has a reduction for each type of its tensors."""
        for each in details if isinstance(details, list) else [details]:
            zeros = torch.zeros(each.ends[-1], dtype=each.dtype, device=each.device)
            self.as_caller(zeros.device, functools.partial(self.reduce, zeros, each))()


def scale(tensor: torch.Tensor, factor: float) -> None:
    """Integers are rounded toward zero, as in Horovod."""
    if factor == 1:
        return
    if tensor.is_floating_point() or tensor.is_complex():
        tensor.mul_(factor)
    else:
        tensor.copy_(tensor.double() * factor)
