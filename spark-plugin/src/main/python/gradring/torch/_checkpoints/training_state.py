"""What a checkpoint takes from a model, an optimizer and rows, and how it is put back."""

from __future__ import annotations

import random
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from gradring._rows.rows import Rows

_SHARDED_MODULES = {"FSDPModule", "FullyShardedDataParallel"}
_MAX_DIFFERENCES = 8


@dataclass
class TrainingState:
    """The objects that were given to `save_checkpoint` or `load_checkpoint`."""

    model: Any
    optimizer: Any
    rows: Any
    extra: Mapping[str, Any]

    def __post_init__(self) -> None:
        if not isinstance(self.model, torch.nn.Module):
            raise TypeError(
                f"A checkpoint needs the module itself, not a {type(self.model).__name__}"
            )
        for name, value in (("optimizer", self.optimizer), ("rows", self.rows)):
            if value is not None and not hasattr(value, "load_state_dict"):
                raise TypeError(
                    f"A checkpoint needs the {name} itself, not a {type(value).__name__}"
                )
        self.model = unwrap(self.model)
        if _is_sharded(self.model):
            raise TypeError(
                "Cannot checkpoint a sharded model, such as FSDP's, with save_checkpoint and"
                " load_checkpoint. Use torch.distributed.checkpoint"
            )

    def model_only(self) -> TrainingState:
        return TrainingState(self.model, None, None, {})

    def has_sharded_optimizer(self) -> bool:
        return hasattr(self.optimizer, "consolidate_state_dict")

    def consolidate(self, rank: int) -> None:
        """Brings the shards of a ZeroRedundancyOptimizer to a rank. This is a collective call."""
        if self.has_sharded_optimizer():
            self.optimizer.consolidate_state_dict(rank)

    def shared(self) -> dict[str, Any]:
        """What one rank saves for all."""
        weights = self.model.state_dict()
        state = {
            "model": weights,
            "module_versions": getattr(weights, "_metadata", None),
            "extra": {
                name: value.state_dict() if hasattr(value, "state_dict") else value
                for name, value in self.extra.items()
            },
        }
        if self.optimizer is not None:
            state["optimizer"] = self.optimizer.state_dict()
            state["optimizer_class"] = self._optimizer_class()
        if self.rows is not None:
            state["rows"] = self.rows.state_dict()
        if isinstance(self.rows, Rows):
            state["run"] = self.rows._origin.run
        return state

    def of_rank(self) -> dict[str, Any]:
        """What differs between the ranks."""
        buffers = dict(self.model.named_buffers(remove_duplicate=False))
        state = {
            "buffers": {k: v for k, v in self.model.state_dict().items() if k in buffers},
            "random": _random_states(),
        }
        if getattr(self.optimizer, "_has_state_of_rank", False):
            state["optimizer"] = self.optimizer.state_dict()
        return state

    def check(self, shared: Mapping[str, Any]) -> None:
        """Raises ValueError if the checkpoint does not fit, so that nothing is loaded in part."""
        here = self.model.state_dict(keep_vars=True)
        there = shared["model"]
        found = [f"{name} is missing there" for name in here if name not in there]
        found += [f"{name} is only there" for name in there if name not in here]
        found += [
            f"{name} is {list(there[name].shape)} there but {list(value.shape)} here"
            for name, value in here.items()
            if name in there
            # Lazy modules and some buffers take their shapes from what they load.
            and type(value) is torch.nn.Parameter
            and there[name].shape != value.shape
        ]
        if self.optimizer is not None:
            found += self._optimizer_differences(shared)
        if self.rows is not None and "rows" not in shared:
            found.append("it was saved without rows")
        found += [f"it was saved without {k}" for k in self.extra if k not in shared["extra"]]
        if found:
            if len(found) > _MAX_DIFFERENCES:
                found[_MAX_DIFFERENCES:] = [f"and {len(found) - _MAX_DIFFERENCES} more"]
            raise ValueError(
                f"its checkpoint is of another model or other settings: {'; '.join(found)}."
                " Use the same ones, or another folder"
            )
        # Another attempt of one run has the same query, though its sums may round differently.
        if isinstance(self.rows, Rows) and shared.get("run") != self.rows._origin.run:
            difference = self.rows._difference_from(shared["rows"])
            if difference:
                raise ValueError(
                    f"its checkpoint is of {difference}. Use another folder. To train its model"
                    " on with new data, leave rows out of load_checkpoint"
                )

    def restore(self, shared: Mapping[str, Any], own: Mapping[str, Any] | None) -> dict[str, Any]:
        """Returns the extras. A rank that is new gets rank 0's state, but for the random one."""
        state = {**shared, **(own or {})}
        if isinstance(self.rows, Rows):
            self.rows._load(state["rows"])
        elif self.rows is not None:
            self.rows.load_state_dict(state["rows"])
        weights: Any = OrderedDict({**state["model"], **state.get("buffers", {})})
        weights._metadata = state["module_versions"]
        self.model.load_state_dict(weights)
        if self.optimizer is not None:
            self.optimizer.load_state_dict(state["optimizer"])
        for name, value in self.extra.items():
            value.load_state_dict(state["extra"][name])
        if "random" in state:
            _set_random_states(state["random"])
        return dict(state["extra"])

    def _optimizer_class(self) -> str:
        # ZeroRedundancyOptimizer keeps the one that it wraps in `optim`.
        return type(getattr(self.optimizer, "optim", self.optimizer)).__name__

    def _optimizer_differences(self, shared: Mapping[str, Any]) -> list[str]:
        if "optimizer" not in shared:
            return ["it was saved without an optimizer"]

        def describe(name: str, groups: list[dict[str, Any]]) -> str:
            return f"{name} with groups of {[len(group['params']) for group in groups]} parameters"

        there = describe(shared["optimizer_class"], shared["optimizer"]["param_groups"])
        here = describe(self._optimizer_class(), self.optimizer.param_groups)
        return [] if there == here else [f"the optimizer is {there} there but {here} here"]


def unwrap(model: Any) -> Any:
    """The module inside DDP or `torch.compile`, so that the names are the same without them."""
    if isinstance(model, (torch.nn.parallel.DistributedDataParallel, torch.nn.DataParallel)):
        return unwrap(model.module)
    return unwrap(model._orig_mod) if "_orig_mod" in model._modules else model


def _is_sharded(model: Any) -> bool:
    # By name, since these classes are slow to import and have moved between versions.
    classes = {base.__name__ for module in model.modules() for base in type(module).__mro__}
    return bool(classes & _SHARDED_MODULES) or any(
        type(parameter).__name__ in ("DTensor", "ShardedTensor") for parameter in model.parameters()
    )


def _random_states() -> dict[str, Any]:
    version, words, gaussian = random.getstate()
    states = {
        "python": (version, np.array(words, np.uint32), gaussian),
        "numpy": np.random.get_state(legacy=False),
        "torch": torch.get_rng_state(),
    }
    if torch.cuda.is_initialized():
        states["cuda"] = torch.cuda.get_rng_state()
    return states


def _set_random_states(states: Mapping[str, Any]) -> None:
    version, words, gaussian = states["python"]
    random.setstate((version, tuple(words.tolist()), gaussian))
    np.random.set_state(states["numpy"])
    torch.set_rng_state(states["torch"])
    if "cuda" in states and torch.cuda.is_available():
        torch.cuda.set_rng_state(states["cuda"])
