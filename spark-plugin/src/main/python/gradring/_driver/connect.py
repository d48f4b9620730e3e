"""Calls into Gradring's jar on a Spark Connect server, which knows its classes by their names."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyspark
from pyspark.errors import PySparkException
from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.util import MLReader, MLWriter
from pyspark.ml.wrapper import JavaTransformer
from pyspark.sql import SparkSession

from gradring._errors import GradringError

_FAILED_RUN = re.compile(r"\(io\.gradring\.GradringException\) (.*?)(\n\nJVM stacktrace:|$)", re.S)
_UNKNOWN_CLASS = re.compile(
    r"(Unsupported ML operator, found|Unsupported read for|ClassNotFoundException\)) io\.gradring\."
)


def server_class(name: str) -> str:
    """The full name of a class under `io.gradring`."""
    _require_spark_4("client", pyspark.__version__)
    return "io.gradring." + name


def _require_spark_4(side: str, version: str) -> None:
    if version.startswith("3."):
        raise GradringError(
            f"Gradring needs Spark 4 for Spark Connect, and the {side} is Spark {version}"
        )


@contextmanager
def readable_errors(spark: SparkSession) -> Iterator[None]:
    """Raises `GradringError` for a failed run, and for a server that cannot run one."""
    _require_spark_4("server", spark.version)
    try:
        yield
    except PySparkException as error:
        if failed := _FAILED_RUN.match(str(error)):
            raise GradringError(failed[1]) from None
        if _UNKNOWN_CLASS.search(str(error)):
            raise GradringError(
                "The Spark Connect server does not have Gradring's jar: give it to the server's"
                " --jars at its start"
            ) from None
        raise


def doctor(spark: SparkSession, workers: int) -> tuple[bool, str]:
    """Whether the cluster is healthy, and the report."""
    transformer = _Doctor(server_class("python.RemoteDoctor"))._set(workers=workers)
    with readable_errors(spark):
        (found,) = transformer.transform(spark.range(0)).collect()
    return found.healthy, found.report


class _Doctor(JavaTransformer):
    workers: Param[int] = Param(Params._dummy(), "workers", "", TypeConverters.toInt)


class Reader(MLReader[Any]):
    """Loads an estimator of `gradring.ml`."""

    def __init__(self, estimator: Any) -> None:
        super().__init__()
        package, _, name = server_class("ml." + estimator._java_name).rpartition(".")
        # PySpark asks the server for the class with the Python class's module and name.
        self._named_as_in_java = type(name, (estimator,), {"__module__": package})

    def load(self, path: str) -> Any:
        from pyspark.ml.connect.readwrite import RemoteMLReader

        spark: Any = self.sparkSession
        with readable_errors(spark):
            return RemoteMLReader.loadInstance(self._named_as_in_java, path, spark)


class Writer(MLWriter):
    """Saves an estimator of `gradring.ml`."""

    def __init__(self, estimator: Any) -> None:
        super().__init__()
        self._estimator = estimator

    def save(self, path: str) -> None:
        from pyspark.ml.connect.readwrite import RemoteMLWriter

        spark: Any = self.sparkSession
        with readable_errors(spark):
            RemoteMLWriter.saveInstance(
                self._estimator, path, spark, self.shouldOverwrite, self.optionMap
            )
