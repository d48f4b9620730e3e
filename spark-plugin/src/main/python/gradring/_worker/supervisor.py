"""What a PySpark worker does for a rank: it forks the rank's process, and watches it.

The worker runs no user's code. So PySpark can reuse it, and each run starts clean and warm.
"""

from __future__ import annotations

import contextlib
import os
import re
import selectors
import signal
import socket
import struct
import sys
import time
import warnings
from collections.abc import Iterable, Sequence
from multiprocessing.connection import Connection, Pipe

from pyspark import Accumulator

from gradring._worker import process
from gradring._worker.preload import preload

_TOKEN_CHARACTERS = 36
_LONGEST_LINE = 1 << 16
_POLL_SECONDS = 0.05
_ALIVE_SECONDS = 1
# PyTorch's watchdog follows its message with several stack traces.
_LAST_ERROR_BYTES = 32 << 10
_LINES_SHOWN = 40
# A crash has other signals, and would only happen again.
_FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP)
_WATCHDOG_TIMEOUT = re.compile(r"Watchdog caught collective operation timeout: (.*)")


def supervise_partition(
    job: bytes, modules: Sequence[str], _: int, rows: Iterable[str]
) -> list[None]:
    """`job` is the pickled function, and `modules` are worth importing once for all runs."""
    (address,) = rows
    with _connect(address) as jvm, _connect(address) as commands:
        preload(modules)
        hung_up = False

        def end_watch(*_: object) -> None:
            """An exception here could cut the child's clean-up short."""
            nonlocal hung_up
            hung_up = True
            with contextlib.suppress(OSError):
                jvm.shutdown(socket.SHUT_RDWR)

        # PySpark's daemon sends this when the executor has gone.
        previous = signal.signal(signal.SIGHUP, end_watch)
        try:
            with contextlib.closing(_Child(job, jvm, commands)) as child:
                child.watch()
        except ConnectionError:
            pass  # The task has ended.
        finally:
            signal.signal(signal.SIGHUP, previous)
        if hung_up:
            sys.exit(1)
    return []


def _connect(address: str) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(None)
    connection.connect(address[_TOKEN_CHARACTERS:])
    connection.sendall(address[:_TOKEN_CHARACTERS].encode())
    return connection


