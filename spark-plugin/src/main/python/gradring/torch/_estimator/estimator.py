"""A Spark ML estimator around a module, a loss and an optimizer."""

from __future__ import annotations

import copy
import functools
import math
from typing import Any

import torch
from pyspark.ml import Estimator
from pyspark.ml.param import Param, TypeConverters
from pyspark.ml.param.shared import HasLabelCol, HasSeed, HasValidationIndicatorCol, HasWeightCol
from pyspark.ml.util import MLReadable, MLWritable
from pyspark.sql import Column, DataFrame, functions, types

from gradring._driver.run import run_on_split
from gradring._estimators.params import param, set_params
from gradring.torch._estimator.files import OBJECTS, Reader, Writer, picklable
from gradring.torch._estimator.folder import fit_folder
from gradring.torch._estimator.input import float_type
from gradring.torch._estimator.loss import classifies, takes_probabilities
from gradring.torch._estimator.model import (
    ScoringParams,
    TorchModel,
    at_least,
    numbers_of,
    public_stage,
)
from gradring.torch._estimator.training import Plan, Trained, refuse_scheduler, train

_TASKS = ("auto", "classification", "regression")
_HASH_BUCKETS = 1 << 30


def _class_weights(value: Any) -> str | list[float]:
    if isinstance(value, str):
        if value == "balanced":
            return value
    else:
        weights = TypeConverters.toListFloat(value.tolist() if torch.is_tensor(value) else value)
        if all(0 <= weight < math.inf for weight in weights):
            return weights
    raise ValueError(f"Cannot set classWeights to {value!r}. Give 'balanced', or weights from 0 up")


def _task(value: Any) -> Any:
    if value not in _TASKS:
        raise ValueError(f"Cannot set task to {value!r}. It must be one of {', '.join(_TASKS)}")
    return value


