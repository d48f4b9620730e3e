"""What the tests of classic PySpark and of Spark Connect share."""

import os
import re
import runpy
import sys
from pathlib import Path
from types import ModuleType

import numpy as np
from gradring import ml
from pyspark.ml import Pipeline, classification, clustering, feature, regression
from pyspark.ml.linalg import Vectors
from pyspark.ml.tuning import TrainValidationSplitModel
from pyspark.sql.utils import is_remote


def labelled_rows(spark):
    random = np.random.default_rng(1)
    features = random.normal(size=(200, 3))
    labels = features @ [1, -2, 0.5] + random.normal(size=200) > 0
    rows = [(float(labels[i]), Vectors.dense(features[i])) for i in range(200)]
    return spark.createDataFrame(rows, ["label", "features"]).cache()


def metadata(folder):
    return "".join(file.read_text() for file in Path(folder).glob("**/metadata/part-*"))


def uninstall():
    """Undoes `gradring.install()`, so that the next test has MLlib to compare with."""
    for name, module in list(sys.modules.items()):
        if name.startswith("pyspark.ml") and isinstance(module, ModuleType):
            module.__class__ = ModuleType


class DriverLog:
    """What Gradring logs from now on."""

    def __init__(self):
        self._file = Path(os.environ["DRIVER_LOG"])
        self._start = len(self._file.read_text())

    def find(self, pattern):
        return re.findall(pattern, self._file.read_text()[self._start :])

    def runs(self):
        """How many workers each run had."""
        return [int(count) for count in self.find(r"Run \d+ is on .* with workers=(\d+)")]

    def left_to_mllib(self):
        return self.find(r"MLlib fits \w+, since Gradring cannot: (\w+)")


def check_glm(test, data, estimator):
    """`estimator()` gives a generalized linear regression's class that Gradring must fit."""
    params = {"family": "binomial", "link": "probit", "regParam": 0.01}
    theirs = regression.GeneralizedLinearRegression(**params).fit(data)
    log = DriverLog()
    ours = estimator()(**params).fit(data)
    test.assertEqual(len(log.runs()), 1)
    test.assertIs(type(ours), regression.GeneralizedLinearRegressionModel)
    np.testing.assert_allclose(ours.coefficients, theirs.coefficients)
    np.testing.assert_allclose(ours.summary.tValues, theirs.summary.tValues)


def check_perceptron_stops_early(test, perceptron_class, data):
    """The validation rows have the labels flipped, so the start is the best."""
    flipped = data.selectExpr("1 - label AS label", "features", "true AS held")
    rows = data.selectExpr("label", "features", "false AS held").union(flipped)
    start = Vectors.dense([0.5] * 8)
    perceptron = perceptron_class(layers=[3, 2], initialWeights=start, regParam=0.1, patience=2)
    perceptron.setWeightCol("weight").setValidationIndicatorCol("held")
    model = perceptron.fit(rows.selectExpr("*", "3 AS weight"))
    test.assertEqual(model.weights, start)
    test.assertEqual(model.summary().weightCol, "weight")
    history = model.summary().objectiveHistory
    test.assertEqual(len(history), 3)
    test.assertAlmostEqual(history[0], np.log(2) + 0.1 * 6 * 0.5**2 / 2)


def run_mllib_script(data, folder):
    script = Path(__file__).with_name("mllib_script.py")
    return runpy.run_path(str(script), {"data": data, "folder": folder})["coefficients"]


