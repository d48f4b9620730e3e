"""Sends and receives that go on beside the collectives, with tags and from any source.

They travel on links of their own, which the JVM's MessageRelay joins to two pipes. A send is
offered first, and its bytes follow once a receive has accepted them, so nothing piles up.
"""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import functools
import hashlib
import itertools
import os
import queue
import struct
import threading
from datetime import timedelta
from typing import NamedTuple

import torch

from gradring._errors import GradringError
from gradring._worker.rank import Rank, current_rank
from gradring.torch._distributed.work import Work

# What the relay reads: the peer, and the length of the rest.
_ENVELOPE = struct.Struct("=qq")
_START, _END = -1, -2
_HEADER = struct.Struct("=5q")
_OFFER, _ACCEPT, _REFUSE, _DATA = range(4)
_PIPE_BYTES = 1 << 20


class _Header(NamedTuple):
    kind: int
    group: int
    tag: int
    number: int
    size: int


class Channel(NamedTuple):
    """A group's part of the messages. Its members agree on `key`."""

    key: int
    world_ranks: list[int]
    timeout: timedelta


class Transfer(Work):
    """A send or a receive. `peer` is a rank of the run, or None for any source."""

    def __init__(
        self, name: str, channel: Channel, tensor: torch.Tensor, peer: int | None, tag: int
    ) -> None:
        super().__init__(name, [tensor])
        self.channel = channel
        self.tensor = tensor
        self.size = tensor.numel() * tensor.element_size()
        self.peer = peer
        self.tag = tag
        # Whether the rank must still complete it before it ends.
        self.needed = True

    def wait(self, timeout: timedelta | None = None) -> bool:
        self.needed = False
        return super().wait(timeout or self.channel.timeout)

    def matches(self, peer: int, offer: _Header) -> bool:
        return self.peer in (None, peer) and (self.channel.key, self.tag) == offer[1:3]

    def _source_rank(self) -> int:
        if self.peer is None:
            raise GradringError(f"{self.name} has no source yet: wait for it first")
        return self.channel.world_ranks.index(self.peer)

    source_rank = _source_rank


