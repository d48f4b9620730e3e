"""TorchEstimator and TorchModel. The oracle is a plain PyTorch loop in one process."""

import contextlib
import copy
import functools
import io
import json
import os
import shutil
import tempfile
import unittest
from pathlib import Path

import gradring
import numpy as np
import torch
from cluster import HERE, session
from gradring.torch import TorchEstimator, TorchModel
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.evaluation import BinaryClassificationEvaluator
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.linalg import Vectors
from pyspark.ml.tuning import CrossValidator, CrossValidatorModel, ParamGridBuilder
from torch import nn

ROWS = 61
RANDOM = np.random.RandomState(1)
X = torch.tensor(RANDOM.randn(ROWS, 4))
Y = (X[:, 0] > -0.5).long() + (X[:, 1] > 1).long()
W = torch.tensor(RANDOM.rand(ROWS))
FIXTURE = HERE.parent.parent / "resources" / "torch-model-version-1"


@functools.cache
def data():
    """All rows lie in one of three partitions."""
    rows = [
        (i, Vectors.dense(X[i].tolist()), X[i].view(2, 2).tolist(), float(Y[i]), W[i].item())
        for i in range(ROWS)
    ]
    spark = session()
    rdd = spark.sparkContext.parallelize([[], rows, []], 3).flatMap(iter)
    return spark.createDataFrame(rdd, ["id", "features", "grid", "label", "w"]).cache()


def steps_of(frame, size, epochs):
    """The ids in each step of one worker's loader. The frame has the estimator's columns."""

    name = frame.columns[0]

    def work(comm, rows):
        loader = gradring.torch.loader(rows, global_batch_size=size, shuffle=True)
        return [batch[name].flatten(1).cpu() for _ in range(epochs) for batch in loader]

    (steps,) = gradring.run(work, frame, workers=1)
    return [torch.cdist(features, X).argmin(1).tolist() for features in steps]


def plain_step(optimizer, loss_of, ids):
    def closure():
        optimizer.zero_grad()
        loss = loss_of(ids)
        loss.backward()
        return loss

    optimizer.step(closure)


class Branching(nn.Module):
    """Few rows reach `rare`, so it often has a gradient on one rank, or on none."""

    def __init__(self, outputs):
        super().__init__()
        torch.manual_seed(0)
        self.hidden, self.out, self.rare = nn.Linear(4, 8), nn.Linear(8, outputs), nn.Linear(4, 1)
        self.double()

    def forward(self, x):
        x = x.flatten(1)
        out = self.out(self.hidden(x).tanh())
        is_rare = x[:, 2:3] > 1.3
        return out + is_rare * self.rare(x) if is_rare.any() else out


