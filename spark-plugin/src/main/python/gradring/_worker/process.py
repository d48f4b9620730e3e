"""The life of a rank's process, from its fork to its outcome."""

from __future__ import annotations

import atexit
import ctypes
import faulthandler
import os
import pickle
import re
import signal
import socket
import sys
import traceback
from multiprocessing.connection import Connection
from typing import NoReturn

from pyspark import accumulators, cloudpickle

# The kinds of message, as `PythonProcess.java` numbers them.
STANDARD_OUTPUT, STANDARD_ERROR, RESULT, FAILURE, LOST_PEER, NCCL_TIMEOUT, ALIVE, KILLED = range(8)

_PR_SET_PDEATHSIG = 1
# A traceback begins at the user's function, below these.
_CALLERS = ("gradring._worker.", "gradring._rows.")
_MAX_TRACEBACK = 12_000

# How Gloo, NCCL and PyTorch's store say that a peer has gone. Its own failure or loss is the cause.
_PEER_IS_GONE = re.compile(
    r"Connection (closed|reset) by (remote )?peer|remote process exited|was likely closed"
)
# A user's own connections fail in the same words.
_PEER_LIBRARY = re.compile(r"gloo/transport|NCCL|c10d")


def main(job: bytes, commands: socket.socket, outcome: Connection, out: int, err: int) -> NoReturn:
    """Runs the pickled function, sends the outcome, and waits to be killed."""
    try:
        os.setpgid(0, 0)
        end_with_parent()
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
        _redirect_output(out, err)
        _reseed()
        pid = os.getpid()
        kind, content = _run(job, commands)
        # A process that the function forked may get here too.
        if os.getpid() == pid:
            _flush_output()
            outcome.send((kind, _accumulated() if kind == RESULT else []))
            outcome.send_bytes(content)
            # Peers that use Gloo or NCCL must not notice an exit before its cause is known.
            while True:
                signal.pause()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def end_with_parent() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def lost_peer(text: str) -> str | None:
    """The words in which Gloo or NCCL says that a peer has gone, if it does."""
    found = _PEER_IS_GONE.search(text)
    return found[0] if found and _PEER_LIBRARY.search(text) else None


def _run(job: bytes, commands: socket.socket) -> tuple[int, bytes]:
    doing = "cannot load the function: "
    try:
        from gradring._worker.rank import Rank
        from gradring._worker.to_driver import send_result

        rank = Rank(commands)
        function = pickle.loads(job)
        doing = ""
        result = rank.run(function)
        doing = "cannot pickle its result: "
        pickled = cloudpickle.dumps(result)
        doing = "cannot return its result: "
        send_result(pickled)
        doing = ""
        atexit._run_exitfuncs()
        rank.finish()
        return RESULT, b""
    except BaseException as error:
        text = doing + _describe(error)
        kind = LOST_PEER if _follows_a_loss(error) else FAILURE
        return kind, text.encode(errors="backslashreplace")


def _follows_a_loss(error: BaseException) -> bool:
    *_, (raising, _) = traceback.walk_tb(error.__traceback__)
    origin = raising.f_globals.get("__name__", "")
    return isinstance(error, RuntimeError) and bool(lost_peer(f"{origin}: {error}"))


def _describe(error: BaseException) -> str:
    lines = "".join(traceback.format_exception_only(type(error), error)).splitlines()
    # A SyntaxError begins with its place, which is indented.
    summary = next(line for line in lines if not line.startswith(" "))[:2000]
    if isinstance(error, ModuleNotFoundError):
        summary += (
            f". Install it for the executors' Python, {sys.executable}, or send it with --py-files"
        )
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__", "").startswith(_CALLERS):
        frames = frames.tb_next
    trace = "".join(traceback.format_exception(type(error), error, frames))
    if len(trace) > _MAX_TRACEBACK:
        trace = trace[: _MAX_TRACEBACK // 2] + "\n  ...\n" + trace[-_MAX_TRACEBACK // 2 :]
    return f"{summary}\n\n{trace}"


def _redirect_output(out: int, err: int) -> None:
    """By the descriptors, so that native code and child processes are heard too."""
    os.dup2(out, 1)
    os.dup2(err, 2)
    sys.stdout, sys.stderr = (
        open(number, "w", 1, "utf-8", "backslashreplace", closefd=False)  # noqa: SIM115
        for number in (1, 2)
    )
    faulthandler.enable(all_threads=False)


def _flush_output() -> None:
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        if stream is not None and not getattr(stream, "closed", False):
            stream.flush()
    ctypes.CDLL(None).fflush(None)


def _reseed() -> None:
    """Libraries that were imported before the fork would repeat their numbers in every run."""
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()
    if torch := sys.modules.get("torch"):
        torch.default_generator.seed()


def _accumulated() -> list[tuple[int, object, object]]:
    registry = accumulators._accumulatorRegistry
    return [(number, found._value, found.accum_param) for number, found in registry.items()]
