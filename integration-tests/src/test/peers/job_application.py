"""One new application of `bin/benchmark job`: job_application.py mllib|gradring WORK FOLDER.

It prints `result`, the seconds of each part of the work, and an AUC. The sides differ in one call.
"""

import sys
import time

side, work, folder = sys.argv[1:]
if side == "gradring":
    import gradring

    gradring.install()

from pyspark.ml import Pipeline  # noqa: E402
from pyspark.ml.classification import LogisticRegression  # noqa: E402
from pyspark.ml.evaluation import BinaryClassificationEvaluator  # noqa: E402
from pyspark.ml.feature import (  # noqa: E402
    OneHotEncoder,
    StandardScaler,
    StringIndexer,
    VectorAssembler,
)
from pyspark.ml.tuning import CrossValidator, ParamGridBuilder  # noqa: E402
from pyspark.sql import SparkSession  # noqa: E402

spark = SparkSession.builder.getOrCreate()
fitted = []


def features(table):
    numbers = [name for name in table.columns if name[0] == "x"]
    text = [name for name in table.columns if name[0] == "c"]
    indices, encoded = [name + "_index" for name in text], [name + "_hot" for name in text]
    return [
        StringIndexer(inputCols=text, outputCols=indices, handleInvalid="keep"),
        OneHotEncoder(inputCols=indices, outputCols=encoded),
        VectorAssembler(inputCols=numbers + encoded, outputCol="assembled"),
        StandardScaler(inputCol="assembled", outputCol="features"),
    ]


def steps():
    table = spark.read.parquet(folder + "/table")
    rows = Pipeline(stages=features(table)).fit(table).transform(table)
    model = LogisticRegression(regParam=1e-4).fit(rows)
    return BinaryClassificationEvaluator().evaluate(model.transform(rows))


def pipeline():
    table = spark.read.parquet(folder + "/table")
    fitted.append(Pipeline(stages=[*features(table), LogisticRegression(regParam=1e-4)]).fit(table))
    return BinaryClassificationEvaluator().evaluate(fitted[-1].transform(table))


def transform():
    scored = fitted[-1].transform(spark.read.parquet(folder + "/table"))
    scored.write.format("noop").mode("overwrite").save()


def tuning():
    table, last = spark.read.parquet(folder + "/tenth"), LogisticRegression()
    tuner = CrossValidator(
        estimator=Pipeline(stages=[*features(table), last]),
        estimatorParamMaps=ParamGridBuilder()
        .addGrid(last.regParam, [1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 1.0])
        .build(),
        evaluator=BinaryClassificationEvaluator(),
        parallelism=4,
        seed=1,
    )
    return max(tuner.fit(table).avgMetrics)


PARTS = {"steps": [steps, steps], "pipeline": [pipeline, pipeline, transform], "tuning": [tuning]}
seconds, areas = [], []
for part in PARTS[work]:
    start = time.perf_counter()
    areas.append(part())
    seconds.append(time.perf_counter() - start)
print("result", *seconds, areas[0])
spark.stop()
