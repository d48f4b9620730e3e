"""A trained module as a Spark ML model."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import torch
from pyspark import cloudpickle
from pyspark.ml import Model
from pyspark.ml.functions import array_to_vector, vector_to_array
from pyspark.ml.param import Param, TypeConverters
from pyspark.ml.param.shared import (
    HasFeaturesCol,
    HasPredictionCol,
    HasProbabilityCol,
    HasRawPredictionCol,
)
from pyspark.ml.util import MLReadable, MLWritable
from pyspark.sql import Column, DataFrame, SparkSession, functions, types
from pyspark.sql.pandas.functions import pandas_udf

from gradring._driver.run import send_package
from gradring._estimators.params import param, with_accessors
from gradring._rows.columns import is_vector
from gradring.torch._estimator.files import Reader, Writer
from gradring.torch._estimator.input import has_embedding
from gradring.torch._estimator.scoring import Scorer


def at_least(name: str, doc: str, least: float) -> Param[Any]:
    """A parameter of the type of `least`."""

    def convert(value: Any) -> float:
        number = (TypeConverters.toInt if type(least) is int else TypeConverters.toFloat)(value)
        if not number >= least:
            raise ValueError(f"Cannot set {name} to {value}. It must be at least {least}")
        return number

    return param(name, doc, convert)


def public_stage(stage_class: Any) -> Any:
    """Adds the accessors, and the name under which the stage is saved."""
    stage_class.__module__ = "gradring.torch"
    return with_accessors(stage_class)


def numbers_of(data: DataFrame, name: str) -> tuple[Column, types.DataType, int]:
    """A column, the type inside its arrays, and how deep those are. Refuses all but numbers."""
    column = data[name]
    whole = kind = data.select(column).schema[0].dataType
    depth = 0
    while isinstance(kind, types.ArrayType):
        kind, depth = kind.elementType, depth + 1
    if not isinstance(kind, (types.NumericType, types.BooleanType)) and not is_vector(whole):
        raise TypeError(
            f"Cannot make a tensor of the column '{name}': it holds {whole.simpleString()}, and"
            " must hold numbers, arrays of them or vectors"
        )
    return column, kind, depth


class ScoringParams(HasFeaturesCol, HasPredictionCol, HasRawPredictionCol, HasProbabilityCol):
    batchSize: Param[int] = at_least(
        "batchSize", "the rows of a step, over all workers; and of a call when scoring", 1
    )

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(batchSize=256)


@public_stage
class TorchModel(Model, ScoringParams, MLWritable, MLReadable["TorchModel"]):
    """Scores DataFrames in batches. `module` is the trained module, on the CPU."""

    def __init__(self, module: torch.nn.Module, fitted: dict[str, Any]) -> None:
        """`TorchEstimator.fit` and `TorchModel.load` make models."""
        super().__init__()
        self.module = module
        self._fitted = fitted

    @property
    def history(self) -> list[dict[str, float]]:
        """For each epoch its `loss`, and with validation its `validationLoss`."""
        return [dict(epoch) for epoch in self._fitted["history"]]

    def write(self) -> Writer:
        return Writer(self, self._fitted)

    @classmethod
    def read(cls) -> Reader:
        return Reader(cls)

    def _transform(self, dataset: DataFrame) -> DataFrame:
        vectors = {"raw": self.getRawPredictionCol(), "probability": self.getProbabilityCol()}
        names = {} if self._fitted["output"] == "values" else vectors
        names = {**names, "prediction": self.getPredictionCol()}
        names = {part: name for part, name in names.items() if name}
        for name in names.values():
            if name in dataset.columns:
                raise ValueError(f"Cannot add the column '{name}': the DataFrame has it already")
        if not names:
            return dataset

        is_number = self._fitted["output"] != "values" or self._fitted["outputs"] == 1
        kinds = dict.fromkeys(names, "array<double>")
        if is_number and "prediction" in kinds:
            kinds["prediction"] = "double"
        send_package(dataset.sparkSession.sparkContext)
        module = cloudpickle.dumps(self.module)
        size = self.getOrDefault(self.batchSize)
        scorer = Scorer(
            module, self._fitted, size, list(kinds), _takes_any_gpu(dataset.sparkSession)
        )
        schema = ", ".join(f"{part} {kind}" for part, kind in kinds.items())
        scores = _iterator_udf(scorer, schema)(self._flat_features(dataset))
        return dataset.withColumns(
            {
                name: scores[part] if kinds[part] == "double" else array_to_vector(scores[part])
                for part, name in names.items()
            }
        )

    def _flat_features(self, dataset: DataFrame) -> Column:
        column, kind, depth = numbers_of(dataset, self.getFeaturesCol())
        number = self._fitted["inputType"]
        if number == "float" and has_embedding(self.module):
            # The scorer refuses ids that the module's own type would round.
            number = "double"
        if is_vector(kind):
            column = vector_to_array(column, "float32" if number == "float" else "float64")
        elif not depth:
            column = functions.array(column)
        for _ in range(depth - 1):
            column = functions.flatten(column)
        return column.cast(f"array<{number}>")


def _takes_any_gpu(spark: SparkSession) -> bool:
    """A local master gives its tasks no GPUs, so they take this machine's, as a fit's ranks do."""
    backend = spark.conf.get("spark.gradring.backend", None) or "auto"
    return str(spark.sparkContext.master).startswith("local") and backend.lower() != "host"


def _iterator_udf(scorer: Scorer, schema: str) -> Callable[[Column], Column]:
    import pandas as pd  # type: ignore[import-untyped, unused-ignore]

    def score(chunks: Any) -> Any:
        return map(pd.DataFrame, scorer.score(chunks))

    # PySpark tells the kind of function by these, and cannot look up a local name.
    score.__annotations__ = {"chunks": Iterator[pd.Series], "return": Iterator[pd.DataFrame]}
    return pandas_udf(score, schema)  # type: ignore[call-overload, no-any-return, unused-ignore]
