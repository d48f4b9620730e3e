"""Connects DataFrames on the driver to the `Rows` that their workers get."""

from __future__ import annotations

import functools
import uuid
from collections.abc import Callable, Sequence
from typing import Any

from pyspark.sql import DataFrame, types

from gradring._rows import loading
from gradring._rows.columns import Table
from gradring._worker.rank import current_rank


def connect(
    function: Callable[..., Any], frames: Sequence[DataFrame], *, shuffles: bool, split: bool
) -> tuple[Any, list[DataFrame]]:
    """Returns what each rank calls in the function's place, and the frames to give the JVM."""
    inputs, selected = [], []
    for data in frames:
        if data.isStreaming:
            raise ValueError("Cannot run on a streaming DataFrame. Call run within foreachBatch")
        schema = _without_decimals(data.schema)
        inputs.append(loading.Input(Table(schema), shuffles))
        # A new plan, which finds what has been cached since the DataFrame's last action.
        selected.append(data.select("*") if schema == data.schema else data.to(schema))
    if split:
        inputs.append(inputs[0]._replace(may_shuffle=False))
    return functools.partial(_call_with_rows, function, inputs, uuid.uuid4().hex, split), selected


def _call_with_rows(
    function: Callable[..., Any], inputs: list[loading.Input], run: str, split: bool, comm: Any
) -> Any:
    return function(comm, *loading.load(current_rank(), inputs, run, split=split))


def _without_decimals(kind: Any) -> Any:
    if isinstance(kind, types.StructType):
        return types.StructType(list(map(_without_decimals, kind.fields)))
    if isinstance(kind, types.StructField):
        inner = _without_decimals(kind.dataType)
        return types.StructField(kind.name, inner, kind.nullable, kind.metadata)
    if isinstance(kind, types.ArrayType):
        return types.ArrayType(_without_decimals(kind.elementType), kind.containsNull)
    return types.DoubleType() if isinstance(kind, types.DecimalType) else kind
