"""Requests to the run's driver. `PythonService.java` has the layout."""

from __future__ import annotations

import enum
import struct

from gradring._errors import GradringError
from gradring._worker.rank import current_rank

_ABSENT, _FAILED = 1, 2
_PIECE_BYTES = 1 << 20


class Command(enum.IntEnum):
    RESULT = 0
    GET = 1
    SET = 2
    ADD = 3
    COMPARE_SET = 4
    DELETE = 5
    COUNT = 6


def request(command: Command, *arguments: bytes | str | int) -> bytes | None:
    """The value, or None if there is none."""
    fields = [one if isinstance(one, bytes) else str(one).encode() for one in arguments]
    packed = b"".join(struct.pack(">i", len(field)) + field for field in fields)
    reply = current_rank().request("driver", bytes([command]) + packed)
    if reply[0] == _FAILED:
        raise GradringError(reply[1:].decode())
    return None if reply[0] == _ABSENT else reply[1:]


def send_result(pickled: bytes) -> None:
    for start in range(0, len(pickled), _PIECE_BYTES):
        request(Command.RESULT, len(pickled), pickled[start : start + _PIECE_BYTES])
