"""The rank's device, and copies to and from it that do not hold up the host."""

from __future__ import annotations

import torch

from gradring._errors import GradringError
from gradring._worker.gpus import visible_gpus
from gradring._worker.rank import current_rank


def device() -> torch.device:
    """The rank's device: `cuda:0` if it has a GPU and PyTorch is built for GPUs, or else `cpu`."""
    rank = current_rank()
    if rank.has_gpu:
        return torch.device("cuda", 0)
    visible = visible_gpus(is_amd=bool(torch.version.hip))
    if rank.is_given_gpu and visible and is_built_for_gpus():
        raise GradringError(
            f"Rank {rank.comm.rank} cannot use its GPU, {visible}: PyTorch {torch.__version__}"
            " finds no such device. Check that the driver is new enough for it and that each rank"
            " has a GPU, or set spark.gradring.backend=host"
        )
    return torch.device("cpu")


def is_built_for_gpus() -> bool:
    """This does not start the GPU's driver, which must not happen before a fork."""
    return bool(torch.version.cuda or torch.version.hip)


def upload(tensor: torch.Tensor, target: torch.device) -> torch.Tensor:
    """Only a copy from pinned memory is queued. PyTorch keeps that memory until it has run."""
    if target.type == "cpu":
        return tensor
    return tensor.pin_memory().to(target, non_blocking=True)


class Download:
    """A number on its way to the host, behind the work that the GPU has yet to do."""

    def __init__(self, number: torch.Tensor | float) -> None:
        self._number, self._arrival = number, None
        if isinstance(number, torch.Tensor) and number.is_cuda:
            self._number = number.to("cpu", non_blocking=True)
            self._arrival = torch.cuda.current_stream().record_event()

    def has_arrived(self) -> bool:
        return self._arrival is None or bool(self._arrival.query())

    def value(self) -> float:
        """Waits for it, if it has not arrived."""
        if self._arrival is not None and not self._arrival.query():
            self._arrival.synchronize()
        return float(self._number)
