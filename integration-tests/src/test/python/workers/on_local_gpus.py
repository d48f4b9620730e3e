"""A workstation: a local master, whose JVM sees the simulated GPUs and gives them out unasked."""

import ast
import contextlib
import os
import unittest
from unittest import mock

import gradring
import gradring.torch
import manual
import torch
from cluster import session
from gpu_cluster import STAND_INS, stand_in_environment
from gradring.torch import TorchEstimator
from pyspark.ml.linalg import Vectors
from pyspark.sql.functions import pandas_udf
from pyspark.sql.types import LongType
from test_estimator import Branching, data
from test_gpu_estimator import SGD, Witness, witness


@contextlib.contextmanager
def with_stand_ins(**variables):
    """Outside this, the workers' PyTorch is a CPU build. Each environment has its own workers."""
    environment = session().sparkContext.environment
    with mock.patch.dict(environment, stand_in_environment(), **variables):
        yield


def place(comm, rows):
    return str(gradring.torch.device()), os.environ.get("CUDA_VISIBLE_DEVICES")


class Greedy(Witness):
    def forward(self, x):
        if x.is_cuda and x.max() > 1500:
            raise torch.cuda.OutOfMemoryError("CUDA out of memory")
        return super().forward(x)


class TrainingTest(unittest.TestCase):
    def test_the_readme_trains_on_gpus(self):
        with with_stand_ins():
            places = gradring.run(place, session(), workers=2)
            printed, _ = manual.run_page("README.md")
        self.assertEqual(places, [("cuda:0", "0"), ("cuda:0", "1")])
        manual.check_slopes(self, ast.literal_eval(printed))

    def test_on_rocm_an_inherited_list_of_gpus_does_not_put_all_ranks_on_its_first(self):
        def own_gpus(comm, rows):
            from stand_in_gpu import driver

            return str(gradring.torch.device()), driver.visible_gpus()

        for inherited, expected in [("2,1", [2, 1]), ("0,1,2", [0, 1])]:
            with with_stand_ins(STAND_IN_ROCM="1", HIP_VISIBLE_DEVICES=inherited):
                places = gradring.run(own_gpus, session(), workers=2)
            self.assertEqual(places, [("cuda:0", [STAND_INS[gpu]]) for gpu in expected])

    def test_a_cpu_build_of_pytorch_trains_on_cpus(self):
        def with_the_model_left_on_the_cpu(comm, rows):
            torch.distributed.init_process_group("gradring")
            model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1))
            optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
            for batch in gradring.torch.batches(rows, 32, shuffle=True):
                optimizer.zero_grad()
                torch.nn.functional.mse_loss(model(batch["x"]), batch["y"]).backward()
                optimizer.step()
            return model.module.weight.item()

        rows = session().range(10_000)
        points = rows.selectExpr("array(float(sin(id))) x", "array(float(3 * sin(id))) y")
        manual.check_slopes(self, gradring.run(with_the_model_left_on_the_cpu, points, workers=2))
        self.assertEqual(gradring.run(place, session(), workers=2), [("cpu", "0"), ("cpu", "1")])
        estimator = TorchEstimator(module=Branching(3), loss=torch.nn.CrossEntropyLoss())
        history = estimator.setParams(optimizer=SGD, numWorkers=2).fit(data()).history
        self.assertLess(history[-1]["loss"], history[0]["loss"])

    def test_a_gpu_that_pytorch_cannot_find_is_named(self):
        refusal = "Rank 3 cannot use its GPU, 3: .*backend=host"
        with with_stand_ins(), self.assertRaisesRegex(gradring.GradringError, refusal):
            gradring.run(place, session(), workers=4)

    def test_the_examples_whose_estimators_train_in_the_jvm(self):
        rows = [(Vectors.dense(i % 7, i % 2), float(i % 2)) for i in range(100)]
        frame = session().createDataFrame(rows, ["features", "label"])
        self.assertEqual(manual.run_page(manual.MLLIB, data=frame)[1]["model"].summary.accuracy, 1)
        self.assertGreater(manual.run_notebook("fashion-mnist.ipynb"), 0.9)


class ScoringTest(unittest.TestCase):
    def devices(self, partitions, module=None):
        numbers, devices, *_ = witness(session(), partitions, module)
        self.assertEqual(numbers, tuple(range(2000)))
        return devices

    def set(self, key, value):
        session().conf.set(key, value)
        self.addCleanup(session().conf.unset, key)

    def test_tasks_take_the_gpus_in_turn_unless_the_backend_is_the_host(self):
        with with_stand_ins():
            self.assertEqual(self.devices(2), (0,) * 1000 + (1,) * 1000)
            self.set("spark.gradring.backend", "host")
            self.assertEqual(set(self.devices(2)), {-1})

    def test_the_cpu_takes_over_from_a_full_gpu(self):
        self.set("spark.sql.execution.arrow.maxRecordsPerBatch", "500")
        with with_stand_ins():
            self.assertEqual(self.devices(1, Greedy()), (0,) * 1500 + (-1,) * 500)

    def test_a_worker_in_which_other_code_has_used_cuda_still_scores_on_a_gpu(self):
        @pandas_udf(LongType())
        def worker_after_using_cuda(ids):
            return ids + os.getpid() * torch.ones(1, dtype=torch.int64, device="cuda").item()

        class Child(Witness):
            def forward(self, x):
                assert os.getppid() == worker
                return super().forward(x)

        with with_stand_ins(POOL="of one worker"):
            ((worker,),) = (
                session().range(0, 1, 1, 1).select(worker_after_using_cuda("id")).collect()
            )
            self.assertEqual(set(self.devices(1, Child())), {0})
