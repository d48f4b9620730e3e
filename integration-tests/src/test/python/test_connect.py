"""A client with no JVM, against the Spark Connect server in SPARK_REMOTE."""

import faulthandler
import gc
import importlib.util
import os
import shutil
import signal
import tempfile
import threading
import time
import unittest
from concurrent.futures import ThreadPoolExecutor

import gradring
import numpy as np
import support
from gradring import ml
from pyspark.errors import IllegalArgumentException
from pyspark.ml import Pipeline, classification, regression
from pyspark.ml.evaluation import BinaryClassificationEvaluator, RegressionEvaluator
from pyspark.ml.feature import VectorSlicer
from pyspark.ml.tuning import CrossValidator, CrossValidatorModel, ParamGridBuilder
from pyspark.sql import SparkSession
from support import DriverLog

BACKEND = "spark.connect.ml.backend.classes"


class ClientTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        assert shutil.which("java") is None and importlib.util.find_spec("py4j") is None
        cls.spark = SparkSession.builder.getOrCreate()
        cls.data = support.labelled_rows(cls.spark)

    @classmethod
    def tearDownClass(cls):
        # PySpark frees a model through gRPC, which never answers once Python is shutting down.
        gc.collect()
        cls.spark.stop()

    def setUp(self):
        self.addCleanup(gc.collect)
        self.folder = self.enterContext(tempfile.TemporaryDirectory())
        self.addCleanup(support.uninstall)


