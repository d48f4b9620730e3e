"""A user's loss as a sum over rows and a divisor, which add up over uneven batches."""

from __future__ import annotations

import copy
import functools
import inspect
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from gradring.torch._device import upload

# Their label is the number of a class.
_OF_CLASSES = {
    nn.CrossEntropyLoss: functional.cross_entropy,
    nn.NLLLoss: functional.nll_loss,
    nn.MultiMarginLoss: functional.multi_margin_loss,
}
_OF_LOGITS = {nn.BCEWithLogitsLoss: functional.binary_cross_entropy_with_logits}
_OF_PROBABILITIES = {nn.BCELoss: functional.binary_cross_entropy}


def classifies(loss: Any, outputs: int, label_dimensions: int) -> bool:
    """Whether the loss shows that the module chooses one class for each row."""
    binary = _is_one_of(loss, {**_OF_LOGITS, **_OF_PROBABILITIES})
    return outputs == 1 if binary else _is_one_of(loss, _OF_CLASSES) and label_dimensions <= 1


def takes_probabilities(loss: Any) -> bool:
    return _is_one_of(loss, _OF_PROBABILITIES)


def class_numbers(labels: torch.Tensor) -> torch.Tensor:
    numbers = labels.long()
    if labels.is_floating_point() and (numbers != labels).any():
        raise ValueError(
            f"Cannot take the label {labels[numbers != labels][0].item()} as a class. Labels must"
            " be whole numbers from 0; a StringIndexer makes them"
        )
    return numbers


def check_classes(labels: torch.Tensor, classes: int, owner: str) -> None:
    unknown = labels[(labels < 0) | (labels >= classes)]
    if len(unknown):
        raise ValueError(
            f"Cannot fit TorchEstimator: {owner} has the classes 0 to {classes - 1}, and labelCol"
            f" holds {unknown[0].item()}"
        )


class SummedLoss:
    """Labels and weights come on the CPU, where checks and the divisor cost no wait for a GPU."""

    def __init__(self, loss: Any, device: torch.device) -> None:
        self._of_classes = _is_one_of(loss, _OF_CLASSES)
        self._is_torchs = getattr(_unwrapped(loss), "__module__", "").startswith("torch.nn.")
        self._device = device
        self._loss = loss = _moved(loss, device)
        reduction = _option(loss, "reduction")
        self.is_mean = reduction != "sum"
        # A loss of the user's own may do more than its `reduction` says.
        if self._is_torchs and reduction in ("mean", "sum"):
            if isinstance(loss, nn.Module):
                loss.reduction = "none"
            else:
                self._loss = functools.partial(loss, reduction="none")
        self._ignored = _option(loss, "ignore_index")
        weights = _option(loss, "weight")
        self._class_weights: Any = weights.cpu() if torch.is_tensor(weights) else weights

    def __call__(
        self, outputs: torch.Tensor, labels: torch.Tensor, weights: torch.Tensor | None
    ) -> tuple[torch.Tensor, float]:
        labels = self._as_expected(labels, outputs)
        losses = self._loss(outputs, upload(labels, self._device))
        rows = len(labels)
        if not losses.dim():
            if weights is not None:
                raise ValueError(
                    "Cannot weigh the rows: the loss returns one number for a whole batch. Have it"
                    " return one for each row, or unset classWeights and weightCol"
                )
            return losses * (rows if self.is_mean else 1), rows
        losses = losses.reshape(rows, -1)
        losses = losses.mean(1) if self.is_mean else losses.sum(1)
        shares = self._shares(labels)
        if weights is None:
            return losses.sum(), rows if shares is None else shares.sum().item()
        divisor = (weights if shares is None else weights * shares).sum().item()
        return (losses * upload(weights, self._device)).sum(), divisor

    def _as_expected(self, labels: torch.Tensor, outputs: torch.Tensor) -> torch.Tensor:
        if self._of_classes and labels.shape != outputs.shape:
            labels = class_numbers(labels)
            if outputs.is_cuda and outputs.dim() > 1:
                self._check_classes(labels, outputs.shape[1])
            return labels
        if self._is_torchs or labels.is_floating_point():
            # A column of labels against a column of outputs would be broadcast to a square.
            same = labels.numel() == outputs.numel()
            return (labels.reshape(outputs.shape) if same else labels).to(outputs.dtype)
        return labels.long()

    def _check_classes(self, labels: torch.Tensor, classes: int) -> None:
        """On a GPU the loss's own check names no label, and fails in some later call."""
        counted = labels if self._ignored is None else labels[labels != self._ignored]
        check_classes(counted, classes, "the module's output")

    def _shares(self, labels: torch.Tensor) -> torch.Tensor | None:
        """What each row adds to the divisor of cross-entropy's own mean."""
        if self._ignored is None or not self._is_torchs or labels.is_floating_point():
            return None
        counted = labels != self._ignored
        if self._class_weights is None:
            shares = counted.float()
        else:
            shares = self._class_weights[labels * counted] * counted
        return shares.reshape(len(labels), -1).mean(1)


def _moved(value: Any, device: torch.device) -> Any:
    """A loss with its tensors on the device, also those that a `partial` has bound."""
    if isinstance(value, functools.partial):
        arguments = [_moved(part, device) for part in value.args]
        keywords = {name: _moved(part, device) for name, part in value.keywords.items()}
        return functools.partial(_moved(value.func, device), *arguments, **keywords)
    if isinstance(value, nn.Module):
        return copy.deepcopy(value).to(device)
    return value.to(device) if isinstance(value, torch.Tensor) else value


def _unwrapped(loss: Any) -> Any:
    return loss.func if isinstance(loss, functools.partial) else loss


def _is_one_of(loss: Any, losses: dict[Any, Any]) -> bool:
    return isinstance(loss, tuple(losses)) or _unwrapped(loss) in losses.values()


def _option(loss: Any, name: str) -> Any:
    """An attribute of a module, or the value that a function has for a keyword."""
    if isinstance(loss, nn.Module):
        return getattr(loss, name, None)
    try:
        return inspect.signature(loss).parameters[name].default
    except (KeyError, ValueError):
        return None
