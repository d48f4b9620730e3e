"""The estimators against PySpark's own. It runs under spark-submit, with the jar as --py-files."""

import os
import tempfile
import unittest

import gradring
import numpy as np
from gradring import ml
from pyspark.errors import IllegalArgumentException
from pyspark.ml import Pipeline, PipelineModel, classification, clustering, regression
from pyspark.ml.evaluation import BinaryClassificationEvaluator
from pyspark.ml.tuning import CrossValidator, ParamGridBuilder, TrainValidationSplit
from pyspark.sql import SparkSession
from support import (
    DriverLog,
    check_glm,
    check_kmeans_and_pca,
    check_mllib_script,
    check_perceptron_stops_early,
    check_trees,
    labelled_rows,
    metadata,
    uninstall,
)
from test_pipeline import PipelineTest  # noqa: F401  (It shares this session.)
from test_tuning import TuningTest  # noqa: F401  (It shares this session.)


class EstimatorsTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.spark = SparkSession.builder.config("spark.sql.shuffle.partitions", 2).getOrCreate()
        cls.data = labelled_rows(cls.spark)

    def tearDown(self):
        uninstall()

    def test_the_package_comes_from_the_jar(self):
        self.assertRegex(gradring.jar(), r"gradring-[\d.]+\.jar$")

    def test_released_names_stay(self):
        self.assertLessEqual({"Diagnosis", "GradringError", "doctor", "jar"}, set(gradring.__all__))
        shared = {"numWorkers": 2, "checkpointDir": "/fits", "checkpointInterval": 3}
        mini_batches = {"batchSize": 4, "compression": "float16", "reduce": "adasum"}
        for estimator, added in [
            (ml.LinearRegression, shared),
            (ml.LinearSVC, shared),
            (ml.LogisticRegression, shared),
            (ml.MultilayerPerceptronClassifier, shared | mini_batches),
        ]:
            for name, value in added.items():
                title = name[0].upper() + name[1:]
                by_setter = getattr(estimator(), "set" + title)(value)
                for made in by_setter, estimator(**{name: value}):
                    self.assertEqual(getattr(made, "get" + title)(), value)

    def test_the_manuals_snippets_run(self):
        names = {"data": self.data}
        exec(os.environ["SNIPPETS"], names)
        self.assertGreater(names["model"].summary.accuracy, 0.8)

    def test_models_are_pysparks_own_and_agree_with_its(self):
        ours = ml.LogisticRegression(regParam=0.1, maxIter=5, numWorkers=2).fit(self.data)
        theirs = classification.LogisticRegression(regParam=0.1, maxIter=5).fit(self.data)
        self.assertIs(type(ours), classification.LogisticRegressionModel)
        np.testing.assert_allclose(ours.summary.objectiveHistory, theirs.summary.objectiveHistory)

        ours = ml.LinearRegression().fit(self.data).summary
        theirs = regression.LinearRegression().fit(self.data).summary
        np.testing.assert_allclose(ours.tValues, theirs.tValues)

    def test_generalized_linear_regression_by_import_and_installed(self):
        def installed():
            gradring.install()
            return regression.GeneralizedLinearRegression

        check_glm(self, self.data, lambda: ml.GeneralizedLinearRegression)
        check_glm(self, self.data, installed)

    def test_precision_reaches_the_fit(self):
        self.assertEqual(ml.MultilayerPerceptronClassifier().getPrecision(), "float32")
        exact = ml.LinearRegression(solver="l-bfgs")
        self.assertEqual(exact.getPrecision(), "float64")
        expected = exact.fit(self.data).coefficients
        rounded = exact.setPrecision("float32").fit(self.data).coefficients
        self.assertNotEqual(rounded, expected)
        np.testing.assert_allclose(rounded, expected, atol=1e-3)

    def test_pipelines_and_cross_validators_save_load_and_fit(self):
        svc = ml.LinearSVC(maxIter=3, numWorkers=1, predictionCol="svc", rawPredictionCol="")
        perceptron = ml.MultilayerPerceptronClassifier(layers=[3, 2], solver="adam", batchSize=20)
        validator = CrossValidator(
            estimator=Pipeline(stages=[svc, perceptron.setStepSize(0.1)]),
            estimatorParamMaps=ParamGridBuilder().addGrid(perceptron.maxIter, [0, 10]).build(),
            evaluator=BinaryClassificationEvaluator(),
            numFolds=2,
            parallelism=2,
        )
        with tempfile.TemporaryDirectory() as folder:
            svc.save(folder + "/svc")
            self.assertEqual(ml.LinearSVC.load(folder + "/svc").getNumWorkers(), 1)
            validator.save(folder + "/validator")
            loaded = CrossValidator.load(folder + "/validator")
            self.assertEqual(loaded.getEstimator().getStages()[1].getBatchSize(), 20)
            best = loaded.fit(self.data).bestModel
            self.assertEqual(best.stages[1].getMaxIter(), 10)
            best.save(folder + "/model")
            predicted = PipelineModel.load(folder + "/model").transform(self.data)
            self.assertGreater(predicted.where("prediction = label AND svc = label").count(), 150)

    def test_the_step_size_is_the_one_that_is_used(self):
        for solver, step in ("adam", 0.008), ("sgd", 0.5), ("gd", 0.03):
            estimator = ml.MultilayerPerceptronClassifier(layers=[3, 2], maxIter=2, numWorkers=1)
            model = estimator.setSolver(solver).fit(self.data)
            self.assertEqual((estimator.getStepSize(), model.getStepSize()), (step, step))
            self.assertEqual(model.weights, estimator.setStepSize(step).fit(self.data).weights)

    def test_the_perceptron_stops_early(self):
        check_perceptron_stops_early(self, ml.MultilayerPerceptronClassifier, self.data)

    def test_portable_models_name_nothing_of_gradring(self):
        perceptron = ml.MultilayerPerceptronClassifier(layers=[3, 2], solver="adam", maxIter=2)
        grid = ParamGridBuilder().addGrid(perceptron.batchSize, [20])
        tuning = {
            "estimator": Pipeline(stages=[perceptron]),
            "estimatorParamMaps": grid.addGrid(perceptron.stepSize, [0.1]).build(),
            "evaluator": BinaryClassificationEvaluator(),
            "collectSubModels": True,
        }
        rest = classification.OneVsRest(classifier=ml.LogisticRegression(maxIter=2))
        for estimator in (
            CrossValidator(numFolds=2, **tuning),
            TrainValidationSplit(**tuning),
            Pipeline(stages=[rest]),
        ):
            model = estimator.fit(self.data)
            with self.subTest(type(model).__name__), tempfile.TemporaryDirectory() as folder:
                ml.portable(model).save(folder + "/portable")
                model.save(folder + "/original")
                self.assertIn("gradring.ml", metadata(folder + "/original"))
                self.assertNotRegex(metadata(folder + "/portable"), "gradring|batchSize|adam")
                loaded = type(model).load(folder + "/portable")
                self.assertEqual(
                    loaded.transform(self.data).select("rawPrediction").collect(),
                    model.transform(self.data).select("rawPrediction").collect(),
                )

    def test_the_default_seed_is_the_jvms(self):
        for estimator in ml.MultilayerPerceptronClassifier(), ml.KMeans():
            self.assertEqual(estimator.getSeed(), estimator._java_obj.getSeed())

    def test_kmeans_and_pca(self):
        with tempfile.TemporaryDirectory() as folder:
            check_kmeans_and_pca(self, self.data, folder, gradring.install)

    def test_trees(self):
        names = ["DecisionTreeRegressor", "RandomForestClassifier", "GBTClassifier"]
        check_trees(self, self.data, gradring.install, names)

    def test_boosting_keeps_mllibs_checkpoint_interval_and_is_saved_with_its_workers(self):
        boosting = ml.GBTRegressor(numWorkers=2)
        self.assertEqual(boosting.getCheckpointInterval(), 10)
        self.assertFalse(boosting.hasParam("precision"))
        with tempfile.TemporaryDirectory() as folder:
            boosting.save(folder + "/it")
            self.assertEqual(ml.GBTRegressor.load(folder + "/it").getNumWorkers(), 2)

    def test_install_keeps_mllibs_clusters_for_several_settings(self):
        def costs():
            kmeans = clustering.KMeans(seed=1, maxIter=2)
            models = kmeans.fit(self.data, [{kmeans.k: 4}, {kmeans.k: 6}])
            return [model.summary.trainingCost for model in models]

        expected = costs()
        gradring.install()
        np.testing.assert_allclose(costs(), expected)

    def test_install_serves_an_unchanged_script(self):
        with tempfile.TemporaryDirectory() as folder:
            check_mllib_script(self, self.data, folder, gradring.install)

    def test_installed_estimators_take_the_added_parameters(self):
        imported_before = classification.LinearSVC
        gradring.install()
        installed = classification.LinearSVC
        gradring.install()
        self.assertIs(classification.LinearSVC, installed)
        self.assertIsInstance(installed(), ml.LinearSVC)

        log = DriverLog()
        imported_before(maxIter=1).fit(self.data)
        installed(maxIter=1, numWorkers=3).fit(self.data)
        perceptron = classification.MultilayerPerceptronClassifier
        with tempfile.TemporaryDirectory() as folder:
            perceptron(layers=[3, 2], solver="adam", maxIter=1, batchSize=50).save(folder + "/it")
            loaded = perceptron.load(folder + "/it")
        self.assertEqual(loaded.getSolver(), "gd")
        loaded.setSolver("adam").setNumWorkers(2).fit(self.data)
        self.assertEqual(log.runs(), [3, 2])
        with self.assertRaisesRegex(gradring.GradringError, "^Cannot run 9 workers"):
            installed(numWorkers=9).fit(self.data)

    def test_errors_are_readable(self):
        with self.assertRaisesRegex(TypeError, "no parameter 'regparam'"):
            ml.LinearSVC(regparam=1)
        with self.assertRaisesRegex(IllegalArgumentException, "'label' holds -1.0"):
            ml.LinearSVC().fit(self.data.selectExpr("2 * label - 1 AS label", "features"))
        with self.assertRaisesRegex(gradring.GradringError, "^Cannot run 9 workers"):
            ml.LinearSVC(numWorkers=9).fit(self.data)
        found = gradring.doctor(self.spark, workers=9)
        self.assertFalse(found.healthy)
        self.assertIn("too few for 9 workers", repr(found))


if __name__ == "__main__":
    unittest.main()
