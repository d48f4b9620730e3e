"""What a task of `TorchModel.transform` runs."""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
import multiprocessing
import os
import pickle
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np
import torch
from pyspark import TaskContext

from gradring._worker.gpus import only_gpu
from gradring._worker.process import end_with_parent
from gradring.torch._device import is_built_for_gpus, upload
from gradring.torch._estimator.input import (
    FloatTypes,
    as_input,
    float_type,
    has_embedding,
    refuse_rounded_ids,
)

_UPLOAD_BYTES = 64 << 20


class Scorer:
    """With `takes_any_gpu`, a task to which Spark gives no GPU uses one of its host's."""

    def __init__(
        self,
        module: bytes,
        fitted: dict[str, Any],
        size: int,
        parts: list[str],
        takes_any_gpu: bool,
    ) -> None:
        self._module = module
        self._fitted = fitted
        self._output = fitted["output"]
        self._size = size
        self._parts = parts
        self._takes_any_gpu = takes_any_gpu

    def score(self, chunks: Iterator[Any]) -> Iterator[dict[str, Any]]:
        for outputs in self._outputs(map(self._features, chunks)):
            parts = self._interpret(torch.from_numpy(outputs))
            yield {
                part: list(parts[part].numpy()) if parts[part].dim() > 1 else parts[part].numpy()
                for part in self._parts
            }

    def _outputs(self, chunks: Iterator[Any]) -> Iterator[Any]:
        task = TaskContext.get()
        gpus = task.resources().get("gpu") if task else None
        if task and (gpus or self._takes_any_gpu) and is_built_for_gpus():
            assigned = gpus.addresses[0] if gpus else None
            process = _GpuProcess(self._module, self._size, assigned, task.partitionId())
            with contextlib.closing(process):
                for chunk in chunks:
                    outputs = process.outputs(chunk)
                    if outputs is None:
                        chunks = itertools.chain([chunk], chunks)
                        break
                    yield outputs
                else:
                    return
        yield from map(_LoadedModule(self._module, self._size, torch.device("cpu")).outputs, chunks)

    def _features(self, chunk: Any) -> dict[str, Any]:
        """The arrays that a fit's batch would have for the same rows."""
        if "inputs" not in self._fitted:
            return {"features": self._one_tensor(chunk["features"])}
        return {
            column: _as_fitted(chunk[column].to_numpy(), name, np.dtype(dtype), shape)
            for column, (name, dtype, shape) in zip(chunk.columns, self._fitted["inputs"])
        }

    def _one_tensor(self, chunk: Any) -> Any:
        shape = self._fitted["inputShape"]
        if chunk.isna().any():
            raise ValueError("Cannot score a row whose features are null. Drop such rows")
        length = math.prod(shape)
        others = set(map(len, chunk)) - {length}
        if others:
            raise ValueError(
                f"Cannot score a row of {others.pop()} features: the module was fitted on {length}"
            )
        return np.concatenate(chunk.to_numpy()).reshape(len(chunk), *shape)

    def _interpret(self, outputs: torch.Tensor) -> dict[str, torch.Tensor]:
        if self._output == "values":
            return {"prediction": outputs.squeeze(1)}
        if outputs.shape[1] > 1:
            raw, probability = outputs, outputs.softmax(1)
        else:
            margin = outputs.logit() if self._output == "probability" else outputs
            raw = torch.cat([-margin, margin], 1)
            probability = raw.sigmoid()
        return {"raw": raw, "probability": probability, "prediction": raw.argmax(1).double()}


def _as_fitted(values: Any, name: str, dtype: Any, shape: list[int]) -> Any:
    """pandas gives a row's array as an object, and numbers with a null as floats."""
    rows = len(values)
    for length in shape:
        if others := {None if row is None else len(row) for row in values} - {length}:
            found = others.pop()
            what = "a null" if found is None else f"an array of {found}"
            raise ValueError(f"Cannot score {what} in '{name}': the fit had arrays of {length}")
        values = np.concatenate(values) if len(values) else values
    if (
        dtype.kind in "bi"
        and values.dtype.kind not in "bi"
        and any(value is None or value != value for value in values)
    ):
        raise ValueError(f"Cannot score a row whose '{name}' is null. Drop such rows")
    # A copy, which a collate function may change.
    return values.astype(dtype).reshape(rows, *shape)


