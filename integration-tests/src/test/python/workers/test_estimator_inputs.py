"""TorchEstimator on several columns, text and sparse embeddings. A plain loop is the oracle."""

import copy
import functools
import io
import zlib

import gradring
import numpy as np
import torch
from cluster import session
from gradring.torch import TorchEstimator, TorchModel, loader
from pyspark.ml.functions import array_to_vector
from pyspark.sql import functions
from test_estimator import EstimatorCase
from torch import nn
from torch.testing import assert_close

BIG = 2**40 + 1


def table():
    return (
        session()
        .range(0, 50, 1, 2)
        .selectExpr(
            "id",
            f"id % 7 + {BIG} label_of_user",
            "float(sin(id)) price",
            "id % 2 = 0 flag",
            "array(array(id, 1d), array(cos(id), 0d)) grid",
            "array(sin(id), 1d) pair",
            "if(id = 3, null, concat_ws(' ', array_repeat(string(id % 5), int(id % 4) + 1))) text",
            "sequence(0, id % 3) tokens",
            "binary(string(id % 10)) image",
            "id % 3 label",
        )
        .withColumn("pair", array_to_vector("pair"))
    )


class Columns(nn.Module):
    def __init__(self, sparse=False):
        super().__init__()
        torch.manual_seed(0)
        self.users, self.rest = nn.Embedding(100, 3, sparse=sparse), nn.Linear(8, 3)
        self.double()

    def forward(self, label_of_user, price, flag, grid, pair):
        kinds = label_of_user.dtype, price.dtype, flag.dtype
        assert kinds == (torch.int64, torch.float64, torch.bool), kinds
        rest = torch.cat([price[:, None], flag[:, None], grid.flatten(1).tanh(), pair], 1)
        return self.users(label_of_user - BIG) + self.rest(rest)


COLUMNS = ["label_of_user", "price", "flag", "grid", "pair"]


