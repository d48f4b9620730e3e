"""Whole fits of linear models in PyTorch, in float64 and with no autograd."""

import torch
from torch import Tensor
from torch.nn import functional
from torch_clock import seconds
from torch_rows import repeated_rows


def design_and_labels(arrays: dict[str, Tensor], repeats: str) -> tuple[Tensor, Tensor]:
    """The design's last column is the intercept's."""
    features, labels = repeated_rows(arrays, repeats, torch.float64)
    return functional.pad(features, (0, 1), value=1), labels


class Poisson:
    """Iteratively reweighted least squares from MLlib's start. The host never waits."""

    def __init__(self, arrays: dict[str, Tensor], repeats: str) -> None:
        self.design, self.labels = design_and_labels(arrays, repeats)

    def run(self, iterations: str) -> list[float]:
        """Returns the seconds, and the model."""
        elapsed = seconds(self.labels.device, 1, lambda: self.fit(int(iterations)))
        return [elapsed, *self.model.tolist()]

    def fit(self, iterations: int) -> None:
        means = self.labels.clamp(min=0.1)
        factor = self.solve(means, means * means.log())
        for _ in range(iterations):
            margins = torch.mv(self.design, self.model)
            means = margins.exp()
            factor = self.solve(means, margins.mul_(means).add_(self.labels).sub_(means))
        self.variances = torch.cholesky_inverse(factor).diagonal()

    def solve(self, weights: Tensor, weighted_responses: Tensor) -> Tensor:
        transposed = self.design.t()
        factor = torch.linalg.cholesky_ex(transposed @ (self.design * weights.unsqueeze(1))).L
        right = torch.mv(transposed, weighted_responses).unsqueeze(1)
        self.model = torch.cholesky_solve(right, factor).squeeze(1)
        return factor


class Tuning:
    """Logistic regression by L-BFGS, for several strengths of the L2 penalty."""

    def __init__(self, arrays: dict[str, Tensor], repeats: str, *reg_params: str) -> None:
        self.design, self.labels = design_and_labels(arrays, repeats)
        strengths = self.design.new_tensor([float(each) for each in reg_params])
        self.penalties = strengths.unsqueeze(1).repeat(1, self.design.shape[1])
        self.penalties[:, -1] = 0

    def run(self, way: str, max_gradient: str) -> list[float]:
        """Returns the seconds, and the models. Settings that go together share each product."""
        groups = self.penalties.split(len(self.penalties) if way == "together" else 1)
        models: list[Tensor] = []
        elapsed = seconds(
            self.labels.device,
            1,
            lambda: models.extend(self.fit(group, float(max_gradient)) for group in groups),
        )
        return [elapsed, *torch.cat(models).flatten().tolist()]

    def fit(self, penalties: Tensor, max_gradient: float) -> Tensor:
        models = torch.zeros_like(penalties)
        count = len(self.labels)

        def evaluate() -> Tensor:
            margins = models @ self.design.t()
            labels = self.labels.expand_as(margins)
            loss = functional.binary_cross_entropy_with_logits(margins, labels, reduction="sum")
            shrinkage = penalties * models
            slopes = margins.sigmoid_().sub_(labels)
            models.grad = torch.addmm(shrinkage, slopes, self.design, alpha=1 / count)
            return loss / count + (shrinkage * models).sum() / 2

        torch.optim.LBFGS(
            [models],
            max_iter=200,
            tolerance_grad=max_gradient,
            tolerance_change=0,
            history_size=10,
            line_search_fn="strong_wolfe",
        ).step(evaluate)
        return models
