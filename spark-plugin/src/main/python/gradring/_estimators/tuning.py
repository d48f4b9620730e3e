"""PySpark's tuners, with the search in one run."""

from __future__ import annotations

from typing import Any

import numpy as np
from pyspark.errors import AnalysisException
from pyspark.ml import tuning
from pyspark.ml.util import MLWriter
from pyspark.sql import Column, DataFrame, functions
from pyspark.sql.utils import is_remote

from gradring._driver.jvm import java_class
from gradring._estimators.adoption import AdoptingReader, copy_as, under_pysparks_name
from gradring._estimators.pipeline import Pipeline
from gradring._estimators.portable import portable
from gradring._estimators.search import Found, Search, knows_all_stages, split_stages

# The folder in a saved tuner that has its estimator as it was.
_OWN = "/gradring"


class _Searching:
    """What both tuners share. Subclasses say how PySpark divides the rows."""

    def _fit(self: Any, dataset: DataFrame) -> Any:
        found = None if is_remote() else self._search(dataset)
        fit_one_by_one = super()._fit  # type: ignore[misc]
        model = fit_one_by_one(dataset) if found is None else self._to_model(found)
        return portable(self)._copyValues(model)

    def _search(self: Any, dataset: DataFrame) -> Found | None:
        estimator, grid = self.getEstimator(), self.getEstimatorParamMaps()
        search = Search(self.getEvaluator(), self.getCollectSubModels())
        if not grid:
            return None
        if type(estimator)._fit not in (Pipeline._fit, Pipeline._plain_class._fit):
            if not search.can_score(estimator):
                return None
            return search.of_estimator(estimator, grid, self._folds(dataset), dataset, refit=True)

        last = {split_stages(estimator, point)[1] for point in grid}
        if not all(search.can_score(stage) for stage in last):
            return None
        if knows_all_stages(estimator, grid):
            return search.of_known_stages(estimator, grid, self._folds(dataset), dataset)
        found = search.of_pipeline(estimator, grid, self._splits(dataset))
        if found is not None:
            means = np.mean(found.metrics, axis=0)
            best = np.argmax(means) if search.evaluator.isLargerBetter() else np.argmin(means)
            found.best_model = estimator.fit(dataset, grid[best])
        return found

    def _numbered(self: Any, dataset: DataFrame, number: Any) -> tuple[DataFrame, str]:
        """Adds the column that `number` makes of PySpark's random draws, and gives its name."""
        name = self.uid + "_fold"
        drawn = dataset.select("*", functions.rand(self.getSeed()).alias(name))
        return drawn.withColumn(name, number(functions.col(name))), name


class _CrossValidator(_Searching, tuning.CrossValidator):
    def _folds(self, dataset: DataFrame) -> Any:
        count, column = self.getNumFolds(), self.getFoldCol()

        def number(drawn: Column) -> Any:
            return sum((drawn >= fold * (1.0 / count)).cast("int") for fold in range(1, count))

        if not column:
            dataset, column = self._numbered(dataset, number)
        return java_class("ml.tuning.Folds").ofColumn(dataset._jdf, column, count, count)

    def _splits(self, dataset: DataFrame) -> list[tuple[DataFrame, DataFrame]]:
        return self._kFold(dataset)

    def _to_model(self, found: Found) -> tuning.CrossValidatorModel:
        means, deviations = self._gen_avg_and_std_metrics(found.metrics)
        sub_models = found.sub_models if self.getCollectSubModels() else None
        return tuning.CrossValidatorModel(found.best_model, means, sub_models, deviations)


class _TrainValidationSplit(_Searching, tuning.TrainValidationSplit):
    def _folds(self, dataset: DataFrame) -> Any:
        numbered, column = self._numbered(dataset, self._is_training)
        return java_class("ml.tuning.Folds").ofColumn(numbered._jdf, column, 2, 1)

    def _splits(self, dataset: DataFrame) -> list[tuple[DataFrame, DataFrame]]:
        numbered, column = self._numbered(dataset, self._is_training)
        return [(numbered.filter(numbered[column] == 1), numbered.filter(numbered[column] == 0))]

    def _is_training(self, drawn: Column) -> Column:
        return (drawn < self.getTrainRatio()).cast("int")

    def _to_model(self, found: Found) -> tuning.TrainValidationSplitModel:
        sub_models = found.sub_models[0] if self.getCollectSubModels() else None
        return tuning.TrainValidationSplitModel(found.best_model, found.metrics[0], sub_models)


# What `gradring.install()` puts in the place of each of PySpark's tuners.
STAND_INS = {
    original: under_pysparks_name(tuner, original)
    for original, tuner in (
        (tuning.CrossValidator, _CrossValidator),
        (tuning.TrainValidationSplit, _TrainValidationSplit),
    )
}


class _SavedTwice:
    """With PySpark's estimators, which plain Spark loads, and inside that as it is."""

    _stand_in: Any

    def write(self) -> Any:
        return _Writer(copy_as(self._stand_in, self))

    @classmethod
    def read(cls) -> Any:
        return _Reader(cls._stand_in, lambda saved: copy_as(cls, saved))

    def _to_java(self) -> Any:
        return portable(copy_as(self._stand_in, self))._to_java()


class _Writer(MLWriter):
    def __init__(self, tuner: Any) -> None:
        super().__init__()
        self._tuner = tuner

    def save(self, path: str) -> None:
        outer = portable(self._tuner).write().session(self.sparkSession)
        (outer.overwrite() if self.shouldOverwrite else outer).save(path)
        self._tuner.write().session(self.sparkSession).save(path + _OWN)


class _Reader(AdoptingReader):
    def load(self, path: str) -> Any:
        try:
            self.sparkSession.read.text(path + _OWN + "/metadata").first()
            path += _OWN
        except AnalysisException:
            pass  # PySpark's own tuner saved it.
        return super().load(path)


class CrossValidator(_SavedTwice, _CrossValidator):
    """PySpark's cross-validation. For Gradring's linear models and trees, the search is one run."""

    _stand_in = STAND_INS[tuning.CrossValidator]


class TrainValidationSplit(_SavedTwice, _TrainValidationSplit):
    """PySpark's search on one split. For Gradring's linear models and trees, it is one run."""

    _stand_in = STAND_INS[tuning.TrainValidationSplit]
