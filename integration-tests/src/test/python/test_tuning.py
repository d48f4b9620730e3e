"""The tuners against PySpark's own. test_ml.py runs these too."""

import tempfile
import unittest

import gradring
import numpy as np
from gradring import ml
from pyspark.ml import Pipeline, classification, regression, tuning
from pyspark.ml.evaluation import BinaryClassificationEvaluator, RegressionEvaluator
from pyspark.ml.feature import StandardScaler
from pyspark.sql import SparkSession
from support import DriverLog, labelled_rows, metadata, uninstall


class TuningTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.spark = SparkSession.builder.config("spark.sql.shuffle.partitions", 2).getOrCreate()
        cls.data = labelled_rows(cls.spark)

    def tearDown(self):
        uninstall()

    def search(self, estimator):
        return {
            "estimator": estimator,
            "estimatorParamMaps": [{estimator.regParam: value} for value in (1.0, 0.01, 0.3)],
            "evaluator": RegressionEvaluator(),
            "collectSubModels": True,
            "seed": 5,
        }

    def test_a_search_is_one_run_with_pysparks_folds_and_metrics(self):
        log = DriverLog()
        ours = ml.CrossValidator(**self.search(ml.LinearRegression())).fit(self.data)
        self.assertEqual(len(log.runs()), 1)
        theirs = tuning.CrossValidator(**self.search(regression.LinearRegression())).fit(self.data)
        self.assertIs(type(ours), tuning.CrossValidatorModel)
        np.testing.assert_allclose(ours.avgMetrics, theirs.avgMetrics)
        np.testing.assert_allclose(ours.stdMetrics, theirs.stdMetrics)
        self.assertEqual(ours.bestModel.getRegParam(), 0.01)
        np.testing.assert_allclose(ours.bestModel.summary.r2, theirs.bestModel.summary.r2)
        np.testing.assert_allclose(
            ours.subModels[2][0].coefficients, theirs.subModels[2][0].coefficients
        )

        ours = ml.TrainValidationSplit(**self.search(ml.LinearRegression())).fit(self.data)
        self.assertEqual(len(log.runs()), 2)
        theirs = tuning.TrainValidationSplit(**self.search(regression.LinearRegression()))
        np.testing.assert_allclose(ours.validationMetrics, theirs.fit(self.data).validationMetrics)

    def test_a_pipeline_takes_one_run(self):
        self.check_pipeline(StandardScaler, runs=1)

    def test_a_stage_of_the_users_takes_a_run_for_each_fold_and_earlier_setting(self):
        self.check_pipeline(type("Own", (StandardScaler,), {}), runs=2 + 1)

    def check_pipeline(self, scaler_class, runs):
        scaler = scaler_class(inputCol="features", outputCol="scaled")
        linear = ml.LinearRegression(featuresCol="scaled", standardization=False)
        grid = tuning.ParamGridBuilder().addGrid(scaler.withStd, [True, False])
        search = self.search(linear) | {
            "estimator": Pipeline(stages=[scaler, linear]),
            "estimatorParamMaps": grid.addGrid(linear.regParam, [1.0, 0.1]).build(),
        }
        log = DriverLog()
        ours = ml.TrainValidationSplit(**search).fit(self.data)
        self.assertEqual(len(log.runs()), runs)
        theirs = tuning.TrainValidationSplit(**search).fit(self.data)
        np.testing.assert_allclose(ours.validationMetrics, theirs.validationMetrics)
        for mine, other in (
            (ours.bestModel, theirs.bestModel),
            (ours.subModels[2], theirs.subModels[2]),
        ):
            np.testing.assert_allclose(mine.stages[1].coefficients, other.stages[1].coefficients)
            self.assertEqual(mine.stages[0].getWithStd(), other.stages[0].getWithStd())

    def test_an_evaluator_written_in_python_is_called(self):
        class Reversed(RegressionEvaluator):
            def _evaluate(self, dataset):
                return -super()._evaluate(dataset)

        search = self.search(ml.LinearRegression()) | {"evaluator": Reversed()}
        self.assertEqual(
            ml.TrainValidationSplit(**search).fit(self.data).bestModel.getRegParam(), 1
        )

    def test_many_maps_share_a_run(self):
        logistic = ml.LogisticRegression()
        log = DriverLog()
        models = logistic.fit(self.data, [{logistic.regParam: 1.0}, {logistic.maxIter: 2}])
        self.assertEqual(len(log.runs()), 1)
        self.assertEqual([model.getRegParam() for model in models], [1, 0])
        expected = classification.LogisticRegression(maxIter=2).fit(self.data)
        np.testing.assert_allclose(models[1].coefficients, expected.coefficients)

    def test_what_a_tuner_saves_names_nothing_of_gradring_and_loads_whole(self):
        svc = ml.LinearSVC(maxIter=2, numWorkers=2)
        search = self.search(svc) | {"evaluator": BinaryClassificationEvaluator()}
        tuner = ml.CrossValidator(numFolds=2, **search)
        with tempfile.TemporaryDirectory() as folder:
            tuner.fit(self.data).save(folder + "/model")
            self.assertNotRegex(metadata(folder + "/model"), "gradring|numWorkers")
            tuner.save(folder + "/tuner")
            plain = tuning.CrossValidator.load(folder + "/tuner")
            self.assertIs(type(plain.getEstimator()), classification.LinearSVC)
            loaded = ml.CrossValidator.load(folder + "/tuner")
            self.assertIs(type(loaded), ml.CrossValidator)
            self.assertEqual((loaded.getEstimator().getNumWorkers(), loaded.getNumFolds()), (2, 2))
            plain.write().overwrite().save(folder + "/tuner")
            self.assertEqual(ml.CrossValidator.load(folder + "/tuner").getSeed(), 5)

    def test_install_replaces_the_tuners(self):
        gradring.install()
        log = DriverLog()
        tuning.CrossValidator(**self.search(regression.LinearRegression())).fit(self.data)
        self.assertEqual(len(log.runs()), 1)