@public_stage
class TorchEstimator(
    Estimator[TorchModel],
    ScoringParams,
    HasLabelCol,
    HasWeightCol,
    HasValidationIndicatorCol,
    HasSeed,
    MLWritable,
    MLReadable["TorchEstimator"],
):
    """Trains a copy of the module on all workers, as one process would on the same batches."""

    module: Param[Any] = param("module", "the torch.nn.Module, with its first weights")
    loss: Param[Any] = param("loss", "a loss of PyTorch's, or a function of outputs and labels")
    optimizer: Param[Any] = param(
        "optimizer", "an optimizer of the module's parameters, or a function that makes one of them"
    )
    learningRate: Param[float] = at_least(
        "learningRate", "replaces the optimizer's own rate, unless it is 0", 0.0
    )
    epochs: Param[int] = at_least("epochs", "the most passes over the rows", 1)
    shuffle: Param[bool] = param(
        "shuffle", "whether each epoch has an order of its own", TypeConverters.toBoolean
    )
    classWeights: Param[Any] = param(
        "classWeights", "a weight for each class, or 'balanced'", _class_weights
    )
    validationFraction: Param[float] = at_least(
        "validationFraction", "about this share of the rows is kept for validation", 0.0
    )
    patience: Param[int] = at_least(
        "patience", "stop after so many epochs with no better validation loss; 0 is never", 0
    )
    minDelta: Param[float] = at_least(
        "minDelta", "how much lower a validation loss must be to count as better", 0.0
    )
    task: Param[str] = param("task", "classification, regression, or auto to go by the loss", _task)
    numWorkers: Param[int] = at_least("numWorkers", "how many workers train; 0 is all", 0)
    checkpointDir: Param[str] = param(
        "checkpointDir",
        "a folder that all executors see, where a fit keeps checkpoints and resumes from them",
        TypeConverters.toString,
    )
    checkpointInterval: Param[int] = at_least(
        "checkpointInterval", "the steps between checkpoints; 0 is an epoch", 0
    )

    def __init__(self, **params: Any) -> None:
        super().__init__()
        self._setDefault(
            learningRate=0.0,
            epochs=10,
            shuffle=True,
            seed=0,
            classWeights=[],
            weightCol="",
            validationFraction=0.0,
            validationIndicatorCol="",
            patience=0,
            minDelta=0.0,
            task="auto",
            numWorkers=0,
            checkpointDir="",
            checkpointInterval=0,
        )
        self.setParams(**params)

    def setParams(self, **params: Any) -> TorchEstimator:
        return set_params(self, params)

    def write(self) -> Writer:
        return Writer(self)

    @classmethod
    def read(cls) -> Reader:
        return Reader(cls)

    def _fit(self, dataset: DataFrame) -> TorchModel:
        get = self.getOrDefault
        self._check_objects()
        data = self._rows(dataset)
        params = {param.name: value for param, value in self.extractParamMap().items()}
        with fit_folder(params, data) as folder:
            plan = Plan(
                module=get("module"),
                loss=get("loss"),
                optimizer=picklable(get("optimizer")),
                learning_rate=get("learningRate"),
                epochs=get("epochs"),
                batch_size=get("batchSize"),
                shuffle=get("shuffle"),
                seed=get("seed"),
                class_weights=get("classWeights"),
                patience=get("patience"),
                min_delta=get("minDelta"),
                checkpoints=folder,
                checkpoint_interval=get("checkpointInterval"),
            )
            trained = run_on_split(
                functools.partial(train, plan),
                data,
                split="validation" in data.columns,
                workers=get("numWorkers"),
                name="TorchEstimator",
            )[0]
        return self._model(trained, numbers_of(data, "features")[1])

    def _check_objects(self) -> None:
        for name in OBJECTS:
            if not self.isSet(name):
                raise _refusal(f"it has no {name}. Set that parameter")
        module, loss, optimizer = map(self.getOrDefault, OBJECTS)
        if not isinstance(module, torch.nn.Module):
            raise _refusal(f"module is {module!r}, and must be an instance of torch.nn.Module")
        if isinstance(loss, type) or not callable(loss):
            raise _refusal(f"loss is {loss!r}, and must be a function of outputs and labels")
        if isinstance(optimizer, torch.optim.Optimizer):
            refuse_scheduler(optimizer, self.getOrDefault("learningRate"))
            own = set(map(id, module.parameters()))
            if any(id(p) not in own for group in optimizer.param_groups for p in group["params"]):
                raise _refusal(
                    "the optimizer has parameters that are not the module's. Give it"
                    " module.parameters(), or give a function that makes an optimizer"
                )
        elif not callable(optimizer):
            raise _refusal(f"optimizer is {optimizer!r}, and must be one or make one")

    def _rows(self, dataset: DataFrame) -> DataFrame:
        get = self.getOrDefault
        label, kind, depth = numbers_of(dataset, get("labelCol"))
        if get("classWeights") and (depth or isinstance(kind, types.UserDefinedType)):
            raise _refusal("classWeights needs one class for each row, and labelCol holds arrays")
        columns = {"features": numbers_of(dataset, get("featuresCol"))[0], "label": label}
        if get("weightCol"):
            columns["weight"] = numbers_of(dataset, get("weightCol"))[0].cast("double")
        is_validation = self._is_validation(dataset, columns["features"], label)
        if is_validation is not None:
            columns["validation"] = is_validation
        elif get("patience"):
            raise _refusal("patience needs validationFraction or validationIndicatorCol")
        return dataset.select(*(column.alias(name) for name, column in columns.items()))

    def _is_validation(self, dataset: DataFrame, *row: Column) -> Column | None:
        fraction, name = map(self.getOrDefault, ("validationFraction", "validationIndicatorCol"))
        if name and fraction:
            raise _refusal("it has validationFraction and validationIndicatorCol. Set only one")
        if name:
            return numbers_of(dataset, name)[0].cast("boolean")
        if fraction >= 1:
            raise _refusal(f"validationFraction is {fraction}, and must be below 1")
        # By a row's values, so that neither partitions nor order change the choice.
        hashed = functions.xxhash64(functions.lit(self.getSeed()), *row)
        return hashed.bitwiseAND(_HASH_BUCKETS - 1) < fraction * _HASH_BUCKETS if fraction else None

    def _model(self, trained: Trained, features: types.DataType) -> TorchModel:
        module = copy.deepcopy(self.getOrDefault("module")).cpu().eval()
        module.load_state_dict(trained.weights)
        loss, task = self.getOrDefault("loss"), self.getOrDefault("task")
        output = "values"
        if task == "classification" or (
            task == "auto" and classifies(loss, trained.outputs, trained.label_dimensions)
        ):
            output = "probability" if takes_probabilities(loss) else "scores"
        number = "double" if float_type(module) == torch.float64 else "float"
        fitted = {
            "inputShape": trained.input_shape,
            "inputType": "long" if isinstance(features, types.IntegralType) else number,
            "outputs": trained.outputs,
            "output": output,
            "history": trained.history,
        }
        return self._copyValues(TorchModel(module, fitted))


def _refusal(reason: str) -> ValueError:
    return ValueError(f"Cannot fit TorchEstimator: {reason}")
