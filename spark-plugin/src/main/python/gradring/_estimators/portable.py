"""Models that PySpark loads without Gradring's jar."""

from __future__ import annotations

from typing import Any, TypeVar, cast

from pyspark.ml import Transformer
from pyspark.ml.param import Param, Params

_Model = TypeVar("_Model", bound=Transformer)

# Where PySpark's models hold others, outside their parameters.
_HELD_MODELS = ("stages", "bestModel", "subModels", "models")


def portable(model: _Model) -> _Model:
    """Returns a copy in which Gradring's estimators are PySpark's, at any depth.

    It predicts the same. Parameters that PySpark lacks are left out, in a tuning's grid too, and
    the solvers `adam` and `sgd` become `gd`.
    """
    return cast(_Model, _Conversion().of_stage(model))


class _Conversion:
    def __init__(self) -> None:
        # PySpark's estimators so far, by the uid that they took over.
        self._replaced: dict[str, Params] = {}

    def of_stage(self, stage: Any) -> Any:
        if hasattr(stage, "_to_pyspark"):
            plain = stage._to_pyspark()
            self._replaced[stage.uid] = plain
            return plain
        if hasattr(stage, "_to_plain"):
            stage = stage._to_plain()
        held = [n for n in _HELD_MODELS if isinstance(vars(stage).get(n), (list, Transformer))]
        # Such a model's own copy() would copy what is replaced below.
        copy = Params.copy(stage) if held else stage.copy()
        for name in held:
            setattr(copy, name, self._of_value(getattr(stage, name)))
        # A grid comes last, as it refers to the estimators.
        for param in sorted(copy._paramMap, key=lambda param: param.name == "estimatorParamMaps"):
            copy._paramMap[param] = self._of_value(copy._paramMap[param])
        return copy

    def _of_value(self, value: Any) -> Any:
        if isinstance(value, Params):
            return self.of_stage(value)
        if isinstance(value, list):
            return [self._of_value(item) for item in value]
        if isinstance(value, dict) and all(isinstance(key, Param) for key in value):
            return self._of_grid_point(value)
        return value

    def _of_grid_point(self, point: dict[Param[Any], Any]) -> dict[Param[Any], Any]:
        # A value can be an estimator that other entries refer to.
        values = {param: self._of_value(value) for param, value in point.items()}
        converted = {}
        for param, value in values.items():
            owner = self._replaced.get(param.parent)
            if owner is None:
                converted[param] = value
            elif owner.hasParam(param.name):
                converted[owner.getParam(param.name)] = value
        return converted
