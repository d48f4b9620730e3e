"""One of NCCL's communicators: a queue of calls, and a thread that moves their bytes in turn.

It is as careless as NCCL. Nothing but the bytes travels, so calls that differ hang, or give wrong
values. A send waits for its receive. The thread also plays PyTorch's watchdog, which aborts the
process when a call is overdue or a peer has gone.
"""

import os
import queue
import resource
import socket
import sys
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor

from stand_in_gpu import memory


class Communicator:
    def __init__(self, store, rank, members, timeout):
        """It returns once all members have come, and has no deadline."""
        self._rank = rank
        self._timeout = timeout.total_seconds()
        self._deadline = None
        self._calls = queue.SimpleQueue()
        self._senders = ThreadPoolExecutor(len(members))
        self._outgoing, self._incoming = {}, {}
        with socket.create_server(("127.0.0.1", 0)) as listener:
            store.set(f"{members}/{rank}", str(listener.getsockname()[1]))
            for peer in members:
                while not _has(store, f"{members}/{peer}"):
                    time.sleep(0.01)
                port = int(store.get(f"{members}/{peer}"))
                self._outgoing[peer] = socket.create_connection(("127.0.0.1", port))
                self._outgoing[peer].sendall(bytes([rank]))
            for _ in members:
                link = listener.accept()[0]
                self._incoming[link.recv(1)[0]] = link
        for link in (*self._outgoing.values(), *self._incoming.values()):
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        threading.Thread(target=self._run, daemon=True).start()

    def queue(self, steps, after):
        """Returns the future of `steps()`, which runs once the futures `after` are done."""
        done = Future()
        self._calls.put((steps, after, time.monotonic() + self._timeout, done))
        return done

    def exchange(self, sends, receives):
        """Takes pairs of a peer and its bytes, and of a peer and a size. Returns what came."""
        for peer, _ in receives:
            self._incoming[peer].sendall(b"!")
        sending = [
            self._senders.submit(self._send, peer, [data for to, data in sends if to == peer])
            for peer in {peer for peer, _ in sends}
        ]
        received = [self._read(self._incoming[peer], size) for peer, size in receives]
        for send in sending:
            send.result()
        return received

    def _send(self, peer, messages):
        for message in messages:
            self._read(self._outgoing[peer], 1)
            self._outgoing[peer].sendall(message)

    def _read(self, link, size):
        data = bytearray()
        while len(data) < size:
            link.settimeout(max(self._deadline - time.monotonic(), 1e-3))
            if not (piece := link.recv(size - len(data))):
                raise ConnectionError
            data += piece
        return data

    def _run(self):
        while True:
            steps, after, self._deadline, done = self._calls.get()
            try:
                for earlier in after:
                    earlier.result()
                with memory.unobserved():
                    done.set_result(steps())
            except socket.timeout:
                self._abort(
                    f"[Rank {self._rank}] Watchdog caught collective operation timeout:"
                    f" WorkNCCL(Timeout(ms)={self._timeout * 1000:.0f}) ran"
                    f" for {self._timeout * 1000 + 1:.0f} milliseconds before timing out."
                )
            except ConnectionError:
                self._abort("NCCL error: remote process exited or there was a network error")
            except Exception as error:
                self._abort(repr(error))

    def _abort(self, cause):
        """The stack trace is long enough to push the cause out of a process's last lines."""
        frames = "".join(f"\nframe #{i}: <unknown function> (in libtorch.so)" for i in range(60))
        print(f"NCCL watchdog thread terminated with exception: {cause}{frames}", file=sys.stderr)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        os.abort()


def _has(store, key):
    """`get` would keep the store from other threads, and PyTorch 2.1 has no `check`."""
    return bool(store.compare_set(key, "none", "none") != b"none")
