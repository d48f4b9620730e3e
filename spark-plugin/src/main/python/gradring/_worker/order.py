"""Runs a rank's calls one at a time, in the order they were made."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeVar

_T = TypeVar("_T")


class CallOrder:
    """A blocking call runs within `with order`. Each call has a deadline, so this wait has too."""

    def __init__(self) -> None:
        self._turn = threading.RLock()
        self._queue: SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = SimpleQueue()
        self._thread: int | None = None
        # Steps that are queued or running, with their callbacks.
        self._unfinished = 0
        self._changed = threading.Condition(threading.Lock())

    def __enter__(self) -> None:
        # Every later call waits for the communication thread, so that one needs no turn.
        if threading.get_ident() != self._thread:
            self._turn.acquire()
            if self._unfinished:
                self._wait()

    def __exit__(self, *raised: object) -> None:
        if threading.get_ident() != self._thread:
            self._turn.release()

    def submit(self, steps: Callable[[], _T]) -> Future[_T]:
        """Runs the steps on the communication thread. The future cannot be cancelled."""
        future: Future[_T] = Future()
        future.set_running_or_notify_cancel()
        if threading.get_ident() == self._thread:
            self._enqueue(steps, future)
        else:
            with self._turn:
                if self._thread is None:
                    thread = threading.Thread(target=self._work, name="gradring", daemon=True)
                    thread.start()
                    self._thread = thread.ident
                self._enqueue(steps, future)
        return future

    def _enqueue(self, steps: Callable[[], Any], future: Future[Any]) -> None:
        with self._changed:
            self._unfinished += 1
        self._queue.put((steps, future))

    def _wait(self) -> None:
        try:
            with self._changed:
                self._changed.wait_for(lambda: not self._unfinished)
        except BaseException:
            self._turn.release()
            raise

    def _work(self) -> None:
        while True:
            self._run(*self._queue.get())
            with self._changed:
                self._unfinished -= 1
                self._changed.notify_all()

    @staticmethod
    def _run(steps: Callable[[], Any], future: Future[Any]) -> None:
        try:
            result = steps()
        except BaseException as error:
            future.set_exception(error)
        else:
            future.set_result(result)
