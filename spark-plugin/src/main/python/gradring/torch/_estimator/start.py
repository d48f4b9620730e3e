"""What else shapes a fit than its folder's name says: first weights, and values that code reads.

A script that is started again draws its first weights anew, and must still resume. So other weights
count as the same start if they can be another draw, and as another if they were trained or loaded.
"""

from __future__ import annotations

import hashlib
import inspect
import math
from collections.abc import Iterator
from types import FunctionType
from typing import Any

import numpy as np
import torch

_SAMPLE = 256
# A fair draw differs by so many standard errors far less than once in a million.
_STANDARD_ERRORS = 8
# Fewer values say nothing of how they were drawn.
_FEWEST_VALUES = 32
_PLAIN = (bool, int, float, str, type(None))


def describe_start(params: dict[str, Any]) -> dict[str, Any]:
    """In values that JSON holds."""
    module, loss = params["module"], params["loss"]
    layers = [*module.modules(), *(loss.modules() if isinstance(loss, torch.nn.Module) else [])]
    functions = [*(type(layer).forward for layer in layers), loss, params["optimizer"]]
    functions += [params.get("scheduler"), params.get("collate")]
    seen: set[object] = set()
    read = [value for function in functions for value in _values_read(function, seen)]
    return {
        "values": hashlib.sha256(repr(read).encode()).hexdigest(),
        "weights": {
            name: _summarise(weights)
            for name, weights in module.named_parameters()
            if not torch.nn.parameter.is_lazy(weights) and weights.numel()
        },
    }


def is_same_start(stored: dict[str, Any], start: dict[str, Any]) -> bool:
    return bool(
        stored["values"] == start["values"]
        and stored["weights"].keys() == start["weights"].keys()
        and all(_is_redrawn(stored["weights"][name], now) for name, now in start["weights"].items())
    )


def _values_read(function: Any, seen: set[object]) -> Iterator[object]:
    """The plain values that it takes from outside, and the code of its own module that it calls."""
    if not isinstance(function, FunctionType) or function in seen:
        return
    seen.add(function)
    if (function.__module__ or "").partition(".")[0] == "torch":
        return
    outside = inspect.getclosurevars(function)
    yield function.__code__.co_code, [one for one in function.__code__.co_consts if _is_plain(one)]
    named = sorted({**outside.globals, **outside.nonlocals}.items())
    for name, value in [*named, *enumerate(function.__defaults__ or ())]:
        if _is_plain(value):
            yield name, value
        elif isinstance(value, (torch.Tensor, np.ndarray)) and math.prod(value.shape) <= _SAMPLE:
            yield name, value.tolist()
        elif getattr(value, "__module__", None) == function.__module__:
            yield from _values_read(value, seen)


def _is_plain(value: object) -> bool:
    if isinstance(value, dict):
        value = list(value.items())
    return all(map(_is_plain, value)) if isinstance(value, (list, tuple)) else type(value) in _PLAIN


def _summarise(weights: torch.Tensor) -> dict[str, Any]:
    values = weights.detach().cpu().flatten().real.float()
    deviation, mean = torch.std_mean(values, correction=0)
    return {
        "count": len(values),
        "mean": mean.item(),
        "deviation": deviation.item(),
        "sample": values[:: -(-len(values) // _SAMPLE)].tolist(),
    }


def _is_redrawn(before: dict[str, Any], now: dict[str, Any]) -> bool:
    """Two draws have like moments, and nothing else in common. A constant is no draw."""
    count, deviation = now["count"], max(before["deviation"], now["deviation"])
    if before["sample"] == now["sample"] or count == 1:
        return True
    if not before["deviation"] or not now["deviation"]:
        return False
    if count < _FEWEST_VALUES:
        return True
    allowed = _STANDARD_ERRORS * deviation * math.sqrt(2 / count)
    correlation = np.corrcoef(before["sample"], now["sample"])[0, 1]
    return all(
        abs(before[moment] - now[moment]) <= allowed for moment in ("mean", "deviation")
    ) and not abs(correlation) > min(0.9, _STANDARD_ERRORS / math.sqrt(len(now["sample"])))
