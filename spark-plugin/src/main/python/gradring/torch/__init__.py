"""PyTorch on Gradring. Importing this registers the `torch.distributed` backend "gradring"."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from gradring.torch._batches import batches
from gradring.torch._checkpoints.api import (
    has_decommission_notice,
    load_checkpoint,
    save_checkpoint,
)
from gradring.torch._device import device
from gradring.torch._distributed import backend
from gradring.torch._loader import loader

if TYPE_CHECKING:
    from gradring.torch._distributor import TorchDistributor
    from gradring.torch._estimator.estimator import TorchEstimator
    from gradring.torch._estimator.model import TorchModel

__all__ = [
    "TorchDistributor",
    "TorchEstimator",
    "TorchModel",
    "batches",
    "device",
    "has_decommission_notice",
    "load_checkpoint",
    "loader",
    "save_checkpoint",
]

# These are loaded at their first use, since a worker has no need of Spark ML.
_LAZY_MODULES = {
    "TorchDistributor": "_distributor",
    "TorchEstimator": "_estimator.estimator",
    "TorchModel": "_estimator.model",
}

backend.register()


def __getattr__(name: str) -> Any:
    if name not in _LAZY_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_LAZY_MODULES[name]}"), name)
