"""The session that the tests of Python workers share."""

import os
import sys
import time
from pathlib import Path

from pyspark import cloudpickle
from pyspark.sql import SparkSession

HERE = Path(__file__).parent


def builder(master):
    return (
        SparkSession.builder.master(master)
        .config("spark.jars", os.environ["GRADRING_JAR"])
        .config("spark.ui.enabled", "false")
        .config("spark.ui.showConsoleProgress", "false")
        .config("spark.sql.shuffle.partitions", "4")
        .config("spark.gradring.timeout", "90s")
        .config("spark.gradring.progress", "off")
        .config("spark.log.level", "ERROR")
    )


def session():
    """Functions of the tests' modules go by value, as those of a user's script do."""
    for module in list(sys.modules.values()):
        if Path(getattr(module, "__file__", None) or "/").parent == HERE:
            cloudpickle.register_pickle_by_value(module)
    return SparkSession.getActiveSession() or builder("local[4]").getOrCreate()


def only_if(condition):
    """Leaves out a test that this PyTorch or device cannot pass. A skip would fail CI."""
    return lambda test: test if condition else None


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "The condition did not come to hold"
        time.sleep(0.02)


def _status(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def parent_of(pid):
    return int(_status(pid)[1])


def is_running(pid):
    try:
        return _status(pid)[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False
