"""What the estimators' parameters share."""

from __future__ import annotations

from typing import Any, TypeVar

from pyspark.ml.param import Param, Params, TypeConverters

_Stage = TypeVar("_Stage", bound=Params)


def param(name: str, doc: str, converter: Any = TypeConverters.identity) -> Param[Any]:
    return Param(Params._dummy(), name, doc, typeConverter=converter)


def set_params(stage: _Stage, params: dict[str, Any]) -> _Stage:
    for name in params:
        if not stage.hasParam(name):
            raise TypeError(f"{type(stage).__name__} has no parameter {name!r}")
    return stage._set(**params)
