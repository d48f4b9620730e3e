"""The process that runs a user's function, beside a JVM rank."""

from __future__ import annotations

import os
import socket
from collections.abc import Callable

from gradring._errors import GradringError
from gradring._worker.channel import Channel, Kind
from gradring._worker.comm import Communicator
from gradring._worker.gpus import only_gpu
from gradring._worker.memory import SharedMemory, map_buffer
from gradring._worker.order import CallOrder

_current: Rank | None = None


def current_rank() -> Rank:
    if _current is None:
        raise GradringError("This works only within a function that gradring.run is running")
    return _current


def in_a_run() -> bool:
    return _current is not None


class Rank:
    """What the layers above the communicator need of their worker."""

    def __init__(self, connection: socket.socket) -> None:
        self._channel = Channel(connection)
        os.register_at_fork(after_in_child=self._channel.close)
        self._on_return: list[Callable[[], object]] = []
        description = self._channel.query(Kind.DESCRIBE)
        world, environment = description["world"], description["environment"]
        os.sched_setaffinity(0, os.sched_getaffinity(environment["thread"]))
        os.environ.update(environment["variables"])
        self.timeout: float = environment["timeoutMillis"] / 1000
        self.data_memory: int = environment["dataMemory"]
        self.encrypts_files: bool = environment["encryptsFiles"]
        self._refusal_of_plaintext: str | None = environment["refusalOfPlaintext"]
        gpu = environment["gpu"]
        self.is_given_gpu = gpu is not None
        if self.is_given_gpu:
            os.environ.update(only_gpu(gpu or str(world["localRank"])))
        self._channel.use_mailbox(map_buffer(environment["jvm"], description["mailbox"], 4096))
        memory = SharedMemory(self._channel, environment["jvm"])
        self.comm = Communicator(self._channel, memory, CallOrder(), world)

    @property
    def has_gpu(self) -> bool:
        """Whether it was given a GPU that PyTorch can use. Asking starts the GPU's driver."""
        import torch

        return self.is_given_gpu and bool(torch.cuda.is_available())

    def refuse_plaintext(self, library: str) -> None:
        """Raises if the run may not use a library whose links are not encrypted."""
        if self._refusal_of_plaintext:
            raise GradringError(
                f"Cannot start {library} on rank {self.comm.rank}: {self._refusal_of_plaintext}"
            )

    def run(self, function: Callable[[Communicator], object]) -> object:
        """Calls it once every rank has loaded its own."""
        global _current
        _current = self
        self.request("start", b"")
        result = function(self.comm)
        while self._on_return:
            self._on_return.pop()()
        self.comm.synchronize()
        return result

    def finish(self) -> None:
        """Returns once every worker has. Until then they may need this process, as Gloo does."""
        self._channel.query(Kind.FINISH)

    def on_return(self, callback: Callable[[], object]) -> None:
        """Runs it after the function has returned, before those that were added earlier."""
        self._on_return.append(callback)

    def request(self, service: str, payload: bytes) -> bytes:
        """Calls the JVM's `RankService` of that name."""
        return self._channel.request(service, payload)
