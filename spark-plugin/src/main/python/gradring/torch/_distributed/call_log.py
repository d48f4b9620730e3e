"""Tells the JVM rank of each call that goes to NCCL. `GpuCallLog.java` has the format.

The JVM compares the calls with the other ranks' and holds them to the deadline. A call costs this
process two writes to a pipe, and no wait.
"""

from __future__ import annotations

import functools
import os
import struct
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

from gradring._worker.rank import current_rank
from gradring.torch._distributed.messages import shared_key, wide_pipe

_T = TypeVar("_T")

_REQUEST = struct.Struct(">Bqq")
_OPEN, _CONFIRM_SERIES, _CONFIRM_ALL = range(3)


class Call(NamedTuple):
    """`compared` is what the ranks must agree on, where that is not the whole text."""

    series: int
    text: str
    compared: str = ""


class CallLog:
    def __init__(self) -> None:
        jvm_reads, ours = wide_pipe()
        # It has a lock, so threads never mix their lines.
        self._pipe = os.fdopen(ours, "wb")
        try:
            _request(_OPEN, os.getpid(), jvm_reads)
        finally:
            os.close(jvm_reads)

    def new_series(self, name: object, members: Sequence[int], title: str) -> int:
        """Calls that these world ranks must make in one order. All give the same arguments."""
        series = shared_key(name, members)
        self._write(f"series\t{series}\t{','.join(map(str, members))}\t{title}\n")
        return series

    def launch(self, calls: Iterable[Call], function: Callable[..., _T], *args: Any) -> _T:
        """Logs the calls first, since the function may wait for the other ranks in NCCL."""
        thread = threading.get_ident()
        self._write(
            "".join([f"call\t{thread}\t{c.series}\t{c.compared}\t{c.text}\n" for c in calls])
        )
        try:
            result = function(*args)
        except BaseException:
            self._write(f"refused\t{thread}\n")
            raise
        self._write(f"launched\t{thread}\n")
        return result

    def _write(self, lines: str) -> None:
        self._pipe.write(lines.encode())
        self._pipe.flush()


@functools.cache
def call_log() -> CallLog:
    """The first call waits for this rank's collectives."""
    return CallLog()


def confirm_series(series: int) -> None:
    """Returns once all its ranks are known to have made this rank's calls."""
    _request(_CONFIRM_SERIES, series)


def confirm_gpu_calls() -> None:
    """Returns once nothing on this rank's GPU can stem from calls that differ. Every rank calls it.

    It has to come before anything that outlasts the run, such as a checkpoint.
    """
    _request(_CONFIRM_ALL)


def _request(kind: int, first: int = 0, second: int = 0) -> None:
    current_rank().request("gpuCalls", _REQUEST.pack(kind, first, second))
