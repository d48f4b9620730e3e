"""Matches the calls of a process set's ranks by name, and runs them in one order on all.

Before each call the ranks reduce two numbers, which tell whether the oldest waiting call is the
same everywhere. It nearly always is. If not, because the order differs or a rank has joined, they
exchange their lists of waiting calls, and run those that all have.
"""

from __future__ import annotations

import hashlib
import textwrap
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gradring._errors import GradringError

if TYPE_CHECKING:
    from gradring._worker.comm import Communicator

JOIN = "join"

_IDLE_SECONDS = 0.002
_MAX_SHOWN = 300

# Of all process sets, since they share the rank's one communication thread.
_unfinished: set[Handle] = set()
_awaited: set[Handle] = set()
_submitting = threading.Lock()


class Call:
    """What must be the same on all ranks. Calls of one kind and name match in their order."""

    def __init__(self, kind: str, name: str | None = None, details: object = "") -> None:
        self.kind = kind
        self.name = name
        self.details = details
        digest = hashlib.blake2b(repr((kind, name, details)).encode(), digest_size=7).digest()
        self.digest = int.from_bytes(digest, "little")

    def __str__(self) -> str:
        return self.kind if self.name is None else f"{self.kind} '{self.name}'"


class Handle:
    """A call that was started, for `poll` and `synchronize`."""

    def __init__(self, call: Call, run: Callable[[], Any]) -> None:
        self.call = call
        self.run = run
        self.outcome: Future[Any] = Future()

    def wait(self) -> Any:
        """Ends at the latest with the run's timeout, as every step of the call does."""
        _awaited.add(self)
        try:
            return self.outcome.result()
        finally:
            _awaited.discard(self)


def wait_for_all() -> None:
    for handle in list(_unfinished):
        handle.wait()


class _RankState(NamedTuple):
    calls: list[Call]
    blocked: bool
    overdue: bool

    @property
    def joined(self) -> bool:
        return self.calls[-1].kind == JOIN


