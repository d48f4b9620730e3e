"""`horovod.spark.run`, on the driver."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from pyspark.sql import SparkSession

import gradring
from gradring._worker.gpus import VISIBILITY_VARIABLES

_T = TypeVar("_T")


def run(
    fn: Callable[..., _T],
    args: Sequence[Any] = (),
    kwargs: Mapping[str, Any] | None = None,
    num_proc: int | None = None,
    start_timeout: float | None = None,
    use_mpi: Any = None,
    use_gloo: Any = None,
    extra_mpi_args: Any = None,
    env: Mapping[str, str] | None = None,
    stdout: Any = None,
    stderr: Any = None,
    verbose: Any = 1,
    nics: Any = None,
    prefix_output_with_timestamp: Any = False,
    executable: Any = None,
) -> list[_T]:
    """Runs `fn(*args, **kwargs)` on `num_proc` ranks, and returns the results in rank order.

    `start_timeout` is in seconds, and `env` is added to each worker's environment. The other
    arguments steer Horovod's launcher, and do nothing here.
    """
    if not callable(fn):
        raise TypeError(f"Cannot run a {type(fn).__name__}: it needs a function")
    if num_proc is not None and num_proc < 1:
        raise ValueError(f"Cannot run on {num_proc} ranks: num_proc must be 1 or more")
    variables = dict(env or {})

    def work(comm: Any, rows: Any) -> _T:
        # Scripts pass the driver's whole environment, whose GPUs are not this rank's.
        os.environ.update({k: v for k, v in variables.items() if k not in VISIBILITY_VARIABLES})
        return fn(*args, **(kwargs or {}))

    conf = {}
    if start_timeout is not None:
        conf["spark.gradring.startTimeout"] = f"{round(start_timeout * 1000)}ms"
    name = getattr(fn, "__name__", None)
    return gradring.run(work, SparkSession.active(), workers=num_proc or 0, name=name, conf=conf)
