"""The dense rows that the benchmark has sent, as Gradring has them."""

import torch
from torch import Tensor


def repeated_rows(
    arrays: dict[str, Tensor], repeats: str, dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    """The features and the labels."""
    labels = arrays["labels"].to(dtype)
    features = arrays["values"].to(dtype).view(len(labels), -1)
    return features.repeat(int(repeats), 1), labels.repeat(int(repeats))
