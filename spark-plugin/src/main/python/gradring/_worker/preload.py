"""Imports that a PySpark worker makes once, for all the ranks that it will fork."""

from __future__ import annotations

import atexit
import contextlib
import gc
import importlib
import sys
import weakref
from collections.abc import Sequence


def preload(modules: Sequence[str]) -> None:
    """The rank's function gets the error, if it needs a module that cannot be imported."""
    imported = len(sys.modules)
    gc.disable()
    for name in ("gradring._worker.to_driver", *modules):
        with contextlib.suppress(Exception):
            importlib.import_module(name)
    # Every optimizer imports it, which takes a second. A GPU's driver must not start before a fork.
    torch = sys.modules.get("torch")
    if torch and not (torch.version.cuda or torch.version.hip):
        with contextlib.suppress(Exception):
            # At each rank's exit it would search the whole path for a library that prints tables.
            atexit.unregister(importlib.import_module("torch._dynamo.utils").dump_compile_times)
    if len(sys.modules) > imported:
        # PySpark collects after every task, and a child that collects copies the pages it visits.
        gc.freeze()
        # Or each rank would end by unregistering PyTorch's operators, one by one.
        for finalizer in list(vars(weakref.finalize)["_registry"]):
            finalizer.atexit = False
    gc.enable()
