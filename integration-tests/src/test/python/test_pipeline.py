"""Pipelines and their evaluator against PySpark's own. test_ml.py runs these too."""

import tempfile
import unittest

import gradring
import numpy as np
import pyspark.ml
from gradring import ml
from pyspark.ml import Transformer, classification, evaluation, feature, tuning
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable
from pyspark.sql import SparkSession
from support import DriverLog, metadata, uninstall


class Doubling(Transformer, DefaultParamsReadable, DefaultParamsWritable):
    def _transform(self, dataset):
        return dataset.withColumn("filled", dataset.filled * 2)


def stages(logistic, *own):
    return [
        feature.StringIndexer(inputCol="city", outputCol="index", handleInvalid="keep"),
        feature.Imputer(inputCol="x", outputCol="filled"),
        *own,
        feature.OneHotEncoder(inputCol="index", outputCol="hot"),
        feature.VectorAssembler(inputCols=["filled", "hot"], outputCol="all"),
        feature.StandardScaler(inputCol="all", outputCol="features"),
        logistic(regParam=0.1, maxIter=2),
    ]


def probabilities(scored):
    return [row.probability[1] for row in scored.orderBy("id").collect()]


class PipelineTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        spark = SparkSession.builder.config("spark.sql.shuffle.partitions", 2).getOrCreate()
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.folder = folder.name
        spark.range(0, 200, 1, 2).selectExpr(
            "id",
            "if(id % 9 = 0, null, sin(id)) AS x",
            "if(id % 31 = 0, null, concat('c', id * id % 11)) AS city",
            "int(sin(id) + sin(id * id) > 0) AS label",
        ).write.parquet(cls.folder + "/table")
        cls.table = spark.read.parquet(cls.folder + "/table")

    def tearDown(self):
        uninstall()

    def test_a_pipeline_is_one_run_with_pysparks_scores(self):
        log = DriverLog()
        model = ml.Pipeline(stages=stages(ml.LogisticRegression)).fit(self.table)
        self.assertEqual(len(log.runs()), 1)
        self.assertIs(type(model), ml.PipelineModel)
        self.assertEqual(model.stages[0].getHandleInvalid(), "keep")
        plain = pyspark.ml.Pipeline(stages=stages(classification.LogisticRegression))
        ours, theirs = model.transform(self.table), plain.fit(self.table).transform(self.table)
        self.assertEqual(ours.schema, theirs.schema)
        np.testing.assert_allclose(probabilities(ours), probabilities(theirs))
        self.assertAlmostEqual(
            ml.BinaryClassificationEvaluator().evaluate(ours),
            evaluation.BinaryClassificationEvaluator().evaluate(theirs),
        )

    def test_a_stage_in_python_is_called_and_saved(self):
        own = stages(ml.LogisticRegression, Doubling())[:3]
        own.append(feature.VectorAssembler(inputCols=["filled"], outputCol="all"))
        own.append(feature.MaxAbsScaler(inputCol="all", outputCol="features"))
        ml.Pipeline(stages=own).fit(self.table).save(self.folder + "/own")
        self.assertNotIn("gradring", metadata(self.folder + "/own"))
        loaded = ml.PipelineModel.load(self.folder + "/own")
        self.assertIs(type(loaded), ml.PipelineModel)
        self.assertAlmostEqual(loaded.stages[-1].maxAbs[0], 2, places=3)

    def test_install_takes_the_whole_job(self):
        earlier = pyspark.ml.PipelineModel([])
        gradring.install()
        from pyspark.ml import Pipeline, PipelineModel

        whole = stages(classification.LogisticRegression)
        log = DriverLog()
        tuned = tuning.TrainValidationSplit(
            estimator=Pipeline(stages=whole),
            estimatorParamMaps=[{whole[-1].regParam: value} for value in (9.0, 0.1)],
            evaluator=evaluation.BinaryClassificationEvaluator(),
        ).fit(self.table)
        evaluation.BinaryClassificationEvaluator().evaluate(tuned.transform(self.table))
        self.assertEqual(len(log.runs()), 2)
        self.assertIsInstance(tuned.bestModel, PipelineModel)
        self.assertIsInstance(earlier, PipelineModel)
        tuned.save(self.folder + "/tuned")
        self.assertNotIn("gradring", metadata(self.folder + "/tuned"))
