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
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.utils import is_remote

from gradring._driver.jvm import background_call, jar, java_class, wait_for
from gradring._driver.tracking import Tracker
from gradring._errors import GradringError
from gradring._rows.rows import Rows, call_without_rows

if TYPE_CHECKING:
    from gradring._worker.comm import Communicator

_T = TypeVar("_T")

# If the driver has imported the first, the executors import the second once, and not in each run.
_PRELOADED = {"pyarrow": "gradring._rows.connect", "torch": "gradring.torch"}


def run(
    function: Callable[[Communicator, Any], _T],
    data: DataFrame | Mapping[str, DataFrame] | SparkSession,
    *,
    workers: int | tuple[int, int] = 0,
    name: str | None = None,
    conf: Mapping[str, object] | None = None,
) -> list[_T]:
    """Calls `function(comm, rows)` on all ranks at once, and returns its results in rank order.

    `data` is a DataFrame, or the session for no input. With a dict of DataFrames, `rows` is a dict
    with the same keys. `workers` is a number, or the least and the most; 0 is one for each GPU or
    task slot. `conf` holds `spark.gradring.*` settings for this run.

    The function runs again from its start if an executor is lost or a rank is killed, but never
    after an exception of its own. A failure raises `GradringError`, and an interrupt cancels the
    run. CUDA tensors in a result arrive on the CPU.
    """
    if not callable(function):
        raise TypeError(f"Cannot run a {type(function).__name__}: pass a function of comm and rows")
    name = str(getattr(function, "__name__", "run")) if name is None else name
    job: Callable[..., Any] = function
    if isinstance(data, Mapping):
        job, inputs = functools.partial(_call_by_name, function, list(data)), _named(data)
    elif isinstance(data, DataFrame):
        inputs = Inputs(data.sparkSession, [data])
    elif _is_session(data):
        job, inputs = functools.partial(call_without_rows, function), Inputs(data, [])
    else:
        raise TypeError(
            f"Cannot run on a {type(data).__name__}: pass a DataFrame or the session, or a dict of"
            " DataFrames"
        )
    with Tracker(may_start_run=True) as tracker:
        return run_on(
            job, inputs, workers=_worker_range(workers), name=name, conf=conf, tracker=tracker
        )


class Inputs(NamedTuple):
    """The function gets the communicator, and then one `Rows` for each frame."""

    spark: SparkSession
    frames: list[DataFrame]
    shuffles: bool = True
    # The only frame gives two: its rows whose last column is false, and true. Those never shuffle.
    split: bool = False


def run_on(
    function: Callable[..., _T],
    inputs: Inputs,
    *,
    workers: tuple[int, int],
    name: str,
    tracker: Tracker,
    conf: Mapping[str, object] | None = None,
) -> list[_T]:
    """`workers` is the least and the most. A most of 0 is all that there are."""
    least, most = workers
    spark, frames, split = inputs.spark, inputs.frames, inputs.split
    if frames:
        from gradring._rows.connect import connect

        function, frames = connect(function, frames, shuffles=inputs.shuffles, split=split)
    settings = {key: str(value) for key, value in (conf or {}).items()}
    modules = [theirs for ours, theirs in _PRELOADED.items() if ours in sys.modules]
    if "torch" not in sys.modules and _refuses_plaintext(spark, settings):
        # It keeps PyTorch from starting Gloo or NCCL, also for a function that never imports it.
        modules.append("gradring.torch")
    job = _pickle(function)
    if is_remote():
        from gradring._driver import remote

        start = {"split": split, "least": least, "most": most, "name": name, "conf": settings}
        return list(_unpickle(remote.run(spark, frames, job, modules, tracker, **start)))
    call = background_call().python(
        spark._jsparkSession,
        [frame._jdf for frame in frames],
        split,
        _supervisor_rdd(spark, job, modules),
        least,
        most,
        name,
        settings,
    )
    with contextlib.closing(wait_for(call, draw=True, tracker=tracker)) as results:
        return list(_unpickle(_read_pieces(results)))


def _named(data: Mapping[str, DataFrame]) -> Inputs:
    for name, frame in data.items():
        if not isinstance(frame, DataFrame):
            raise TypeError(
                f"Cannot run on {name!r}: it is a {type(frame).__name__}, not a DataFrame"
            )
    if not data:
        raise ValueError("Cannot run on an empty dict. For no input, pass the session")
    frames = list(data.values())
    return Inputs(frames[0].sparkSession, frames)


def _call_by_name(function: Callable[..., _T], names: list[str], comm: Any, *rows: Rows) -> _T:
    return function(comm, dict(zip(names, rows)))


def _is_session(value: object) -> bool:
    """A Spark Connect session is of another class."""
    return any(kind.__name__ == "SparkSession" for kind in type(value).__mro__)


def _refuses_plaintext(spark: SparkSession, settings: dict[str, str]) -> bool:
    if is_remote():
        from gradring._driver import remote

        return remote.refuses_plaintext(spark, settings)
    return bool(background_call().refusesPlaintext(spark._jsparkSession, settings))


def _read_pieces(results: Any) -> Iterator[bytes]:
    from pyspark import rdd, util
    from pyspark.serializers import NoOpSerializer

    # PySpark 4 has moved it.
    load: Any = getattr(util, "_load_from_socket", None) or vars(rdd)["_load_from_socket"]
    yield from load(results.serve(), NoOpSerializer())


def _unpickle(pieces: Iterator[bytes]) -> Iterator[Any]:
    """An empty piece ends each rank's."""
    pickled = io.BytesIO()
    for piece in pieces:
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


def send_package(spark: SparkSession) -> None:
    """Lets the executors import Gradring from the jar."""
    if is_remote():
        from gradring._driver import remote

        remote.send_package(spark)
        return
    package = jar()
    context: Any = spark.sparkContext
    if os.path.isfile(package) and os.path.basename(package) not in context._python_includes:
        context.addPyFile(package)


def _supervisor_rdd(spark: SparkSession, job: bytes, modules: list[str]) -> Any:
    """The JVM's RDD whose one partition supervises a rank. PySpark builds it, as only it can."""
    from pyspark import RDD
    from pyspark.serializers import UTF8Deserializer

    from gradring._worker.supervisor import supervise_partition

    send_package(spark)
    context: Any = spark.sparkContext
    # Workers with another environment are a pool of their own, which no other code has run in.
    marked = object.__new__(type(context))
    marked.__dict__.update(vars(context), environment={**context.environment, "GRADRING": "1"})
    address = java_class("python.rank.PythonProcess").address(context._jsc)
    rows: RDD[str] = RDD(address, marked, UTF8Deserializer())
    return rows.mapPartitionsWithIndex(functools.partial(supervise_partition, job, modules))._jrdd
