"""PySpark's estimators, trained in one stage. They return PySpark's own models."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from pyspark.ml import classification, clustering, feature, regression
from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.util import JavaMLReader, JavaMLWriter
from pyspark.ml.wrapper import JavaParams
from pyspark.sql import DataFrame
from pyspark.sql.utils import is_remote

from gradring._driver import connect
from gradring._driver.jvm import background_call, java_class, wait_for
from gradring._estimators.params import param, set_params, with_accessors
from gradring._estimators.pipeline import (
    BinaryClassificationEvaluator,
    Pipeline,
    PipelineModel,
    wrap_models,
)
from gradring._estimators.portable import portable
from gradring._estimators.tuning import CrossValidator, TrainValidationSplit

# `gradring.install()` replaces PySpark's class of each name here.
__all__ = [
    "PCA",
    "BinaryClassificationEvaluator",
    "CrossValidator",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "GBTClassifier",
    "GBTRegressor",
    "GeneralizedLinearRegression",
    "KMeans",
    "LinearRegression",
    "LinearSVC",
    "LogisticRegression",
    "MultilayerPerceptronClassifier",
    "Pipeline",
    "PipelineModel",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "TrainValidationSplit",
    "portable",
]

# PySpark loads a saved pipeline's stages by importing their JVM classes' names.
sys.modules["io.gradring.ml"] = sys.modules[__name__]

_Self = TypeVar("_Self", bound="_Estimator")

# Java's hash of the name of MLlib's class.
_MLLIB_SEED = -763139545
_MLLIB_STEP = 0.03
_MINI_BATCH_STEPS = {"adam": 0.008, "sgd": 0.5}


class _Reader(JavaMLReader[Any]):
    @classmethod
    def _load_java_obj(cls, clazz: Any) -> Any:
        return java_class("ml." + clazz._java_name)


@with_accessors
class _Estimator(JavaParams):
    """The estimators' common base. List it before PySpark's class, so that its methods win."""

    _java_name: str
    _pyspark_class: Any

    numWorkers: Param[int] = param(
        "numWorkers",
        "how many workers train; 0 chooses from the size of the data",
        TypeConverters.toInt,
    )
    checkpointDir: Param[str] = param(
        "checkpointDir",
        "a folder that all executors see, where a fit keeps checkpoints and resumes from them",
        TypeConverters.toString,
    )

    def __init_subclass__(cls) -> None:
        if cls.__module__ == __name__ and not cls.__name__.startswith("_"):
            cls._java_name, cls._pyspark_class = cls.__name__, cls.__bases__[1]

    def __init__(self, **params: Any) -> None:
        """Takes the keywords of PySpark's class, and those of the parameters added here."""
        java_estimator = self._java_constructor()
        super().__init__()
        self._java_obj: Any = java_estimator(self.uid)
        self._setDefault(numWorkers=0, checkpointDir="", **self._more_defaults())
        self.setParams(**params)

    def setParams(self: _Self, **params: Any) -> _Self:
        return set_params(self, params)

    if TYPE_CHECKING:

        def __getattr__(self, accessor: str) -> Any: ...

    @classmethod
    def read(cls) -> Any:
        return connect.Reader(cls) if is_remote() else _Reader(cls)  # type: ignore[arg-type]

    def write(self) -> Any:
        return connect.Writer(self) if is_remote() else JavaMLWriter(self)  # type: ignore[arg-type]

    def fitMultiple(self, dataset: DataFrame, paramMaps: Sequence[Any]) -> Iterator[Any]:
        """Fits all in one run, before it returns."""
        if len(paramMaps) > 1 and not is_remote() and self._trains_in_jvm():
            settings = [self.copy(params) for params in paramMaps]
            for setting in settings:
                setting._transfer_params_to_java()
            call = background_call().fitAll([each._java_obj for each in settings], dataset._jdf)
            models = wait_for(call, draw=True)
            if models.isPresent():
                return enumerate(wrap_models(settings, models.get()))
        return super().fitMultiple(dataset, paramMaps)  # type: ignore[misc, no-any-return]

    def _more_defaults(self) -> dict[str, Any]:
        return {}

    def _trains_in_jvm(self) -> bool:
        """False for a user's subclass with a `_fit` of its own, which must be called."""
        return type(self)._fit.__module__.startswith("gradring.")

    def _java_constructor(self) -> Any:
        """Makes `_java_obj` from a uid. Under Spark Connect that is only the class's name."""
        if is_remote():
            name = connect.server_class("ml." + self._java_name)
            return lambda uid: name
        return java_class("ml." + self._java_name)

    def _asks_for_more_than(self, other: Params) -> bool:
        """Whether something is set here that the other estimator cannot take."""
        return not all(other.hasParam(each.name) for each in self._paramMap)

    def _to_pyspark(self) -> Any:
        """PySpark's own estimator, with this uid and the parameters that it has."""
        plain = self._pyspark_class()._resetUid(self.uid)
        if not is_remote():
            plain._java_obj = plain._new_java_obj(plain._java_obj.getClass().getName(), self.uid)
        return self._copyValues(plain)

    def _fit(self, dataset: DataFrame) -> Any:
        fit = super()._fit  # type: ignore[misc]
        if not is_remote():
            return fit(dataset)
        with connect.readable_errors(dataset.sparkSession):
            return fit(dataset)

    def _fit_java(self, dataset: DataFrame) -> Any:
        self._transfer_params_to_java()
        return wait_for(background_call().fit(self._java_obj, dataset._jdf), draw=True)


