"""Puts the classes of `gradring.ml` in the place of PySpark's."""

from __future__ import annotations

import sys
from types import ModuleType
from typing import Any

from pyspark.sql import DataFrame

from gradring import ml
from gradring._estimators import pipeline, tuning


class _Installed(ml._Estimator):
    """Makes an estimator fall back on MLlib, and be saved as MLlib's."""

    # Has PySpark's parameters and the shared ones, and is fitted by a class of `ml.standin`.
    _stand_in: type[ml._Estimator]

    def _fit(self, dataset: DataFrame) -> Any:
        stand_in = self._stand_in()
        if self._asks_for_more_than(stand_in):
            return super()._fit(dataset)
        stand_in._resetUid(self.uid)
        stand_in._java_obj = stand_in._java_constructor()(self.uid)
        return self._copyValues(stand_in)._fit(dataset)

    def _trains_in_jvm(self) -> bool:
        """A shared run passes the stand-in by, and only that has MLlib draw K-means's start."""
        return super()._trains_in_jvm() and not isinstance(self, ml.KMeans)

    @classmethod
    def read(cls) -> Any:
        return cls._pyspark_class.read()

    def write(self) -> Any:
        return self._to_pyspark().write()

    # In classic PySpark, the JVM saves and loads pipelines and tunings, through these three.

    def _to_java(self) -> Any:
        plain = self._to_pyspark()
        # A copy, since PySpark releases an estimator's JVM object along with it.
        return plain._to_java().copy(plain._empty_java_param_map())

    def _transfer_param_map_to_java(self, pyParamMap: Any) -> Any:
        return self._to_pyspark()._transfer_param_map_to_java(pyParamMap)

    def _transfer_params_from_java(self) -> None:
        super()._transfer_params_from_java()
        # What was loaded is MLlib's object, which lacks the added parameters.
        self._java_obj = self._java_constructor()(self.uid)


def _installed(estimator: Any) -> type:
    name = estimator.__name__
    stand_in = type(
        name,
        estimator.__bases__,
        {"_java_name": "standin." + estimator._java_name},
    )
    return type(
        name,
        (_Installed, estimator),
        {
            "__doc__": estimator._pyspark_class.__doc__,
            "__module__": estimator._pyspark_class.__module__,
            "_stand_in": stand_in,
        },
    )


_REPLACEMENTS = (
    {
        estimator._pyspark_class: _installed(estimator)
        for estimator in (getattr(ml, name) for name in ml.__all__)
        if hasattr(estimator, "_pyspark_class")
    }
    | tuning.STAND_INS
    | pipeline.STAND_INS
)


class _RedirectingModule(ModuleType):
    """Leaves the module's globals alone, which PySpark's own `super(Class, self)` calls read."""

    def __getattribute__(self, name: str) -> Any:
        found = super().__getattribute__(name)
        return _REPLACEMENTS.get(found, found) if isinstance(found, type) else found


def redirect_imports() -> None:
    for module in {"pyspark.ml", *(replaced.__module__ for replaced in _REPLACEMENTS)}:
        sys.modules[module].__class__ = _RedirectingModule
