"""Training that loses an executor. It needs a cluster, so it runs in a process of its own."""

import os
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

import cluster
import gradring
import gradring.torch
import torch
from gradring.torch import has_decommission_notice, load_checkpoint, save_checkpoint
from torch import nn
from torch.testing import assert_close

STEPS_IN_EPOCH = 10


def executor():
    """The JVM that this worker descends from."""
    pid = os.getpid()
    while b"CoarseGrainedExecutorBackend" not in Path(f"/proc/{pid}/cmdline").read_bytes():
        pid = cluster.parent_of(pid)
    return pid


def train(comm, rows, folder, kill_at):
    torch.distributed.init_process_group("gradring")
    torch.manual_seed(comm.rank)
    layers = nn.Sequential(nn.Linear(2, 8), nn.BatchNorm1d(8), nn.Dropout(0.2), nn.Linear(8, 1))
    model = nn.parallel.DistributedDataParallel(layers)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    scheduler = torch.optim.lr_scheduler.MultiStepLR(optimizer, [5, 20])
    extra = load_checkpoint(folder, model, optimizer, rows, scheduler=scheduler)
    first = step = extra["step"] if extra else 0
    for epoch in range(rows.epoch, 3):
        for batch in gradring.torch.batches(rows, 8, shuffle=True, seed=epoch):
            optimizer.zero_grad()
            nn.functional.mse_loss(model(batch["x"])[:, 0], batch["y"]).backward()
            optimizer.step()
            scheduler.step()
            step += 1
            if step % 4 == 0:
                save_checkpoint(folder, model, optimizer, rows, scheduler=scheduler, step=step)
            if step == kill_at and first == 0 and comm.rank == 1:
                os.kill(executor(), signal.SIGKILL)
    return first, step, dict(layers.state_dict())


def killed_training_resumes_to_the_same_weights(spark, folder):
    data = spark.range(0, 2 * 8 * STEPS_IN_EPOCH, numPartitions=2).selectExpr(
        "array(float(sin(id)), float(cos(3 * id))) AS x", "float(id % 3) AS y"
    )

    def run(name, kill_at):
        path = f"{folder}/{name}"
        return gradring.run(lambda comm, rows: train(comm, rows, path, kill_at), data, workers=2)

    for whole, resumed in zip(run("whole", None), run("killed", 15)):
        assert (whole[:2], resumed[:2]) == ((0, 30), (12, 30)), (whole[:2], resumed[:2])
        assert_close(resumed[2], whole[2], rtol=0, atol=0)


def all_ranks_learn_of_a_notice_in_one_step(spark, folder):
    def work(comm, rows):
        model = nn.Linear(1, 1)
        assert not has_decommission_notice()
        if comm.rank == 1:
            os.kill(executor(), signal.SIGPWR)
        for step in range(6000):
            if has_decommission_notice():
                save_checkpoint(f"{folder}/notice", model)
                return step, has_decommission_notice()
            time.sleep(0.01)
        raise AssertionError("No notice came")

    first, second = gradring.run(work, spark, workers=2)
    assert first == second and first[1] is False, (first, second)


class Resume(unittest.TestCase):
    def test_on_a_cluster(self):
        subprocess.run([sys.executable, __file__], check=True, timeout=400)


if __name__ == "__main__":
    builder = cluster.builder("local-cluster[2,1,1024]")
    for feature in ("decommission", "dynamicAllocation", "dynamicAllocation.shuffleTracking"):
        builder.config(f"spark.{feature}.enabled", True)
    with builder.getOrCreate() as session, tempfile.TemporaryDirectory() as checkpoints:
        killed_training_resumes_to_the_same_weights(session, checkpoints)
        all_ranks_learn_of_a_notice_in_one_step(session, checkpoints)
