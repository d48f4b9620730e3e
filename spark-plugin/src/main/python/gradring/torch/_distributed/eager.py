"""Keeps `torch.compile` out of the methods that PyTorch's C++ calls back."""

from __future__ import annotations

import inspect
from typing import Any, TypeVar

import torch

_C = TypeVar("_C", bound=type)


def never_compiled(kind: _C) -> _C:
    """Unlike `torch.compiler.disable`, it costs a call nothing, and does not import Dynamo."""
    frames: Any = torch._C._dynamo.eval_frame
    # Earlier versions give up on such a method by themselves.
    if hasattr(frames, "set_code_exec_strategy"):
        skip = frames._FrameExecStrategy(frames._FrameAction.SKIP, frames._FrameAction.SKIP)
        for method in filter(inspect.isfunction, vars(kind).values()):
            frames.set_code_exec_strategy(method.__code__, skip)
    return kind
