"""Which passes over a rank's rows are epochs, and how far the unfinished one has come.

A loop also makes passes for statistics or validation, and does not say which is which. So only the
passes with the best `Evidence` so far are epochs.
"""

from __future__ import annotations

import enum
import itertools
import sys
import zlib
from dataclasses import dataclass
from typing import Any

_optimizer_steps = 0


def count_optimizer_step(*_: object) -> None:
    global _optimizer_steps
    _optimizer_steps += 1


def is_shuffled_step(call: dict[str, Any]) -> bool:
    """Whether the call is a shuffling loader's, whose steps are the same on any number of ranks."""
    return "globalSize" in call and bool(call["shuffle"])


class Evidence(enum.IntEnum):
    """That a pass trains."""

    NONE = 0
    SHUFFLES = 1
    STEPS_AN_OPTIMIZER = 2


@dataclass(eq=False)
class Pass:
    # The arguments of `batches`, or of a loader.
    call: dict[str, Any]
    # Where in the program it is made.
    place: int
    # The batches that it has handed out, with those before a checkpoint.
    handed: int
    resumes: bool
    began: int
    # Which of a loader's shuffles it takes.
    order: int
    # Whether it reads the rows that were dealt out for shuffles.
    is_dealt: bool
    last_handed: int = -1
    steps_then: int = 0
    evidence: Evidence = Evidence.NONE
    is_open: bool = True
    # The evidence of an epoch that ran while it was open. It may enclose that one, run beside it as
    # in a zip, or be a look at a batch.
    must_beat: int = -1

    def has_stepped(self) -> bool:
        """Whether an optimizer has taken a step since the last batch was handed out."""
        return self.steps_then != _optimizer_steps


class Position:
    def __init__(self) -> None:
        self._clock = itertools.count()
        self._evidence = Evidence.NONE
        # The epochs that are beyond doubt, and those that better evidence would take back.
        self._certain = 0
        self._likely = 0
        self._was_read = False
        # How many of a loader's shuffles have been epochs.
        self._orders = 0
        self._open: list[Pass] = []
        self._unfinished: Pass | None = None
        self._awaits_resume = False
        # By place, the arguments of passes other than the unfinished one, which must not resume it.
        self._others: dict[int, dict[str, Any]] = {}

    def read_epoch(self) -> int:
        """Passes before the loop first asks for its epoch only prepare it, unless they stepped."""
        if not self._was_read:
            self._was_read = True
            self._likely = 0
            if not self._certain and not self._unfinished:
                self._evidence = Evidence.NONE
        return self._certain + self._likely

    def begin(self, call: dict[str, Any]) -> Pass:
        place, stored = _place(), self._unfinished
        resumes = self._awaits_resume and place not in self._others
        if stored and resumes and stored.call == call:
            began = next(self._clock)
            begun = Pass(call, place, stored.handed, True, began, stored.order, stored.is_dealt)
        else:
            begun = Pass(call, place, 0, False, next(self._clock), self._orders, call["shuffle"])
        self._open.append(begun)
        return begun

    def hand(self, current: Pass) -> None:
        current.handed += 1
        current.last_handed = next(self._clock)
        current.steps_then = _optimizer_steps

    def weigh(self, current: Pass) -> None:
        """Call it once the loop has used a batch. It may find that the pass is the epoch's."""
        if current.last_handed < 0:
            return
        if current.has_stepped():
            current.evidence = Evidence.STEPS_AN_OPTIMIZER
        elif current.call["shuffle"]:
            current.evidence = max(current.evidence, Evidence.SHUFFLES)
        if current.evidence <= current.must_beat:
            return
        if current.evidence > self._evidence:
            self._evidence, self._likely = current.evidence, 0
            self._adopt(current)
        elif current.evidence == self._evidence and current is not self._unfinished:
            self._consider(current)

    def end(self, current: Pass, *, is_whole: bool) -> None:
        """A pass with no batch left has nothing to go by, and must not hold up a loop."""
        if current.has_stepped():
            self.weigh(current)
        current.is_open = False
        if current in self._open:
            self._open.remove(current)
        if is_whole and (current is self._unfinished or current.last_handed < 0):
            self._count(is_certain=current.resumes or current.last_handed < 0)
            self._unfinished, self._awaits_resume = None, False
            for other in self._open:
                other.must_beat = current.evidence
        if current is not self._unfinished and not current.resumes:
            self._others[current.place] = current.call

    def state(self) -> dict[str, Any]:
        for current in self._open[::-1]:
            self.weigh(current)
        stored = self._unfinished
        call = dict(stored.call) if stored else None
        return {
            "epoch": self._certain + self._likely,
            "call": call,
            "batches": stored.handed if stored else 0,
            "isDealt": bool(stored and stored.is_dealt),
            "shuffles": self._orders,
            "evidence": int(self._evidence),
            "otherPasses": sorted(place for place, its in self._others.items() if its == call),
        }

    def load(self, state: dict[str, Any], *, keeps_place: bool) -> None:
        self._certain, self._likely = state["epoch"], 0
        self._evidence = Evidence(state.get("evidence", Evidence.NONE))
        self._open.clear()
        call = state["call"] if keeps_place else None
        self._awaits_resume = bool(call)
        self._orders = state.get("shuffles", 0)
        # A shuffle that 0.2.0 began ends on the rows that each rank had then.
        order, is_dealt = self._orders - 1, state.get("isDealt", False)
        self._unfinished = (
            Pass(call, 0, state["batches"], False, -1, order, is_dealt, is_open=False)
            if call
            else None
        )
        self._others = dict.fromkeys(state.get("otherPasses", []), call) if call else {}

    def end_stored(self, rows: int) -> None:
        """Counts the loaded epoch, if it is a loader's that has handed out all of so many rows."""
        stored = self._unfinished
        if stored and stored.handed * stored.call.get("globalSize", 0) >= max(rows, 1):
            self._count(is_certain=True)
            self._unfinished, self._awaits_resume = None, False

    def _consider(self, current: Pass) -> None:
        """For a pass whose evidence is as good as that of the epoch's so far."""
        stored = self._unfinished
        if stored is None:
            self._adopt(current)
            return
        is_beside = stored.last_handed > current.began
        is_within = stored.handed > 1 and current.evidence < Evidence.STEPS_AN_OPTIMIZER
        if stored.is_open and (is_beside or is_within):
            current.must_beat = current.evidence
        elif current.place not in self._others or current.evidence > Evidence.NONE:
            if stored.place == current.place:
                # The loop left its last epoch early.
                self._count(is_certain=False)
            self._adopt(current)

    def _adopt(self, current: Pass) -> None:
        self._unfinished, self._awaits_resume = current, False
        self._others.pop(current.place, None)
        if is_shuffled_step(current.call):
            self._orders = current.order + 1

    def _count(self, *, is_certain: bool) -> None:
        if is_certain or self._evidence == Evidence.STEPS_AN_OPTIMIZER:
            self._certain += 1
        else:
            self._likely += 1


def _place() -> int:
    """A hash of the caller's stack. Lines count within their function, so most edits keep it."""
    frame: Any = sys._getframe()
    calls = []
    while frame:
        calls.append((frame.f_code.co_name, (frame.f_lineno or 0) - frame.f_code.co_firstlineno))
        frame = frame.f_back
    return zlib.crc32(repr(calls).encode())