class _Child:
    """The rank's process, and all that it starts."""

    def __init__(self, job: bytes, jvm: socket.socket, commands: socket.socket) -> None:
        self._jvm = jvm
        self._outcome, outcome = Pipe(duplex=False)
        (out, child_out), (err, child_err) = os.pipe(), os.pipe()
        self._streams = {out: process.STANDARD_OUTPUT, err: process.STANDARD_ERROR}
        self._unsent = {out: b"", err: b""}
        self._last_errors = b""
        self._status: int | None = None
        sys.stdout.flush()
        sys.stderr.flush()
        # The only other threads are the pools of native libraries, which prepare for a fork.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            self._pid = os.fork()
        if self._pid == 0:
            jvm.close()
            process.main(job, commands, outcome, child_out, child_err)
        # The child does so too. Whichever is first, the group exists before it is killed.
        with contextlib.suppress(OSError):
            os.setpgid(self._pid, self._pid)
        commands.close()
        outcome.close()
        for descriptor in (child_out, child_err):
            os.close(descriptor)
        for descriptor in (out, err):
            os.set_blocking(descriptor, False)

    def watch(self) -> None:
        """Passes on its output and its outcome, and returns when the JVM has them or has gone."""
        with selectors.DefaultSelector() as selector:
            sources: list[int | Connection | socket.socket] = [*self._streams, self._outcome]
            for source in (*sources, self._jvm):
                selector.register(source, selectors.EVENT_READ)
            outcome = None
            next_sign = 0.0
            while outcome is None:
                if time.monotonic() > next_sign:
                    self._send(process.ALIVE, b"")
                    next_sign = time.monotonic() + _ALIVE_SECONDS
                for ready, _ in selector.select(_POLL_SECONDS):
                    if ready.fileobj is self._jvm:
                        return
                    if ready.fileobj is self._outcome:
                        outcome = self._receive_outcome()
                        selector.unregister(self._outcome)
                    elif not self._forward(ready.fd):
                        selector.unregister(ready.fd)
                if outcome is None and self._has_exited():
                    break
        for descriptor in self._streams:
            self._forward(descriptor, last=True)
        self._send(*(outcome or self._explain_exit()))
        self._jvm.recv(1)

    def close(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._pid, signal.SIGKILL)
        if self._status is None:
            # It may have left its group.
            os.kill(self._pid, signal.SIGKILL)
            os.waitpid(self._pid, 0)
        # LLVM's and Intel's OpenMP leave these unless a process exits in the ordinary way.
        for pid in (self._pid, os.getpid()):
            with contextlib.suppress(OSError):
                os.unlink(f"/dev/shm/__KMP_REGISTERED_LIB_{pid}_{os.getuid()}")
        self._outcome.close()
        for descriptor in self._streams:
            os.close(descriptor)

    def _receive_outcome(self) -> tuple[int, bytes] | None:
        try:
            kind, accumulated = self._outcome.recv()
            content = self._outcome.recv_bytes()
        except (EOFError, OSError):
            return None
        for number, value, param in accumulated:
            Accumulator(number, value, param)  # It registers itself, and PySpark sends it.
        return kind, content

    def _has_exited(self) -> bool:
        pid, status = os.waitpid(self._pid, os.WNOHANG)
        self._status = status if pid else None
        return bool(pid)

    def _explain_exit(self) -> tuple[int, bytes]:
        """PyTorch's watchdog aborts the process at NCCL's errors, and only its output tells why."""
        code = os.waitstatus_to_exitcode(self._status or 0)
        output = self._last_errors.decode(errors="backslashreplace")
        kind = process.FAILURE
        if code == -signal.SIGABRT and (timeout := _WATCHDOG_TIMEOUT.search(output)):
            kind = process.NCCL_TIMEOUT
            cause = (
                f"NCCL timed out: {timeout[1].rstrip('. ')}. If it only needs longer, raise"
                " spark.gradring.timeout, and the process group's timeout if it has one"
            )
        elif code == -signal.SIGABRT and (loss := process.lost_peer(output)):
            kind = process.LOST_PEER
            cause = f"its process was aborted after it had lost a peer ({loss})"
        elif code >= 0:
            cause = f"its process exited with status {code} before the function had returned"
        else:
            cause = f"its process was ended by signal {-code} ({signal.strsignal(-code)})"
        if -code in _FROM_OUTSIDE:
            kind = process.KILLED
        if code == -signal.SIGKILL:
            cause += ". If it ran out of memory, raise spark.executor.memoryOverhead"
        if last := "".join(f"{line[:250]}\n" for line in output.splitlines()[-_LINES_SHOWN:]):
            cause += f"\n\nIt last wrote:\n\n{last}"
        return kind, cause.encode()

    def _forward(self, descriptor: int, *, last: bool = False) -> bool:
        """Sends the whole lines that have come. Returns whether more may."""
        try:
            # More than a pipe holds.
            came: bytes | None = os.read(descriptor, 1 << 20)
        except BlockingIOError:
            came = None
        text = self._unsent[descriptor] + (came or b"")
        end = max(text.rfind(b"\n"), text.rfind(b"\r")) + 1
        if end < len(text) and (last or len(text) - end > _LONGEST_LINE):
            text += b"\n"
            end = len(text)
        self._unsent[descriptor] = text[end:]
        if end:
            kind = self._streams[descriptor]
            if kind == process.STANDARD_ERROR:
                self._last_errors = (self._last_errors + text[:end])[-_LAST_ERROR_BYTES:]
            self._send(kind, text[:end])
        return came != b""

    def _send(self, kind: int, content: bytes) -> None:
        self._jvm.sendall(struct.pack("<ii", kind, len(content)))
        self._jvm.sendall(content)
