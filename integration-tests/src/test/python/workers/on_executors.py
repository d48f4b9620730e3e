"""Python workers on executors that come and go. It runs under spark-submit, with only the jar."""

import os
import signal
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

import gradring
import gradring.horovod as hvd
import gradring.torch
import numpy as np
import torch
from cluster import builder, eventually, is_running, parent_of, session


def ancestors():
    """This process, its supervisor, PySpark's daemon and the executor."""
    found = [os.getpid()]
    for _ in range(3):
        found.append(parent_of(found[-1]))
    return found


class OnExecutorsTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.scratch = tempfile.TemporaryDirectory()
        script = Path(cls.scratch.name, "gpus.sh")
        script.write_text("""#!/bin/sh\necho '{"name": "gpu", "addresses": ["5"]}'""")
        script.chmod(0o755)
        (
            builder("local-cluster[2,1,1024]")
            .config("spark.dynamicAllocation.enabled", "true")
            .config("spark.dynamicAllocation.shuffleTracking.enabled", "true")
            .config("spark.dynamicAllocation.maxExecutors", "2")
            .config("spark.worker.resource.gpu.amount", "1")
            .config("spark.worker.resource.gpu.discoveryScript", str(script))
            .config("spark.executor.resource.gpu.amount", "1")
            .config("spark.task.resource.gpu.amount", "1")
            .config("spark.executorEnv.GLOO_SOCKET_IFNAME", "lo")
            .getOrCreate()
        )

    @classmethod
    def tearDownClass(cls):
        session().stop()
        cls.scratch.cleanup()

    def test_a_rank_sees_the_gpu_that_spark_assigned(self):
        def work(comm, rows):
            total = np.array([sum(batch["id"].sum() for batch in rows.batches(10))])
            comm.all_reduce(total)
            return os.environ["CUDA_VISIBLE_DEVICES"], total[0], ".jar/" in gradring.__file__

        found = gradring.run(work, session().range(100), workers=2)
        self.assertEqual(found, [("5", 4950, True)] * 2)

    def test_the_layers_above_run_on_cpus(self):
        spark = session()
        spark.conf.set("spark.gradring.backend", "host")
        self.addCleanup(spark.conf.unset, "spark.gradring.backend")

        def with_torch():
            torch.distributed.init_process_group("gradring")
            total = torch.ones(1)
            torch.distributed.all_reduce(total)
            return total.item()

        def with_horovod():
            hvd.init()
            return hvd.allreduce(torch.tensor([float(hvd.rank())])).item()

        distributor = gradring.torch.TorchDistributor(2, local_mode=False, use_gpu=False)
        self.assertEqual(distributor.run(with_torch), 2)
        self.assertEqual(hvd.run(with_horovod, num_proc=2), [0.5, 0.5])
        fitted = gradring.torch.TorchEstimator(
            module=torch.nn.Linear(1, 1),
            loss=torch.nn.MSELoss(),
            optimizer=lambda parameters: torch.optim.SGD(parameters, lr=0.3),
            batchSize=20,
        ).fit(spark.range(200).selectExpr("sin(id) features", "3 * sin(id) label"))
        self.assertAlmostEqual(fitted.module.weight.item(), 3, places=3)

    def test_a_killed_executor_leaves_nothing_and_the_run_starts_again(self):
        pids = Path(self.scratch.name, "pids")

        def work(comm, rows):
            # Gloo fails the other rank, which must not be taken for the cause.
            torch.distributed.init_process_group("gloo")
            values = torch.from_numpy(comm.empty(1 << 20))
            values.fill_(1)
            torch.distributed.barrier()
            if comm.rank == 1 and not pids.exists():
                *pythons, executor = ancestors()
                assert b"ExecutorBackend" in Path(f"/proc/{executor}/cmdline").read_bytes()
                pids.write_text(
                    " ".join(map(str, [*pythons, subprocess.Popen(["sleep", "600"]).pid]))
                )
                os.kill(executor, signal.SIGKILL)
                time.sleep(600)
            torch.distributed.all_reduce(values)
            return values[0].item()

        conf = {"spark.gradring.backend": "host"}
        self.assertEqual(gradring.run(work, session(), workers=2, conf=conf), [2, 2])
        # Memory with no name ends with the last process that maps it.
        eventually(lambda: not any(map(is_running, pids.read_text().split())))
        for pid in pids.read_text().split():
            self.assertEqual(list(Path("/dev/shm").glob(f"*_{pid}_*")), [])


if __name__ == "__main__":
    unittest.main()
