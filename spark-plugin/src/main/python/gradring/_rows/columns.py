"""How each type of column lies in Arrow's buffers, and how chosen rows of it become an array.

Rows are picked straight from the mapped file. Arrow's own `take` would first join all its batches.
The JVM's `ColumnWriter` writes what is read here.
"""

from __future__ import annotations

import mmap
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import types

Array = np.ndarray[Any, Any]
# The shortest and the longest row of each column of arrays or vectors, by its first buffer.
Lengths = dict[int, tuple[int, int]]

# By Spark's name: the type in the file, and in a batch.
_NUMBERS = {
    "boolean": ("int8", "bool"),
    "byte": ("int8", "int8"),
    "short": ("int16", "int16"),
    "integer": ("int32", "int32"),
    "long": ("int64", "int64"),
    "float": ("float32", "float32"),
    "double": ("float64", "float64"),
    "date": ("int32", "datetime64[D]"),
    "timestamp": ("int64", "datetime64[us]"),
    "timestamp_ntz": ("int64", "datetime64[us]"),
}
_SPARSE = 0


@dataclass(frozen=True)
class Source:
    """Record batches in a mapped file. A row is named by its batch and its place in that."""

    memory: mmap.mmap
    # Where in the file each buffer of each batch begins, or 0 if it is empty.
    starts: Array
    lengths: Lengths

    def items(self, buffer: int, dtype: Any, batch: Array, at: Array) -> Array:
        return self.runs(buffer, dtype, batch, at, 1).reshape(-1)

    def runs(self, buffer: int, dtype: Any, batch: Array, at: Array, length: int) -> Array:
        """So many items from each place on, as the rows of a new array."""
        if not len(at) or not length:
            return np.empty((len(at), length), dtype)
        step = np.dtype(dtype).itemsize
        # A run is one opaque element, which NumPy copies at once. Neighbouring elements overlap.
        elements = len(self.memory) // step - length + 1
        every_run: Array = np.ndarray(elements, f"V{step * length}", self.memory, strides=(step,))
        picked: Array = every_run[self.starts[buffer][batch] // step + at]
        runs: Array = picked.view(dtype).reshape(-1, length)
        return runs


class Column(ABC):
    """Its buffers are numbered as Arrow lists them, beginning with that of its nulls."""

    def __init__(self, name: str, buffers: Iterator[int]) -> None:
        self.name = name
        self._validity = next(buffers)

    @abstractmethod
    def arrow_type(self) -> Any: ...

    @abstractmethod
    def take(self, source: Source, batch: Array, at: Array) -> Array: ...

    def survey(self, values: Any, lengths: Lengths) -> None:
        """Checks the Arrow array of one batch, and notes the lengths of its rows."""
        if values.null_count:
            raise ValueError(
                f"Cannot make batches: the column '{self.name}' holds a null, which only strings"
                " and binary may. Drop such rows, or fill them in"
            )

    def _note(self, of_rows: Array, lengths: Lengths) -> None:
        if len(of_rows):
            widen(lengths, {self._validity: (int(of_rows.min()), int(of_rows.max()))})


class Numbers(Column):
    def __init__(self, name: str, buffers: Iterator[int], kind: str) -> None:
        super().__init__(name, buffers)
        self._values = next(buffers)
        self._stored, self._dtype = map(np.dtype, _NUMBERS[kind])

    def arrow_type(self) -> Any:
        return pa.from_numpy_dtype(self._stored)

    def take(self, source: Source, batch: Array, at: Array) -> Array:
        return self.take_runs(source, batch, at, 1).reshape(-1)

    def take_runs(self, source: Source, batch: Array, at: Array, length: int) -> Array:
        runs = source.runs(self._values, self._stored, batch, at, length)
        return runs.astype(self._dtype, copy=False)


class Binaries(Column):
    def __init__(self, name: str, buffers: Iterator[int], *, text: bool) -> None:
        super().__init__(name, buffers)
        self._offsets, self._values = next(buffers), next(buffers)
        self._text = text

    def arrow_type(self) -> Any:
        return pa.binary()

    def survey(self, values: Any, lengths: Lengths) -> None:
        """Anything goes."""

    def take(self, source: Source, batch: Array, at: Array) -> Array:
        bounds = source.runs(self._offsets, np.int32, batch, at, 2)
        first = source.starts[self._values][batch]
        taken = _slices(source.memory, first + bounds[:, 0], first + bounds[:, 1])
        if self._text:
            np.frompyfunc(bytes.decode, 3, 1)(taken, "utf-8", "replace", out=taken)
        unsure = np.flatnonzero(source.starts[self._validity][batch])
        bits = source.items(self._validity, np.uint8, batch[unsure], at[unsure] // 8)
        taken[unsure[(bits >> at[unsure] % 8) & 1 == 0]] = None
        return taken


class Lists(Column):
    def __init__(self, name: str, buffers: Iterator[int], element: types.DataType) -> None:
        super().__init__(name, buffers)
        self._offsets = next(buffers)
        self._elements = _column(name, buffers, element)

    def arrow_type(self) -> Any:
        return pa.list_(self._elements.arrow_type())

    def survey(self, values: Any, lengths: Lengths) -> None:
        super().survey(values, lengths)
        self.note_lengths(values, lengths)
        self._elements.survey(values.values, lengths)

    def note_lengths(self, values: Any, lengths: Lengths) -> Array:
        offsets = _data(values, np.int32, len(values) + 1)
        of_rows: Array = offsets[1:] - offsets[:-1]
        self._note(of_rows, lengths)
        return of_rows

    def all_have(self, source: Source, length: int) -> bool:
        return source.lengths.get(self._validity, (0, 0)) == (length, length)

    def take(self, source: Source, batch: Array, at: Array) -> Array:
        _, longest = source.lengths.get(self._validity, (0, 0))
        if self.all_have(source, longest):
            return self.take_even(source, batch, at, longest)
        elements, lengths = self.take_joined(source, batch, at)
        ends = np.cumsum(lengths)
        return _slices(elements, ends - lengths, ends)

    def take_even(self, source: Source, batch: Array, at: Array, length: int) -> Array:
        """For rows of that length."""
        if isinstance(self._elements, Numbers):
            is_regular = self.all_have(source, length)
            first = at * length if is_regular else source.items(self._offsets, np.int32, batch, at)
            return self._elements.take_runs(source, batch, first, length)
        elements, _ = self.take_joined(source, batch, at)
        return elements.reshape(len(at), length, *elements.shape[1:])

    def take_joined(self, source: Source, batch: Array, at: Array) -> tuple[Array, Array]:
        """The rows' elements end to end, and how many each row has."""
        first, end = source.runs(self._offsets, np.int32, batch, at, 2).T
        lengths = end - first
        places = ranges(first, lengths)
        return self._elements.take(source, np.repeat(batch, lengths), places), lengths


class Vectors(Column):
    """MLlib's struct. A sparse vector stays sparse in the file."""

    def __init__(self, name: str, buffers: Iterator[int]) -> None:
        super().__init__(name, buffers)
        self._kind = Numbers(name, buffers, "byte")
        self._size = Numbers(name, buffers, "integer")
        self._indices = Lists(name, buffers, types.IntegerType())
        self._values = Lists(name, buffers, types.DoubleType())

    def arrow_type(self) -> Any:
        return _struct([self._kind, self._size, self._indices, self._values])

    def survey(self, values: Any, lengths: Lengths) -> None:
        super().survey(values, lengths)
        sparse = _data(values.field(0), np.int8, len(values)) == _SPARSE
        sizes = _data(values.field(1), np.int32, len(values))
        entries = self._values.note_lengths(values.field(3), lengths)
        self._note(np.where(sparse, sizes, entries), lengths)

    def take(self, source: Source, batch: Array, at: Array) -> Array:
        size, largest = source.lengths[self._validity]
        if size != largest:
            raise ValueError(
                f"Cannot make batches: the column '{self.name}' has vectors of sizes {size} and"
                f" {largest}. Give them one size, or make arrays of them with vector_to_array"
            )
        if self._values.all_have(source, size):
            return self._values.take_even(source, batch, at, size)
        is_sparse = self._kind.take(source, batch, at) == _SPARSE
        taken = np.zeros((len(at), size))
        dense, sparse = np.flatnonzero(~is_sparse), np.flatnonzero(is_sparse)
        taken[dense] = self._values.take_even(source, batch[dense], at[dense], size)
        indices, entries = self._indices.take_joined(source, batch[sparse], at[sparse])
        values, _ = self._values.take_joined(source, batch[sparse], at[sparse])
        taken[np.repeat(sparse, entries), indices] = values
        return taken


class Table:
    """A DataFrame's columns. Together they are the one column of each record batch, a struct."""

    def __init__(self, schema: types.StructType) -> None:
        """Refuses what no batch can hold."""
        buffers = count(1)
        self.columns = [_column(field.name, buffers, field.dataType) for field in schema.fields]
        self.buffers = next(buffers)
        if len(set(schema.names)) < len(schema.names):
            twice = max(schema.names, key=schema.names.count)
            raise ValueError(f"Cannot make batches: two columns are named '{twice}'. Rename one")

    def arrow_schema(self) -> Any:
        return pa.schema([("row", _struct(self.columns))])

    def survey(self, rows: Any, lengths: Lengths) -> None:
        for index, column in enumerate(self.columns):
            column.survey(rows.field(index), lengths)

    def take(self, source: Source, batch: Array, at: Array) -> dict[str, Array]:
        return {column.name: column.take(source, batch, at) for column in self.columns}


def is_vector(kind: types.DataType) -> bool:
    return isinstance(kind, types.UserDefinedType) and kind.simpleString() == "vector"


def widen(lengths: Lengths, more: Lengths) -> None:
    for column, (shortest, longest) in more.items():
        known = lengths.get(column, (shortest, longest))
        lengths[column] = min(known[0], shortest), max(known[1], longest)


def ranges(firsts: Array, lengths: Array) -> Array:
    """`range(first, first + length)` of each pair, end to end."""
    joined: Array = np.repeat(firsts - (np.cumsum(lengths) - lengths), lengths)
    joined += np.arange(len(joined))
    return joined


def _column(name: str, buffers: Iterator[int], kind: types.DataType) -> Column:
    if is_vector(kind):
        return Vectors(name, buffers)
    if isinstance(kind, types.ArrayType):
        return Lists(name, buffers, kind.elementType)
    if isinstance(kind, (types.StringType, types.BinaryType)):
        return Binaries(name, buffers, text=isinstance(kind, types.StringType))
    if kind.typeName() in _NUMBERS:
        return Numbers(name, buffers, kind.typeName())
    raise TypeError(
        f"Cannot make batches: the column '{name}' holds {kind.simpleString()}. Drop it, or turn"
        " it into numbers, booleans, strings, binary, dates, timestamps, vectors or arrays of them"
    )


def _struct(fields: list[Column]) -> Any:
    return pa.struct([(str(index), field.arrow_type()) for index, field in enumerate(fields)])


def _data(values: Any, dtype: Any, items: int) -> Array:
    return np.frombuffer(values.buffers()[1], dtype, items) if items else np.empty(0, dtype)


def _slices(whole: Any, starts: Array, ends: Array) -> Array:
    """An array of objects, made in NumPy's own loop."""
    cuts = np.frompyfunc(slice, 2, 1)(starts, ends)
    pieces: Array = np.frompyfunc(whole.__getitem__, 1, 1)(cuts)
    return pieces
