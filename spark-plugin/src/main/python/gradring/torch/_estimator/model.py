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
from gradring.torch._estimator.input import ModuleCall, has_embedding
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
    return _column_of(data, name, (), "numbers, arrays of them or vectors")


def _column_of(
    data: DataFrame, name: str, also: tuple[type, ...], wanted: str
) -> tuple[Column, types.DataType, int]:
    column = data[name]
    whole = kind = data.select(column).schema[0].dataType
    depth = 0
    while isinstance(kind, types.ArrayType):
        kind, depth = kind.elementType, depth + 1
    if not isinstance(kind, (types.NumericType, types.BooleanType, *also)) and not is_vector(whole):
        raise TypeError(
            f"Cannot make a tensor of the column '{name}': it holds {whole.simpleString()}, and"
            f" must hold {wanted}"
        )
    return column, kind, depth


class ScoringParams(HasFeaturesCol, HasPredictionCol, HasRawPredictionCol, HasProbabilityCol):
    batchSize: Param[int] = at_least(
        "batchSize", "the rows of a step, over all workers; and of a call when scoring", 1
    )
    featuresCols: Param[list[str]] = param(
        "featuresCols", "columns that the module takes as keywords", TypeConverters.toListString
    )
    collate: Param[Any] = param(
        "collate", "a function from a dict of the features' arrays to the module's keywords"
    )

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(batchSize=256, featuresCols=[])

    def _optional(self, name: str) -> Any:
        return self.getOrDefault(name) if self.isDefined(name) else None

    def _module_call(self) -> ModuleCall:
        names, collate = self.getOrDefault(self.featuresCols), self._optional("collate")
        if len(set(names)) < len(names):
            raise ValueError(f"Cannot pass the module a keyword twice: featuresCols is {names}")
        return ModuleCall(names or ([self.getFeaturesCol()] if collate else []), collate)

    def _feature_columns(self, data: DataFrame) -> list[Column]:
        call = self._module_call()
        also = (types.StringType, types.BinaryType) if call.collate else ()
        wanted = "numbers, arrays of them or vectors, or with a collate function text or binary"
        return [
            _column_of(data, name, also, wanted)[0]
            for name in call.names or [self.getFeaturesCol()]
        ]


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
        send_package(dataset.sparkSession)
        call = self._fitted_call()
        scorer = Scorer(
            cloudpickle.dumps((self.module, call)),
            self._fitted,
            self.getOrDefault(self.batchSize),
            list(kinds),
            _takes_any_gpu(dataset.sparkSession),
        )
        features = self._plain_features(dataset) if call.names else [self._flat_features(dataset)]
        named = functions.struct(*(one.alias(name) for one, name in zip(features, call.columns())))
        schema = ", ".join(f"{part} {kind}" for part, kind in kinds.items())
        scores = _iterator_udf(scorer, schema)(named)
        return dataset.withColumns(
            {
                name: scores[part] if kinds[part] == "double" else array_to_vector(scores[part])
                for part, name in names.items()
            }
        )

    def _fitted_call(self) -> ModuleCall:
        """The module keeps the keywords of its fit, whatever the columns are called now."""
        names = [name for name, *_ in self._fitted.get("inputs", [])]
        now = self._module_call()
        if bool(now.collate) != self._fitted.get("collates", False):
            raise ValueError(
                "Cannot score: the model must have a collate function if and only if its fit had"
                " one. After a load of the weights alone, call setCollate"
            )
        if len(now.names) != len(names):
            raise ValueError(
                f"Cannot score the columns {now.names}: the module was fitted on {names}"
            )
        return ModuleCall(names, now.collate)

    def _plain_features(self, dataset: DataFrame) -> list[Column]:
        columns = self._feature_columns(dataset)
        kinds = [field.dataType for field in dataset.select(*columns).schema]
        return [
            vector_to_array(one) if is_vector(kind) else one for one, kind in zip(columns, kinds)
        ]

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
    return str(spark.conf.get("spark.master", "")).startswith("local") and backend.lower() != "host"


def _iterator_udf(scorer: Scorer, schema: str) -> Callable[[Column], Column]:
    import pandas as pd  # type: ignore[import-untyped, unused-ignore]

    def score(chunks: Any) -> Any:
        return map(pd.DataFrame, scorer.score(chunks))

    # PySpark tells the kind of function by these, and cannot look up a local name.
    score.__annotations__ = {"chunks": Iterator[pd.DataFrame], "return": Iterator[pd.DataFrame]}
    return pandas_udf(score, schema)  # type: ignore[call-overload, no-any-return, unused-ignore]
