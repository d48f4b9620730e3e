"""A logistic loss and its gradient in PyTorch, as two matrix-vector products with no autograd."""

import warnings

import torch
from torch import Tensor
from torch.nn import functional
from torch_clock import seconds
from torch_rows import repeated_rows

warnings.filterwarnings("ignore", "Sparse (CSR tensor support|invariant checks)")


class LogisticPass:
    def __init__(self, rows: Tensor, transposed: Tensor, labels: Tensor, model: Tensor) -> None:
        """The model's last element is the intercept."""
        self.rows, self.transposed = rows, transposed
        self.labels, self.model = labels.to(rows.dtype), model.to(rows.dtype)
        self.coefficients, self.intercept = self.model[:-1], self.model[-1]

    def evaluate(self) -> None:
        margins = torch.mv(self.rows, self.coefficients).add_(self.intercept)
        self.loss = functional.binary_cross_entropy_with_logits(margins, self.labels)
        slopes = margins.sigmoid_().sub_(self.labels).div_(len(self.labels))
        self.gradient = torch.mv(self.transposed, slopes), slopes.sum(0, keepdim=True)

    def run(self, passes: str) -> list[float]:
        """Returns the seconds, the loss, and the dot product of the gradient and the model."""
        elapsed = seconds(self.labels.device, int(passes), self.evaluate)
        slope = torch.dot(torch.cat(self.gradient).double(), self.model.double())
        return [elapsed, self.loss.item(), slope.item()]


def dense_pass(arrays: dict[str, Tensor], type_name: str, repeats: str) -> LogisticPass:
    rows, labels = repeated_rows(arrays, repeats, getattr(torch, type_name))
    return LogisticPass(rows, rows.t(), labels, arrays["model"])


def sparse_pass(arrays: dict[str, Tensor], type_name: str) -> LogisticPass:
    values, lengths = arrays["values"].to(getattr(torch, type_name)), arrays["lengths"].long()
    # Gradring also leaves out the columns that have no entries.
    used, columns, column_lengths = torch.unique(
        arrays["indices"].long(), return_inverse=True, return_counts=True
    )
    by_column = torch.sort(columns, stable=True).indices
    entry_rows = torch.repeat_interleave(lengths)
    return LogisticPass(
        csr(lengths, columns, values, len(used)),
        csr(column_lengths, entry_rows[by_column], values[by_column], len(lengths)),
        arrays["labels"],
        torch.cat([arrays["model"][used], arrays["model"][-1:]]),
    )


def csr(lengths: Tensor, indices: Tensor, values: Tensor, columns: int) -> Tensor:
    starts = torch.cat([lengths.new_zeros(1), lengths.cumsum(0)])
    return torch.sparse_csr_tensor(
        starts.int(), indices.int(), values, (len(lengths), columns), device=values.device
    )
