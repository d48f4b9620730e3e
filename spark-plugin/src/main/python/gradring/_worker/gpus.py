"""Which GPUs a Python process sees."""

from __future__ import annotations

import os

_CUDA = "CUDA_VISIBLE_DEVICES"
# AMD's runtime reads this one, and the other only where this one is not set.
_HIP = "HIP_VISIBLE_DEVICES"

NO_GPUS = {_CUDA: "", _HIP: ""}
# The last one hides GPUs before the others are read, and only the cluster manager sets it.
VISIBILITY_VARIABLES = (_CUDA, _HIP, "ROCR_VISIBLE_DEVICES")


def only_gpu(assigned: str) -> dict[str, str]:
    """The variables with which a process sees only the GPU that Spark assigned."""
    for_cuda = os.environ.get(_CUDA, "")
    return {_CUDA: _name(assigned, for_cuda), _HIP: _name(assigned, os.environ.get(_HIP, for_cuda))}


def visible_gpus(is_amd: bool) -> str | None:
    return os.environ.get(_HIP if is_amd else _CUDA)


def _name(assigned: str, listed: str) -> str:
    """Spark names a GPU as the executor's list does, or by its place in that."""
    visible = [name for name in listed.split(",") if name]
    is_place = assigned not in visible and assigned.isdigit() and int(assigned) < len(visible)
    return visible[int(assigned)] if is_place else assigned