class WithTheJar(ClientTest):
    """The server was started with the backend's setting, and has two task slots."""

    def setUp(self):
        super().setUp()
        self.spark.conf.set(BACKEND, "")
        self.log = DriverLog()

    def test_a_pipeline_gives_mllibs_coefficients_and_summary(self):
        def fit(estimator):
            slicer = VectorSlicer(inputCol="features", outputCol="two", indices=[0, 1])
            estimator.setParams(featuresCol="two", regParam=0.1, maxIter=3)
            return Pipeline(stages=[slicer, estimator]).fit(self.data).stages[1]

        ours = fit(ml.LogisticRegression(numWorkers=2))
        theirs = fit(classification.LogisticRegression())
        self.assertEqual(self.log.runs(), [2])
        np.testing.assert_allclose(ours.coefficients, theirs.coefficients)
        np.testing.assert_allclose(ours.summary.objectiveHistory, theirs.summary.objectiveHistory)
        self.assertEqual(ours.summary.accuracy, theirs.summary.accuracy)
        ours.save(self.folder + "/model")
        loaded = classification.LogisticRegressionModel.load(self.folder + "/model")
        self.assertEqual(loaded.coefficients, ours.coefficients)

    def test_a_regression_has_mllibs_summary_and_takes_the_added_parameters(self):
        theirs = regression.LinearRegression().fit(self.data)
        ours = ml.LinearRegression().fit(self.data)
        np.testing.assert_allclose(ours.summary.tValues, theirs.summary.tValues)
        added = {"precision": "float32", "checkpointDir": self.folder, "checkpointInterval": 1}
        rounded = ml.LinearRegression(solver="l-bfgs", **added).fit(self.data)
        np.testing.assert_allclose(rounded.coefficients, theirs.coefficients, atol=1e-3)
        self.assertTrue(os.listdir(self.folder))

    def test_generalized_linear_regression_by_import_and_through_the_backend(self):
        def with_the_backend():
            self.spark.conf.set(BACKEND, os.environ["BACKEND"])
            return regression.GeneralizedLinearRegression

        support.check_glm(self, self.data, lambda: ml.GeneralizedLinearRegression)
        support.check_glm(self, self.data, with_the_backend)

    def test_a_cross_validator_saves_loads_and_fits_and_its_model_is_made_portable(self):
        svc = ml.LinearSVC(maxIter=3, numWorkers=1, predictionCol="svc", rawPredictionCol="")
        perceptron = ml.MultilayerPerceptronClassifier(
            layers=[3, 2], solver="adam", stepSize=0.1, compression="float16"
        )
        grid = ParamGridBuilder().addGrid(perceptron.batchSize, [20])
        CrossValidator(
            estimator=Pipeline(stages=[svc, perceptron]),
            estimatorParamMaps=grid.addGrid(perceptron.maxIter, [10]).build(),
            evaluator=BinaryClassificationEvaluator(),
            numFolds=2,
        ).save(self.folder + "/validator")
        loaded = CrossValidator.load(self.folder + "/validator")
        self.assertEqual(loaded.getEstimator().getStages()[1].getCompression(), "float16")
        tuned = loaded.fit(self.data)
        self.assertEqual(len(self.log.runs()), 6)

        ml.portable(tuned).save(self.folder + "/portable")
        self.assertNotRegex(support.metadata(self.folder + "/portable"), "gradring|batchSize|adam")
        predicted = CrossValidatorModel.load(self.folder + "/portable").transform(self.data)
        self.assertGreater(predicted.where("prediction = label AND svc = label").count(), 150)

    def test_gradrings_tuner_fits_one_by_one_and_saves_for_plain_spark(self):
        linear = ml.LinearRegression(numWorkers=1)
        ml.TrainValidationSplit(
            estimator=linear,
            estimatorParamMaps=[{linear.regParam: 0.1}],
            evaluator=RegressionEvaluator(),
        ).save(self.folder + "/tuner")
        loaded = ml.TrainValidationSplit.load(self.folder + "/tuner")
        loaded.fit(self.data).save(self.folder + "/model")
        self.assertEqual(self.log.runs(), [1, 1])
        self.assertNotRegex(support.metadata(self.folder + "/model"), "gradring|numWorkers")

    def test_the_perceptron_stops_early(self):
        support.check_perceptron_stops_early(self, ml.MultilayerPerceptronClassifier, self.data)

    def test_the_backend_serves_an_unchanged_script(self):
        def servers_setting():
            self.spark.conf.set(BACKEND, os.environ["BACKEND"])

        support.check_mllib_script(self, self.data, os.environ["SAVED"], servers_setting)

    def test_a_new_session_has_the_servers_backend_and_mllibs_default_seed(self):
        estimator = classification.MultilayerPerceptronClassifier(layers=[3, 2], maxIter=1)
        expected = estimator.fit(self.data).weights

        def fit_in_a_new_session():
            other = SparkSession.builder.remote(os.environ["SPARK_REMOTE"]).create()
            return estimator.fit(support.labelled_rows(other)).weights

        # Models talk to their thread's session.
        with ThreadPoolExecutor(1) as thread:
            np.testing.assert_allclose(thread.submit(fit_in_a_new_session).result(), expected)
        self.assertEqual(len(self.log.runs()), 1)

    def test_the_evaluator_is_a_run_by_import_and_through_the_backend(self):
        model = ml.Pipeline(stages=[classification.LogisticRegression(maxIter=2)]).fit(self.data)
        scored = model.transform(self.data)
        expected = BinaryClassificationEvaluator().evaluate(scored)
        self.assertAlmostEqual(ml.BinaryClassificationEvaluator().evaluate(scored), expected)
        self.spark.conf.set(BACKEND, os.environ["BACKEND"])
        self.assertAlmostEqual(BinaryClassificationEvaluator().evaluate(scored), expected)
        self.assertEqual(len(self.log.runs()), 2)

    def test_kmeans_and_pca(self):
        def servers_setting():
            self.spark.conf.set(BACKEND, os.environ["BACKEND"])

        support.check_kmeans_and_pca(self, self.data, self.folder, servers_setting)

    def test_a_forest(self):
        def servers_setting():
            self.spark.conf.set(BACKEND, os.environ["BACKEND"])

        support.check_trees(self, self.data, servers_setting, ["RandomForestClassifier"])

    def test_install_needs_no_backend(self):
        gradring.install()
        regression.LinearRegression(numWorkers=2).save(self.folder + "/it")
        self.assertNotRegex(support.metadata(self.folder), "gradring|numWorkers")
        loaded = regression.LinearRegression.load(self.folder + "/it").setNumWorkers(2)
        ours = loaded.fit(self.data)
        theirs = loaded.setMaxBlockSizeInMB(2000).fit(self.data)
        np.testing.assert_allclose(ours.coefficients, theirs.coefficients)
        self.assertEqual(self.log.runs(), [2])
        self.assertEqual(self.log.left_to_mllib(), ["maxBlockSizeInMB"])

    def test_an_interrupt_frees_the_task_slots(self):
        def interrupt_once_it_runs():
            deadline = time.monotonic() + 60
            while not self.log.runs() and time.monotonic() < deadline:
                time.sleep(0.05)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

        # A process that was started in the background ignores the signal.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        endless = ml.MultilayerPerceptronClassifier(
            layers=[3, 2], solver="sgd", batchSize=2, maxIter=10**6, numWorkers=2
        )
        threading.Thread(target=interrupt_once_it_runs).start()
        with self.assertRaises(KeyboardInterrupt):
            endless.fit(self.data)
        endless.setMaxIter(1).fit(self.data)
        self.assertEqual(self.log.runs(), [2, 2])

    def test_the_doctor_examines_the_server(self):
        found = gradring.doctor(self.spark)
        self.assertTrue(found.healthy, found)
        self.assertIn("allreduce", found.report)
        found = gradring.doctor(self.spark, workers=9)
        self.assertFalse(found.healthy)
        self.assertIn("too few for 9 workers", found.report)

    def test_errors_are_readable(self):
        with self.assertRaisesRegex(IllegalArgumentException, "'label' holds -1.0"):
            ml.LinearSVC().fit(self.data.selectExpr("2 * label - 1 AS label", "features"))
        with self.assertRaisesRegex(IllegalArgumentException, "may be at most 1024"):
            ml.LinearRegression(maxBlockSizeInMB=2000).fit(self.data)
        self.spark.conf.set("spark.gradring.startTimeout", "1s")
        self.addCleanup(self.spark.conf.unset, "spark.gradring.startTimeout")
        with self.assertRaisesRegex(gradring.GradringError, r"^Cannot run 9 workers.*\Z"):
            ml.LinearSVC(numWorkers=9).fit(self.data)


class WithoutTheJar(ClientTest):
    def test_what_the_backend_saved_loads(self):
        support.load_what_the_script_saved(self, os.environ["SAVED"] + "/gradring")

    def test_every_call_says_that_the_jar_is_missing(self):
        for call in (
            lambda: ml.LinearSVC().fit(self.data),
            lambda: ml.LinearSVC().save(self.folder + "/it"),
            lambda: ml.LinearSVC.load(self.folder),
            lambda: gradring.doctor(self.spark),
        ):
            with self.assertRaisesRegex(gradring.GradringError, "server does not have Gradring's"):
                call()


if __name__ == "__main__":
    # PySpark's finalizers call gRPC, which deadlocks if a collection starts inside another call.
    gc.disable()
    # Shows where a client hangs, before ConnectIT gives up on it.
    faulthandler.dump_traceback_later(200)
    unittest.main()
