"""The driver's side of `gradring.run`."""

from __future__ import annotations

import contextlib
import functools
import io
import operator
import os
import pickle
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.utils import is_remote

from gradring._driver.jvm import background_call, jar, java_class, wait_for
from gradring._errors import GradringError
from gradring._rows.rows import Rows, call_without_rows

if TYPE_CHECKING:
    from gradring._worker.comm import Communicator

_T = TypeVar("_T")

# If the driver has imported the first, the executors import the second once, and not in each run.
_PRELOADED = {"pyarrow": "gradring._rows.connect", "torch": "gradring.torch"}


def run(
    function: Callable[[Communicator, Rows], _T],
    data: DataFrame | SparkSession,
    *,
    workers: int | tuple[int, int] = 0,
    name: str | None = None,
    conf: Mapping[str, object] | None = None,
) -> list[_T]:
    """Calls `function(comm, rows)` on all ranks at once, and returns its results in rank order.

    `data` is a DataFrame, or the session for no input. `workers` is a number, or the least and the
    most; 0 is one for each GPU or task slot. `conf` holds `spark.gradring.*` settings for this run.
    The function runs again from its start if an executor is lost, but never after an exception of
    its own. A failure raises `GradringError`, and an interrupt cancels the run. CUDA tensors in a
    result arrive on the CPU.
    """
    return run_on_split(function, data, split=False, workers=workers, name=name, conf=conf)


def run_on_split(
    function: Callable[..., _T],
    data: DataFrame | SparkSession,
    *,
    split: bool,
    workers: int | tuple[int, int],
    name: str | None,
    conf: Mapping[str, object] | None = None,
) -> list[_T]:
    """With `split` the function gets two `Rows`: those whose last column is false, and true."""
    if is_remote():
        raise GradringError(
            "Cannot run Python workers from a Spark Connect client, which has no SparkContext:"
            " submit the program with spark-submit"
        )
    if not callable(function):
        raise TypeError(f"Cannot run a {type(function).__name__}: pass a function of comm and rows")
    if not isinstance(data, (DataFrame, SparkSession)):
        raise TypeError(f"Cannot run on a {type(data).__name__}: pass a DataFrame or the session")
    least, most = _worker_range(workers)
    spark = data if isinstance(data, SparkSession) else data.sparkSession
    context: Any = spark.sparkContext
    job, rows = functools.partial(call_without_rows, function), None
    if isinstance(data, DataFrame):
        from gradring._rows.connect import connect

        job, rows = connect(function, data, split=split)
    settings = {key: str(value) for key, value in (conf or {}).items()}
    modules = [theirs for ours, theirs in _PRELOADED.items() if ours in sys.modules]
    calls = background_call()
    if "torch" not in sys.modules and calls.refusesPlaintext(spark._jsparkSession, settings):
        # It keeps PyTorch from starting Gloo or NCCL, also for a function that never imports it.
        modules.append("gradring.torch")
    call = calls.python(
        spark._jsparkSession,
        rows,
        split,
        _supervisor_rdd(context, _pickle(job), modules),
        least,
        most,
        getattr(function, "__name__", "run") if name is None else name,
        settings,
    )
    with contextlib.closing(wait_for(call, draw=True)) as results:
        return list(_read_results(results))


def _read_results(results: Any) -> Iterator[Any]:
    from pyspark import rdd, util
    from pyspark.serializers import NoOpSerializer

    # PySpark 4 has moved it.
    load: Any = getattr(util, "_load_from_socket", None) or vars(rdd)["_load_from_socket"]
    pickled = io.BytesIO()
    for piece in load(results.serve(), NoOpSerializer()):
        if not pickled.write(piece):
            pickled.seek(0)
            yield _ResultUnpickler(pickled).load()
            pickled = io.BytesIO()


class _ResultUnpickler(pickle.Unpickler):
    """Loads CUDA tensors onto the CPU, since a driver need not have a GPU."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("torch.storage", "_load_from_bytes"):
            return _load_storage
        return super().find_class(module, name)


def _load_storage(saved: bytes) -> Any:
    import torch

    return torch.load(io.BytesIO(saved), map_location="cpu", weights_only=False)


def _worker_range(workers: Any) -> tuple[int, int]:
    try:
        pair = workers if isinstance(workers, (tuple, list)) else (workers, workers)
        least, most = map(operator.index, pair)
    except (TypeError, ValueError):
        raise TypeError(f"workers must be a number or a pair of them, not {workers!r}") from None
    if not (1 <= least <= most < 1 << 31 or workers == 0):
        raise ValueError(f"Cannot run {workers} workers: give at least 1, and the least first")
    return least, most


def _pickle(function: object) -> bytes:
    from pyspark import cloudpickle

    try:
        pickled: bytes = cloudpickle.dumps(function)
    except Exception as error:
        raise GradringError(
            f"Cannot send the function to the executors: {type(error).__name__}: {error}. Make"
            " that object within the function, and leave the session and DataFrames out of it"
        ) from error
    return pickled


def send_package(context: Any) -> None:
    """Lets the executors import Gradring from the jar."""
    package = jar()
    if os.path.isfile(package) and os.path.basename(package) not in context._python_includes:
        context.addPyFile(package)


def _supervisor_rdd(context: Any, job: bytes, modules: list[str]) -> Any:
    """The JVM's RDD whose one partition supervises a rank. PySpark builds it, as only it can."""
    from pyspark import RDD
    from pyspark.serializers import UTF8Deserializer

    from gradring._worker.supervisor import supervise

    send_package(context)
    # Workers with another environment are a pool of their own, which no other code has run in.
    marked = object.__new__(type(context))
    marked.__dict__.update(vars(context), environment={**context.environment, "GRADRING": "1"})
    address = java_class("python.rank.PythonProcess").address(context._jsc)
    rows: RDD[str] = RDD(address, marked, UTF8Deserializer())
    return rows.mapPartitions(functools.partial(supervise, job, modules))._jrdd
