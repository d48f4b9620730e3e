"""A Spark ML estimator around a module, a loss and an optimizer."""

from __future__ import annotations

import copy
import functools
import math
from typing import Any

import numpy as np
import torch
from pyspark.ml import Estimator
from pyspark.ml.param import Param, TypeConverters
from pyspark.ml.param.shared import HasLabelCol, HasSeed, HasValidationIndicatorCol, HasWeightCol
from pyspark.ml.util import MLReadable, MLWritable
from pyspark.sql import Column, DataFrame, functions, types

from gradring._driver.run import Inputs, run_on
from gradring._driver.tracking import Tracker
from gradring._estimators.params import param, set_params
from gradring.torch._estimator.files import Reader, Writer, picklable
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

_REQUIRED = ("module", "loss", "optimizer")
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


def _one_of(name: str, doc: str, *choices: str) -> Param[str]:
    def convert(value: Any) -> Any:
        if value not in choices:
            raise ValueError(
                f"Cannot set {name} to {value!r}. It must be one of {', '.join(choices)}"
            )
        return value

    return param(name, f"{', '.join(choices)}: {doc}", convert)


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
    scheduler: Param[Any] = param(
        "scheduler",
        "makes a scheduler of the optimizer and the number of steps; it follows each step",
    )
    maxGradNorm: Param[float] = at_least(
        "maxGradNorm", "a step's gradient is scaled down to this norm, unless it is 0", 0.0
    )
    precision: Param[str] = _one_of("precision", "of the forward pass", "float32", "bfloat16")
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
    task: Param[str] = _one_of(
        "task", "auto goes by the loss", "auto", "classification", "regression"
    )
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
            maxGradNorm=0.0,
            precision="float32",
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
                call=self._module_call(),
                loss=get("loss"),
                optimizer=picklable(get("optimizer")),
                scheduler=params.get("scheduler"),
                max_grad_norm=get("maxGradNorm"),
                precision=get("precision"),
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
            trained = run_on(
                functools.partial(train, plan),
                Inputs(data.sparkSession, [data], get("shuffle"), "validation" in data.columns),
                workers=(get("numWorkers") or 1, get("numWorkers")),
                name="TorchEstimator",
                tracker=Tracker(may_start_run=False),
            )[0]
        return self._model(trained)

    def _check_objects(self) -> None:
        for name in ("scheduler", "collate"):
            function = self._optional(name)
            if function is not None and not callable(function):
                raise _refusal(f"{name} is {function!r}, and must be a function")
        for name in _REQUIRED:
            if not self.isSet(name):
                raise _refusal(f"it has no {name}. Set that parameter")
        module, loss, optimizer = map(self.getOrDefault, _REQUIRED)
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
        features = self._feature_columns(dataset)
        columns = {**dict(zip(self._module_call().columns(), features)), "label": label}
        if get("weightCol"):
            columns["weight"] = numbers_of(dataset, get("weightCol"))[0].cast("double")
        is_validation = self._is_validation(dataset, *features, label)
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

    def _model(self, trained: Trained) -> TorchModel:
        module = copy.deepcopy(self.getOrDefault("module")).cpu().eval()
        module.load_state_dict(trained.weights)
        loss, task = self.getOrDefault("loss"), self.getOrDefault("task")
        output = "values"
        if task == "classification" or (
            task == "auto" and classifies(loss, trained.outputs, trained.label_dimensions)
        ):
            output = "probability" if takes_probabilities(loss) else "scores"
        number = "double" if float_type(module) == torch.float64 else "float"
        call = self._module_call()
        dtype, shape = trained.inputs[0]
        inputs: dict[str, Any] = (
            {
                "inputs": [[name, *its] for name, its in zip(call.names, trained.inputs)],
                "collates": bool(call.collate),
            }
            if call.names
            else {
                "inputShape": shape,
                "inputType": "long" if np.dtype(dtype).kind == "i" else number,
            }
        )
        fitted = {
            **inputs,
            "outputs": trained.outputs,
            "output": output,
            "history": trained.history,
        }
        return self._copyValues(TorchModel(module, fitted))


def _refusal(reason: str) -> ValueError:
    return ValueError(f"Cannot fit TorchEstimator: {reason}")
