"""TorchEstimator and its scoring on GPUs. The oracle is a plain PyTorch loop on the CPU."""

import functools
import os

import cluster
import gradring
import test_estimator as on_cpus
import test_estimator_inputs
import torch
from gpu_cluster import IS_REAL, RANKS, gpus, session
from gradring.torch import TorchEstimator, TorchModel
from pyspark import TaskContext
from test_estimator import ROWS, Branching, W, X, Y, data, plain_step, steps_of
from torch import nn
from torch.utils.checkpoint import checkpoint

SGD = functools.partial(torch.optim.SGD, lr=0.05, momentum=0.9)
# The last step has rows for every rank, so that each sees where an epoch ends.
BATCH = 13


def setUpModule():
    session()


class Wide(nn.Module):
    """Its last two layers fill the first bucket of gradients."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.first, self.wide, self.last = nn.Linear(4, 400), nn.Linear(400, 400), nn.Linear(400, 3)
        self.double()

    def forward(self, x):
        return self.last(self.middle(self.first(x).tanh()))

    def middle(self, hidden):
        return self.wide(hidden).tanh()


class Watchful(Wide):
    """On a GPU it makes any wait an error, from an epoch's second step to its last."""

    def __init__(self, epoch_steps):
        super().__init__()
        self.epoch_steps, self.steps = epoch_steps, 0
        self.register_buffer("watched", torch.zeros(()))
        self.register_buffer("overlapped", torch.zeros(()))

    def middle(self, hidden):
        if self.training and hidden.is_cuda:
            is_steady = 0 < self.steps % self.epoch_steps < self.epoch_steps - 1
            torch.cuda.set_sync_debug_mode("error" if is_steady else "default")
            self.steps += 1
            self.watched += is_steady
            if not IS_REAL:
                hidden.register_hook(functools.partial(self.note_overlap, reductions()))
        return super().middle(hidden)

    def note_overlap(self, before, _):
        """The first layer's gradient comes only after this."""
        self.overlapped += reductions() > before


def reductions():
    from stand_in_gpu import nccl

    return nccl.calls["allreduce"]


class Repeating(Wide):
    """One backward pass adds to the wide layer's gradient twice."""

    def middle(self, hidden):
        for _ in range(2):
            hidden = checkpoint(super().middle, hidden, use_reentrant=True)
        return hidden


class GpuTrainingTest(on_cpus.TrainingTest):
    workers = RANKS

    def fit_as_one_process(self, make, weights=None, **params):
        columns = ["features", "label", *(["w"] if "weightCol" in params else [])]
        expected = make()
        optimizer = SGD(expected.parameters())
        weights = torch.ones_like(W) if weights is None else weights

        def loss_of(ids):
            losses = nn.functional.cross_entropy(expected(X[ids]), Y[ids], reduction="none")
            return (losses * weights[ids]).sum() / weights[ids].sum()

        for ids in steps_of(data().select(columns), BATCH, 2):
            plain_step(optimizer, loss_of, ids)
        estimator = TorchEstimator(module=make(), loss=nn.CrossEntropyLoss(), optimizer=SGD)
        module = estimator.setParams(epochs=2, batchSize=BATCH, **params).fit(data()).module
        torch.testing.assert_close(
            list(module.parameters()), list(expected.parameters()), rtol=1e-9, atol=1e-9
        )
        return module

    def test_a_steady_step_waits_for_nothing_and_reduces_during_the_backward_pass(self):
        # A snapshot waits, and would come in any step that ends a second.
        session().conf.set("spark.gradring.retries", 0)
        self.addCleanup(session().conf.unset, "spark.gradring.retries")
        steps = -(-ROWS // BATCH)
        by_class = [3.0, 1.0, 0.5]
        weighted = {"weightCol": "w", "classWeights": by_class}
        for weights, params in [(None, {}), (W * torch.tensor(by_class)[Y], weighted)]:
            with self.subTest(params):
                module = self.fit_as_one_process(lambda: Watchful(steps), weights, **params)
                self.assertEqual(module.watched, 2 * (steps - 2))
                self.assertEqual(module.overlapped, 0 if IS_REAL else 2 * steps)

    def test_a_gradient_that_grows_after_its_bucket_has_gone_is_whole(self):
        self.fit_as_one_process(Repeating)

    def test_a_label_that_is_no_class_is_named(self):
        estimator = TorchEstimator(module=Branching(2), loss=nn.CrossEntropyLoss(), optimizer=SGD)
        with self.assertRaisesRegex(gradring.GradringError, "0 to 1, and labelCol holds 2"):
            estimator.fit(data())


class GpuInputsTest(test_estimator_inputs.EstimatorCase):
    def test_keywords_clipping_and_sparse_gradients_give_a_plain_loops_weights(self):
        cases = test_estimator_inputs
        expected = cases.plain_fit(
            cases.Columns(), cases.SGD, cases.COLUMNS, cases.as_doubles, None, 0.5
        )
        found = cases.fit(
            cases.Columns(sparse=True), cases.SGD, cases.COLUMNS, maxGradNorm=0.5, numWorkers=RANKS
        )
        self.assert_same_weights(found.module, expected)
        self.assertEqual(found.transform(cases.table()).where("prediction >= 0").count(), 50)


class Witness(nn.Module):
    """Gives each row its own number, and says where and how it was scored."""

    def forward(self, x):
        uploaded = 0
        if x.is_cuda and not IS_REAL:
            import stand_in_gpu

            kind, shape = stand_in_gpu.uploads[0]
            uploaded = shape[0] if kind == "pinned" else 0
        assigned = TaskContext.get() and TaskContext.get().resources().get("gpu")
        is_own = not assigned or os.environ.get("CUDA_VISIBLE_DEVICES") == assigned.addresses[0]
        facts = [x.get_device() if is_own else -2, os.getpid(), len(x), uploaded]
        return torch.cat([x.double(), x.double().new_tensor(facts).expand(len(x), -1)], 1)


def witness(spark, partitions, module=None):
    """For each of 2,000 rows: its number, the device, the process, and the rows beside it in its
    batch and in its upload."""
    fitted = {"inputShape": [1], "inputType": "float", "outputs": 5, "output": "values"}
    rows = spark.range(0, 2000, 1, partitions).selectExpr("float(id) features")
    scored = TorchModel(module or Witness(), fitted).setBatchSize(100).transform(rows).collect()
    return zip(*(map(int, row.prediction) for row in scored))


class GpuScoringTest(on_cpus.EstimatorCase):
    def test_a_task_scores_on_its_gpu_and_then_leaves_it(self):
        self.assertTrue(all(uuid.startswith(("GPU-", "MIG-")) for uuid in gpus()))
        numbers, devices, pids, batches, uploads = witness(session(), RANKS)
        self.assertEqual(numbers, tuple(range(2000)))
        self.assertEqual((set(devices), set(batches)), ({0}, {100}))
        self.assertEqual(set(uploads), {0 if IS_REAL else 1000})
        self.assertEqual([pid for pid in set(pids) if cluster.is_running(pid)], [])
