"""Registers the backend "gradring" with `torch.distributed`, and a count of steps."""

from __future__ import annotations

import importlib
from typing import Any

import torch.distributed as dist
from torch.optim.optimizer import register_optimizer_step_post_hook

from gradring._rows.position import count_optimizer_step
from gradring._worker.rank import current_rank
from gradring.torch._distributed import patches
from gradring.torch._distributed.group import NAME, ProcessGroupGradring
from gradring.torch._distributed.store import EnvRendezvous


def register() -> None:
    if NAME in dist.Backend.backend_list:
        return
    dist.Backend.register_backend(NAME, _create, extended_api=True, devices=["cpu", "cuda"])
    # The package's attribute of that name is a function, which hides the module.
    handlers = importlib.import_module("torch.distributed.rendezvous")._rendezvous_handlers
    handlers["env"] = EnvRendezvous(handlers["env"])
    patches.apply()
    register_optimizer_step_post_hook(count_optimizer_step)


def _create(options: Any, _backend_options: object) -> ProcessGroupGradring:
    """PyTorch calls this on a new group's members alone."""
    world = current_rank().comm
    everyone = list(range(world.size))
    ranks = list(options.global_ranks_in_group)
    place = (
        (dist.get_rank(), dist.get_world_size())
        if ranks
        else (options.group_rank, options.group_size)
    )
    if place != (world.rank, world.size):
        raise ValueError(
            f"Cannot start the backend {NAME} as rank {place[0]} of {place[1]}: this worker is"
            f" rank {world.rank} of {world.size}. Call init_process_group without rank and"
            " world_size"
        )
    ranks = ranks or everyone
    comm = world if ranks == everyone else world._subgroup(ranks)
    return ProcessGroupGradring(comm, ranks, options.group_id, options.store, options.timeout)
