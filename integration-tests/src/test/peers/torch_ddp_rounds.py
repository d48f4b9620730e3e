"""One rank's rounds of DistributedDataParallel, through each backend in turn."""

import copy

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch_clock import seconds

BATCH = 256
CHECKED_STEPS = 5


def measure(device: str, rounds: int, networks: list[str]) -> list[float]:
    import gradring.torch  # noqa: F401 (It registers the backend.)

    on_gpu = device == "cuda"
    times = []
    for _ in range(rounds):
        for backend in ("gradring", "nccl" if on_gpu else "gloo"):
            dist.init_process_group(backend)
            for widths in networks:
                layers = [int(width) for width in widths.split("-")]
                times.append(step_seconds(torch.device(device), layers, 200 if on_gpu else 2))
            dist.destroy_process_group()
    return times


def step_seconds(device: torch.device, widths: list[int], steps: int) -> float:
    """The first steps warm up, and must match those of one process that has every rank's rows."""
    torch.manual_seed(1)
    rank, size = dist.get_rank(), dist.get_world_size()
    rows = torch.randn(size * BATCH, widths[0], device=device)
    labels = torch.randint(widths[-1], (len(rows),), device=device)
    layers = [nn.Linear(*pair, device=device) for pair in zip(widths, widths[1:])]
    network = nn.Sequential(*[part for layer in layers for part in (nn.Tanh(), layer)][1:])
    alone = Training(copy.deepcopy(network), rows, labels)
    model = DistributedDataParallel(network, gradient_as_bucket_view=True)
    shared = Training(model, rows.chunk(size)[rank], labels.chunk(size)[rank])
    for _ in range(CHECKED_STEPS):
        alone.step()
        shared.step()
    torch.testing.assert_close(network.state_dict(), alone.model.state_dict(), rtol=1e-4, atol=1e-6)
    return seconds(device, steps, shared.step) / steps


class Training:
    def __init__(self, model: nn.Module, rows: Tensor, labels: Tensor) -> None:
        self.model, self.rows, self.labels = model, rows, labels
        self.optimizer = torch.optim.SGD(model.parameters(), lr=0.05)

    def step(self) -> None:
        self.optimizer.zero_grad()
        nn.functional.cross_entropy(self.model(self.rows), self.labels).backward()
        self.optimizer.step()