class _LoadedModule:
    def __init__(self, module: bytes, size: int, device: torch.device) -> None:
        self._module, self._call = pickle.loads(module)
        self._module.to(device).eval()
        dtype = float_type(self._module)
        self._types = FloatTypes(dtype, dtype if has_embedding(self._module) else None)
        self._size = size
        self._device = device

    def outputs(self, features: dict[str, Any]) -> Any:
        """NumPy arrays in and out. The host waits once for all the rows."""
        with torch.no_grad():
            batches = (
                self._by_keywords(features)
                if self._call.names
                else self._of_tensor(features["features"])
            )
            # A module may squeeze a batch of one row, so its output does not tell the rows.
            outputs = [output.reshape(rows, -1) for rows, output in batches]
        return torch.cat(outputs).cpu().double().numpy()

    def _by_keywords(self, features: dict[str, Any]) -> Iterator[tuple[int, torch.Tensor]]:
        for start in range(0, len(features["features0"]), self._size):
            batch = {name: values[start : start + self._size] for name, values in features.items()}
            output = self._call(self._module, batch, self._device, self._types)
            yield len(batch["features0"]), output

    def _of_tensor(self, features: Any) -> Iterator[tuple[int, torch.Tensor]]:
        """Many batches go to a GPU at once."""
        refuse_rounded_ids(torch.from_numpy(features), self._types.of_ids)
        batch_bytes = max(features[: self._size].nbytes, 1)
        together = max(_UPLOAD_BYTES // batch_bytes, 1) * self._size
        for rows in torch.from_numpy(features).split(together):
            for batch in upload(rows, self._device).split(self._size):
                yield len(batch), self._module(as_input(batch, self._types.of_module))


class _GpuProcess:
    """Holds the module on a GPU for one task.

    PySpark reuses its workers, and only a process's end gives back all that it has on a GPU.
    """

    def __init__(self, module: bytes, size: int, assigned: str | None, partition: int) -> None:
        self._load = functools.partial(_load, module, size, assigned, partition)
        self._is_assigned = assigned is not None
        self._pool: ProcessPoolExecutor | None = None

    def outputs(self, features: Any) -> Any:
        """The first call starts the process. None means that the CPU must take over."""
        try:
            if self._pool is None and not self._start():
                return None
            assert self._pool
            return self._pool.submit(_outputs, features).result()
        except Exception as error:
            if self._is_assigned:
                raise
            # Nothing limits how many tasks share this GPU, so it may well be full.
            warnings.warn(f"Scoring on the CPU, as the GPU failed: {error}", stacklevel=1)
            return None

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown()

    def _start(self) -> bool:
        """Returns whether there is a GPU."""
        try:
            return self._start_by("fork")
        except Exception:
            # A fork cannot use CUDA if other code has used it in this worker.
            self.close()
            return self._start_by("spawn")

    def _start_by(self, method: str) -> bool:
        self._pool = ProcessPoolExecutor(1, multiprocessing.get_context(method), end_with_parent)
        return self._pool.submit(self._load).result()


# Only in the process of a `_GpuProcess`.
_loaded: _LoadedModule | None = None


def _load(module: bytes, size: int, assigned: str | None, partition: int) -> bool:
    global _loaded
    # OpenMP's threads do not survive a fork.
    torch.set_num_threads(1)
    if assigned is not None:
        os.environ.update(only_gpu(assigned))
    if not torch.cuda.is_available():
        return False
    device = torch.device("cuda", partition % torch.cuda.device_count() if assigned is None else 0)
    torch.cuda.set_device(device)
    _loaded = _LoadedModule(module, size, device)
    return True


def _outputs(features: Any) -> Any:
    assert _loaded
    return _loaded.outputs(features)
