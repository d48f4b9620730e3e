"""Searches a grid on the workers, for the tuners. Each function returns None where it cannot."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from pyspark import StorageLevel
from pyspark.ml.evaluation import JavaEvaluator
from pyspark.ml.feature import IndexToString
from pyspark.ml.wrapper import JavaParams
from pyspark.sql import DataFrame

from gradring._driver.jvm import background_call, java_class, wait_for
from gradring._estimators.pipeline import (
    Pipeline,
    PipelineModel,
    java_stages,
    runs_in_jvm,
    wrap_model,
    wrap_models,
)

Point = dict[Any, Any]


@dataclass
class Found:
    """Metrics and sub-models by fold and point of the grid."""

    metrics: list[list[float]]
    sub_models: list[list[Any]]
    best_model: Any = None


@dataclass
class Search:
    evaluator: Any
    keeps_models: bool

    def can_score(self, estimator: Any) -> bool:
        # A subclass in Python may fit or evaluate in a way of its own.
        if not (
            getattr(estimator, "_trains_in_jvm", lambda: False)()
            and isinstance(self.evaluator, JavaEvaluator)
            and type(self.evaluator)._evaluate.__module__.startswith(("pyspark.", "gradring."))
        ):
            return False
        estimator._transfer_params_to_java()
        search = java_class("ml.tuning.GridSearch")
        return bool(search.canScore(estimator._java_obj, self.evaluator._to_java()))

    def of_estimator(
        self, estimator: Any, grid: Sequence[Point], folds: Any, data: DataFrame, *, refit: bool
    ) -> Found | None:
        """Takes an estimator that `can_score`, and the JVM's `Folds`."""
        points = [_java_point(estimator, point) for point in grid]
        return self._in_jvm(
            estimator._java_obj,
            points,
            lambda index, model: wrap_model(estimator.copy(grid[index]), model),
            folds,
            data,
            refit=refit,
        )

    def of_known_stages(
        self, pipeline: Any, grid: Sequence[Point], folds: Any, data: DataFrame
    ) -> Found | None:
        """Takes a pipeline for which `knows_all_stages` holds."""
        stages = pipeline.getStages()
        points = [
            background_call().merged([_java_point(stage, point) for stage in stages])
            for point in grid
        ]

        def wrap(index: int, model: Any) -> Any:
            own = pipeline.copy(grid[index]).getStages()
            return PipelineModel(wrap_models(own, model.stages()))

        whole = background_call().pipeline(java_stages(stages))
        return self._in_jvm(whole, points, wrap, folds, data, refit=True)

    def _in_jvm(
        self,
        estimator: Any,
        points: list[Any],
        wrap: Callable[[int, Any], Any],
        folds: Any,
        data: DataFrame,
        *,
        refit: bool,
    ) -> Found | None:
        call = background_call().tune(
            data.sparkSession._jsparkSession,
            estimator,
            points,
            self.evaluator._java_obj,
            folds,
            self.keeps_models,
            data._jdf if refit else None,
        )
        outcome = wait_for(call, draw=True)
        if not outcome.isPresent():
            return None
        tuned = outcome.get()
        sub_models = [
            [wrap(index, model) for index, model in enumerate(models)]
            for models in tuned.subModels()
        ]
        found = Found(json.loads(tuned.metricsAsJson()), sub_models)
        if refit:
            found.best_model = wrap(tuned.best(self.evaluator.isLargerBetter()), tuned.bestModel())
        return found

    def of_pipeline(
        self, pipeline: Any, grid: Sequence[Point], splits: list[tuple[DataFrame, DataFrame]]
    ) -> Found | None:
        """Takes any stages. Each fold fits the earlier ones once for all points that share them."""
        found = Found([[0.0] * len(grid) for _ in splits], [[None] * len(grid) for _ in splits])
        groups = _alike(pipeline, grid)
        for fold, (training, validation) in enumerate(splits):
            training.persist(StorageLevel.MEMORY_AND_DISK_DESER)
            try:
                for group in groups:
                    points = [grid[index] for index in group]
                    part = self._of_stages(pipeline, points, training, validation)
                    if part is None:
                        return None
                    for at, index in enumerate(group):
                        found.metrics[fold][index] = part.metrics[0][at]
                        if self.keeps_models:
                            found.sub_models[fold][index] = part.sub_models[0][at]
            finally:
                training.unpersist()
        return found

    def _of_stages(
        self, pipeline: Any, grid: list[Point], training: DataFrame, validation: DataFrame
    ) -> Found | None:
        earlier, last, later = split_stages(pipeline, grid[0])
        fitted = Pipeline(stages=earlier).fit(training, grid[0])
        last._transfer_params_to_java()
        folds = java_class("ml.tuning.Folds").of(
            fitted.transform(training)._jdf, fitted.transform(validation)._jdf
        )
        found = self.of_estimator(last, grid, folds, training, refit=False)
        if found is not None:
            found.sub_models = [
                [PipelineModel([*fitted.stages, model, *later]) for model in models]
                for models in found.sub_models
            ]
        return found


def knows_all_stages(pipeline: Any, grid: Sequence[Point]) -> bool:
    return all(pipeline.stages not in point for point in grid) and all(
        runs_in_jvm(stage) for stage in pipeline.getStages()
    )


def _java_point(stage: Any, point: Point) -> Any:
    # An installed estimator's own method would give MLlib's parameters.
    return JavaParams._transfer_param_map_to_java(stage, point)


def split_stages(pipeline: Any, point: Point) -> tuple[list[Any], Any, list[Any]]:
    """The earlier stages, the last, and any `IndexToString` after it, which only adds text."""
    stages = list(point[pipeline.stages] if pipeline.stages in point else pipeline.getStages())
    end = len(stages)
    while end > 0 and isinstance(stages[end - 1], IndexToString):
        end -= 1
    return stages[: max(end - 1, 0)], stages[end - 1] if end else None, stages[end:]


def _alike(pipeline: Any, grid: Sequence[Point]) -> list[list[int]]:
    """The indices of the points that differ only in the last stage's parameters."""
    keys: list[Any] = []
    groups: list[list[int]] = []
    for index, point in enumerate(grid):
        earlier, last, later = split_stages(pipeline, point)
        values = {
            param: value
            for param, value in point.items()
            if param.parent not in (pipeline.uid, last.uid)
        }
        key = ([stage.uid for stage in (*earlier, last, *later)], values)
        if key not in keys:
            keys.append(key)
            groups.append([])
        groups[keys.index(key)].append(index)
    return groups
