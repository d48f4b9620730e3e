"""The functions and classes of `torch.cuda`."""

import contextlib
import os
import types

import torch

from stand_in_gpu import driver


class Event:
    def __init__(self, enable_timing=False, blocking=False, interprocess=False):
        self._time = None
        self._is_reached = True

    def record(self, stream=None):
        driver.ordinal()
        self._time, self._is_reached = driver.now(), False

    def query(self):
        was_reached, self._is_reached = self._is_reached, True
        if was_reached and self._time is not None:
            driver.catch_up(self._time)
        return was_reached

    def wait(self, stream=None):
        """All streams are one queue, so the order holds already."""

    def synchronize(self):
        if self._time is not None:
            driver.wait("Event.synchronize", self._time)
            self._is_reached = True


class Stream:
    def __init__(self, device=None, priority=0):
        self.device = torch.device("cuda", driver.ordinal(device))

    def record_event(self, event=None):
        event = event or Event()
        event.record(self)
        return event

    def wait_event(self, event):
        event.wait(self)

    def wait_stream(self, stream):
        self.wait_event(stream.record_event())

    def query(self):
        driver.catch_up()
        return True

    def synchronize(self):
        driver.wait("Stream.synchronize")


_default_streams = {}


def default_stream(device=None):
    index = driver.ordinal(device)
    return _default_streams.setdefault(index, Stream(index))


def current_stream(device=None):
    return driver.thread.stream or default_stream(device)


@contextlib.contextmanager
def stream(chosen):
    outer, driver.thread.stream = driver.thread.stream, chosen
    try:
        yield
    finally:
        driver.thread.stream = outer


class _Device:
    def __init__(self, device):
        self.idx = driver.ordinal(device)

    def __enter__(self):
        self._outer, driver.thread.device = driver.thread.device, self.idx

    def __exit__(self, *_):
        driver.thread.device = self._outer


def is_available():
    """As in PyTorch, this starts the driver, and `device_count` does not."""
    driver.start()
    return bool(driver.visible_gpus())


def set_device(device):
    driver.thread.device = driver.ordinal(device)


def synchronize(device=None):
    driver.ordinal(device)
    driver.wait("synchronize")


def get_device_properties(device=None):
    index = driver.ordinal(device)
    properties = types.SimpleNamespace(name="Stand-in", major=9, minor=0, total_memory=80 << 30)
    if torch.__version__ >= (2, 5):
        properties.uuid = driver.visible_gpus()[index].removeprefix("GPU-")
    return properties


def get_rng_state(device="cuda"):
    driver.ordinal(device)
    return driver.generator.get_state()


def set_sync_debug_mode(mode):
    driver.process.refuses_waits = mode in ("error", 2)


def install():
    vars(torch.cuda).update(
        Event=Event,
        Stream=Stream,
        _is_in_bad_fork=driver.is_in_bad_fork,
        _lazy_init=driver.ordinal,
        current_device=driver.ordinal,
        current_stream=current_stream,
        default_stream=default_stream,
        device=_Device,
        device_count=lambda: len(driver.visible_gpus()),
        empty_cache=lambda: None,
        get_device_properties=get_device_properties,
        get_rng_state=get_rng_state,
        init=driver.ordinal,
        is_available=is_available,
        is_current_stream_capturing=lambda: False,
        is_initialized=lambda: driver.process.has_context and not driver.is_in_bad_fork(),
        manual_seed=driver.generator.manual_seed,
        manual_seed_all=driver.generator.manual_seed,
        set_device=set_device,
        set_rng_state=lambda state, device="cuda": driver.generator.set_state(state),
        set_sync_debug_mode=set_sync_debug_mode,
        stream=stream,
        synchronize=synchronize,
    )
    if "STAND_IN_ROCM" in os.environ:
        torch.version.hip = "6.3.42134"
    else:
        torch.version.cuda = "12.8"
