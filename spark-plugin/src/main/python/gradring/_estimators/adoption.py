"""Goes between PySpark's classes and Gradring's subclasses of them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pyspark.ml.util import MLReader


def copy_as(target: Any, stage: Any) -> Any:
    """An object of the class `target`, with the stage's uid and parameters."""
    return stage._copyValues(target()._resetUid(stage.uid))


def under_pysparks_name(own: type, plain: type, metaclass: type = type) -> Any:
    """A subclass of `own` that is named as `plain`. PySpark saves the name of an object's class."""
    members = {"__module__": plain.__module__, "__doc__": plain.__doc__}
    return metaclass(plain.__name__, (own,), members)


class AdoptingReader(MLReader[Any]):
    """Loads an object of the class `saved_as`, and gives what `adopt` makes of it."""

    def __init__(self, saved_as: Any, adopt: Callable[[Any], Any]) -> None:
        super().__init__()
        self._saved_as, self._adopt = saved_as, adopt

    def load(self, path: str) -> Any:
        return self._adopt(self._saved_as.read().session(self.sparkSession).load(path))
