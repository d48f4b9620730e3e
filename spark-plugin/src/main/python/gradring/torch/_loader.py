"""A rank's part of each step, collated ahead of the step."""

from __future__ import annotations

import operator
import random
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch.utils.data import DataLoader

from gradring._rows.position import Pass
from gradring._rows.rows import Rows
from gradring._worker.rank import current_rank
from gradring.torch._batches import map_leaves, to_device
from gradring.torch._device import device

if TYPE_CHECKING:
    from gradring._rows.reader import Batch


def loader(
    rows: Rows,
    *,
    global_batch_size: int,
    shuffle: bool = False,
    seed: int = 0,
    collate_fn: Callable[[Batch], Any] | None = None,
    num_workers: int = 0,
) -> Loader:
    """This rank's part of each step of `global_batch_size` rows. Each pass is the next epoch.

    With `shuffle`, a step has the same rows on any number of workers. `collate_fn` gets a dict from
    column name to NumPy array, and runs ahead of the step in `num_workers` processes. Tensors, and
    arrays of numbers, come as tensors on the rank's device.
    """
    if not isinstance(rows, Rows):
        raise TypeError(
            f"Cannot make a loader of a {type(rows).__name__}: give it the worker's rows, or with"
            " named inputs one of them"
        )
    if operator.index(num_workers) < 0:
        raise ValueError(f"Cannot collate in {num_workers} processes. num_workers must be from 0")
    return Loader(rows, global_batch_size, shuffle, seed, collate_fn, num_workers)


class Loader:
    """It is no `DataLoader`, so that Lightning and Accelerate do not shard it again."""

    def __init__(
        self,
        rows: Rows,
        size: int,
        shuffle: bool,
        seed: int,
        collate: Callable[[Batch], Any] | None,
        workers: int,
    ) -> None:
        self._rows = rows
        self._seed = seed
        self._collate = collate
        self._workers = workers
        self._device = device()
        self._steps = rows._steps(size, shuffle, seed, self._prepare)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._steps)

    def __len__(self) -> int:
        return len(self._steps)

    def state_dict(self) -> dict[str, Any]:
        """The position in the rows. Batches that were only fetched ahead do not count."""
        return self._rows.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """The next pass goes on with the next batch, which may be the first of the next epoch."""
        self._rows.load_state_dict(state)
        self._rows._position.end_stored(state["rows"])

    def _prepare(self, batches: Iterator[Batch], current: Pass) -> Iterator[Any]:
        ready: Iterable[Any] = batches
        if self._collate:
            collate = _Collation(self._collate, self._rows)
            if self._workers:
                rank = current_rank().comm.rank
                seeded = (
                    (hash((self._seed, current.order, step, rank)), batch)
                    for step, batch in enumerate(batches, current.handed)
                )
                ready = _in_processes(collate.seeded, seeded, self._workers)
            else:
                ready = map(collate, batches)
        return (to_device(batch, self._device) for batch in ready)


def _in_processes(
    function: Callable[[Any], Any], items: Iterable[Any], workers: int
) -> Iterable[Any]:
    """Maps in order and ahead, in PyTorch's workers. What they take for an index is the item."""
    mapped: Iterable[Any] = DataLoader(
        _Itself(),
        batch_size=None,
        sampler=items,
        collate_fn=function,
        num_workers=workers,
        timeout=current_rank().timeout,
        # The function came by value, so no other kind of process could import it.
        multiprocessing_context="fork",
        # Or each pass would draw from the generator that dropout uses.
        generator=torch.Generator(),
    )
    return mapped


class _Itself:
    def __getitem__(self, item: Any) -> Any:
        return item


class _Collation:
    def __init__(self, collate: Callable[[Batch], Any], rows: Rows) -> None:
        self._collate = collate
        self._stand_in = rows._any_row()

    def __call__(self, batch: Batch) -> Any:
        if any(map(len, batch.values())):
            return self._collate(batch)
        # Few tokenizers and decoders take no rows, so they get one, and only its layout is kept.
        return map_leaves(_without_rows, self._collate(self._stand_in))

    def seeded(self, item: tuple[int, Batch]) -> Any:
        """Random augmentation then differs between steps, and repeats after a checkpoint."""
        seed, batch = item
        random.seed(seed)
        np.random.seed(seed & 0xFFFFFFFF)
        torch.default_generator.manual_seed(seed)
        return self(batch)


def _without_rows(values: Any) -> Any:
    return values[:0] if getattr(values, "ndim", 0) else values