@with_accessors
class _Solver(_Estimator):
    """The base of all estimators but the trees."""

    _default_precision = "float64"

    checkpointInterval: Param[int] = param(
        "checkpointInterval",
        "the steps between checkpoints; 0 is 10 iterations, or an epoch of mini-batches",
        TypeConverters.toInt,
    )
    precision: Param[str] = param(
        "precision",
        "float64 or float32 rows; for a perceptron, float32 or tf32 products in mini-batches",
        TypeConverters.toString,
    )

    def _more_defaults(self) -> dict[str, Any]:
        return {"checkpointInterval": 0, "precision": self._default_precision}


class LogisticRegression(_Solver, classification.LogisticRegression):
    """Binomial and multinomial logistic regression."""

    def setParams(self, **params: Any) -> LogisticRegression:
        super().setParams(**params)
        self._checkThresholdConsistency()
        return self


class LinearRegression(_Solver, regression.LinearRegression):
    """Linear regression, under the squared or the Huber loss."""


class GeneralizedLinearRegression(_Solver, regression.GeneralizedLinearRegression):
    """Generalized linear regression, of every family and link."""


class LinearSVC(_Solver, classification.LinearSVC):
    """A linear support vector machine."""


class KMeans(_Solver, clustering.KMeans):
    """K-means. A seed gives another start than PySpark's, and the same one on any workers."""

    def __init__(self, **params: Any) -> None:
        super().__init__(**params)
        # As in Java. PySpark's default changes from one process to the next.
        self._setDefault(seed=-1689246527)


class PCA(_Solver, feature.PCA):
    """Principal component analysis."""


class DecisionTreeClassifier(_Estimator, classification.DecisionTreeClassifier):
    """A decision tree for classes."""


class DecisionTreeRegressor(_Estimator, regression.DecisionTreeRegressor):
    """A decision tree for numbers."""


class RandomForestClassifier(_Estimator, classification.RandomForestClassifier):
    """A random forest for classes."""


class RandomForestRegressor(_Estimator, regression.RandomForestRegressor):
    """A random forest for numbers."""


class GBTClassifier(_Estimator, classification.GBTClassifier):
    """Boosted trees for two classes."""


class GBTRegressor(_Estimator, regression.GBTRegressor):
    """Boosted trees for numbers."""


@with_accessors
class MultilayerPerceptronClassifier(_Solver, classification.MultilayerPerceptronClassifier):
    """A perceptron. The added solvers `adam` and `sgd` take `maxIter` as epochs of mini-batches."""

    _default_precision = "float32"

    batchSize: Param[int] = param(
        "batchSize", "the examples in a mini-batch, over all workers", TypeConverters.toInt
    )
    compression: Param[str] = param(
        "compression",
        "none, float16, bfloat16, topk:FRACTION, threshold:MAGNITUDE or partial:GROUPS",
        TypeConverters.toString,
    )
    reduce: Param[str] = param("reduce", "average or adasum", TypeConverters.toString)
    weightCol: Param[str] = param(
        "weightCol", "the column of the rows' weights", TypeConverters.toString
    )
    regParam: Param[float] = param(
        "regParam", "the L2 penalty on the weights, without the biases", TypeConverters.toFloat
    )
    validationIndicatorCol: Param[str] = param(
        "validationIndicatorCol",
        "a boolean column, whose true rows are not trained on but decide when to stop",
        TypeConverters.toString,
    )
    patience: Param[int] = param(
        "patience",
        "the iterations or epochs with no lower validation loss that end the fit",
        TypeConverters.toInt,
    )

    def __init__(self, **params: Any) -> None:
        super().__init__(**params)
        # PySpark's default seed comes from a hash that changes from one process to the next.
        self._setDefault(batchSize=1024, compression="none", reduce="average", seed=_MLLIB_SEED)
        self._setDefault(regParam=0.0, patience=10)

    @property
    def _defaultParamMap(self) -> dict[Param[Any], Any]:
        """The default of `stepSize` follows the solver. PySpark reads every default from here."""
        if self.stepSize in self._defaults:
            solver = self._paramMap.get(self.solver, "")
            self._defaults[self.stepSize] = _MINI_BATCH_STEPS.get(solver, _MLLIB_STEP)
        return self._defaults

    @_defaultParamMap.setter
    def _defaultParamMap(self, defaults: dict[Param[Any], Any]) -> None:
        self._defaults = defaults

    def _asks_for_more_than(self, other: Params) -> bool:
        return self.getSolver() in _MINI_BATCH_STEPS or super()._asks_for_more_than(other)

    def _copyValues(self, to: Any, extra: Any = None) -> Any:
        """PySpark's classes know only their own solvers."""
        super()._copyValues(to, extra)
        if not isinstance(to, _Estimator) and to.getSolver() in _MINI_BATCH_STEPS:
            to._set(solver="gd", stepSize=to.getStepSize())
        return to
