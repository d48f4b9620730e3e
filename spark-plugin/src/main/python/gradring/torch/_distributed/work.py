"""What a call of the backend returns."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Callable
from datetime import timedelta

import torch
import torch.distributed as dist

from gradring._errors import GradringError
from gradring.torch._distributed.eager import never_compiled

# C++ finds a Work's methods only while its Python object lives, and does not always hold that
# object. So the works that C++ may yet use are held here, the most recently used last.
_retained: OrderedDict[Work, None] = OrderedDict()
_MAX_RETAINED = 256
_lock = threading.Lock()


@never_compiled
class Work(dist.Work):
    """One call, which ends when some thread calls `finish`.

    PyTorch's own wrapper of a future will not do: its `wait` returns after an error.
    """

    def __init__(self, name: str, tensors: list[torch.Tensor], *, finished: bool = False) -> None:
        super().__init__()
        self.name = name
        self._tensors = tensors
        self._finished = finished
        self._error: BaseException | None = None
        self._listeners: list[Callable[[], None]] = []

    def retain(self) -> None:
        with _lock:
            _retained[self] = None
            _retained.move_to_end(self)
            if len(_retained) > _MAX_RETAINED:
                _retained.popitem(last=False)

    def finish(self, error: BaseException | None = None) -> None:
        """Ends the work, and runs the callbacks of its futures on this thread."""
        with _lock:
            if self._finished:
                return
            self._error = error
            self._finished = True
            listeners, self._listeners = self._listeners, []
        for listener in listeners:
            listener()

    def wait(self, timeout: timedelta | None = None) -> bool:
        """Without a timeout, the deadline is that of the call itself."""
        if not self._finished:
            latch = threading.Lock()
            latch.acquire()
            self._listen(latch.release)
            if not latch.acquire(timeout=timeout.total_seconds() if timeout else -1):
                raise GradringError(f"{self.name} timed out after {timeout}")
        if self in _retained:
            self._release()
        if self._error is not None:
            raise self._error
        return True

    def get_future(self) -> torch.futures.Future[list[torch.Tensor]]:
        # C++ takes set_exception for a success, but sees what a callback raises.
        ended: torch.futures.Future[None] = torch.futures.Future()
        future = ended.then(lambda _: self.result())
        self._listen(lambda: ended.set_result(None))
        if self in _retained:
            self._release()
        return future

    def result(self) -> list[torch.Tensor]:
        self.wait()
        return self._tensors

    def is_completed(self) -> bool:
        return self._finished

    def is_success(self) -> bool:
        return self._error is None

    def exception(self) -> BaseException | None:
        return self._error

    def _listen(self, listener: Callable[[], None]) -> None:
        with _lock:
            if not self._finished:
                self._listeners.append(listener)
                return
        listener()

    def _release(self) -> None:
        # DDP goes back to Join's count of the active ranks in every later step.
        if len(self._tensors) == 1 and self._tensors[0].numel() == 1:
            self.retain()
        else:
            with _lock:
                _retained.pop(self, None)