class Mailbox:
    """One rank's transfers. Its two threads start with the first of them."""

    def __init__(self, rank: Rank) -> None:
        relay_reads, ours_out = wide_pipe()
        ours_in, relay_writes = wide_pipe()
        self._out = os.fdopen(ours_out, "wb")
        self._in = os.fdopen(ours_in, "rb")
        try:
            rank.request("messages", struct.pack(">qii", os.getpid(), relay_reads, relay_writes))
        finally:
            os.close(relay_reads)
            os.close(relay_writes)
        self.timeout = timedelta(seconds=rank.timeout)
        self._rank = rank.comm.rank
        self._lock = threading.Lock()
        self._numbers = itertools.count()
        self._outbox: queue.SimpleQueue[tuple[int, _Header | None]] = queue.SimpleQueue()
        self._sends: dict[int, Transfer] = {}
        self._offers: list[tuple[int, _Header]] = []
        self._unmatched: list[Transfer] = []
        self._accepted: dict[tuple[int, int], Transfer] = {}
        self._reader: threading.Thread | None = None
        self._failure: GradringError | None = None
        rank.on_return(self._close)

    def send(self, channel: Channel, tensor: torch.Tensor, to: int, tag: int) -> Transfer:
        peer = self._peer(channel, to)
        name = f"send from rank {self._rank} to rank {peer} with tag {tag}"
        send = Transfer(name, channel, _dense(tensor), peer, tag)
        with self._lock:
            self._start()
            number = next(self._numbers)
            self._sends[number] = send
            self._outbox.put((peer, _Header(_OFFER, channel.key, tag, number, send.size)))
        return send

    def receive(
        self, channel: Channel, tensor: torch.Tensor, source: int | None, tag: int
    ) -> Transfer:
        peer = None if source is None else self._peer(channel, source)
        sender = "any rank" if peer is None else f"rank {peer}"
        name = f"recv on rank {self._rank} from {sender} with tag {tag}"
        receive = Transfer(name, channel, _dense(tensor), peer, tag)
        with self._lock:
            self._start()
            offer = next((offer for offer in self._offers if receive.matches(*offer)), None)
            if offer is None:
                self._unmatched.append(receive)
            else:
                self._offers.remove(offer)
                self._answer(receive, *offer)
        return receive

    def _peer(self, channel: Channel, rank: int) -> int:
        if not 0 <= rank < len(channel.world_ranks) or channel.world_ranks[rank] == self._rank:
            raise ValueError(
                f"Cannot send or receive on rank {self._rank}: {rank} is not another rank of its"
                f" group of {len(channel.world_ranks)}"
            )
        return channel.world_ranks[rank]

    def _start(self) -> None:
        if self._failure is not None:
            raise self._failure
        if self._reader is None:
            self._outbox.put((_START, None))
            self._reader = threading.Thread(target=self._read, name="gradring-recv", daemon=True)
            self._reader.start()
            threading.Thread(target=self._write, name="gradring-send", daemon=True).start()

    def _answer(self, receive: Transfer, peer: int, offer: _Header) -> None:
        receive.peer = peer
        self._accepted[peer, offer.number] = receive
        kind = _ACCEPT if offer.size <= receive.size else _REFUSE
        self._outbox.put((peer, offer._replace(kind=kind)))

    def _write(self) -> None:
        peer = _START
        with contextlib.suppress(OSError):  # The relay has ended, which the reader reports.
            while peer != _END:
                peer, header = self._outbox.get()
                if header is None:
                    self._out.write(_ENVELOPE.pack(peer, 0))
                else:
                    self._write_message(peer, header)
                self._out.flush()

    def _write_message(self, peer: int, header: _Header) -> None:
        size = header.size if header.kind == _DATA else 0
        self._out.write(_ENVELOPE.pack(peer, _HEADER.size + size) + _HEADER.pack(*header))
        if header.kind == _DATA:
            send = self._sends[header.number]
            self._out.write(_bytes_of(send.tensor, size))
            with self._lock:
                del self._sends[header.number]
            send.finish()
        elif header.kind == _REFUSE:
            with self._lock:
                receive = self._accepted.pop((peer, header.number))
            reason = f"rank {peer} sent {header.size} bytes, and the tensor holds {receive.size}"
            receive.finish(GradringError(f"{receive.name} failed: {reason}"))

    def _read(self) -> None:
        length = _ENVELOPE.size + _HEADER.size
        try:
            while len(start := self._in.read(length)) == length:
                peer, _ = _ENVELOPE.unpack_from(start)
                self._take(peer, _Header(*_HEADER.unpack_from(start, _ENVELOPE.size)))
        finally:
            with self._lock:
                self._failure = GradringError(f"Rank {self._rank} can no longer send or receive")
                left = [*self._sends.values(), *self._unmatched, *self._accepted.values()]
            for transfer in left:
                transfer.finish(self._failure)

    def _take(self, peer: int, header: _Header) -> None:
        if header.kind == _OFFER:
            with self._lock:
                receive = next((r for r in self._unmatched if r.matches(peer, header)), None)
                if receive is None:
                    self._offers.append((peer, header))
                else:
                    self._unmatched.remove(receive)
                    self._answer(receive, peer, header)
        elif header.kind == _ACCEPT:
            self._outbox.put((peer, header._replace(kind=_DATA)))
        elif header.kind == _REFUSE:
            with self._lock:
                send = self._sends.pop(header.number)
            reason = f"the tensor that receives holds fewer than its {send.size} bytes"
            send.finish(GradringError(f"{send.name} failed: {reason}"))
        else:
            receive = self._accepted[peer, header.number]
            if self._in.readinto(_bytes_of(receive.tensor, header.size)) == header.size:
                with self._lock:
                    del self._accepted[peer, header.number]
                receive.finish()

    def _close(self) -> None:
        """Completes what the function began and never waited for, since a peer may need it."""
        if self._reader is None:
            return
        with self._lock:
            begun = [*self._sends.values(), *self._accepted.values()]
        for transfer in begun:
            if transfer.needed:
                transfer.wait()
        self._outbox.put((_END, None))
        self._reader.join(self.timeout.total_seconds())


@functools.cache
def mailbox() -> Mailbox:
    """The first call waits for this rank's collectives."""
    return Mailbox(current_rank())


def wide_pipe() -> tuple[int, int]:
    ends = os.pipe()
    with contextlib.suppress(OSError):  # Only speed depends on it.
        fcntl.fcntl(ends[1], getattr(fcntl, "F_SETPIPE_SZ", 1031), _PIPE_BYTES)
    return ends


def shared_key(*parts: object) -> int:
    """A 64-bit number on which ranks agree without a word, if they agree on the parts."""
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:8], "little", signed=True)


def _dense(tensor: torch.Tensor) -> torch.Tensor:
    if tensor.device.type != "cpu" or tensor.layout != torch.strided or not tensor.is_contiguous():
        raise ValueError("Cannot send or receive a tensor that is not dense and contiguous")
    return tensor


def _bytes_of(tensor: torch.Tensor, size: int) -> memoryview:
    return memoryview(
        (ctypes.c_char * size).from_address(tensor.data_ptr()) if size else bytearray()
    )
