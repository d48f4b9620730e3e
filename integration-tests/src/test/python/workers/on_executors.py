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

    def test_a_result_and_a_module_may_be_large_beside_the_heaps(self):
        spark, conf = session(), {"spark.gradring.backend": "host"}

        def work(comm, rows):
            return np.arange((300 << 20) // 8 if comm.rank else 1)

        small, large = gradring.run(work, spark, workers=2, conf=conf)
        self.assertEqual((len(small), large.nbytes, large[-1]), (1, 300 << 20, len(large) - 1))
        with self.assertRaisesRegex(gradring.GradringError, r"\d+ bytes.*driver.maxResultSize"):
            gradring.run(lambda comm, rows: bytes(1100 << 20), spark, workers=1, conf=conf)
        spark.conf.set("spark.gradring.backend", "host")
        self.addCleanup(spark.conf.unset, "spark.gradring.backend")
        fitted = gradring.torch.TorchEstimator(
            module=torch.nn.Embedding(50_000_000, 1),
            loss=torch.nn.MSELoss(),
            optimizer=lambda parameters: torch.optim.SGD(parameters, lr=1),
            epochs=1,
        ).fit(spark.range(2).selectExpr("id features", "7.0 label"))
        np.testing.assert_allclose(fitted.module.weight[:2].detach(), 7, rtol=1e-5)

    def test_a_frozen_executor_ends_a_run_in_which_nobody_waits(self):
        frozen = Path(self.scratch.name, "frozen")

        def work(comm, rows):
            frozen.write_text(str(ancestors()[-1]))
            os.kill(ancestors()[-1], signal.SIGSTOP)
            time.sleep(600)

        self.addCleanup(lambda: os.kill(int(frozen.read_text()), signal.SIGCONT))
        conf = {"spark.gradring.backend": "host", "spark.gradring.timeout": "2s"}
        with self.assertRaisesRegex(gradring.GradringError, "after 2 s.*executor of rank 0"):
            gradring.run(work, session(), workers=1, conf=conf)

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

        # Earlier processes may have had the same ids.
        earlier = set(Path("/dev/shm").iterdir())
        conf = {"spark.gradring.backend": "host"}
        self.assertEqual(gradring.run(work, session(), workers=2, conf=conf), [2, 2])
        # Memory with no name ends with the last process that maps it.
        eventually(lambda: not any(map(is_running, pids.read_text().split())))
        for pid in pids.read_text().split():
            self.assertEqual(set(Path("/dev/shm").glob(f"*_{pid}_*")) - earlier, set())


if __name__ == "__main__":
    unittest.main()
