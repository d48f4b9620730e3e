"""A stand-in for CUDA in a CPU build of PyTorch. It says nothing of a GPU's speed.

To use it, put the folder above on `PYTHONPATH`, and the host's GPUs in `STAND_IN_GPUS`, as UUIDs
between commas. `gpu_cluster.stand_in_environment()` has both, and `gpu_cluster.session()` gives
them to the executors' Python, so that the driver has no GPU. `CUDA_VISIBLE_DEVICES` applies.
With `STAND_IN_ROCM` it poses as a build for ROCm, where `HIP_VISIBLE_DEVICES` comes first.

A CUDA tensor is a plain CPU tensor whose storage is marked, so values, autograd, optimizers and
DistributedDataParallel are PyTorch's own. Python sees it on `cuda:0`, and C++ on the CPU.

It refuses what a GPU refuses: tensors of two devices in one operation, `numpy()`, a device that
is not visible, CUDA in the fork of a process that has used it, and CPU tensors in NCCL. Work runs
at once, but a non-blocking copy to the host holds rubbish until the host has waited for it, or an
event's `query` has said yes. The first query of an event always says no.

    import stand_in_gpu
    stand_in_gpu.waits      # a Counter of the host's waits, by operation
    stand_in_gpu.uploads    # a list of ("pinned" or "pageable", shape)

`torch.cuda.set_sync_debug_mode("error")` makes a wait raise, here as on a real GPU.

It lacks `torch.accelerator`, a default device, CUDA graphs, and races between streams.
"""

import importlib
import os

from stand_in_gpu import cuda, nccl, operations, tensors
from stand_in_gpu.driver import uploads, waits

__all__ = ["uploads", "waits"]

# The workers of runs import this ahead only in a CPU build. It would cost each test two seconds.
if "GRADRING" in os.environ:
    importlib.import_module("torch._dynamo")

for _part in (cuda, tensors, nccl, operations):
    _part.install()
