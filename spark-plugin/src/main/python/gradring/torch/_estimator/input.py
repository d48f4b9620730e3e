"""How a batch's features become a module's input."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import torch
from torch import nn

from gradring.torch._batches import map_leaves, to_device, to_tensors
from gradring.torch._device import upload


class ModuleCall(NamedTuple):
    """With no `names` the module takes one tensor, and otherwise keywords."""

    names: list[str]
    collate: Callable[[dict[str, Any]], Any] | None

    def columns(self) -> list[str]:
        """What the features are called in a batch, where a user's names might clash with ours."""
        return [f"features{number}" for number in range(len(self.names))] or ["features"]

    def __call__(
        self, module: nn.Module, batch: Mapping[str, Any], device: torch.device, types: FloatTypes
    ) -> Any:
        """The batch has NumPy arrays."""
        if not self.names:
            features = torch.from_numpy(batch["features"])
            refuse_rounded_ids(features, types.of_ids)
            return module(as_input(upload(features, device), types.of_module))
        given = {name: batch[column] for name, column in zip(self.names, self.columns())}
        keywords = self.collate(given) if self.collate else given
        if not isinstance(keywords, Mapping):
            raise TypeError(
                f"Cannot call the module: collate returns a {type(keywords).__name__}, and must"
                " return a dict of the module's keywords"
            )

        def convert(values: Any) -> Any:
            if not isinstance(values, torch.Tensor):
                return values
            if values.is_floating_point():
                if not values.is_cuda:
                    refuse_rounded_ids(values, types.of_ids)
                return values.to(types.of_module)
            return values if self.collate or values.dtype == torch.bool else values.long()

        tensors = map_leaves(convert, to_tensors(dict(keywords)))
        return module(**to_device(tensors, device))


class FloatTypes(NamedTuple):
    of_module: torch.dtype
    # A whole number that this would round is refused. None refuses none.
    of_ids: torch.dtype | None


def as_input(features: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """Integers stay integers, for embeddings."""
    is_integer = not features.is_floating_point() and features.dtype != torch.bool
    features = features.long() if is_integer else features.to(dtype)
    return features.unsqueeze(1) if features.dim() == 1 else features


def float_type(module: nn.Module) -> torch.dtype:
    return next((p.dtype for p in module.parameters() if p.is_floating_point()), torch.float32)


def has_embedding(module: nn.Module) -> bool:
    return any(isinstance(layer, (nn.Embedding, nn.EmbeddingBag)) for layer in module.modules())


def refuse_rounded_ids(features: torch.Tensor, dtype: torch.dtype | None) -> None:
    """A whole number may be an id, and must not become another. The features are on the CPU."""
    if dtype is None or dtype == features.dtype:
        return
    if not features.is_floating_point() or not features.numel():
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
