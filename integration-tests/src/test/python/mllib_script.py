"""A script that knows only MLlib. It is given the DataFrame `data` and a `folder` to save to."""

from pyspark.ml import Pipeline
from pyspark.ml.classification import (
    LinearSVC,
    LogisticRegression,
    MultilayerPerceptronClassifier,
    OneVsRest,
)
from pyspark.ml.evaluation import RegressionEvaluator
from pyspark.ml.feature import VectorSlicer
from pyspark.ml.linalg import Matrices
from pyspark.ml.regression import LinearRegression
from pyspark.ml.tuning import ParamGridBuilder, TrainValidationSplit

data, folder = globals()["data"], globals()["folder"]

slicer = VectorSlicer(inputCol="features", outputCol="two", indices=[0, 1])
pipeline = Pipeline(stages=[slicer, LogisticRegression(featuresCol="two", maxIter=3)])
linear = LinearRegression()
tuned = TrainValidationSplit(
    estimator=linear,
    estimatorParamMaps=ParamGridBuilder().addGrid(linear.regParam, [0.1]).build(),
    evaluator=RegressionEvaluator(),
    seed=1,
).fit(data)
rest = OneVsRest(classifier=LinearSVC(maxIter=0)).fit(data)
perceptron = MultilayerPerceptronClassifier(layers=[3, 2], maxIter=2, seed=1)
bounded = LogisticRegression(tol=1e-9, lowerBoundsOnCoefficients=Matrices.dense(1, 3, [0, 0, 0]))

coefficients = {
    "pipeline": pipeline.fit(data).stages[1].coefficients,
    "tuned": tuned.bestModel.coefficients,
    "perceptron": perceptron.fit(data).weights,
    "bounded": bounded.fit(data).coefficients,
    "huber": LinearRegression(loss="huber", tol=1e-9).fit(data).coefficients,
    "deep": LinearRegression(aggregationDepth=3).fit(data).coefficients,
    "refused": LinearRegression(maxBlockSizeInMB=2000).fit(data).coefficients,
}
saved = {"Pipeline": pipeline, "Tuned": tuned, "Rest": rest, "Perceptron": perceptron}
for name, stage in saved.items():
    stage.save(f"{folder}/{name}")
