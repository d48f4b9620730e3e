"""Two executors with a GPU each, which Spark names by UUID.

Under bin/gpu-suite --python the GPUs are real, and the executors share one if there is no more.
Elsewhere they are stand-ins (see stand_in/stand_in_gpu), which the driver does not see.
"""

import atexit
import contextlib
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import cluster
import torch
from pyspark.sql import SparkSession

RANKS = 2
IS_REAL = torch.cuda.is_available()
# Spark gets the last two, so that no rank's GPU is the host's first.
STAND_INS = [f"GPU-{digit * 8}-0000-4000-8000-{digit * 12}" for digit in "abc"]


def stand_in_environment():
    return {"PYTHONPATH": str(cluster.HERE / "stand_in"), "STAND_IN_GPUS": ",".join(STAND_INS)}


def gpus():
    if not IS_REAL:
        return STAND_INS[-RANKS:]
    script = cluster.HERE.parents[4] / "deploy" / "find-gpus.sh"
    found = subprocess.run(["bash", script], check=True, capture_output=True, timeout=60)
    uuids = json.loads(found.stdout)["addresses"]
    visible = os.environ.get("HIP_VISIBLE_DEVICES") or os.environ.get("CUDA_VISIBLE_DEVICES")
    names = visible.split(",") if visible else uuids
    return [uuids[int(name)] if name.isdigit() else name for name in names][:RANKS]


def session():
    if SparkSession.getActiveSession() is None:
        folder = tempfile.mkdtemp()
        atexit.register(shutil.rmtree, folder)
        uuids = gpus()
        script = _script(
            folder, "gpus", f"echo '{json.dumps({'name': 'gpu', 'addresses': uuids})}'"
        )
        # NCCL refuses two ranks of one host on one GPU, so each executor poses as a host.
        python = f'NCCL_HOSTID=executor-$PPID exec {shlex.quote(sys.executable)} "$@"'
        os.environ["PYSPARK_PYTHON"] = _script(folder, "python", python)
        apart = len(uuids) == RANKS
        master = f"local-cluster[1,{RANKS},2048]" if apart else f"local-cluster[{RANKS},1,1024]"
        settings = {
            "spark.executor.cores": 1,
            "spark.worker.resource.gpu.discoveryScript": script,
            "spark.worker.resource.gpu.amount": len(uuids),
            "spark.executor.resource.gpu.amount": 1,
            "spark.task.resource.gpu.amount": 1,
        }
        if not IS_REAL:
            for name, value in stand_in_environment().items():
                settings[f"spark.executorEnv.{name}"] = value
        atexit.register(cluster.builder(master).config(map=settings).getOrCreate().stop)
    return cluster.session()


@contextlib.contextmanager
def without_waits():
    """In a worker, it makes an error of any wait of the host for the GPU."""
    torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")


def _script(folder, name, command):
    path = Path(folder, name)
    path.write_text(f"#!/bin/sh\n{command}\n")
    path.chmod(0o700)
    return str(path)
