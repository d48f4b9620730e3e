"""A rank's rows, as the batches of an epoch."""

from __future__ import annotations

import operator
import warnings
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from gradring._rows.position import Pass, Position, is_shuffled_step

if TYPE_CHECKING:
    from gradring._rows.reader import Batch, Reader

_Batch = TypeVar("_Batch")

_STATE_VERSION = 1
# In the place of a pass that `next` has read to its end.
_ENDED: Iterator[Any] = iter(())


class Batches(Generic[_Batch]):
    """Each loop over it is a whole pass, of `len` batches. A loop goes on from `next`."""

    def __init__(self, begin: Callable[[], Iterator[_Batch]], length: int) -> None:
        self._begin = begin
        self._length = length
        self._begun: Iterator[_Batch] | None = None

    def __iter__(self) -> Iterator[_Batch]:
        begun, self._begun = self._begun, None
        return self._begin() if begun is None or begun is _ENDED else begun

    def __next__(self) -> _Batch:
        self._begun = self._begun or self._begin()
        try:
            return next(self._begun)
        except StopIteration:
            self._begun = _ENDED
            raise

    def __len__(self) -> int:
        return self._length


class Origin(NamedTuple):
    """Which call of `run` loaded the rows, and a hash of all ranks' that ignores their order."""

    run: str = ""
    fingerprint: str = ""


class Rows:
    """A rank's share of the DataFrame. `len(rows)` differs by at most one between ranks."""

    def __init__(
        self, rank: int, ranks: int, reader: Reader | None = None, origin: Origin | None = None
    ) -> None:
        self._rank = rank
        self._ranks = ranks
        self._reader = reader
        self._total = reader.total if reader else 0
        self._origin = origin or Origin()
        self._position = Position()

    def __len__(self) -> int:
        return self._reader.rows if self._reader else 0

    @property
    def epoch(self) -> int:
        """How many passes have trained. Those for statistics or validation do not count."""
        return self._position.read_epoch()

    def batches(self, size: int, shuffle: bool = False, seed: int = 0) -> Batches[Batch]:
        """The rows, in dicts from column name to a new array of `size` rows, or at the end fewer.

        Every rank gets the same number of batches, and every row comes once. None is empty unless
        there are fewer rows than ranks. A shuffled batch is a fair sample of the whole table, and
        the same seed gives the same order.
        """
        size, seed = _size("size", size), _integer("seed", seed)
        call = {"size": size, "shuffle": bool(shuffle), "seed": seed if shuffle else 0}
        length = _count_batches(self._total, self._ranks, size)

        def read(reader: Reader, current: Pass) -> Iterator[Batch]:
            order = seed if shuffle else None
            return reader.batches(size, length, current.handed, order, is_dealt=current.is_dealt)

        return Batches(lambda: self._pass(call, length, read), length)

    def state_dict(self) -> dict[str, Any]:
        """The position in the data, in plain values that are the same on every rank."""
        return {
            "version": _STATE_VERSION,
            **self._position.state(),
            **self._layout(),
            "fingerprint": self._origin.fingerprint,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Sets `epoch`, and has the pass that was unfinished go on where it was.

        With other workers that epoch starts again, unless it is a shuffling loader's. Other rows
        are refused.
        """
        if difference := self._difference_from(state):
            raise ValueError(f"Cannot load a position in the rows: it is of {difference}")
        self._load(state)

    def _difference_from(self, state: dict[str, Any]) -> str | None:
        """Says what rows the state is of, unless they are these."""
        if state.get("version") != _STATE_VERSION:
            raise ValueError(
                f"Cannot load a position in the rows of version {state.get('version')}: this"
                f" Gradring reads version {_STATE_VERSION}, as rows.state_dict() gives it"
            )
        ours = self._origin.fingerprint
        if state["rows"] != self._total:
            return f"other rows, {state['rows']} there but {self._total} here"
        if state.get("fingerprint", ours) != ours:
            return f"other rows, also {self._total} but with other values or columns"
        return None

    def _load(self, state: dict[str, Any]) -> None:
        now = {**self._layout(), "fingerprint": self._origin.fingerprint}
        if state["call"] and is_shuffled_step(state["call"]):
            del now["workers"], now["dataMemory"]
        changes = [
            f"{name} {state[name]} then, {value} now"
            for name, value in now.items()
            if state.get(name, value) != value
        ]
        self._position.load(state, keeps_place=not changes)
        if state["call"] and changes and self._rank == 0:
            warnings.warn(
                f"Epoch {state['epoch']} starts again from its first batch, as the rows are shared"
                f" out differently: {'; '.join(changes)}",
                stacklevel=3,
            )

    def _layout(self) -> dict[str, int]:
        window = self._reader.window_bytes if self._reader else 0
        return {"workers": self._ranks, "rows": self._total, "dataMemory": window}

    def _steps(
        self,
        size: int,
        shuffle: bool,
        seed: int,
        prepare: Callable[[Iterator[Batch], Pass], Iterator[_Batch]],
    ) -> Batches[_Batch]:
        """This rank's part of each step of `size` rows over all ranks. Each pass has a new order.

        `prepare` may read ahead: a batch counts only once it has come out of that.
        """
        size, seed = _size("global_batch_size", size), _integer("seed", seed)
        call = {"globalSize": size, "shuffle": bool(shuffle), "seed": seed if shuffle else 0}
        length = -(-self._total // size)

        def read(reader: Reader, current: Pass) -> Iterator[_Batch]:
            steps = reader.steps(size, current.handed, seed if shuffle else None, current.order)
            return prepare(steps, current)

        return Batches(lambda: self._pass(call, length, read), length)

    def _any_row(self) -> Batch:
        return self._reader.any_row() if self._reader else {}

    def _pass(
        self, call: dict[str, Any], length: int, read: Callable[[Reader, Pass], Iterator[_Batch]]
    ) -> Iterator[_Batch]:
        position = self._position
        current = position.begin(call)
        is_whole = False
        try:
            if self._reader and current.handed < length:
                for batch in read(self._reader, current):
                    position.hand(current)
                    yield batch
                    position.weigh(current)
            is_whole = True
        finally:
            # A framework that knows a loader's length never asks for the batch after its last.
            is_used_up = "globalSize" in call and current.handed == length
            position.end(current, is_whole=is_whole or (is_used_up and current.has_stepped()))


def call_without_rows(function: Callable[[Any, Rows], object], comm: Any) -> object:
    return function(comm, Rows(comm.rank, comm.size))


def _count_batches(total: int, ranks: int, size: int) -> int:
    """What the fullest rank needs, unless another would then run out of rows."""
    fewest, most = total // ranks, -(-total // ranks)
    return min(-(-most // size), max(fewest, 1))


def _size(name: str, value: Any) -> int:
    size = _integer(name, value)
    if size < 1:
        raise ValueError(f"Cannot make batches of {size} rows. The {name} must be at least 1")
    return size


def _integer(name: str, value: Any) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise TypeError(f"Cannot make batches: the {name} {value!r} is no integer") from None
