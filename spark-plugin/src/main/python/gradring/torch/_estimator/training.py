"""What each rank of a `TorchEstimator` runs."""

from __future__ import annotations

import copy
import math
import time
import warnings
from collections import Counter, deque
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from gradring._rows.rows import Rows
from gradring._worker.comm import Communicator
from gradring.torch._checkpoints.api import load_checkpoint, save_checkpoint
from gradring.torch._checkpoints.snapshots import Snapshots
from gradring.torch._checkpoints.training_state import TrainingState
from gradring.torch._device import Download, device
from gradring.torch._estimator.gradients import CpuGradientSum, GpuGradientSum
from gradring.torch._estimator.input import FloatTypes, ModuleCall, float_type, has_embedding
from gradring.torch._estimator.loss import SummedLoss, check_classes, class_numbers
from gradring.torch._estimator.sparse import SparseGradients

_REPORT_SECONDS = 0.1


@dataclass(frozen=True)
class Plan:
    """The estimator's parameters. Rows have the call's columns, `label` and maybe `weight`."""

    module: nn.Module
    call: ModuleCall
    loss: Any
    optimizer: Any
    scheduler: Callable[[torch.optim.Optimizer, int], Any] | None
    max_grad_norm: float
    precision: str
    learning_rate: float
    epochs: int
    batch_size: int
    shuffle: bool
    seed: int
    class_weights: str | list[float]
    patience: int
    min_delta: float
    checkpoints: str
    checkpoint_interval: int


@dataclass(frozen=True)
class Trained:
    weights: dict[str, Any]
    history: list[dict[str, float]]
    # Of each column of features in a batch: its NumPy type, and the shape of a row.
    inputs: list[tuple[str, list[int]]]
    outputs: int
    label_dimensions: int


@dataclass
class _Progress:
    """What a checkpoint holds beside the module, the optimizer and the position in the rows."""

    history: list[dict[str, float]] = field(default_factory=list)
    step: int = 0
    # Of the unfinished epoch.
    loss_sum: float = 0.0
    divisor: float = 0.0
    # For early stopping.
    best_loss: float = math.inf
    best_epoch: int = 0
    best_weights: dict[str, Any] | None = None


class _StepLoss(NamedTuple):
    """The loss over all ranks. An optimizer may ask for several in a step, and the first counts."""

    step: int
    total: Download
    divisor: float
    is_first: bool


def train(plan: Plan, comm: Communicator, rows: Rows, validation: Rows | None = None) -> Any:
    trained = _Training(plan, comm, rows, validation).run()
    return trained if comm.rank == 0 else None


def refuse_scheduler(optimizer: torch.optim.Optimizer, learning_rate: float) -> None:
    """A scheduler wraps its optimizer's `step`, and leaves `initial_lr` even in a saved one."""
    if "step" in vars(optimizer):
        raise ValueError(
            "Cannot fit TorchEstimator: the optimizer has a learning-rate scheduler, which nothing"
            " would step. Leave it out, and give the parameter scheduler a function that makes one"
        )
    for group in optimizer.param_groups:
        if not learning_rate and "initial_lr" in group and group["initial_lr"] != group["lr"]:
            raise ValueError(
                f"Cannot fit TorchEstimator: a scheduler has set the optimizer's rate to"
                f" {group['lr']}, from {group['initial_lr']}, and it would stay there. Set"
                " learningRate"
            )


