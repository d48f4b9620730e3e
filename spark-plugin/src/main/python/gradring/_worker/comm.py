"""A worker's collectives. The JVM rank makes them, on memory that both processes map."""

from __future__ import annotations

import itertools
import json
import math
import operator
import pickle
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from ctypes import memmove
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray
from pyspark import cloudpickle

from gradring._worker.arrays import ELEMENT_BYTES, OPS, Operand, plain
from gradring._worker.channel import Channel, Kind, pack_command
from gradring._worker.memory import SharedMemory
from gradring._worker.order import CallOrder

_T = TypeVar("_T")

_ADASUM = OPS["adasum"]


class Communicator:
    """One rank's end of a group of workers.

    Every rank must make the same calls in the same order. Ranks that differ get a `GradringError`,
    after which the run has failed. A wrong argument is a `TypeError` or a `ValueError`, which
    leaves the communicator usable. An array is a NumPy array or a CPU tensor, of any shape.
    """

    def __init__(
        self, channel: Channel, memory: SharedMemory, order: CallOrder, group: dict[str, int]
    ) -> None:
        """Workers are given theirs."""
        self.rank = group["rank"]
        self.size = group["size"]
        self.local_rank = group["localRank"]
        self.local_size = group["localSize"]
        self._group = group["id"]
        self._piece_bytes = group["pieceBytes"]
        self._channel = channel
        self._memory = memory
        self._order = order

    def __repr__(self) -> str:
        return f"Communicator(rank={self.rank}, size={self.size})"

    def __reduce__(self) -> Any:
        raise TypeError("cannot pickle a Communicator: it belongs to its worker's process")

    def empty(self, shape: int | Sequence[int], dtype: DTypeLike = np.float64) -> NDArray[Any]:
        """An array in shared memory. Calls use it, and views and tensors of it, with no copy."""
        if np.dtype(dtype).hasobject:
            raise TypeError("Cannot put objects in shared memory")
        unfilled = np.broadcast_to(np.empty((), dtype), shape)
        return np.ndarray(unfilled.shape, dtype, self._memory.allocate(unfilled.nbytes))

    def all_reduce(self, array: Any, op: str = "sum") -> None:
        """Replaces the values on every rank with their reduction, which has the same bits on all.

        `op` is sum, average, min, max, product or adasum.
        """
        code = _op_code("all_reduce", op)
        if code != _ADASUM and (found := plain(array)):
            self._all_reduce(*found, code)
        else:
            self._all_reduce_operand(Operand("all_reduce", array, written=True, op=op), code)

    def all_reduce_async(self, array: Any, op: str = "sum") -> Future[None]:
        """Starts an allreduce and returns. Leave the array alone until the future is done."""
        code = _op_code("all_reduce", op)
        values = Operand("all_reduce", array, written=True, op=op)
        return self._submit(lambda: self._all_reduce_operand(values, code))

    def synchronize(self) -> None:
        """Waits for this rank's asynchronous calls. This is a local call."""
        with self._order:
            pass

    def broadcast(self, array: Any, root: int) -> None:
        """Replaces the values on every rank with those of `root`."""
        values = Operand("broadcast", array, written=root != self.rank)
        self._in_place(
            Kind.BROADCAST, values, root, read=root == self.rank, write=root != self.rank
        )

    def reduce(self, array: Any, op: str, root: int) -> None:
        """Replaces the values of `root` with the reduction, and leaves the others as they were."""
        code = _op_code("reduce", op)
        values = Operand("reduce", array, written=root == self.rank, op=op)
        self._in_place(Kind.REDUCE, values, root, read=True, write=root == self.rank, op=code)

    def all_gather(self, part: Any, whole: Any) -> None:
        """Fills `whole` with every rank's part, in rank order."""
        self._between(Kind.ALL_GATHER, "all_gather", part, whole)

    def reduce_scatter(self, whole: Any, part: Any, op: str = "sum") -> None:
        """Gives rank `i` part `i` of the reduction."""
        self._between(Kind.REDUCE_SCATTER, "reduce_scatter", whole, part, op)

    def all_to_all(self, send: Any, receive: Any) -> None:
        """Part `j` of rank `i`'s `send` becomes part `i` of rank `j`'s `receive`."""
        self._between(Kind.ALL_TO_ALL, "all_to_all", send, receive)

    def send(self, array: Any, peer: int) -> None:
        """Waits until `peer` receives. Ranks that send to each other need `send_receive`."""
        values = Operand("send", array, written=False)
        self._in_place(Kind.SEND, values, peer, read=True, write=False)

    def receive(self, array: Any, peer: int) -> None:
        values = Operand("receive", array, written=True)
        self._in_place(Kind.RECEIVE, values, peer, read=False, write=True)

    def send_receive(self, send: Any, to: int, receive: Any, source: int) -> None:
        """Sends and receives at once, so that a ring of such calls cannot deadlock."""
        self._between(Kind.SEND_RECEIVE, "send_receive", send, receive, None, to, source)

    def broadcast_object(self, value: _T, root: int) -> _T:
        """Returns a copy of the value of `root`, through pickle. Other ranks may pass None."""
        mine = cloudpickle.dumps(value) if root == self.rank else b""
        with self._order:
            length = self._channel.query(
                Kind.BROADCAST_LENGTH, self._group, _int32("root", root), count=len(mine)
            )
            content = np.frombuffer(mine or bytearray(length), np.uint8)
            self.broadcast(content, root)
        copy: _T = pickle.loads(content.data)
        return copy

    def all_gather_object(self, value: _T) -> list[_T]:
        """Returns every rank's value, in rank order, through pickle."""
        mine = cloudpickle.dumps(value)
        with self._order:
            longest = max(
                self._channel.query(Kind.ALL_GATHER_LENGTHS, self._group, count=len(mine))
            )
            parts = np.empty((self.size, longest), np.uint8)
            self.all_gather(np.frombuffer(mine.ljust(longest), np.uint8), parts)
        return [pickle.loads(part.data) for part in parts]

    def barrier(self) -> None:
        """Returns once every rank has called it."""
        with self._order:
            self._channel.post(pack_command(Kind.BARRIER, 0, 0, self._group, 0, 0, 0, 0, 0, 0, 0))

    def split(self, color: int, key: int = 0) -> Communicator:
        """Groups the ranks that pass the same `color`, ordered by `key` and then by their rank."""
        return self._new_group(Kind.SPLIT, _int32("color", color), _int32("key", key))

    def report(
        self,
        step: int,
        steps: int = 0,
        loss: float = math.nan,
        examples_per_second: float = math.nan,
        figures: Mapping[str, float] | None = None,
    ) -> None:
        """Tells the driver how far the run has come, without waiting. Only rank 0's is shown.

        `steps` is how many there will be at most, or 0 if that is not known.
        """
        numbers = {name: _number(value) for name, value in (figures or {}).items()}
        if len(numbers) > 16 or any(len(name) > 64 for name in numbers):
            raise ValueError("Cannot report more than 16 figures, or a name of over 64 characters")
        progress = {
            "step": operator.index(step),
            "steps": operator.index(steps),
            "loss": _number(loss),
            "examplesPerSecond": _number(examples_per_second),
            "figures": numbers,
        }
        self._channel.report(json.dumps(progress).encode())

    def _submit(self, steps: Callable[[], _T]) -> Future[_T]:
        """Runs several calls as one, on the communication thread, after the earlier ones."""
        return self._order.submit(steps)

    def _subgroup(self, ranks: Sequence[int]) -> Communicator:
        """A communicator of these ranks, in this order. Only they call it."""
        return self._new_group(Kind.SUBGROUP, payload=json.dumps(list(ranks)).encode())

    def _adasum(self, array: Any, ends: Sequence[int]) -> None:
        """An Adasum allreduce of several tensors, which end at these offsets."""
        values = Operand("all_reduce", array, written=True, op="adasum")
        payload = json.dumps([operator.index(end) for end in ends]).encode()
        self._in_place(Kind.ADASUM, values, 0, read=True, write=True, payload=payload)

    def _move_parts(self, operation: str, sent: Sequence[Any], received: Sequence[Any]) -> None:
        """An all_gather of one part, or an all_to_all, where the parts' lengths may differ."""
        sources = [Operand(operation, part, written=False) for part in sent]
        targets = [Operand(operation, part, written=True) for part in received]
        gathers = operation == "all_gather"
        mine, place = sources[0 if gathers else self.rank], targets[self.rank]
        if mine.size != place.size or any(part.type != mine.type for part in sources + targets):
            raise ValueError(
                f"Cannot {operation}: give parts of one type, and this rank's own in one length"
            )
        counts = [[part.count for part in parts] for parts in (sources, targets)]
        if not gathers:
            counts[0][self.rank] = counts[1][self.rank] = 0
        element = ELEMENT_BYTES[mine.type]
        starts = [0, *itertools.accumulate(count * element for count in counts[1] + counts[0])]
        # An all_gather is in place, and an all_to_all leaves this rank's own part out.
        first = self.rank if gathers else self.size
        kind = Kind.ALL_GATHER_V if gathers else Kind.ALL_TO_ALL_V
        payload = json.dumps(counts).encode()
        with self._order:
            here, _, shared, _ = self._memory.staging(starts[-1])
            for part, start, count in zip(sources, starts[first:], counts[0]):
                memmove(here + start, part.address, count * element)
            memmove(place.address, mine.address, mine.size)
            places = shared + starts[first], sum(counts[0]), shared, sum(counts[1])
            head = kind, mine.type, 0, self._group, 0, 0
            self._channel.call(pack_command(*head, *places, len(payload)), payload)
            for part, start in zip(targets, starts):
                if part is not place:
                    memmove(part.address, here + start, part.size)
                part.write_back()

    def _new_group(
        self, kind: int, color: int = 0, key: int = 0, payload: bytes = b""
    ) -> Communicator:
        with self._order:
            group = self._channel.query(kind, self._group, color, key, payload=payload)
        return Communicator(self._channel, self._memory, self._order, group)

    def _all_reduce_operand(self, values: Operand, op: int) -> None:
        if op == _ADASUM:
            self._in_place(
                Kind.ADASUM, values, 0, read=True, write=True, payload=b"[%d]" % values.count
            )
        else:
            self._all_reduce(values.address, values.count, values.type, op)
            values.write_back()

    def _all_reduce(self, address: int, count: int, data_type: int, op: int) -> None:
        post = self._channel.post
        element = ELEMENT_BYTES[data_type]
        size = count * element
        with self._order:
            head = Kind.ALL_REDUCE, data_type, op, self._group, 0, 0
            if shared := self._memory.jvm_address(address, size):
                post(pack_command(*head, shared, count, 0, count, 0))
                return
            piece = min(size, self._piece_bytes)
            staging, _, shared, _ = self._memory.staging(piece)
            while True:
                memmove(staging, address, piece)
                post(pack_command(*head, shared, piece // element, 0, count, 0))
                memmove(address, staging, piece)
                size -= piece
                if not size:
                    return
                address += piece
                piece = min(size, piece)
                count = 0

    def _in_place(
        self,
        kind: int,
        values: Operand,
        peer: int,
        *,
        read: bool,
        write: bool,
        op: int = 0,
        payload: bytes = b"",
    ) -> None:
        head = kind, values.type, op, self._group, _int32("rank", peer), 0
        with self._order:
            shared = self._memory.jvm_address(values.address, values.size)
            staging = None if shared else self._memory.staging(values.size)
            if staging and read:
                memmove(staging.address, values.address, values.size)
            place = staging.jvm_address if staging else shared
            self._channel.call(
                pack_command(*head, place, values.count, 0, 0, len(payload)), payload
            )
            if staging and write:
                memmove(values.address, staging.address, values.size)
        if write:
            values.write_back()

    def _between(
        self,
        kind: int,
        operation: str,
        source: Any,
        target: Any,
        op: str | None = None,
        to: int = 0,
        sender: int = 0,
    ) -> None:
        code = 0 if op is None else _op_code(operation, op)
        first = Operand(operation, source, written=False, op=op)
        second = Operand(operation, target, written=True, op=op)
        if first.type_name != second.type_name:
            raise TypeError(f"Cannot {operation} from {first.type_name} into {second.type_name}")
        head = kind, first.type, code, self._group, _int32("rank", to), _int32("rank", sender)
        with self._order:
            read_at = self._memory.jvm_address(first.address, first.size)
            write_at = self._memory.jvm_address(second.address, second.size)
            offset = 0 if read_at else -(-first.size // 64) * 64
            staging = self._memory.staging(offset + (0 if write_at else second.size))
            if not read_at:
                memmove(staging.address, first.address, first.size)
            places = read_at or staging.jvm_address, write_at or staging.jvm_address + offset
            self._channel.post(
                pack_command(*head, places[0], first.count, places[1], second.count, 0)
            )
            if not write_at:
                memmove(second.address, staging.address + offset, second.size)
        second.write_back()


def _op_code(operation: str, op: str) -> int:
    try:
        return OPS[op]
    except (KeyError, TypeError):
        raise ValueError(f"Cannot {operation} with the op {op!r}: use {', '.join(OPS)}") from None


def _int32(name: str, value: int) -> int:
    if not -(1 << 31) <= operator.index(value) < 1 << 31:
        raise ValueError(f"Cannot use the {name} {value}: it does not fit 32 bits")
    return value


def _number(value: Any) -> float:
    """Also takes a tensor that needs a gradient, which `float` warns of."""
    return float(value.item() if hasattr(value, "item") else value)
