"""Gradient allreduce for Apache Spark: `run` starts workers, and `gradring.ml` has estimators."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pyspark.sql import SparkSession
from pyspark.sql.utils import is_remote

from gradring._driver.jvm import background_call, jar, wait_for
from gradring._driver.run import run
from gradring._errors import GradringError
from gradring._rows.rows import Rows

if TYPE_CHECKING:
    from gradring._worker.comm import Communicator

__all__ = ["Communicator", "Diagnosis", "GradringError", "Rows", "doctor", "install", "jar", "run"]


def __getattr__(name: str) -> Any:
    # It needs NumPy, which `jar` and `doctor` do not.
    if name == "Communicator":
        from gradring._worker.comm import Communicator

        return Communicator
    raise AttributeError(f"module 'gradring' has no attribute {name!r}")


def install() -> None:
    """Makes later imports from `pyspark.ml` give Gradring's estimators.

    What they cannot fit goes to MLlib, with a line in the driver's log, and they are saved as
    MLlib's. It needs no session yet, and a second call does nothing.
    """
    from gradring._estimators.install import redirect_imports

    redirect_imports()


@dataclass(frozen=True)
class Diagnosis:
    """What `doctor` found. It is healthy unless runs would fail."""

    healthy: bool
    report: str

    def __repr__(self) -> str:
        return self.report


def doctor(spark: SparkSession, workers: int = 0) -> Diagnosis:
    """Checks every executor and the settings, and ends with a real allreduce."""
    if is_remote():
        from gradring._driver import connect

        return Diagnosis(*connect.doctor(spark, workers))
    found = wait_for(background_call().doctor(spark._jsparkSession, workers), draw=False)
    return Diagnosis(found.isHealthy(), found.toString())