class Negotiator:
    """One process set's calls. A rank takes part in a round whenever it has a call waiting.

    `stand_ins` has, for each kind of call that can go on without a rank that has joined, what that
    rank runs instead, given the call's details.
    """

    def __init__(
        self,
        comm: Communicator,
        ranks: list[int],
        timeout: float,
        stand_ins: dict[str, Callable[[Any], object]],
    ) -> None:
        self._comm = comm
        self._ranks = ranks
        self._timeout = timeout
        self._stand_ins = stand_ins
        self._waiting: list[Handle] = []
        self._votes = comm.empty(2, np.int64)
        self._stalled_since: float | None = None
        self._followed = 0

    def start(self, call: Call, run: Callable[[], Any]) -> Handle:
        """Has the communication thread call `run` once all ranks have made this call."""
        with _submitting:
            handle = self._enqueue(call, run)
            try:
                self._comm._submit(lambda: self._drive(handle)).add_done_callback(self._on_driven)
            except BaseException as error:
                self._finish(handle, error=error)
                raise
        return handle

    def complete(self, call: Call, run: Callable[[], Any]) -> Any:
        """As `start` and `wait`, but on the caller's own thread if nothing is under way."""
        with _submitting:
            if not _unfinished:
                handle = self._enqueue(call, run)
                _awaited.add(handle)
                try:
                    self._drive(handle)
                except BaseException as error:
                    self._fail_all(error)
                    raise
                finally:
                    _awaited.discard(handle)
                return handle.outcome.result()
        return self.start(call, run).wait()

    def join(self) -> int:
        """Stands in for this rank until all have joined. Returns the last that did."""

        def last() -> int:
            followed = self._comm.all_gather_object(self._followed)
            self._followed = 0
            return max(zip((-count for count in followed), self._ranks))[1]

        return int(self.complete(Call(JOIN), last))

    def _enqueue(self, call: Call, run: Callable[[], Any]) -> Handle:
        handle = Handle(call, run)
        _unfinished.add(handle)
        self._waiting.append(handle)
        return handle

    def _drive(self, handle: Handle) -> None:
        votes = self._votes
        # An earlier call's rounds may have finished this one.
        while not handle.outcome.done():
            votes[0], votes[1] = handle.call.digest, -handle.call.digest
            self._comm.all_reduce(votes, "max")
            if votes[0] == -votes[1]:
                self._run(handle)
            else:
                self._compare_lists()

    def _on_driven(self, driven: Future[Any]) -> None:
        error = driven.exception()
        if error is not None:
            self._fail_all(error)

    def _compare_lists(self) -> None:
        # In this order: a rank that is blocked adds no call.
        blocked = any(not handle.outcome.done() for handle in list(_awaited))
        waiting = list(self._waiting)
        since = self._stalled_since
        overdue = since is not None and time.monotonic() - since > self._timeout
        states: list[_RankState] = self._comm.all_gather_object(
            _RankState([handle.call for handle in waiting], blocked, overdue)
        )
        ready = _ready_calls(states)
        for places in ready:
            place = places.get(self._comm.rank)
            calls = {rank: states[rank].calls[index] for rank, index in places.items()}
            problem = self._problem(calls)
            if place is None:
                if problem is None:
                    call = next(iter(calls.values()))
                    self._stand_ins[call.kind](call.details)
                    self._followed += 1
            elif problem is None:
                self._run(waiting[place])
            else:
                self._finish(waiting[place], error=GradringError(problem))
        if ready:
            self._stalled_since = None
        elif all(state.blocked for state in states) or any(state.overdue for state in states):
            error = GradringError(self._describe_stall(states))
            for handle in waiting:
                if handle.call.kind != JOIN:
                    self._finish(handle, error=error)
        else:
            self._stalled_since = since or time.monotonic()
            time.sleep(_IDLE_SECONDS)

    def _problem(self, calls: dict[int, Call]) -> str | None:
        (first, call), *others = calls.items()
        for rank, other in others:
            if other.digest != call.digest:
                return (
                    f"Mismatched {call}: rank {self._ranks[first]} has {_brief(call.details)}"
                    f" but rank {self._ranks[rank]} has {_brief(other.details)}"
                )
        if len(calls) < len(self._ranks) and call.kind not in self._stand_ins:
            joined = [rank for index, rank in enumerate(self._ranks) if index not in calls]
            return (
                f"Cannot run {call} on rank {self._ranks[first]}: ranks {joined} have joined, and"
                " follow only allreduce and barrier"
            )
        return None

    def _describe_stall(self, states: list[_RankState]) -> str:
        ranks: dict[str, list[int]] = {}
        for rank, state in zip(self._ranks, states):
            ranks.setdefault(_brief(", ".join(map(str, state.calls))), []).append(rank)
        waits = "; ".join(f"ranks {ranks[calls]} wait for {calls}" for calls in ranks)
        if all(state.blocked for state in states):
            return f"Mismatched calls: {waits}. Every rank must make each call, under one name"
        return f"No call matched for {self._timeout:g} s (spark.gradring.timeout): {waits}"

    def _run(self, handle: Handle) -> None:
        try:
            result = handle.run()
        except Exception as error:
            self._finish(handle, error=error)
        else:
            self._finish(handle, result)

    def _fail_all(self, error: BaseException) -> None:
        for handle in list(self._waiting):
            self._finish(handle, error=error)

    def _finish(
        self, handle: Handle, result: Any = None, error: BaseException | None = None
    ) -> None:
        self._stalled_since = None
        self._waiting.remove(handle)
        _unfinished.discard(handle)
        if error is None:
            handle.outcome.set_result(result)
        else:
            handle.outcome.set_exception(error)


def _ready_calls(states: list[_RankState]) -> list[dict[int, int]]:
    """The calls that all ranks but the joined have made, as their places in the ranks' lists."""
    places: dict[tuple[str, str | None, int], dict[int, int]] = {}
    for rank, state in enumerate(states):
        seen: Counter[tuple[str, str | None]] = Counter()
        for index, call in enumerate(state.calls):
            if call.kind != JOIN:
                seen[call.kind, call.name] += 1
                key = (call.kind, call.name, seen[call.kind, call.name])
                places.setdefault(key, {})[rank] = index
    return [
        found
        for found in places.values()
        if all(rank in found or state.joined for rank, state in enumerate(states))
    ]


def _brief(details: object) -> str:
    return textwrap.shorten(str(details), _MAX_SHOWN)
