"""Times PyTorch's work by the host's clock, as Gradring's is timed."""

import time
from typing import Callable

import torch


def seconds(device: torch.device, times: int, work: Callable[[], None]) -> float:
    """Queues the work so many times, and waits once."""
    synchronize(device)
    start = time.perf_counter()
    for _ in range(times):
        work()
    synchronize(device)
    return time.perf_counter() - start


def synchronize(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize()
