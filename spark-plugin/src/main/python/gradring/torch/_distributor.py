"""PySpark's TorchDistributor, on Gradring's workers."""

from __future__ import annotations

import os
import re
import shutil
import sys
import uuid
from collections.abc import Callable
from typing import Any

from pyspark.ml.torch import distributor

from gradring._driver.run import run
from gradring._worker.comm import Communicator
from gradring._worker.gpus import NO_GPUS, only_gpu
from gradring.torch._script import run_script

# What Gradring gives each rank, and the driver's environment must not replace.
_OF_THE_RANK = {"RANK", "WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT"}


class TorchDistributor(distributor.TorchDistributor):
    """Takes PySpark's arguments: `num_processes`, `local_mode` and `use_gpu`."""

    def run(self, train_object: Callable[..., Any] | str, *args: Any, **kwargs: Any) -> Any:
        """Runs a function or a script on every rank, and returns rank 0's result."""
        if isinstance(train_object, str) and kwargs:
            raise ValueError("Cannot pass keyword arguments to a script")
        if not isinstance(train_object, str) and not callable(train_object):
            raise TypeError(f"Cannot run {train_object!r}: give a function, or a script's path")
        if self.is_remote or (self.local_mode and not self._tasks_can_be_local()):
            return super().run(train_object, *args, **kwargs)
        if not self.local_mode:
            self._check_encryption()
        shared, own = self._shared_environment(), self._own_environments()
        folder = os.getcwd() if self.local_mode else None

        def work(comm: Communicator, _rows: object) -> Any:
            os.environ.update(shared, **own[comm.rank])
            if folder is not None:
                os.chdir(folder)
            if isinstance(train_object, str):
                return run_script(train_object, args)
            result = train_object(*args, **kwargs)
            return result if comm.rank == 0 else None

        return run(work, self.spark, workers=self.num_processes, name="TorchDistributor")[0]

    def _tasks_can_be_local(self) -> bool:
        """Whether tasks give what local mode promises: the driver's host, Python and GPUs."""
        context = self.spark.sparkContext
        master = re.fullmatch(r"local(?:\[(\d+|\*)(?:\s*,\s*\d+)?\])?", context.master or "")
        if master is None or self.use_gpu:
            return False
        python = shutil.which(context.pythonExec)
        if python is None or os.path.dirname(python) != os.path.dirname(sys.executable):
            return False
        jvm: Any = context._jvm
        cores = jvm.Runtime.getRuntime().availableProcessors() if master[1] == "*" else master[1]
        task_cores = context.getConf().get("spark.task.cpus") or 1
        return self.num_processes * int(task_cores) <= int(cores or 1)

    def _shared_environment(self) -> dict[str, str]:
        """What torchrun sets. Libraries such as Lightning know their launcher by it."""
        size = str(self.num_processes)
        shared = {
            "TORCHELASTIC_RUN_ID": str(uuid.uuid4()),
            "TORCHELASTIC_RESTART_COUNT": "0",
            "TORCHELASTIC_MAX_RESTARTS": "0",
            "ROLE_NAME": "default",
            "ROLE_WORLD_SIZE": size,
            "GROUP_WORLD_SIZE": "1" if self.local_mode else size,
        }
        if self.local_mode:
            inherited = {k: v for k, v in os.environ.items() if k not in _OF_THE_RANK}
            one_node = {"LOCAL_WORLD_SIZE": size, "NODE_RANK": "0", "GROUP_RANK": "0"}
            return {**inherited, **shared, **one_node}
        return shared if self.use_gpu else {**shared, **NO_GPUS}

    def _own_environments(self) -> list[dict[str, str]]:
        own = [
            {"ROLE_RANK": str(rank), "LOCAL_RANK": str(rank if self.local_mode else 0)}
            for rank in range(self.num_processes)
        ]
        if self.use_gpu and self.is_spark_local_master:
            # A local master gives its tasks no GPUs, so they take the driver's.
            resource = self.spark.sparkContext.resources.get("gpu")
            gpus = [] if resource is None else resource.addresses
            if len(gpus) < len(own):
                raise ValueError(
                    f"Cannot run {len(own)} processes on the driver's {len(gpus)} GPUs. Raise"
                    " spark.driver.resource.gpu.amount"
                )
            for environment, gpu in zip(own, gpus):
                environment.update(only_gpu(gpu))
        return own
