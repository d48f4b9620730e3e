"""MLflow's autolog and its Spark models, on a store in a local folder."""

import subprocess
import sys
import tempfile
import unittest

import gradring
import mlflow
import numpy as np
import torch
from cluster import session
from gradring.ml import LogisticRegression
from gradring.torch import TorchEstimator
from pyspark.ml.functions import array_to_vector

POINTS = "array(sin(id), cos(3 * id)) features", "double(sin(id) + sin(7 * id) > 0) label"
LOAD = """
import sys, cluster, mlflow
points = cluster.session().range(20).selectExpr(*sys.argv[3:])
mlflow.set_tracking_uri(sys.argv[1])
scored = mlflow.spark.load_model(sys.argv[2]).transform(points)
print([row.probability[1].item() for row in scored.collect()])
"""


def curve(name):
    history = mlflow.MlflowClient().get_metric_history(mlflow.last_active_run().info.run_id, name)
    return {metric.step: metric.value for metric in history}


def report(comm, rows):
    comm.report(3, 10, 0.5, figures={"top 5%": 0.9})


class MlflowTest(unittest.TestCase):
    def setUp(self):
        self.store = "file://" + self.enterContext(tempfile.TemporaryDirectory())
        self.points = session().range(0, 200, 1, 2).selectExpr(*POINTS)
        mlflow.set_tracking_uri(self.store)
        mlflow.set_experiment("fits")
        mlflow.autolog(log_models=False, log_datasets=False, exclude_flavors=["spark"])
        self.addCleanup(mlflow.autolog, disable=True)

    def test_a_fit_has_its_parameters_and_its_loss_curve(self):
        vectors = self.points.withColumn("features", array_to_vector("features"))
        model = LogisticRegression(regParam=0.25, maxIter=4).fit(vectors)
        self.assertEqual(mlflow.last_active_run().data.params["regParam"], "0.25")
        self.assertEqual(curve("loss"), dict(enumerate(model.summary.objectiveHistory)))

    def test_reports_go_to_a_run_of_their_own_or_the_active_one_and_only_under_autolog(self):
        gradring.run(report, session(), workers=2)
        self.assertIsNone(mlflow.active_run())
        self.assertEqual(mlflow.last_active_run().data.metrics, {"loss": 0.5, "top 5_": 0.9})
        with mlflow.start_run():
            gradring.run(report, session(), workers=2)
        self.assertEqual((curve("loss"), len(mlflow.search_runs())), ({3: 0.5}, 2))
        mlflow.autolog(disable=True)
        with mlflow.start_run():
            gradring.run(report, session(), workers=2)
        self.assertEqual(curve("loss"), {})

    def test_a_torch_fit_is_logged_and_its_model_loads_in_a_new_process(self):
        class Local(torch.nn.Linear):
            pass

        estimator = TorchEstimator(
            module=Local(2, 2), loss=torch.nn.CrossEntropyLoss(), optimizer=torch.optim.Adam
        )
        with mlflow.start_run():
            model = estimator.setParams(epochs=3, validationFraction=0.2, numWorkers=2).fit(
                self.points
            )
            logged = mlflow.spark.log_model(
                model, "model", pip_requirements=[], dfs_tmpdir=self.store[7:] + "/tmp"
            )
        self.assertEqual(mlflow.last_active_run().data.params["epochs"], "3")
        for name in "loss", "validationLoss":
            self.assertEqual(
                curve(name), {step: its[name] for step, its in enumerate(model.history, 1)}
            )
        command = [sys.executable, "-c", LOAD, self.store, logged.model_uri, *POINTS]
        printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, timeout=200).stdout
        expected = [row.probability[1] for row in model.transform(self.points.limit(20)).collect()]
        np.testing.assert_allclose(
            np.fromstring(printed.splitlines()[-1][1:-1], sep=","), expected, 1e-6
        )