class Words(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.words = nn.EmbeddingBag(300, 3, sparse=True).double()

    def forward(self, ids, offsets):
        return self.words(ids, offsets)


def to_words(batch):
    rows = [
        [zlib.crc32(word.encode()) % 200 for word in (text or "").split()]
        + [200 + token for token in tokens]
        + list(io.BytesIO(image).read())
        for text, tokens, image in zip(batch["text"], batch["tokens"], batch["image"])
    ]
    return {
        "ids": np.concatenate(rows),
        "offsets": torch.tensor([0, *map(len, rows[:-1])]).cumsum(0),
    }


def as_doubles(batch):
    tensors = {name: torch.from_numpy(batch[name]) for name in COLUMNS}
    return {**tensors, "price": tensors["price"].double()}


def batches_of(columns, size, epochs, shuffle=True):
    def work(comm, rows):
        steps = loader(
            rows, global_batch_size=size, shuffle=shuffle, collate_fn=lambda b: Opaque(b)
        )
        return [step.batch for _ in range(epochs) for step in steps]

    return gradring.run(work, table().select(*columns, "label").coalesce(1), workers=1)[0]


class Opaque:
    def __init__(self, batch):
        self.batch = batch


def plain_fit(module, make_optimizer, columns, collate, scheduler=None, max_norm=None):
    module = copy.deepcopy(module)
    optimizer = make_optimizer(module.parameters())
    steps = batches_of(columns, 8, 2)
    schedule = scheduler and scheduler(optimizer, len(steps))
    for batch in steps:
        optimizer.zero_grad()
        keywords = {name: torch.as_tensor(value) for name, value in collate(batch).items()}
        nn.functional.cross_entropy(module(**keywords), torch.from_numpy(batch["label"])).backward()
        if max_norm:
            nn.utils.clip_grad_norm_(module.parameters(), max_norm)
        optimizer.step()
        if schedule:
            schedule.step()
    return module


def fit(module, optimizer, columns, data=None, **params):
    defaults = {"loss": nn.CrossEntropyLoss(), "epochs": 2, "batchSize": 8, "numWorkers": 3}
    estimator = TorchEstimator(module=module, optimizer=optimizer, featuresCols=columns)
    return estimator.setParams(**{**defaults, **params}).fit(data or table())


SGD = functools.partial(torch.optim.SGD, lr=0.3)


class InputsTest(EstimatorCase):
    def assert_scores(self, model, expected, columns, collate):
        (batch,) = batches_of(columns, 50, 1, shuffle=False)
        keywords = {name: torch.as_tensor(value) for name, value in collate(batch).items()}
        rows = model.transform(table()).orderBy("id").select("rawPrediction").collect()
        assert_close(torch.tensor(np.array(rows)[:, 0]), expected(**keywords).detach())

    def test_columns_a_schedule_and_clipping_give_a_plain_loops_weights_on_any_workers(self):
        def scheduler(optimizer, steps):
            return torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 1 - step / steps)

        expected = plain_fit(Columns(), SGD, COLUMNS, as_doubles, scheduler, 0.5)
        for workers, sparse in (1, False), (2, True), (3, False):
            data = table().orderBy("label").repartition(workers + 1)
            model = fit(
                Columns(sparse),
                SGD,
                COLUMNS,
                data,
                scheduler=scheduler,
                maxGradNorm=0.5,
                numWorkers=workers,
            )
            self.assert_same_weights(model.module, expected)
        self.assert_scores(model, expected, COLUMNS, as_doubles)
        renamed = table().withColumnRenamed("price", "cost")
        model.setFeaturesCols([name.replace("price", "cost") for name in COLUMNS])
        self.assertEqual(model.transform(renamed).where("prediction >= 0").count(), 50)
        for name, value, cause in [
            ("label_of_user", f"nullif(label_of_user, {BIG})", "'label_of_user' is null"),
            ("grid", "array(array(1d))", "array of 1 in 'grid'"),
        ]:
            bad = renamed.withColumn(name, functions.expr(value))
            with self.assertRaisesRegex(Exception, cause):
                model.transform(bad).collect()

    def test_text_ragged_arrays_and_bytes_go_through_collate_in_the_fit_and_the_saved_model(self):
        columns = ["text", "tokens", "image"]
        # It refuses a dense gradient.
        adam = functools.partial(torch.optim.SparseAdam, lr=0.1)
        expected = plain_fit(Words(), lambda parameters: adam(list(parameters)), columns, to_words)
        fit(Words(), lambda parameters: adam(list(parameters)), columns, collate=to_words).save(
            self.folder + "/model"
        )
        model = TorchModel.load(self.folder + "/model")
        self.assert_same_weights(model.module, expected)
        self.assert_scores(model, expected, columns, to_words)
        alone = TorchModel.read().module(Words()).load(self.folder + "/model")
        self.assertRaisesRegex(ValueError, "setCollate", alone.transform, table())
        self.assert_scores(alone.setCollate(to_words), expected, columns, to_words)

    def test_an_optimizer_that_takes_no_sparse_gradients_gets_dense_ones(self):
        expected = plain_fit(Columns(), torch.optim.AdamW, COLUMNS, as_doubles)
        self.assert_same_weights(
            fit(Columns(sparse=True), torch.optim.AdamW, COLUMNS).module, expected
        )

    def test_bfloat16_computes_in_it_and_keeps_float32_weights(self):
        class Checked(nn.Linear):
            def forward(self, pair):
                outputs = super().forward(pair)
                assert outputs.dtype == torch.bfloat16
                return outputs

        mixed, plain = Checked(2, 3), nn.Linear(2, 3)
        plain.load_state_dict(mixed.state_dict())
        found = fit(mixed, SGD, [], featuresCol="pair", precision="bfloat16").module
        self.assert_same_weights(found, fit(plain, SGD, [], featuresCol="pair").module, 0.02)

    def test_bad_input_is_refused_with_its_cause(self):
        def plateau(optimizer, steps):
            return torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer)

        for error, message, columns, params in [
            (TypeError, "'text': it holds string.*collate", ["text"], {}),
            (ValueError, "keyword twice", ["price", "price"], {}),
            (ValueError, "precision to 'half'", COLUMNS, {"precision": "half"}),
            (ValueError, "collate is 3", COLUMNS, {"collate": 3}),
            (gradring.GradringError, "tokens have unequal lengths.*collate", ["tokens"], {}),
            (gradring.GradringError, "collate returns a list", ["text"], {"collate": list}),
            (gradring.GradringError, "ReduceLROnPlateau", COLUMNS, {"scheduler": plateau}),
        ]:
            with self.subTest(message), self.assertRaisesRegex(error, message):
                fit(Columns(), SGD, columns, numWorkers=1, **params)
