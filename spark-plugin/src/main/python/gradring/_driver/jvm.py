"""Calls into Gradring's jar that can be interrupted and can show their progress."""

from __future__ import annotations

import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from gradring._driver.tracking import Tracker
from gradring._errors import GradringError

_POLL_MILLISECONDS = 300


def jar() -> str:
    """The path of the jar, for `spark.jars`: the wheel's own, or the one this was imported from."""
    package = Path(__file__).parents[1]
    return str(package.parent if package.parent.is_file() else package / "gradring.jar")


def java_class(name: str) -> Any:
    """A class of Gradring's, by its name under `io.gradring`."""
    # A Spark Connect client imports this module too, and may have neither of these.
    from py4j.java_gateway import JavaPackage
    from pyspark import SparkContext

    if SparkContext._jvm is None:
        raise GradringError("Gradring needs a running SparkSession. Start one first")
    found = getattr(SparkContext._jvm, "io.gradring." + name)
    if isinstance(found, JavaPackage):
        raise GradringError(
            "Spark does not have Gradring's jar. Give it to --jars, or start the session with"
            ' .config("spark.jars", gradring.jar()) in a new Python process'
        )
    return found


def background_call() -> Any:
    return java_class("python.BackgroundCall")


def wait_for(work: Any, *, draw: bool, tracker: Tracker | None = None) -> Any:
    """Starts the JVM's work and returns its result."""
    from py4j.protocol import Py4JJavaError

    follow(work, draw=draw, tracker=tracker or Tracker(may_start_run=False))
    try:
        return work.result()
    except Py4JJavaError as error:
        if error.java_exception.getClass().getName() == "io.gradring.GradringException":
            raise GradringError(error.java_exception.getMessage()) from None
        raise


def follow(work: Any, *, draw: bool, tracker: Tracker) -> None:
    """Starts the work, and shows its output and progress. An interrupt or an error cancels it."""
    cell = _Cell() if draw and _in_notebook() else None
    # An interrupt within a call into the JVM breaks that thread's connection, so another one polls.
    with ThreadPoolExecutor(1) as poller:
        try:
            work.start()
            ended = False
            while not ended:
                news = json.loads(poller.submit(work.poll, _POLL_MILLISECONDS, bool(cell)).result())
                ended = news["hasEnded"]
                for key, stream in (("output", sys.stdout), ("errorOutput", sys.stderr)):
                    if news[key]:
                        print(news[key], end="", file=stream, flush=True)
                if cell:
                    cell.show(news["html"])
                tracker.log(news["progress"])
        except BaseException:
            poller.submit(work.cancel).result()
            raise


def _in_notebook() -> bool:
    # PySpark 4 imports ipykernel in any script, so only a running kernel counts.
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    # A cross-validation fits on other threads, and would draw a loss curve for every fit.
    return hasattr(shell, "kernel") and threading.current_thread() is threading.main_thread()


class _Cell:
    """One output of a notebook's cell, redrawn in place."""

    def __init__(self) -> None:
        from IPython.display import DisplayHandle

        self._handle: Any = DisplayHandle()  # type: ignore[no-untyped-call, unused-ignore]
        self._shown = False

    def show(self, html: str) -> None:
        if html:
            draw = self._handle.update if self._shown else self._handle.display
            draw({"text/html": html}, raw=True)
            self._shown = True
