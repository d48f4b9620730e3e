"""How a batch's features become a module's input."""

from __future__ import annotations

import torch
from torch import nn


def as_input(features: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """Integers stay integers, for embeddings."""
    is_integer = not features.is_floating_point() and features.dtype != torch.bool
    features = features.long() if is_integer else features.to(dtype)
    return features.unsqueeze(1) if features.dim() == 1 else features


def float_type(module: nn.Module) -> torch.dtype:
    return next((p.dtype for p in module.parameters() if p.is_floating_point()), torch.float32)


def has_embedding(module: nn.Module) -> bool:
    return any(isinstance(layer, (nn.Embedding, nn.EmbeddingBag)) for layer in module.modules())


def refuse_rounded_ids(features: torch.Tensor, dtype: torch.dtype) -> None:
    """A whole number may be an id, and must not become another. The features are on the CPU."""
    if not features.is_floating_point() or features.dtype == dtype or not features.numel():
        return
    exact_up_to = 2 / torch.finfo(dtype).eps
    least, most = features.aminmax()
    if -exact_up_to <= least and most <= exact_up_to:
        return
    whole = features[features.frac() == 0]
    rounded = whole[whole.to(dtype).to(features.dtype) != whole]
    if len(rounded):
        raise ValueError(
            f"Cannot give the module the feature {rounded[0]:.0f}: {dtype} would round it to"
            f" {rounded[0].to(dtype):.0f}. If it is an id, give the features as an array of"
            " integers, or make the module float64 with double(). If not, scale it down"
        )
