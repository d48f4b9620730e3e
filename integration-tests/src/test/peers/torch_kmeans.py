"""Lloyd's iterations in PyTorch. The host never waits, so there is no test of convergence."""

import torch
from torch import Tensor
from torch_clock import seconds
from torch_rows import repeated_rows

# The distances of so many pairs are in memory at once.
MAX_PAIRS = 1 << 27


class KMeans:
    def __init__(self, arrays: dict[str, Tensor], repeats: str) -> None:
        self.features, _ = repeated_rows(arrays, repeats, torch.float32)
        self.start = arrays["model"].view(-1, self.features.shape[1])

    def run(self, distances: str, type_name: str, iterations: str) -> list[float]:
        """Returns the seconds of all iterations but the first, and the last one's cost."""
        self.rows = self.features.to(getattr(torch, type_name))
        self.ones = self.rows.new_ones(len(self.rows))
        self.squares = self.rows.square().sum(dtype=torch.float64)
        self.centers = self.start.to(self.rows.dtype)
        self.search = {"cdist": self.search_by_cdist, "addmm": self.search_by_addmm}[distances]
        self.iterate()
        elapsed = seconds(self.rows.device, int(iterations) - 1, self.iterate)
        return [elapsed, self.cost.item()]

    def iterate(self) -> None:
        self.cost, nearest = self.search(self.rows.split(MAX_PAIRS // len(self.centers)))
        sums = torch.zeros_like(self.centers).index_add_(0, nearest, self.rows)
        counts = sums.new_zeros(len(sums)).index_add_(0, nearest, self.ones).unsqueeze(1)
        self.centers = torch.where(counts > 0, sums / counts, self.centers)

    def search_by_cdist(self, parts: list[Tensor]) -> tuple[Tensor, Tensor]:
        mode = "use_mm_for_euclid_dist"
        found = [torch.cdist(part, self.centers, compute_mode=mode).min(1) for part in parts]
        distances, nearest = map(torch.cat, zip(*found))
        return distances.square_().sum(dtype=torch.float64), nearest

    def search_by_addmm(self, parts: list[Tensor]) -> tuple[Tensor, Tensor]:
        """A row's own norm chooses no centre, so it is added only to the cost."""
        norms, transposed = self.centers.square().sum(1), self.centers.t()
        found = [torch.addmm(norms, part, transposed, alpha=-2).min(1) for part in parts]
        rest, nearest = map(torch.cat, zip(*found))
        return self.squares + rest.sum(dtype=torch.float64), nearest
