"""A rank's rows, as the batches of an epoch."""

from __future__ import annotations

import operator
import warnings
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from gradring._rows.position import Position

if TYPE_CHECKING:
    from gradring._rows.columns import Array
    from gradring._rows.share import Share

_Batch = TypeVar("_Batch")

_STATE_VERSION = 1
# Small batches are picked from the file together, about so many bytes at a time.
_BYTES_AT_ONCE = 1 << 19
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
        self,
        rank: int,
        ranks: int,
        share: Share | None = None,
        total: int = 0,
        origin: Origin | None = None,
    ) -> None:
        self._rank = rank
        self._ranks = ranks
        self._share = share
        self._total = total
        self._origin = origin or Origin()
        self._position = Position()

    def __len__(self) -> int:
        return int(self._share.rows.sum()) if self._share else 0

    @property
    def epoch(self) -> int:
        """How many passes have trained. Those for statistics or validation do not count."""
        return self._position.read_epoch()

    def batches(self, size: int, shuffle: bool = False, seed: int = 0) -> Batches[dict[str, Array]]:
        """The rows, in dicts from column name to a new array of `size` rows, or at the end fewer.

        Every rank gets the same number of batches, and every row comes once. None is empty unless
        there are fewer rows than ranks. The same seed gives the same order.
        """
        size, seed = _integer("size", size), _integer("seed", seed)
        if size < 1:
            raise ValueError(f"Cannot make batches of {size} rows. The size must be at least 1")
        call = {"size": size, "shuffle": bool(shuffle), "seed": seed if shuffle else 0}
        length = _count_batches(self._total, self._ranks, size)
        return Batches(lambda: self._pass(call, length), length)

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

        With other workers, that epoch starts again from its first batch. Other rows are refused.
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
        changes = [
            f"{name} {state[name]} then, {now} now"
            for name, now in self._layout().items()
            if state[name] != now
        ]
        self._position.load(state, keeps_place=not changes)
        if state["call"] and changes and self._rank == 0:
            warnings.warn(
                f"Epoch {state['epoch']} starts again from its first batch, as the rows are shared"
                f" out differently: {'; '.join(changes)}",
                stacklevel=3,
            )

    def _layout(self) -> dict[str, int]:
        window = self._share.window_bytes if self._share else 0
        return {"workers": self._ranks, "rows": self._total, "dataMemory": window}

    def _pass(self, call: dict[str, Any], length: int) -> Iterator[dict[str, Array]]:
        position = self._position
        current = position.begin(call)
        is_whole = False
        try:
            if current.handed < length:
                for batch in self._read(current.handed, length, **call):
                    position.hand(current)
                    yield batch
                    position.weigh(current)
            is_whole = True
        finally:
            position.end(current, is_whole=is_whole)

    def _read(
        self, first: int, length: int, size: int, shuffle: bool, seed: int
    ) -> Iterator[dict[str, Array]]:
        import numpy as np

        from gradring._rows.order import in_order

        assert self._share
        rows = len(self)
        stored_row_bytes = int(self._share.sizes.sum()) // max(rows, 1)
        words = [seed & 0xFFFFFFFF, seed >> 32 & 0xFFFFFFFF, self._rank] if shuffle else None
        windows = in_order(self._share, words, _batch_start(first, length, rows, size))
        ahead = np.empty(0, np.int64)
        together = 1
        while first < length:
            end = min(first + together, length)
            starts = [_batch_start(index, length, rows, size) for index in range(first, end + 1)]
            wanted = starts[-1] - starts[0]
            while len(ahead) < wanted:
                ahead = np.concatenate([ahead, next(windows)])
            taken, ahead = self._share.take(ahead[:wanted]), ahead[wanted:]
            for start, stop in zip(starts, starts[1:]):
                cut = slice(start - starts[0], stop - starts[0])
                yield {name: values[cut] for name, values in taken.items()}
            row_bytes = sum(values.nbytes for values in taken.values()) // max(wanted, 1)
            together = max(1, _BYTES_AT_ONCE // (size * max(row_bytes, stored_row_bytes, 64)))
            first = end


def call_without_rows(function: Callable[[Any, Rows], object], comm: Any) -> object:
    return function(comm, Rows(comm.rank, comm.size))


def _count_batches(total: int, ranks: int, size: int) -> int:
    """What the fullest rank needs, unless another would then run out of rows."""
    fewest, most = total // ranks, -(-total // ranks)
    return min(-(-most // size), max(fewest, 1))


def _batch_start(index: int, batches: int, rows: int, size: int) -> int:
    """The rows before a batch. A rank that is a row short keeps one for its last batch."""
    return rows if index == batches else min(index * size, max(rows - 1, 0))


def _integer(name: str, value: Any) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise TypeError(f"Cannot make batches: the {name} {value!r} is no integer") from None
