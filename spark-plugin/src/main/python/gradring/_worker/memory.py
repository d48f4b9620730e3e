"""The memory that a worker shares with its JVM rank."""

from __future__ import annotations

import ctypes
import mmap
import threading
import weakref
from bisect import bisect_right
from typing import NamedTuple

from gradring._worker.channel import Channel, Kind, pack_command


class Buffer(NamedTuple):
    """A mapping, by its address in each process."""

    address: int
    size: int
    jvm_address: int
    mapping: weakref.ref[mmap.mmap]


def map_buffer(jvm: int, place: dict[str, int], size: int) -> mmap.mmap:
    with open(f"/proc/{jvm}/fd/{place['descriptor']}", "r+b", buffering=0) as file:
        return mmap.mmap(file.fileno(), size, offset=place["offset"])


class SharedMemory:
    """A buffer lasts as long as its `mmap` object, which arrays on it keep alive."""

    def __init__(self, channel: Channel, jvm: int) -> None:
        self._channel = channel
        self._jvm = jvm
        self._allocating = threading.Lock()
        # By address. It is replaced whole, so that a call can search it without the lock.
        self._buffers: list[Buffer] = []
        self._staging, self._staging_map = self._map(1 << 20)

    def allocate(self, size: int) -> mmap.mmap:
        """Also frees dropped buffers, since the garbage collector must make no call."""
        with self._allocating:
            buffer, mapping = self._map(size)
            kept = [buffer]
            for other in self._buffers:
                if other.mapping() is None:
                    self._free(other)
                else:
                    kept.append(other)
            self._buffers = sorted(kept)
        return mapping

    def jvm_address(self, address: int, size: int) -> int:
        """Where the JVM finds this range, or 0 if it is not shared."""
        buffers = self._buffers
        if buffers and (place := bisect_right(buffers, (address + 1,))):
            start, length, jvm_start, mapping = buffers[place - 1]
            if address + size <= start + length and mapping() is not None:
                return jvm_start + address - start
        return 0

    def staging(self, size: int) -> Buffer:
        """The buffer that ordinary arrays are copied through, for the call that is running."""
        if size > self._staging.size:
            smaller = self._staging
            self._staging, self._staging_map = self._map(max(size, 2 * smaller.size))
            self._free(smaller)
        return self._staging

    def _map(self, size: int) -> tuple[Buffer, mmap.mmap]:
        size = max(size, mmap.PAGESIZE)
        place = self._channel.query(Kind.ALLOCATE, count=size)
        mapping = map_buffer(self._jvm, place, size)
        address = ctypes.addressof(ctypes.c_char.from_buffer(mapping))
        return Buffer(address, size, place["address"], weakref.ref(mapping)), mapping

    def _free(self, buffer: Buffer) -> None:
        self._channel.call(pack_command(Kind.FREE, 0, 0, 0, 0, 0, buffer.jvm_address, 0, 0, 0, 0))
