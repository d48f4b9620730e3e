"""Connects a DataFrame on the driver to the `Rows` that its workers get."""

from __future__ import annotations

import functools
import uuid
from collections.abc import Callable
from typing import Any

from pyspark.sql import DataFrame, types

from gradring._rows import (
    loading,
    order,  # noqa: F401 - it is loaded before the fork.
)
from gradring._rows.columns import Table
from gradring._worker.rank import current_rank


def connect(function: Callable[..., Any], data: DataFrame, *, split: bool) -> tuple[Any, Any]:
    """Returns what each rank calls in the function's place, and the JVM's rows for it."""
    if data.isStreaming:
        raise ValueError("Cannot run on a streaming DataFrame. Call run within foreachBatch")
    schema = _without_decimals(data.schema)
    table = Table(schema)
    # A new plan, which finds what has been cached since the DataFrame's last action.
    selected = data.select("*") if schema == data.schema else data.to(schema)
    run = uuid.uuid4().hex
    return functools.partial(_call_with_rows, function, table, run, split), selected._jdf


def _call_with_rows(
    function: Callable[..., Any], table: Table, run: str, split: bool, comm: Any
) -> Any:
    return function(comm, *loading.load(current_rank(), table, run, split=split))


def _without_decimals(kind: Any) -> Any:
    if isinstance(kind, types.StructType):
        return types.StructType(list(map(_without_decimals, kind.fields)))
    if isinstance(kind, types.StructField):
        inner = _without_decimals(kind.dataType)
        return types.StructField(kind.name, inner, kind.nullable, kind.metadata)
    if isinstance(kind, types.ArrayType):
        return types.ArrayType(_without_decimals(kind.elementType), kind.containsNull)
    return types.DoubleType() if isinstance(kind, types.DecimalType) else kind
