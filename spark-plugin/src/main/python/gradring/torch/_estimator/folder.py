"""Gives each fit of a `TorchEstimator` a checkpoint folder, which only the same fit finds again."""

from __future__ import annotations

import functools
import hashlib
import itertools
import json
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType, FunctionType
from typing import Any

import torch
from pyspark.sql import DataFrame

from gradring.torch._estimator.files import hadoop_path
from gradring.torch._estimator.start import describe_start, is_same_start

# A fit resumes although these have changed.
_NOT_SHAPING = ("numWorkers", "checkpointDir", "checkpointInterval")
# With these values they are left out, so that a fit finds the folder that 0.2.0 named for it.
_ADDED = {"featuresCols": [], "maxGradNorm": 0.0, "precision": "float32"}
_START_FILE = "start.json"

_in_use: set[str] = set()
_lock = threading.Lock()


@contextmanager
def fit_folder(params: dict[str, Any], data: DataFrame) -> Iterator[str]:
    """Deletes the folder once the fit has ended well. Without `checkpointDir` it is ""."""
    if not params["checkpointDir"]:
        yield ""
        return
    stem = f"{params['checkpointDir']}/torch-{_identity(params, data)}"
    # A search's concurrent fits may differ only in their first weights.
    start = describe_start(params)
    with _lock:
        for number in itertools.count():
            name = f"{stem}-{number}"
            file = hadoop_path(data.sparkSession, f"{name}/{_START_FILE}")
            is_taken = file.exists() and not is_same_start(json.loads(file.read()), start)
            if name not in _in_use and not is_taken:
                break
        _in_use.add(name)
    try:
        if not file.exists():
            file.write(json.dumps(start).encode())
        folder = hadoop_path(data.sparkSession, name)
        yield str(folder)
        folder.delete()
    finally:
        _in_use.discard(name)


def _identity(params: dict[str, Any], data: DataFrame) -> str:
    """Leaves out the first weights, which a script that is started again draws anew."""
    rows = data.selectExpr("count(*)", "sum(cast(xxhash64(*) as decimal(38)))").first() or ()
    shaping = {
        name: _describe(value)
        for name, value in params.items()
        if name not in _NOT_SHAPING and (name not in _ADDED or value != _ADDED[name])
    }
    if callable(params["optimizer"]):
        shaping["optimizer"] = params["optimizer"](params["module"].parameters())
    text = re.sub(r" at 0x[0-9a-f]+", "", repr((sorted(shaping.items()), tuple(rows))))
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _describe(value: Any) -> Any:
    """What `repr` leaves out of modules and functions: their plain settings, and their code."""
    if isinstance(value, torch.nn.Module):
        layers = [(_describe(type(layer).forward), _settings(layer)) for layer in value.modules()]
        # A loss's buffers are its class weights, and a module's are trained.
        return value, layers, [] if list(value.parameters()) else list(value.buffers())
    if isinstance(value, functools.partial):
        return _describe(value.func), value.args, value.keywords
    if isinstance(value, FunctionType):
        return _describe(value.__code__)
    if isinstance(value, CodeType):
        # A set's order differs from one process to the next.
        constants = [_describe(one) for one in value.co_consts if not isinstance(one, frozenset)]
        return value.co_code, value.co_names, constants
    return value


def _settings(layer: torch.nn.Module) -> dict[str, Any]:
    return {name: one for name, one in vars(layer).items() if isinstance(one, (int, float, str))}
