"""Python workers from a client with no JVM, against the Spark Connect server in SPARK_REMOTE."""

import contextlib
import faulthandler
import importlib.util
import io
import os
import shutil
import signal
import tempfile
import threading
import time
import unittest
from pathlib import Path
from unittest import mock

import gradring
import gradring.torch
import numpy as np
import torch
from gradring.torch import TorchEstimator, TorchModel
from pyspark.sql import SparkSession


class WorkersTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        assert shutil.which("java") is None and importlib.util.find_spec("py4j") is None
        cls.spark = SparkSession.builder.getOrCreate()
        cls.addClassCleanup(cls.spark.stop)

    def setUp(self):
        self.folder = self.enterContext(tempfile.TemporaryDirectory())

    def test_named_inputs_output_progress_and_a_large_result(self):
        def work(comm, rows):
            sums = [sum(batch["id"].sum() for batch in its.batches(7)) for its in rows.values()]
            total = np.array(sums)
            comm.all_reduce(total)
            print("from", comm.rank)
            comm.report(1, 2, 0.25)
            return total.tolist(), np.arange(3_000_000)

        inputs = {"a": self.spark.range(100), "b": self.spark.range(10).repartition(3)}
        with (
            contextlib.redirect_stdout(io.StringIO()) as printed,
            mock.patch("gradring._driver.jvm._in_notebook", return_value=True),
            mock.patch("gradring._driver.jvm._Cell") as cell,
        ):
            results = gradring.run(work, inputs, workers=2)
        self.assertEqual([totals for totals, _ in results], [[4950, 45]] * 2)
        np.testing.assert_array_equal(results[1][1], np.arange(3_000_000))
        self.assertEqual(
            sorted(printed.getvalue().splitlines()), ["[rank 0] from 0", "[rank 1] from 1"]
        )
        self.assertIn("step 1/2", cell().show.call_args.args[0])
        self.assertEqual(self.spark.catalog.listTables(), [])

    def test_a_failure_has_its_rank_and_its_whole_traceback(self):
        def work(comm, rows):
            if comm.rank == 1:
                raise KeyError("x" * 1900 + "the end")
            comm.barrier()

        with self.assertRaisesRegex(
            gradring.GradringError, "(?s)KeyError.*in work.*the end"
        ) as raised:
            gradring.run(work, self.spark, workers=2)
        self.assertEqual(raised.exception.rank, 1)
        with self.assertRaisesRegex(Exception, "spark.gradring.timeout"):
            gradring.run(work, self.spark, conf={"spark.gradring.timeout": "soon"})

    def test_an_interrupt_cancels_the_run_and_frees_its_slots(self):
        started = Path(self.folder, "started")

        def work(comm, rows):
            started.touch()
            time.sleep(600)

        def interrupt():
            while not started.exists():
                time.sleep(0.05)
            os.kill(os.getpid(), signal.SIGINT)

        self.addCleanup(
            signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler)
        )
        threading.Thread(target=interrupt, daemon=True).start()
        self.assertRaises(KeyboardInterrupt, gradring.run, work, self.spark, workers=2)
        self.assertEqual(gradring.run(lambda comm, rows: comm.rank, self.spark, workers=2), [0, 1])

    def test_the_estimator_fits_and_its_model_is_saved_loaded_and_scores(self):
        class Line(torch.nn.Linear):
            def forward(self, x):
                return super().forward(x[:, None])

        points = self.spark.range(200).selectExpr("string(sin(id)) text", "3 * sin(id) label")
        model = TorchEstimator(
            module=Line(1, 1),
            loss=torch.nn.MSELoss(),
            optimizer=lambda parameters: torch.optim.SGD(parameters, lr=0.3),
            featuresCol="text",
            collate=lambda batch: {"x": batch["text"].astype(float)},
            batchSize=20,
            checkpointDir=self.folder + "/checkpoints",
        ).fit(points)
        self.assertEqual(os.listdir(self.folder + "/checkpoints"), [])
        for _ in range(2):
            model.write().overwrite().save(self.folder + "/model")
        scored = TorchModel.load(self.folder + "/model").transform(points).collect()
        np.testing.assert_allclose(
            *zip(*((row.prediction, row.label) for row in scored)), atol=1e-3
        )


if __name__ == "__main__":
    faulthandler.dump_traceback_later(200, exit=True)
    unittest.main()