def check_mllib_script(test, data, folder, turn_gradring_on):
    """Runs the script on MLlib and then on Gradring, which saves to `folder`/gradring."""
    log = DriverLog()
    expected = run_mllib_script(data, f"{folder}/mllib")
    test.assertFalse(log.runs())

    turn_gradring_on()
    for name, found in run_mllib_script(data, f"{folder}/gradring").items():
        # With bounds, the two solvers reach the optimum by different paths.
        slack = 1e-5 if name in ("bounded", "huber") else 1e-9
        np.testing.assert_allclose(found, expected[name], rtol=1e-6, atol=slack, err_msg=name)
    # The one-vs-rest fits twice, as the tuning does under Spark Connect, and the others once.
    test.assertEqual(len(log.runs()), 9 if is_remote() else 8)
    test.assertEqual(log.left_to_mllib(), ["maxBlockSizeInMB"])
    test.assertNotRegex(metadata(f"{folder}/gradring"), "gradring|numWorkers")

    log = DriverLog()
    refitted = load_what_the_script_saved(test, f"{folder}/gradring").fit(data)
    np.testing.assert_allclose(refitted.stages[1].coefficients, expected["pipeline"], rtol=1e-6)
    test.assertEqual(len(log.runs()), 1)


def check_trees(test, data, turn_gradring_on, names):
    """Gradring's classes, and then PySpark's with Gradring in their place, grow MLlib's trees."""

    def fit(module, name):
        more = {"maxIter": 2} if name.startswith("GBT") else {}
        model = getattr(module, name)(seed=1, maxDepth=2, leafCol="leaf", **more).fit(data)
        return type(model), [row.leaf for row in model.transform(data).collect()]

    modules = {name: classification if "Class" in name else regression for name in names}
    expected = [fit(module, name) for name, module in modules.items()]
    log = DriverLog()
    test.assertEqual([fit(ml, name) for name in names], expected)
    turn_gradring_on()
    test.assertEqual([fit(module, name) for name, module in modules.items()], expected)
    test.assertEqual(len(log.runs()), 2 * len(names))


def check_kmeans_and_pca(test, data, folder, turn_gradring_on):
    """Fits Gradring's classes, and then PySpark's with Gradring in their place."""

    def fit(features, clusterings):
        pca = features.PCA(k=2, inputCol="features", outputCol="two")
        kmeans = clusterings.KMeans(k=3, featuresCol="two", tol=0, maxIter=99, seed=1)
        pipeline = Pipeline(stages=[pca, kmeans])
        pipeline.write().overwrite().save(f"{folder}/pipeline")
        return Pipeline.load(f"{folder}/pipeline").fit(data)

    expected = feature.PCA(k=2, inputCol="features").fit(data).explainedVariance
    log = DriverLog()
    model = fit(ml, ml)
    pca, kmeans = model.stages
    test.assertEqual(len(log.runs()), 2)
    test.assertEqual((type(pca), type(kmeans)), (feature.PCAModel, clustering.KMeansModel))
    np.testing.assert_allclose(pca.explainedVariance, expected)
    rows = model.transform(data).collect()
    clusters = [np.array([row.two for row in rows if row.prediction == j]) for j in range(3)]
    np.testing.assert_allclose(kmeans.clusterCenters(), [each.mean(0) for each in clusters])
    test.assertEqual(kmeans.summary.clusterSizes, [len(each) for each in clusters])
    cost = sum(len(each) * each.var(0).sum() for each in clusters)
    test.assertAlmostEqual(kmeans.summary.trainingCost, cost)

    mllibs_cost = fit(feature, clustering).stages[1].summary.trainingCost
    turn_gradring_on()
    log = DriverLog()
    test.assertAlmostEqual(fit(feature, clustering).stages[1].summary.trainingCost, mllibs_cost)
    test.assertEqual(len(log.runs()), 2)
    test.assertNotRegex(metadata(f"{folder}/pipeline"), "gradring|numWorkers")


def load_what_the_script_saved(test, folder):
    """Returns the pipeline."""
    tuned = TrainValidationSplitModel.load(f"{folder}/Tuned")
    test.assertEqual(tuned.getEstimatorParamMaps(), [{tuned.getEstimator().regParam: 0.1}])
    rest = classification.OneVsRestModel.load(f"{folder}/Rest")
    test.assertEqual(rest.getClassifier().getMaxIter(), 0)
    perceptron = classification.MultilayerPerceptronClassifier.load(f"{folder}/Perceptron")
    test.assertEqual(perceptron.getLayers(), [3, 2])
    return Pipeline.load(f"{folder}/Pipeline")
