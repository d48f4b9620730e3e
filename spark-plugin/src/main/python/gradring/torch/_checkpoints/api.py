"""Saves and loads a model, its optimizer and the position in the data, on all ranks together."""

from __future__ import annotations

import functools
import os
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
import torch

from gradring._errors import GradringError
from gradring._worker.rank import current_rank
from gradring.torch._checkpoints import store
from gradring.torch._checkpoints.snapshots import Snapshots
from gradring.torch._checkpoints.state_file import from_tensors, to_tensors
from gradring.torch._checkpoints.store import Request
from gradring.torch._checkpoints.training_state import TrainingState, unwrap
from gradring.torch._distributed.call_log import confirm_gpu_calls

if TYPE_CHECKING:
    from gradring._rows.rows import Rows

_T = TypeVar("_T")


class _Series(NamedTuple):
    """The steps of checkpoints that follow from each other. A save deletes no others."""

    first: int
    last: int


# By folder, the series that this run has loaded from or begun. A worker's process serves one run.
_series: dict[str, _Series] = {}


def save_checkpoint(
    path: str | os.PathLike[str] | None,
    model: torch.nn.Module,
    optimizer: torch.optim.Optimizer | None = None,
    rows: Rows | None = None,
    **extra: Any,
) -> None:
    """Writes a checkpoint, which is whole on return. Every rank calls it, between two steps.

    `path` is a folder that all executors see: an absolute path or a URI of Hadoop's. It keeps the
    last two checkpoints, and those of a run that this one has not loaded from. The extras are
    rank 0's. One that has a `state_dict()`, such as a scheduler, is saved as that.

    With None for the folder it keeps a snapshot in the executors' memory, from which this run goes
    on after a loss. It then skips calls that would cost too much, and so may follow every step.
    """
    if path is None:
        _in_memory().save(lambda: TrainingState(model, optimizer, rows, extra), model)
        return
    checkpoints = _Checkpoints(os.fspath(path), "save a checkpoint in")
    checkpoints.save(TrainingState(model, optimizer, rows, extra))


def load_checkpoint(
    path: str | os.PathLike[str] | None,
    model: torch.nn.Module,
    optimizer: torch.optim.Optimizer | None = None,
    rows: Rows | None = None,
    **stateful: Any,
) -> dict[str, Any] | None:
    """Restores the newest whole checkpoint, and returns its extras. Every rank calls it.

    Where there is no checkpoint yet, it changes nothing and returns None. Each further argument,
    such as `scheduler=scheduler`, gets the extra of its name through `load_state_dict`. With
    None for the folder it restores this run's newest snapshot.
    """
    for name, value in stateful.items():
        if not hasattr(value, "load_state_dict"):
            raise TypeError(
                f"Cannot load a checkpoint into {name}: a {type(value).__name__} has no"
                " load_state_dict. Take it from the dict that load_checkpoint returns"
            )
    state = TrainingState(model, optimizer, rows, stateful)
    if path is None:
        return _in_memory().load(state)
    return _Checkpoints(os.fspath(path), "load a checkpoint from").load(state)


def has_decommission_notice() -> bool:
    """Whether the cluster is about to take an executor away, and nothing was saved since.

    Every rank asks in every step, and all get the same answer. Save a checkpoint if it is true.
    """
    return bool(store.ask(Request.POLL_NOTICE))


class _InMemory:
    """The snapshots of a loop that has no folder."""

    def __init__(self) -> None:
        self._snapshots = Snapshots(spaced=False)
        self._model: torch.nn.Module | None = None

    def save(self, describe: Callable[[], TrainingState], model: torch.nn.Module) -> None:
        if self._model is not None and unwrap(model) is not self._model:
            raise ValueError(
                "Cannot keep snapshots of a second model: a run has one series of them. Give"
                " save_checkpoint the other models as extras, or give each a folder"
            )
        if self._snapshots.is_due():
            state = describe()
            self._model = state.model
            self._snapshots.take(state)
            store.ask(Request.NOTE_SNAPSHOT)

    def load(self, state: TrainingState) -> dict[str, Any] | None:
        found = self._snapshots.find_newest()
        if found is None:
            return None
        try:
            state.check(found.shared)
        except ValueError as error:
            raise ValueError(f"Cannot load this run's snapshot: {error}") from None
        return state.restore(*found)


@functools.cache
def _in_memory() -> _InMemory:
    return _InMemory()


class _Checkpoints:
    """One collective call on a folder. What goes wrong is raised on every rank."""

    def __init__(self, path: str, action: str) -> None:
        self._comm = current_rank().comm
        self._path = path
        self._action = action

    def save(self, state: TrainingState) -> None:
        state.consolidate(0)
        confirm_gpu_calls()
        own = self._on_every_rank(lambda: to_tensors(state.of_rank()), TypeError)
        step = self._ask(Request.NEXT_STEP)
        series = _series.get(self._path)
        if series is None:
            # The next run would load this model's checkpoints in the place of another's.
            self._read_newest(state.model_only())
            series = _Series(step, 0)
        is_first = self._comm.rank == 0
        shared = self._on_every_rank(
            lambda: to_tensors({**state.shared(), "series": series.first} if is_first else {}),
            TypeError,
        )
        try:
            self._ask(Request.BEGIN, step=step)
            store.write(own, shared=False)
            if is_first:
                store.write(shared, shared=True)
            store.ask(Request.COMMIT, first=series.first, end=series.last)
        finally:
            store.ask(Request.CLOSE)
        _series[self._path] = _Series(series.first, step)

    def load(self, state: TrainingState) -> dict[str, Any] | None:
        found = self._read_newest(state)
        if found is None:
            _series[self._path] = _Series(0, 0)
            return None
        step, shared = found
        own = self._on_every_rank(lambda: (file := store.read(shared=False)) and from_tensors(file))
        _series[self._path] = _Series(shared.get("series", 0), step)
        return state.restore(shared, own)

    def _read_newest(self, state: TrainingState) -> tuple[int, dict[str, Any]] | None:
        """The step and the shared state, which must fit."""
        found = self._ask(Request.FIND)
        if found is None:
            return None
        step, damage = found
        tensors = store.broadcast(self._on_every_rank(lambda: store.read(shared=True)))
        shared = self._on_every_rank(lambda: from_tensors(tensors))
        self._on_every_rank(lambda: state.check(shared), ValueError)
        if damage and self._comm.rank == 0:
            warnings.warn(f"Passing over a checkpoint: {'. '.join(damage)}", stacklevel=4)
        return step, shared

    def _ask(self, request: Request, **arguments: object) -> Any:
        return store.ask(request, folder=self._path, action=self._action, **arguments)

    def _on_every_rank(self, work: Callable[[], _T], expected: type[Exception] = OSError) -> _T:
        """Returns when every rank has done its part, or raises the lowest rank's failure."""
        failure = None
        try:
            result = work()
        except expected as error:
            failure = error
        first = np.array([self._comm.size if failure is None else self._comm.rank])
        self._comm.all_reduce(first, "min")
        rank = int(first[0])
        if rank == self._comm.size:
            return result
        cause = self._comm.broadcast_object(failure, rank)
        message = f"Rank {rank} cannot {self._action} {self._path}: {cause}"
        raise (GradringError if expected is OSError else expected)(message) from cause
