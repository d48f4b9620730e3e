"""The socket on which a worker asks its JVM rank for calls. `Command.java` has the layout."""

from __future__ import annotations

import json
import mmap
import socket
import struct
import threading
from os import sched_yield
from typing import Any

from gradring._errors import GradringError


class Kind:
    """In the order of `Command.Kind`. They are plain numbers, which are quicker than an enum."""

    (
        DESCRIBE,
        ALLOCATE,
        FREE,
        ALL_REDUCE,
        ADASUM,
        BROADCAST,
        REDUCE,
        ALL_GATHER,
        REDUCE_SCATTER,
        ALL_TO_ALL,
        ALL_GATHER_V,
        ALL_TO_ALL_V,
        SEND,
        RECEIVE,
        SEND_RECEIVE,
        BROADCAST_LENGTH,
        ALL_GATHER_LENGTHS,
        BARRIER,
        SPLIT,
        SUBGROUP,
        REPORT,
        REQUEST,
        FINISH,
        AWAIT,
    ) = range(24)


# kind, type, op, group, peer, source, address, count, second address, second count, payload length
pack_command = struct.Struct("<BBBxiiiqqqqq").pack

_REPLY = struct.Struct("<ii")
_DONE = _REPLY.pack(0, 0)
_REFUSED = 1
_AWAIT = pack_command(Kind.AWAIT, *[0] * 10)

# The words of `Mailbox.java`.
_POSTED, _ON_SOCKET, _POLLING, _SUCCEEDED = 0, 1, 16, 17
_COMMAND = slice(16, 16 + len(_AWAIT))
_POLLS = range(100)


class Channel:
    """Its waits have the JVM's deadlines, and end if the JVM does."""

    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        self._calling = threading.RLock()
        # A report does not wait for a call, and so must keep out of the middle of a payload.
        self._sending = threading.Lock()
        self.use_mailbox(bytearray(256))

    def use_mailbox(self, memory: bytearray | mmap.mmap) -> None:
        self._mailbox = memory
        self._words = memoryview(memory).cast("q")

    def post(self, command: bytes) -> None:
        """As `call`, for a command with no payload and no reply. It is quicker after another."""
        words = self._words
        with self._calling:
            if words[_POLLING]:
                self._mailbox[_COMMAND] = command
                number = words[_POSTED] = words[_POSTED] + 1
                try:
                    for _ in _POLLS:
                        sched_yield()
                        if words[_SUCCEEDED] == number:
                            return
                except BaseException:
                    self.close()
                    raise
                command = _AWAIT
            self.call(command)

    def call(self, command: bytes, payload: bytes = b"") -> bytes:
        """Sends a packed command, and returns the reply."""
        with self._calling:
            try:
                self._words[_ON_SOCKET] = 1
                if payload:
                    self._send(command, payload)
                else:
                    self._socket.sendall(command)
                header = self._socket.recv(_REPLY.size, socket.MSG_WAITALL)
                if header == _DONE:
                    return b""
                status, length = _REPLY.unpack(header)
                with self._socket.makefile("rb") as stream:
                    reply = stream.read(length)
            except (OSError, struct.error) as error:
                raise GradringError(
                    "Cannot use the communicator: its run has ended, or this is a process that"
                    " the worker started"
                ) from error
            except BaseException:
                # The next call would take this one's reply for its own.
                self.close()
                raise
        if status:
            raise (ValueError if status == _REFUSED else GradringError)(reply.decode())
        return reply

    def query(
        self,
        kind: int,
        group: int = 0,
        peer: int = 0,
        source: int = 0,
        count: int = 0,
        payload: bytes = b"",
    ) -> Any:
        """A call on no array, whose reply is JSON or empty."""
        command = pack_command(kind, 0, 0, group, peer, source, 0, count, 0, 0, len(payload))
        return json.loads(self.call(command, payload) or "null")

    def request(self, service: str, payload: bytes) -> bytes:
        whole = service.encode() + payload
        command = pack_command(Kind.REQUEST, 0, 0, 0, 0, 0, 0, len(service), 0, 0, len(whole))
        return self.call(command, whole)

    def report(self, progress: bytes) -> None:
        self._words[_ON_SOCKET] = 1
        self._send(pack_command(Kind.REPORT, 0, 0, 0, 0, 0, 0, 0, 0, 0, len(progress)) + progress)

    def close(self) -> None:
        self._socket.close()
        self.use_mailbox(bytearray(256))

    def _send(self, *parts: bytes) -> None:
        with self._sending:
            for part in parts:
                self._socket.sendall(part)
