"""A folder of checkpoints on a Hadoop file system, reached through the JVM's CheckpointService."""

from __future__ import annotations

import enum
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from gradring import _rank

SHARED = -1
"""In place of a rank, the file that all ranks share. It is written last, and commits."""

_REQUEST = struct.Struct(">Bqqi")
_OK, _DAMAGED = 0, 1


class _Command(enum.IntEnum):
    LIST = 0
    CREATE_FOLDER = 1
    DELETE = 2
    DELETE_STEPS = 3
    CREATE_FILE = 4
    WRITE = 5
    COMMIT = 6
    OPEN = 7
    READ = 8
    CLOSE = 9
    POLL_NOTICE = 10
    SAVED = 11


class DamagedFileError(OSError):
    """The file is not what was written, as opposed to out of reach."""


class Entry(NamedTuple):
    """A checkpoint. The tag keeps two attempts at one step apart."""

    step: int
    tag: int


_NO_ENTRY = Entry(0, 0)


class CheckpointFolder:
    """Its calls are the rank's own, not collective, and raise OSError."""

    def __init__(self, path: str) -> None:
        self._name = path.encode()

    def committed(self) -> list[Entry]:
        """The newest first."""
        reply = _request(_Command.LIST, rest=self._name)
        return [Entry(*fields) for fields in struct.iter_unpack(">qq", reply)]

    def create(self, entry: Entry) -> None:
        _request(_Command.CREATE_FOLDER, entry, rest=self._name)

    def delete(self, entry: Entry) -> None:
        _request(_Command.DELETE, entry, rest=self._name)

    def delete_steps(self, first: int, end: int) -> None:
        _request(_Command.DELETE_STEPS, Entry(end, 0), first, self._name)

    @contextmanager
    def writer(self, entry: Entry, rank: int) -> Iterator[Callable[[memoryview], object]]:
        """The file gets its checksum and its name if the block ends without an error."""
        _request(_Command.CREATE_FILE, entry, rank, self._name)
        try:
            yield lambda piece: _request(_Command.WRITE, rest=piece)
            _request(_Command.COMMIT)
        finally:
            _request(_Command.CLOSE)

    @contextmanager
    def reader(self, entry: Entry, rank: int) -> Iterator[Callable[[int], memoryview]]:
        """Checks the whole file's checksum first."""
        _request(_Command.OPEN, entry, rank, self._name)
        try:
            yield lambda count: _request(_Command.READ, number=count)
        finally:
            _request(_Command.CLOSE)


def poll_notice() -> bool:
    """Whether a decommission notice has come since the last save. This is a collective call."""
    return bool(_request(_Command.POLL_NOTICE)[0])


def report_saved() -> None:
    _request(_Command.SAVED)


def _request(
    command: _Command, entry: Entry = _NO_ENTRY, number: int = 0, rest: bytes | memoryview = b""
) -> memoryview:
    reply = _rank.current().request("checkpoints", _REQUEST.pack(command, *entry, number) + rest)
    if reply[0] != _OK:
        raise (DamagedFileError if reply[0] == _DAMAGED else OSError)(reply[1:].decode())
    return memoryview(reply)[1:]
