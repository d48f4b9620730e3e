"""What the estimators' parameters share."""

from __future__ import annotations

from typing import Any, TypeVar

from pyspark.ml.param import Param, Params, TypeConverters

_Stage = TypeVar("_Stage", bound=Params)
_Class = TypeVar("_Class", bound=type)


def param(name: str, doc: str, converter: Any = TypeConverters.identity) -> Param[Any]:
    return Param(Params._dummy(), name, doc, typeConverter=converter)


def set_params(stage: _Stage, params: dict[str, Any]) -> _Stage:
    for name in params:
        if not stage.hasParam(name):
            raise TypeError(f"{type(stage).__name__} has no parameter {name!r}")
    return stage._set(**params)


def with_accessors(stage_class: _Class) -> _Class:
    """Adds `getName` and `setName` for each parameter."""

    def add(name: str) -> None:
        suffix = name[0].upper() + name[1:]
        setattr(stage_class, "get" + suffix, lambda self: self.getOrDefault(name))
        setattr(stage_class, "set" + suffix, lambda self, value: self._set(**{name: value}))

    for name in dir(stage_class):
        if isinstance(getattr(stage_class, name), Param):
            add(name)
    return stage_class
