"""The key-value store that PyTorch starts its process groups from."""

from __future__ import annotations

import itertools
import os
import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Any
from urllib.parse import parse_qsl, urlparse

import torch.distributed as dist

from gradring._errors import GradringError
from gradring._worker.rank import current_rank, in_a_run
from gradring._worker.to_driver import Command, request
from gradring.torch._distributed.eager import never_compiled

_Meeting = Iterator[tuple[dist.Store, int, int]]

_FIRST_PAUSE_SECONDS = 0.001
_LONGEST_PAUSE_SECONDS = 0.1

# PyTorch's C++ does not keep the Python half of a store alive.
_stores: list[DriverStore] = []


@never_compiled
class DriverStore(dist.Store):
    """Keeps its keys on the run's driver, and so opens no port. PyTorch fixes the methods."""

    def __init__(self, timeout: timedelta | None = None) -> None:
        super().__init__()
        self._timeout = timeout or dist.default_pg_timeout
        _stores.append(self)

    def set(self, key: str, value: Any) -> None:
        request(Command.SET, key, value)

    def get(self, key: str) -> bytes:
        return self._await(key, self._deadline(self._timeout))

    def add(self, key: str, amount: int) -> int:
        return int(request(Command.ADD, key, amount) or 0)

    def compare_set(self, key: str, expected: Any, desired: Any) -> bytes:
        return request(Command.COMPARE_SET, key, expected, desired) or b""

    def delete_key(self, key: str) -> bool:
        return request(Command.DELETE, key) is not None

    def num_keys(self) -> int:
        return int(request(Command.COUNT) or 0)

    def check(self, keys: list[str]) -> bool:
        return all(request(Command.GET, key) is not None for key in keys)

    def wait(self, keys: list[str], timeout: timedelta | None = None) -> None:
        deadline = self._deadline(timeout or self._timeout)
        for key in keys:
            self._await(key, deadline)

    def clone(self) -> DriverStore:
        return self

    # The names under which C++ looks for them.
    deleteKey = delete_key
    getNumKeys = num_keys

    def _deadline(self, timeout: timedelta) -> float:
        return time.monotonic() + min(timeout.total_seconds(), current_rank().timeout)

    def _await(self, key: str, deadline: float) -> bytes:
        """It polls, since a request that waited would hold up the rank's collectives."""
        pause = _FIRST_PAUSE_SECONDS
        while (value := request(Command.GET, key)) is None:
            if time.monotonic() > deadline:
                raise GradringError(
                    f"Rank {current_rank().comm.rank} timed out waiting for another to set {key}"
                    " in PyTorch's store. If it only needs longer, raise spark.gradring.timeout,"
                    " and the process group's timeout if it has one"
                )
            time.sleep(pause)
            pause = min(1.5 * pause, _LONGEST_PAUSE_SECONDS)
        return value


class EnvRendezvous:
    """PyTorch's `env://`, for the ranks of a run. Anyone else gets PyTorch's own.

    That one serves its store on every interface, and asks for no secret.
    """

    def __init__(self, original: Callable[..., _Meeting]) -> None:
        self._original = original
        self._starts = itertools.count()

    def __call__(self, url: str, **options: Any) -> _Meeting:
        if not _asks_for_own_place(url):
            return self._original(url, **options)
        comm = current_rank().comm
        store = dist.PrefixStore(f"start{next(self._starts)}", DriverStore(options.get("timeout")))
        return iter([(store, comm.rank, comm.size)])


def _asks_for_own_place(url: str) -> bool:
    if not in_a_run():
        return False
    comm = current_rank().comm
    query = dict(parse_qsl(urlparse(url).query))
    rank = query.get("rank", os.environ.get("RANK"))
    size = query.get("world_size", os.environ.get("WORLD_SIZE"))
    return (rank, size) == (str(comm.rank), str(comm.size))
