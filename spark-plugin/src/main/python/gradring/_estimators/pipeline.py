"""PySpark's pipeline, its model and its binary evaluator, with the work in few passes."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from pyspark.errors import IllegalArgumentException
from pyspark.ml import (
    Estimator,
    Transformer,
    classification,
    evaluation,
    feature,
    pipeline,
    regression,
)
from pyspark.sql import DataFrame
from pyspark.sql.utils import is_remote

from gradring._driver import connect
from gradring._driver.jvm import background_call, java_class, wait_for
from gradring._estimators.adoption import AdoptingReader, copy_as, under_pysparks_name

# The stages that the JVM's pipeline knows. A subclass may work in a way of its own.
_KNOWN = {
    feature.Bucketizer,
    feature.Imputer,
    feature.ImputerModel,
    feature.IndexToString,
    feature.MaxAbsScaler,
    feature.MaxAbsScalerModel,
    feature.MinMaxScaler,
    feature.MinMaxScalerModel,
    feature.OneHotEncoder,
    feature.OneHotEncoderModel,
    feature.StandardScaler,
    feature.StandardScalerModel,
    feature.StringIndexer,
    feature.StringIndexerModel,
    feature.VectorAssembler,
    classification.DecisionTreeClassificationModel,
    classification.GBTClassificationModel,
    classification.LinearSVCModel,
    classification.LogisticRegressionModel,
    classification.MultilayerPerceptronClassificationModel,
    classification.RandomForestClassificationModel,
    regression.DecisionTreeRegressionModel,
    regression.GBTRegressionModel,
    regression.RandomForestRegressionModel,
}


def runs_in_jvm(stage: Any) -> bool:
    return type(stage) in _KNOWN or bool(getattr(stage, "_trains_in_jvm", bool)())


def java_stages(stages: Sequence[Any]) -> list[Any]:
    for stage in stages:
        stage._transfer_params_to_java()
    return [stage._java_obj for stage in stages]


def wrap_model(estimator: Any, java_model: Any) -> Any:
    return estimator._copyValues(estimator._create_model(java_model))


def wrap_models(stages: Sequence[Any], java_models: Sequence[Any]) -> list[Any]:
    """What each stage's `fit` would have returned."""
    return [
        stage if isinstance(stage, Transformer) else wrap_model(stage, model)
        for stage, model in zip(stages, java_models)
    ]


def _stretches(stages: Sequence[Any]) -> Iterator[tuple[bool, list[Any]]]:
    """Runs of stages for the JVM, and each other stage alone."""
    for in_jvm, stretch in groupby(stages, runs_in_jvm):
        if in_jvm:
            yield True, list(stretch)
        else:
            yield from ((False, [stage]) for stage in stretch)


def _fit_in_jvm(stages: list[Any], dataset: DataFrame) -> list[Any]:
    try:
        call = background_call().fitStages(java_stages(stages), dataset._jdf)
        return wrap_models(stages, wait_for(call, draw=True))
    except IllegalArgumentException:
        if not any(hasattr(stage, "_stand_in") for stage in stages):
            raise
    # What an installed estimator refuses, its own `fit` leaves to MLlib.
    return list(Pipeline._plain_class(stages=stages).fit(dataset).stages)


class _SavedAsPysparks:
    """List it before PySpark's class. PySpark saves the name of an object's class."""

    _plain_class: Any

    @classmethod
    def _convert(cls, stage: Any, target: Any) -> Any:
        return copy_as(target, stage)

    def _to_plain(self) -> Any:
        return self._convert(self, self._plain_class)

    def write(self) -> Any:
        return self._to_plain().write()

    @classmethod
    def read(cls) -> Any:
        return AdoptingReader(cls._plain_class, lambda saved: cls._convert(saved, cls))


class Pipeline(_SavedAsPysparks, pipeline.Pipeline):
    """PySpark's pipeline. Its usual feature stages, and an estimator of Gradring's, are one run."""

    _plain_class = pipeline.Pipeline

    def _fit(self, dataset: DataFrame) -> Any:
        stages: list[Any] = self.getStages()
        if is_remote() or not all(isinstance(each, (Estimator, Transformer)) for each in stages):
            return PipelineModel(super()._fit(dataset).stages)
        end = max(
            (at + 1 for at, each in enumerate(stages) if isinstance(each, Estimator)), default=0
        )
        models: list[Any] = []
        latest: list[Any] = []
        for in_jvm, stretch in _stretches(stages[:end]):
            dataset = PipelineModel(latest).transform(dataset)
            if in_jvm:
                latest = _fit_in_jvm(stretch, dataset)
            else:
                latest = [s if isinstance(s, Transformer) else s.fit(dataset) for s in stretch]
            models += latest
        return PipelineModel([*models, *stages[end:]])


class PipelineModel(_SavedAsPysparks, pipeline.PipelineModel):
    """PySpark's fitted pipeline, with PySpark's own stages. It scores in one step."""

    _plain_class = pipeline.PipelineModel

    @classmethod
    def _convert(cls, stage: Any, target: Any) -> Any:
        return target(stage.stages)._resetUid(stage.uid)

    def _transform(self, dataset: DataFrame) -> DataFrame:
        if is_remote():
            return super()._transform(dataset)
        for in_jvm, stretch in _stretches(self.stages):
            if in_jvm:
                rows = java_class("ml.feature.FusedTransform").of(
                    java_stages(stretch), dataset._jdf
                )
                dataset = DataFrame(rows, dataset.sparkSession)
            else:
                dataset = stretch[0].transform(dataset)
        return dataset

    def copy(self, extra: Any = None) -> PipelineModel:
        return PipelineModel(super().copy(extra).stages)


class BinaryClassificationEvaluator(_SavedAsPysparks, evaluation.BinaryClassificationEvaluator):
    """PySpark's evaluator. It reads the rows once, and sorts the scores on the workers."""

    _plain_class = evaluation.BinaryClassificationEvaluator

    def _evaluate(self, dataset: DataFrame) -> float:
        if is_remote():
            named: Any = copy.copy(self)
            named._java_obj = connect.server_class("ml.BinaryClassificationEvaluator")
            with connect.readable_errors(dataset.sparkSession):
                return float(self._plain_class._evaluate(named, dataset))
        (evaluator,) = java_stages([self])
        return float(wait_for(background_call().evaluate(evaluator, dataset._jdf), draw=False))


def _stand_in(own: Any) -> type:
    """PySpark's own code asks `isinstance` of the class that it imports, with its own objects."""
    plain = own._plain_class

    class AlsoPlain(type(own)):  # type: ignore[misc]
        def __instancecheck__(cls, instance: Any) -> bool:
            return cls.__subclasscheck__(type(instance))

        def __subclasscheck__(cls, subclass: type) -> bool:
            return (plain if cls is stand_in else cls) in getattr(subclass, "__mro__", ())

    stand_in: type = under_pysparks_name(own, plain, AlsoPlain)
    return stand_in


# What `gradring.install()` puts in the place of each of PySpark's classes.
STAND_INS = {
    own._plain_class: _stand_in(own)
    for own in (Pipeline, PipelineModel, BinaryClassificationEvaluator)
}
