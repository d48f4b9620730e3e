"""Saves and loads a model, its optimizer and the position in the data, on all ranks together."""

from __future__ import annotations

import os
import secrets
import warnings
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
import torch

from gradring import _rank
from gradring._errors import GradringError
from gradring.torch._call_log import confirm_gpu_calls
from gradring.torch._checkpoint_folder import (
    SHARED,
    CheckpointFolder,
    DamagedFileError,
    Entry,
    poll_notice,
    report_saved,
)
from gradring.torch._state_file import StateFile, read_state
from gradring.torch._training_state import TrainingState

if TYPE_CHECKING:
    from gradring._rows import Rows

_T = TypeVar("_T")


class _Series(NamedTuple):
    """The steps of checkpoints that follow from each other. A save deletes no others."""

    first: int
    last: int


# By folder, the series that this run has loaded from or begun. A worker's process serves one run.
_series: dict[str, _Series] = {}


def save_checkpoint(
    path: str | os.PathLike[str],
    model: torch.nn.Module,
    optimizer: torch.optim.Optimizer | None = None,
    rows: Rows | None = None,
    **extra: Any,
) -> None:
    """Writes a checkpoint, which is whole on return. Every rank calls it, between two steps.

    `path` is a folder that all executors see: an absolute path or a URI of Hadoop's. It keeps the
    last two checkpoints, and those of a run that this one has not loaded from. The extras are
    rank 0's. One that has a `state_dict()`, such as a scheduler, is saved as that.
    """
    checkpoints = _Checkpoints(os.fspath(path), "save a checkpoint in")
    checkpoints.save(TrainingState(model, optimizer, rows, extra))


def load_checkpoint(
    path: str | os.PathLike[str],
    model: torch.nn.Module,
    optimizer: torch.optim.Optimizer | None = None,
    rows: Rows | None = None,
    **stateful: Any,
) -> dict[str, Any] | None:
    """Restores the newest whole checkpoint, and returns its extras. Every rank calls it.

    Where there is no checkpoint yet, it changes nothing and returns None. Each further argument,
    such as `scheduler=scheduler`, gets the extra of its name through `load_state_dict`.
    """
    for name, value in stateful.items():
        if not hasattr(value, "load_state_dict"):
            raise TypeError(
                f"Cannot load a checkpoint into {name}: a {type(value).__name__} has no"
                " load_state_dict. Take it from the dict that load_checkpoint returns"
            )
    checkpoints = _Checkpoints(os.fspath(path), "load a checkpoint from")
    return checkpoints.load(TrainingState(model, optimizer, rows, stateful))


def has_decommission_notice() -> bool:
    """Whether the cluster is about to take an executor away, and nothing was saved since.

    Every rank asks in every step, and all get the same answer. Save a checkpoint if it is true.
    """
    _rank.current().comm.synchronize()
    return poll_notice()


class _Checkpoints:
    """One collective call on a folder. What goes wrong with a file is raised on every rank."""

    def __init__(self, path: str, action: str) -> None:
        self._comm = _rank.current().comm
        self._path = path
        self._action = action
        self._folder = CheckpointFolder(path)

    def save(self, state: TrainingState) -> None:
        comm, folder = self._comm, self._folder
        state.consolidate()
        confirm_gpu_calls()
        own = self._on_every_rank(lambda: StateFile(state.of_rank()), TypeError)
        entries = self._committed()
        step = entries[0].step + 1 if entries else 1
        series = _series.get(self._path)
        if series is None:
            # The next run would load this model's checkpoints in the place of another's.
            self._read_newest(entries, state.model_only())
            series = _Series(step, 0)
        shared = self._on_every_rank(
            lambda: StateFile({**state.shared(), "series": series.first} if comm.rank == 0 else {}),
            TypeError,
        )
        entry = comm.broadcast_object(Entry(step, secrets.randbits(32)), 0)

        def write(file: StateFile, rank: int) -> None:
            with folder.writer(entry, rank) as out:
                file.write(out, comm.size)

        try:
            self._on_rank_zero(lambda: folder.create(entry))
            self._on_every_rank(lambda: write(own, comm.rank))
            self._on_rank_zero(lambda: write(shared, SHARED))
        except CheckpointFileError:
            if comm.rank == 0:
                with suppress(OSError):
                    folder.delete(entry)
            # The first rank to raise ends the run, so all wait for the deletion.
            comm.barrier()
            raise
        _series[self._path] = _Series(series.first, step)
        report_saved()
        if comm.rank == 0:
            try:
                folder.delete_steps(*series)
            except OSError as error:
                warnings.warn(f"Cannot delete older checkpoints: {error}", stacklevel=3)

    def load(self, state: TrainingState) -> dict[str, Any] | None:
        found = self._read_newest(self._committed(), state)
        if found is None:
            _series[self._path] = _Series(0, 0)
            return None
        step, shared, own = found
        _series[self._path] = _Series(shared.get("series", 0), step)
        return state.restore(shared, own)

    def _committed(self) -> list[Entry]:
        paths = self._comm.all_gather_object(self._path)
        if len(set(paths)) > 1:
            raise ValueError(f"Cannot {self._action} {paths}: all ranks must name the same folder")
        return self._comm.broadcast_object(self._on_rank_zero(self._folder.committed) or [], 0)

    def _read_newest(
        self, entries: list[Entry], state: TrainingState
    ) -> tuple[int, dict[str, Any], dict[str, Any] | None] | None:
        """The step, the shared state and this rank's own, which a rank that did not exist lacks."""
        damage: list[str] = []
        for entry in entries:
            try:
                shared, workers = self._read_shared(entry)
                own = self._read_own(entry, workers)
            except CheckpointFileError as error:
                if not isinstance(error.__cause__, DamagedFileError):
                    raise
                damage.append(str(error.__cause__))
                continue
            self._on_every_rank(partial(state.check, shared), ValueError)
            if damage and self._comm.rank == 0:
                warnings.warn(f"Passing over a checkpoint: {'. '.join(damage)}", stacklevel=4)
            return entry.step, shared, own
        if damage:
            raise GradringError(
                f"Cannot {self._action} {self._path}: none is whole. {'. '.join(damage)}."
                " Move them away to start afresh"
            )
        return None

    def _read_shared(self, entry: Entry) -> tuple[dict[str, Any], int]:
        """Rank 0 alone reads the file, and passes each piece on."""
        with ExitStack() as stack:
            read = self._on_rank_zero(
                lambda: stack.enter_context(self._folder.reader(entry, SHARED))
            )

            def relay(count: int) -> memoryview:
                data = self._on_rank_zero(lambda: read(count))  # type: ignore[misc]
                piece = np.empty(count, np.uint8) if data is None else np.frombuffer(data, np.uint8)
                self._comm.broadcast(piece, 0)
                return piece.data

            return self._on_every_rank(lambda: read_state(relay))

    def _read_own(self, entry: Entry, workers: int) -> dict[str, Any] | None:
        def read() -> dict[str, Any] | None:
            if self._comm.rank >= workers:
                return None
            with self._folder.reader(entry, self._comm.rank) as file:
                return read_state(file)[0]

        return self._on_every_rank(read)

    def _on_rank_zero(self, work: Callable[[], _T]) -> _T | None:
        return self._on_every_rank(work if self._comm.rank == 0 else lambda: None)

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
        raise (CheckpointFileError if expected is OSError else expected)(message) from cause


class CheckpointFileError(GradringError):
    """A rank could not read or write, and all know it. The communicator is still usable."""
