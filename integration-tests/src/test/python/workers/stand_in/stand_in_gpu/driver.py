"""A process's CUDA state: its GPUs, its copies in flight, and the counts."""

import itertools
import os
import threading
from collections import Counter, deque

import torch

waits = Counter()
uploads = []
generator = torch.Generator()


class _Thread(threading.local):
    device = 0
    stream = None


class _Process:
    # The driver reads CUDA_VISIBLE_DEVICES once, and works only in the process where it did.
    pid = None
    gpus = ()
    has_context = False
    refuses_waits = False


thread, process = _Thread(), _Process()
_clock = itertools.count()
_in_flight = deque()
# The futures of NCCL's calls that the streams were told to wait for.
_calls_ahead = []
_lock = threading.RLock()


def visible_gpus():
    """Their UUIDs. This does not start the driver."""
    if process.pid is not None:
        return process.gpus
    present = [uuid for uuid in os.environ.get("STAND_IN_GPUS", "").split(",") if uuid]
    as_hip = "STAND_IN_ROCM" in os.environ and "HIP_VISIBLE_DEVICES" in os.environ
    variable = "HIP_VISIBLE_DEVICES" if as_hip else "CUDA_VISIBLE_DEVICES"
    if variable not in os.environ:
        return present
    known = {**{str(i): uuid for i, uuid in enumerate(present)}, **dict(zip(present, present))}
    names = os.environ[variable].split(",")
    return [known[name] for name in itertools.takewhile(known.__contains__, names)]


def start():
    if process.pid is None:
        process.gpus, process.pid = visible_gpus(), os.getpid()


def is_in_bad_fork():
    return process.pid not in (None, os.getpid())


def ordinal(device=None):
    """Makes a context, as every use of a GPU does, and checks the device."""
    start()
    if is_in_bad_fork():
        raise RuntimeError("Cannot re-initialize CUDA in forked subprocess")
    if not process.gpus:
        raise RuntimeError("No CUDA GPUs are available")
    process.has_context = True
    if device is not None and not isinstance(device, int):
        if torch.device(device).type != "cuda":
            raise ValueError(f"Expected a cuda device, but got: {device}")
        device = torch.device(device).index
    index = thread.device if device is None else device
    if not 0 <= index < len(process.gpus):
        raise RuntimeError("CUDA error: invalid device ordinal")
    return index


def now():
    return next(_clock)


def defer(finish_copy):
    with _lock:
        _in_flight.append((now(), finish_copy))


def put_behind(call):
    with _lock:
        _calls_ahead.append(call)


def calls_ahead():
    with _lock:
        _calls_ahead[:] = [call for call in _calls_ahead if not call.done()]
        return list(_calls_ahead)


def finish_calls():
    """Work runs at once here, so the host holds it back where a stream would."""
    if _calls_ahead:
        for call in calls_ahead():
            call.result()


def catch_up(until=None):
    with _lock:
        while _in_flight and (until is None or _in_flight[0][0] < until):
            _in_flight.popleft()[1]()


def wait(operation, until=None):
    if process.refuses_waits:
        raise RuntimeError(f"called a synchronizing CUDA operation: {operation}")
    waits[operation] += 1
    finish_calls()
    catch_up(until)
