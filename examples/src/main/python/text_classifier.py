"""A text classifier, from a DataFrame of strings to scores.

spark-submit --jars gradring-0.3.0.jar --py-files gradring-0.3.0.jar text_classifier.py [FILE]

FILE is a CSV file with the columns `text` and `label`. Without one it learns from made-up reviews.
"""

import itertools
import re
import sys
import zlib
from typing import Any

import torch
from gradring.torch import TorchEstimator
from pyspark.ml import Pipeline
from pyspark.ml.feature import IndexToString, StringIndexerModel
from pyspark.sql import DataFrame, SparkSession, functions

BUCKETS = 1 << 16


def to_word_ids(batch: dict[str, Any]) -> dict[str, torch.Tensor]:
    """Python's own `hash` of a string would differ from one process to the next."""
    texts = [re.findall(r"\w+", (text or "").lower()) for text in batch["text"]]
    ids = [zlib.crc32(word.encode()) % BUCKETS for words in texts for word in words]
    starts = [0, *itertools.accumulate(map(len, texts[:-1]))]
    return {"ids": torch.tensor(ids, dtype=torch.long), "starts": torch.tensor(starts)}


class BagOfWords(torch.nn.Module):
    """A text's scores are the mean of its words'. A step touches only the words that it has."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.words = torch.nn.EmbeddingBag(BUCKETS, classes, sparse=True)
        torch.nn.init.zeros_(self.words.weight)

    def forward(self, ids: torch.Tensor, starts: torch.Tensor) -> torch.Tensor:
        return self.words(ids, starts)


def made_up_reviews(spark: SparkSession) -> DataFrame:
    things = "film", "book", "hotel", "meal", "concert", "game"
    forms = "The {} was {}.", "A {1} {0}, I thought.", "What a {1} {0}!", "My {} was really {}"
    words = {
        "good": ("fine", "great", "lovely", "superb", "moving", "splendid"),
        "bad": ("dull", "poor", "dreadful", "tiresome", "bland", "clumsy"),
    }
    rows = [
        (form.format(thing, word), label)
        for label, its_words in words.items()
        for form, thing, word in itertools.product(forms, things, its_words)
    ]
    return spark.createDataFrame(rows, "text string, label string")


def classify(texts: DataFrame) -> DataFrame:
    """Trains on four fifths of the texts, and scores the rest."""
    labels = sorted(row.label for row in texts.select("label").distinct().collect())
    estimator = TorchEstimator(
        module=BagOfWords(len(labels)),
        loss=torch.nn.CrossEntropyLoss(),
        optimizer=lambda parameters: torch.optim.SparseAdam(list(parameters), lr=0.1),
        featuresCols=["text"],
        collate=to_word_ids,
        labelCol="class",
        batchSize=32,
        epochs=5,
    )
    stages = [
        StringIndexerModel.from_labels(labels, inputCol="label", outputCol="class"),
        estimator,
        IndexToString(inputCol="prediction", outputCol="predicted", labels=labels),
    ]
    train, test = texts.randomSplit([4.0, 1.0], seed=1)
    return Pipeline(stages=stages).fit(train).transform(test)


def main(*files: str) -> None:
    spark = SparkSession.builder.getOrCreate()
    options = {"header": True, "multiLine": True, "escape": '"'}
    texts = spark.read.csv(list(files), **options) if files else made_up_reviews(spark)
    scored = classify(texts.dropna(subset=["label"])).cache()
    scored.select("text", "label", "predicted", "probability").show(5, truncate=50)
    is_right = (scored.predicted == scored.label).cast("double")
    print(f"Accuracy on held-out texts: {scored.agg(functions.mean(is_right)).first()[0]:.1%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