class Fragile(nn.Module):
    """Counts its training steps in a file, and fails at one if told to."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.layers = nn.Sequential(
            nn.LazyLinear(6), nn.BatchNorm1d(6), nn.Dropout(0.3), nn.Linear(6, 3)
        )

    def forward(self, x):
        if self.training and os.environ["RANK"] == "1":
            with open(self.folder + "/steps", "a") as steps:
                steps.write(".")
                if steps.tell() == 11 and os.path.exists(self.folder + "/fail"):
                    os._exit(1)
        return self.layers(x)


class EstimatorCase(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = folder.name

    def assert_same_weights(self, module, expected, tolerance=1e-9):
        torch.testing.assert_close(
            module.state_dict(), expected.state_dict(), rtol=tolerance, atol=tolerance
        )

    def scores(self, model, *columns):
        rows = model.transform(data()).orderBy("id").select(*columns).collect()
        return [torch.tensor(np.array(column)) for column in zip(*rows)]


class TrainingTest(EstimatorCase):
    workers = 3

    def test_uneven_weighted_batches_give_what_one_process_gives(self):
        by_class = torch.tensor([3.0, 1.0, 0.5], dtype=torch.float64)
        balanced = ROWS / 3 / Y.bincount().double()
        adam = functools.partial(torch.optim.AdamW, lr=0.05, weight_decay=0.1)
        sgd = functools.partial(torch.optim.SGD, lr=0.05, momentum=0.9)
        entropy = nn.functional.cross_entropy

        def weighted_mean(out, ids):
            return (W[ids] * (out[:, 0] - Y[ids]).square()).sum() / W[ids].sum()

        cases = [
            (3, adam, {"loss": entropy, "classWeights": "balanced"}, {"weight": balanced}),
            (
                3,
                sgd,
                {"loss": nn.CrossEntropyLoss(by_class, ignore_index=1), "featuresCol": "grid"},
                {"weight": by_class, "ignore_index": 1},
            ),
            (3, sgd, {"loss": functools.partial(entropy, weight=by_class)}, {"weight": by_class}),
            (1, sgd, {"loss": nn.MSELoss(), "weightCol": "w"}, weighted_mean),
            (
                1,
                functools.partial(torch.optim.LBFGS, max_iter=2, line_search_fn="strong_wolfe"),
                {"loss": lambda out, label: (out - label).cosh().mean()},
                lambda out, ids: (out[:, 0] - Y[ids]).cosh().mean(),
            ),
        ]
        for outputs, make, params, oracle in cases:
            with self.subTest(params):
                module, expected = Branching(outputs), Branching(outputs)
                estimator = TorchEstimator(module=module, optimizer=make(module.parameters()))
                estimator.setParams(epochs=2, batchSize=13, numWorkers=self.workers, **params)
                model = estimator.fit(data())
                self.assert_same_weights(module, expected, 0)

                def loss_of(ids, expected=expected, oracle=oracle):
                    out = expected(X[ids])
                    return oracle(out, ids) if callable(oracle) else entropy(out, Y[ids], **oracle)

                optimizer = make(expected.parameters())
                columns = params.get("featuresCol", "features"), "label", params.get("weightCol")
                for ids in steps_of(data().select(*filter(None, columns)), 13, 2):
                    plain_step(optimizer, loss_of, ids)
                self.assert_same_weights(model.module, expected)

                if params.get("featuresCol"):
                    out = expected(X).detach()
                    torch.testing.assert_close(
                        self.scores(model, "rawPrediction", "probability", "prediction"),
                        [out, out.softmax(1), out.argmax(1).double()],
                    )

    def test_validation_rows_are_held_out_and_the_best_epoch_is_kept(self):
        marked = data().selectExpr("*", "id >= 20 as held")
        held = list(range(20, ROWS))
        make = functools.partial(torch.optim.Adam, lr=0.2)
        expected, losses, states = Branching(3), [], []
        optimizer = make(expected.parameters())

        def loss_of(ids):
            return nn.functional.cross_entropy(expected(X[ids]), Y[ids])

        while not losses or len(losses) - 1 - np.argmin(losses, 0)[1] < 3:
            before = loss_of(list(range(20))).item()
            plain_step(optimizer, loss_of, list(range(20)))
            losses.append([before, loss_of(held).item()])
            states.append(copy.deepcopy(expected))

        estimator = TorchEstimator(module=Branching(3), loss=nn.CrossEntropyLoss(), optimizer=make)
        estimator.setParams(epochs=99, patience=3, validationIndicatorCol="held", numWorkers=2)
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            model = estimator.fit(marked)
        self.assertEqual(printed.getvalue(), "", "a script gets no drawings")
        spark = session()
        monitor = spark._jvm.io.gradring.spark.ui.RunMonitor.of(spark._jsc.sc())
        page = next(page for page in map(monitor.html, range(1000, 0, -1)) if page)
        self.assertRegex(page, f"(?s)TorchEstimator.*step {len(losses)}/99.*validationLoss")
        history = [[epoch["loss"], epoch["validationLoss"]] for epoch in model.history]
        np.testing.assert_allclose(history, losses, 1e-7)
        self.assert_same_weights(model.module, states[-4], 1e-7)

    def test_a_fit_that_was_killed_resumes_to_the_same_weights(self):
        def adam(rate):
            return lambda parameters: torch.optim.Adam(parameters, rate)

        steps, checkpoints = Path(self.folder, "steps"), Path(self.folder, "checkpoints")
        estimator = TorchEstimator(
            module=Fragile(self.folder),
            loss=nn.CrossEntropyLoss(),
            optimizer=adam(0.02),
            validationFraction=0.2,
            patience=9,
            epochs=3,
            batchSize=6,
            numWorkers=2,
            checkpointDir=str(checkpoints),
            checkpointInterval=5,
        )
        whole = estimator.fit(data())
        all_steps = steps.stat().st_size
        self.assertEqual(list(checkpoints.iterdir()), [])

        steps.unlink()
        Path(self.folder, "fail").touch()
        self.assertRaisesRegex(gradring.GradringError, "status 1", estimator.fit, data())
        Path(self.folder, "fail").unlink()
        steps.unlink()
        other = estimator.fit(data(), {estimator.optimizer: adam(0.01)})
        self.assertEqual((steps.stat().st_size, len(other.history)), (all_steps, 3))
        steps.unlink()
        resumed = estimator.fit(data())
        self.assertEqual(steps.stat().st_size, all_steps - 10)
        self.assertEqual(resumed.history, whole.history)
        self.assert_same_weights(resumed.module, whole.module, 0)

    def test_bad_input_is_refused_with_its_cause(self):
        good = {"module": Branching(3), "loss": nn.NLLLoss(), "optimizer": torch.optim.Adam}
        frame = data().selectExpr("*", "'a' as text", "-w as minus", "double('nan') as nan")
        foreign = torch.optim.SGD(Branching(3).parameters(), 0.1)
        for error, message, params in [
            (TypeError, "no parameter 'epoch'", {"epoch": 1}),
            (ValueError, "batchSize to 0", {"batchSize": 0}),
            (ValueError, "classWeights", {"classWeights": [1, -1]}),
            (ValueError, "instance of torch.nn.Module", {"module": Branching}),
            (ValueError, "not the module's", {"optimizer": foreign}),
            (ValueError, "patience needs", {"patience": 1}),
            (TypeError, "column 'text': it holds string", {"labelCol": "text"}),
            (gradring.GradringError, "whole numbers", {"labelCol": "w"}),
            (gradring.GradringError, "labelCol holds 2", {"classWeights": [1, 2]}),
            (gradring.GradringError, "must be at least 0", {"weightCol": "minus"}),
            (gradring.GradringError, "no row is for validation", {"validationFraction": 1e-8}),
            (
                gradring.GradringError,
                "the loss is nan at step 1",
                {"labelCol": "nan", "module": Branching(1), "loss": nn.MSELoss()},
            ),
        ]:
            with self.subTest(message), self.assertRaisesRegex(error, message):
                TorchEstimator(**{**good, "numWorkers": 1, **params}).fit(frame)


class ModelTest(EstimatorCase):
    def test_a_tuned_pipeline_is_saved_and_loaded_with_its_users_class(self):
        class Local(nn.Linear):
            def forward(self, x):
                return super().forward(x)[:, 0]

        frame = data().selectExpr("id", "features as raw", "double(label > 0) as label")
        torch.manual_seed(0)
        module = Local(4, 1)
        estimator = TorchEstimator(module=module, loss=nn.BCEWithLogitsLoss(), numWorkers=2)
        estimator.setOptimizer(torch.optim.Adam(module.parameters())).setEpochs(20)
        assembler = VectorAssembler(inputCols=["raw"], outputCol="features")
        Pipeline(stages=[assembler, estimator]).save(self.folder + "/pipeline")
        pipeline = Pipeline.load(self.folder + "/pipeline")
        rate = pipeline.getStages()[1].learningRate
        tuned = CrossValidator(
            estimator=pipeline,
            estimatorParamMaps=ParamGridBuilder().addGrid(rate, [1e-9, 0.2]).build(),
            evaluator=BinaryClassificationEvaluator(),
            numFolds=2,
            seed=1,
        ).fit(frame)
        self.assertGreater(tuned.avgMetrics[1], max(0.9, tuned.avgMetrics[0] + 0.1))

        # Only Hadoop can open this path.
        hadoop = session().sparkContext._jsc.hadoopConfiguration()
        hadoop.set("fs.viewfs.mounttable.models.link./all", "file://" + self.folder)
        tuned.save("viewfs://models/all/tuned")
        best = CrossValidatorModel.load("viewfs://models/all/tuned").bestModel
        self.assertIsInstance(best, PipelineModel)
        self.assertEqual(best.stages[1].history, tuned.bestModel.stages[1].history)
        scored = best.transform(frame).orderBy("id").collect()
        expected = tuned.bestModel.stages[1].module(X.float()).sigmoid().detach()
        np.testing.assert_allclose([row.probability[1] for row in scored], expected, atol=1e-6)
        self.assertEqual([row.prediction for row in scored], (expected > 0.5).tolist())

        # As if another Python had saved it.
        (stage,) = Path(self.folder, "tuned/bestModel/stages").glob("1_*")
        edit_metadata(stage, python="3.1")
        with self.assertRaisesRegex(gradring.GradringError, "code of Python 3.1, .*read"):
            TorchModel.load(str(stage))
        given = TorchModel.read().module(Local(4, 1)).load(str(stage))
        self.assert_same_weights(given.module, best.stages[1].module, 0)

    def test_integers_reach_an_embedding_and_several_outputs_are_a_vector(self):
        frame = session().range(0, 30, 1, 2).selectExpr("id % 3 as k", "array(k, -2 * k) as label")
        model = TorchEstimator(
            module=nn.EmbeddingBag(3, 2, sparse=True),
            loss=nn.MSELoss(),
            optimizer=functools.partial(torch.optim.SGD, lr=1.5),
            featuresCol="k",
            epochs=30,
            numWorkers=2,
        ).fit(frame)
        scored = model.setBatchSize(4).transform(frame)
        self.assertEqual(scored.columns, ["k", "label", "prediction"])
        for row in scored.collect():
            np.testing.assert_allclose(row.prediction, row.label, atol=1e-4)
        self.assertRaisesRegex(ValueError, "has it already", model.transform, scored)
        with self.assertRaisesRegex(Exception, "a row of 2 features: the module was fitted on 1"):
            model.setFeaturesCol("label").transform(frame).collect()

    def test_a_module_that_squeezes_a_batch_of_one_row_scores_it(self):
        class Squeezing(nn.Linear):
            def forward(self, x):
                return super().forward(x).squeeze()

        for outputs, label in [(1, "x"), (2, "array(x, x)")]:
            frame = session().range(0, 8, 1, 1).selectExpr("float(id) as x", f"{label} as label")
            model = TorchEstimator(
                module=Squeezing(1, outputs),
                loss=nn.MSELoss(),
                optimizer=functools.partial(torch.optim.SGD, lr=0.001),
                featuresCol="x",
                epochs=1,
                numWorkers=1,
            ).fit(frame)
            scored = model.setBatchSize(7).transform(frame).collect()
            expected = model.module(torch.arange(8.0)[:, None]).detach()
            np.testing.assert_allclose([row.prediction for row in scored], expected, atol=1e-5)

    def test_version_1_still_loads_and_a_later_one_is_refused(self):
        model = TorchModel.load(str(FIXTURE))
        (prediction,) = self.scores(model, "prediction")
        expected = X @ torch.tensor([1.0, 2, 3, 4]).double() + 5
        torch.testing.assert_close(prediction, expected, atol=1e-5, rtol=0)
        given = TorchModel.read().module(nn.Linear(4, 1)).load(str(FIXTURE))
        self.assert_same_weights(given.module, model.module, 0)
        self.assertRaisesRegex(
            ValueError, "holds a .*TorchModel", TorchEstimator.load, str(FIXTURE)
        )

        later = shutil.copytree(FIXTURE, self.folder + "/later")
        edit_metadata(later, formatVersion=2)
        self.assertRaisesRegex(gradring.GradringError, "version 2", TorchModel.load, later)


def edit_metadata(stage, **changes):
    folder = Path(stage, "metadata")
    (part,) = folder.glob("part-*")
    metadata = json.loads(part.read_text())
    shutil.rmtree(folder)
    folder.mkdir()
    part.write_text(json.dumps({**metadata, **changes}))


class Lookup(nn.Module):
    """A row is an id and a float."""

    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(10, 1)

    def forward(self, x):
        return self.table(x[:, 0].long() % 10) * x[:, 1:]


class Defaults(EstimatorCase):
    def estimator(self, module, optimizer):
        return TorchEstimator(
            module=module, loss=nn.MSELoss(), optimizer=optimizer, epochs=2, numWorkers=2
        )

    def test_a_scheduler_is_refused(self):
        def warmed_up(parameters):
            optimizer = torch.optim.SGD(parameters, lr=0.1)
            torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: step / 10)
            return optimizer

        module = nn.Linear(4, 1)
        estimator = self.estimator(module, warmed_up(module.parameters()))
        estimator.save(self.folder + "/saved")
        loaded = TorchEstimator.load(self.folder + "/saved")
        for each in (estimator, loaded, self.estimator(module, warmed_up)):
            with self.assertRaisesRegex((ValueError, gradring.GradringError), "scheduler"):
                each.fit(data())

    def test_a_hook_clips_as_in_a_plain_loop(self):
        def clipping(module):
            def clip(optimizer, *_):
                nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], 0.01)

            optimizer = torch.optim.SGD(module.parameters(), lr=1)
            optimizer.register_step_pre_hook(clip)
            return optimizer

        module = nn.Linear(4, 1).double()
        fitted = self.estimator(module, clipping(module)).fit(data())
        optimizer = clipping(module)
        for _ in range(2):
            optimizer.zero_grad()
            nn.functional.mse_loss(module(X)[:, 0], Y.double()).backward()
            optimizer.step()
        self.assert_same_weights(fitted.module, module)

    def test_ids_that_would_be_rounded_are_refused(self):
        def rows(last):
            ids = [*range(5), last]
            values = [(Vectors.dense([one, 0.1]), 1.0) for one in ids]
            return session().createDataFrame(values, ["features", "label"])

        exact, rounded = rows(2**24), rows(2**24 + 1)
        with self.assertRaisesRegex(gradring.GradringError, "16777217.*round it to 16777216"):
            self.estimator(Lookup(), torch.optim.Adam).fit(rounded)
        self.estimator(Lookup().double(), torch.optim.Adam).fit(rounded)
        fitted = self.estimator(Lookup(), torch.optim.Adam).fit(exact)
        self.assertEqual(len(fitted.transform(exact).collect()), 6)
        with self.assertRaisesRegex(Exception, "16777217.*round it to 16777216"):
            fitted.transform(rounded).collect()

    def test_weights_alone_come_only_from_an_archive_of_tensors(self):
        module = nn.Linear(4, 1)
        self.estimator(module, torch.optim.Adam).save(self.folder + "/estimator")
        with self.assertRaisesRegex(ValueError, "no fitted model"):
            TorchEstimator.read().module(module).load(self.folder + "/estimator")
        path = self.folder + "/model"
        self.estimator(module, torch.optim.Adam).fit(data()).save(path)
        Path(path, ".weights.pt.crc").unlink()
        torch.save(module.state_dict(), path + "/weights.pt", _use_new_zipfile_serialization=False)
        with self.assertRaisesRegex(gradring.GradringError, "could run code"):
            TorchModel.read().module(module).load(path)

    def test_an_unfinished_fit_of_other_first_weights_or_constants_is_not_resumed(self):
        folder = self.folder

        def fit(module, factor, checkpoints=folder + "/fits"):
            def loss(outputs, labels):
                if os.path.exists(folder + "/fail") and list(Path(folder).glob("*/*/*/shared.*s")):
                    raise RuntimeError("on purpose")
                return factor * (outputs[:, 0] - labels).square().mean()

            estimator = self.estimator(module, functools.partial(torch.optim.SGD, lr=0.01))
            return estimator.setLoss(loss).setCheckpointDir(checkpoints).fit(data()).module

        first = nn.Sequential(nn.Linear(4, 50), nn.Linear(50, 2)).double()
        Path(folder, "fail").touch()
        with self.assertRaisesRegex(gradring.GradringError, "on purpose"):
            fit(first, 1)
        Path(folder, "fail").unlink()
        whole = fit(first, 1, "")
        for module, factor in ((whole, 1), (first, 2)):
            self.assert_same_weights(fit(module, factor), fit(module, factor, ""))
        redrawn = nn.Sequential(nn.Linear(4, 50), nn.Linear(50, 2)).double()
        self.assert_same_weights(fit(redrawn, 1), whole)