class _Training:
    def __init__(self, plan: Plan, comm: Communicator, rows: Rows, validation: Rows | None) -> None:
        self._plan, self._comm, self._rows, self._validation = plan, comm, rows, validation
        self._device = device()
        self._check_devices()
        self._module = plan.module.to(self._device)
        self._dtype = float_type(self._module)
        # Without an embedding, a half-precision module may round what float32 would not.
        is_exact = has_embedding(self._module) or self._dtype == torch.float64
        self._types = FloatTypes(self._dtype, self._dtype if is_exact else torch.float32)
        self._loss = SummedLoss(plan.loss, self._device)
        self._size = -(-plan.batch_size // comm.size)
        self._steps = rows._steps(plan.batch_size, plan.shuffle, plan.seed, lambda steps, _: steps)
        self._epoch_steps = len(self._steps)
        self._progress = _Progress()
        self._reported = time.monotonic(), 0
        if not self._epoch_steps:
            raise ValueError("Cannot fit TorchEstimator: there are no rows to train on")
        if validation is not None and not len(validation.batches(1)):
            raise ValueError(
                "Cannot fit TorchEstimator: no row is for validation. Raise validationFraction,"
                " or check validationIndicatorCol"
            )
        self._shapes = self._try_one_row()
        self._class_weights = self._find_class_weights()
        self._optimizer = self._make_optimizer()
        self._scheduler = self._make_scheduler()
        sparse = SparseGradients(comm, self._module, self._optimizer)
        self._gradients = (
            GpuGradientSum(comm, self._module, self._loss.is_mean, sparse, self._device)
            if self._device.type == "cuda"
            else CpuGradientSum(comm, self._module, self._loss.is_mean, sparse)
        )
        self._snapshots = Snapshots(spaced=True)
        self._unread: deque[_StepLoss] = deque()
        self._norms = [
            layer
            for layer in self._module.modules()
            if isinstance(layer, nn.modules.batchnorm._BatchNorm)
        ]

    def run(self) -> Trained:
        plan = self._plan
        self._resume()
        progress = self._progress
        if not self._rows.state_dict()["batches"]:
            # An unfinished epoch that cannot go on starts again.
            progress.step = len(progress.history) * self._epoch_steps
            progress.loss_sum = progress.divisor = 0.0
        while len(progress.history) < plan.epochs and not self._has_stalled():
            self._train_epoch()
            self._end_epoch()
        weights = progress.best_weights or self._weights()
        return Trained(weights, progress.history, *self._shapes)

    def _resume(self) -> None:
        """Goes on from the later of a checkpoint and a snapshot."""
        scheduler = {"scheduler": self._scheduler} if self._scheduler else {}
        objects = self._module, self._optimizer, self._rows
        if self._plan.checkpoints:
            found = load_checkpoint(self._plan.checkpoints, *objects, **scheduler)
            if found is not None:
                self._progress = _Progress(**found["progress"])
        snapshot = self._snapshots.find_newest()
        if snapshot and snapshot.shared["extra"]["progress"]["step"] > self._progress.step:
            extra = TrainingState(*objects, scheduler).restore(*snapshot)
            self._progress = _Progress(**extra["progress"])

    def _check_devices(self) -> None:
        kinds = self._comm.all_gather_object(self._device.type)
        if len(set(kinds)) > 1:
            raise ValueError(
                f"Cannot fit TorchEstimator: rank {kinds.index('cuda')} has a GPU, and the PyTorch"
                f" of rank {kinds.index('cpu')} has none. Install the same build on all executors,"
                " or set spark.gradring.backend=host"
            )

    def _try_one_row(self) -> tuple[list[tuple[str, list[int]]], int, int]:
        """Finds the shapes. A lazy module makes its parameters now, the same on every rank."""
        firsts = self._comm.all_gather_object(self._rows._any_row())
        first = next(batch for batch in firsts if len(batch["label"]))
        call = self._plan.call
        users_names = dict(zip(call.columns(), call.names or ["featuresCol"]))
        for column, name in {**({} if call.collate else users_names), "label": "labelCol"}.items():
            if first[column].dtype == object:
                raise ValueError(
                    f"Cannot fit TorchEstimator: the arrays of {name} have unequal lengths"
                    + ("" if column == "label" else ". Give it a collate function that pads them")
                )
        inputs = [(first[one].dtype.str, list(first[one].shape[1:])) for one in call.columns()]
        torch.manual_seed(self._plan.seed)
        self._module.eval()
        with torch.no_grad():
            outputs = self._forward(first)
        return inputs, outputs.numel(), first["label"].ndim

    def _find_class_weights(self) -> torch.Tensor | None:
        weights = self._plan.class_weights
        if not weights:
            return None
        if isinstance(weights, str):
            counts = self._count_classes()
            even = sum(counts.values()) / len(counts)
            classes = max(max(counts) + 1, self._shapes[1], 2)
            weights = [even / counts.get(label, even) for label in range(classes)]
        return torch.tensor(weights, dtype=self._dtype)

    def _count_classes(self) -> Counter[int]:
        own: Counter[int] = Counter()
        for batch in self._rows.batches(self._size):
            labels, counts = class_numbers(torch.from_numpy(batch["label"])).unique(
                return_counts=True
            )
            own.update(dict(zip(labels.tolist(), counts.tolist())))
        return sum(self._comm.all_gather_object(own), Counter())

    def _make_optimizer(self) -> torch.optim.Optimizer:
        optimizer = self._plan.optimizer
        if isinstance(optimizer, torch.optim.Optimizer):
            # This moves any state that it has to the parameters' device.
            optimizer.load_state_dict(optimizer.state_dict())
        else:
            optimizer = optimizer(self._module.parameters())
            refuse_scheduler(optimizer, self._plan.learning_rate)
        if self._plan.learning_rate:
            for group in optimizer.param_groups:
                group["lr"] = self._plan.learning_rate
        return optimizer

    def _make_scheduler(self) -> Any:
        if self._plan.scheduler is None:
            return None
        scheduler = self._plan.scheduler(self._optimizer, self._plan.epochs * self._epoch_steps)
        plateau = torch.optim.lr_scheduler.ReduceLROnPlateau
        if isinstance(scheduler, plateau) or not hasattr(scheduler, "load_state_dict"):
            raise TypeError(
                f"Cannot fit TorchEstimator: scheduler returns a {type(scheduler).__name__}, and"
                " must return a learning-rate scheduler whose step takes no argument"
            )
        return scheduler

    def _train_epoch(self) -> None:
        plan, progress = self._plan, self._progress
        self._module.train()
        stored = self._rows.state_dict()["call"]
        # An epoch that 0.2.0 began ends on the batches that it had.
        for batch in self._rows.batches(**stored) if stored and "size" in stored else self._steps:
            self._step(batch)
            progress.step += 1
            if time.monotonic() > self._reported[0] + _REPORT_SECONDS:
                self._report(progress.loss_sum / (progress.divisor or math.nan))
            if plan.checkpoint_interval and progress.step % plan.checkpoint_interval == 0:
                self._save()
            if self._snapshots.is_due():
                self._take_snapshot()

    def _take_snapshot(self) -> None:
        extras = self._extras()
        try:
            self._snapshots.take(TrainingState(self._module, self._optimizer, self._rows, extras))
        except (TypeError, ValueError) as error:
            # Nobody asked for snapshots, so a state that they cannot hold must not end the fit.
            self._snapshots.skip()
            if self._comm.rank == 0:
                warnings.warn(
                    f"The fit keeps no snapshots, and starts again after a loss: {error}",
                    stacklevel=1,
                )

    def _step(self, batch: dict[str, Any]) -> None:
        self._seed_step()
        rows = len(batch["label"])
        # One row has no variance, so batch normalisation takes its running statistics.
        frozen = [norm for norm in self._norms if norm.training] if rows == 1 else []
        evaluations = 0

        def evaluate() -> torch.Tensor:
            nonlocal evaluations
            evaluations += 1
            self._gradients.clear()
            total, divisor = self._gradients.backward(*self._sum_loss(batch))
            if self._plan.max_grad_norm:
                self._gradients.clip(self._plan.max_grad_norm)
            step = self._progress.step + 1
            self._unread.append(_StepLoss(step, Download(total), divisor, evaluations == 1))
            self._read_arrived_losses()
            loss = torch.as_tensor(total, dtype=torch.float64)
            return loss / (divisor if self._loss.is_mean and divisor else 1)

        for norm in frozen:
            norm.eval()
        self._step_optimizer(evaluate)
        if self._scheduler:
            self._scheduler.step()
        for norm in frozen:
            norm.train()

    def _step_optimizer(self, evaluate: Callable[[], torch.Tensor]) -> None:
        """As in a plain loop, the gradients are there before the step, for a hook to clip."""
        unused = [(evaluate(), self._versions())]

        def closure() -> torch.Tensor:
            loss, versions = unused.pop() if unused else (None, None)
            return loss if loss is not None and versions == self._versions() else evaluate()

        self._optimizer.step(closure)

    def _versions(self) -> list[tuple[int, bool]]:
        """They change when an optimizer moves the weights, or drops their gradients."""
        groups = self._optimizer.param_groups
        return [(p._version, p.grad is None) for group in groups for p in group["params"]]

    def _read_arrived_losses(self) -> None:
        """A GPU's losses arrive some steps late, since the host runs ahead of it."""
        while self._unread and self._unread[0].total.has_arrived():
            self._read_loss()

    def _read_all_losses(self) -> None:
        while self._unread:
            self._read_loss()

    def _read_loss(self) -> None:
        loss = self._unread.popleft()
        total = loss.total.value()
        if not math.isfinite(total):
            raise ValueError(
                f"Cannot fit TorchEstimator: the loss is {total} at step {loss.step}. Look for NaN"
                " in the rows, or lower learningRate"
            )
        if loss.is_first:
            self._progress.loss_sum += total
            self._progress.divisor += loss.divisor

    def _seed_step(self) -> None:
        """Dropout then differs between ranks, and repeats after a checkpoint."""
        seed = hash((self._plan.seed, self._progress.step, self._comm.rank))
        torch.default_generator.manual_seed(seed)
        if self._device.type == "cuda":
            torch.cuda.manual_seed(seed)

    def _sum_loss(self, batch: dict[str, Any]) -> tuple[torch.Tensor | None, float]:
        if not len(batch["label"]):
            return None, 0
        # Labels and weights stay on the CPU, where they are checked.
        labels = torch.from_numpy(batch["label"])
        return self._loss(self._forward(batch), labels, self._row_weights(batch, labels))

    def _forward(self, batch: dict[str, Any]) -> torch.Tensor:
        is_mixed = self._plan.precision == "bfloat16"
        with torch.autocast(self._device.type, torch.bfloat16) if is_mixed else nullcontext():
            outputs = self._plan.call(self._module, batch, self._device, self._types)
        if not isinstance(outputs, torch.Tensor):
            raise TypeError(
                f"Cannot fit TorchEstimator: the module returns a {type(outputs).__name__}, and"
                " must return one tensor"
            )
        return outputs.to(self._dtype) if is_mixed else outputs

    def _row_weights(self, batch: dict[str, Any], labels: torch.Tensor) -> torch.Tensor | None:
        weights = torch.from_numpy(batch["weight"]).to(self._dtype) if "weight" in batch else None
        if weights is not None and not (weights >= 0).all():
            raise ValueError(
                f"Cannot fit TorchEstimator: weightCol holds {weights.min().item()}. Weights must"
                " be at least 0"
            )
        if self._class_weights is None:
            return weights
        labels = class_numbers(labels)
        check_classes(labels, len(self._class_weights), "classWeights")
        return self._class_weights[labels] * (1 if weights is None else weights)

    def _end_epoch(self) -> None:
        progress = self._progress
        self._read_all_losses()
        self._share_buffers()
        loss = progress.loss_sum / (progress.divisor or math.nan)
        progress.loss_sum = progress.divisor = 0.0
        progress.history.append({"loss": loss})
        if self._validation is not None:
            progress.history[-1]["validationLoss"] = held_out = self._validate(self._validation)
            if self._plan.patience and held_out < progress.best_loss - self._plan.min_delta:
                progress.best_loss, progress.best_epoch = held_out, len(progress.history)
                progress.best_weights = self._weights()
        self._report(loss)
        if not self._plan.checkpoint_interval:
            self._save()

    def _validate(self, rows: Rows) -> float:
        self._module.eval()
        total, all_divisors = torch.zeros((), dtype=torch.float64, device=self._device), 0.0
        with torch.no_grad():
            for batch in rows.batches(self._size):
                loss_sum, divisor = self._sum_loss(batch)
                total += 0 if loss_sum is None else loss_sum
                all_divisors += divisor
        sums = np.array([total.item(), all_divisors])
        self._comm.all_reduce(sums)
        return float(sums[0] / (sums[1] or math.nan))

    def _has_stalled(self) -> bool:
        return 0 < self._plan.patience <= len(self._progress.history) - self._progress.best_epoch

    def _share_buffers(self) -> None:
        """As under DDP, rank 0's running statistics are the module's."""
        for buffer in self._module.buffers():
            shared = buffer.cpu()
            self._comm.broadcast(shared, 0)
            buffer.copy_(shared)

    def _weights(self) -> dict[str, Any]:
        weights = copy.copy(self._module.state_dict())
        for name, value in weights.items():
            if isinstance(value, torch.Tensor):
                weights[name] = value.to("cpu", copy=True)
        return weights  # type: ignore[no-any-return, unused-ignore]

    def _save(self) -> None:
        if self._plan.checkpoints:
            extras = self._extras()
            self._share_buffers()
            save_checkpoint(
                self._plan.checkpoints, self._module, self._optimizer, self._rows, **extras
            )

    def _extras(self) -> dict[str, Any]:
        # Nothing may keep the weights that follow a loss that is not finite.
        self._read_all_losses()
        scheduler = {"scheduler": self._scheduler} if self._scheduler else {}
        return {"progress": vars(self._progress), **scheduler}

    def _report(self, loss: float) -> None:
        now, step = time.monotonic(), self._progress.step
        then, step_then = self._reported
        rate = (step - step_then) * self._plan.batch_size / (now - then)
        self._reported = now, step
        last = self._progress.history[-1] if self._progress.history else {}
        self._comm.report(
            step,
            self._plan.epochs * self._epoch_steps,
            loss,
            rate or math.nan,
            {name: value for name, value in last.items() if name != "loss"},
        )
