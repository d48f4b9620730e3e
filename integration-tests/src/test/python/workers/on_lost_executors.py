"""Training with no folder, on executors that are killed and frozen.

An undisturbed run is the oracle. GRADRING_FAULTS sets how many seeded faults there are, and
GRADRING_FIRST_FAULT their first seed.
"""

import collections
import os
import random
import signal
import subprocess
import tempfile
import time
import unittest
from pathlib import Path
from typing import NamedTuple

import gradring
import torch
from cluster import builder, session
from gradring.torch import TorchEstimator, load_checkpoint, loader, save_checkpoint
from gradring.torch._checkpoints.snapshots import Snapshots
from test_snapshots import is_first
from test_torch_resume import executor
from torch import nn
from torch.testing import assert_close

FAULTS = int(os.environ.get("GRADRING_FAULTS", "4"))
FIRST = int(os.environ.get("GRADRING_FIRST_FAULT", "1"))
ROWS, BATCH, EPOCHS = 240, 24, 3
TIMEOUT = 20


class Fault(NamedTuple):
    # A fault in the recovery follows a kill in a step.
    place: str
    count: int
    rank: int
    victim: str
    # None kills, and a number freezes for so many seconds.
    seconds: object

    def strike(self, folder, place, count):
        # An attempt may have fewer workers than the fault was drawn for.
        rank = self.rank % int(os.environ["WORLD_SIZE"])
        if (place, count, str(rank)) != (self.place, self.count, os.environ["RANK"]):
            return
        if not is_first(f"{folder}/{place}"):
            return
        pid = executor() if self.victim == "executor" else os.getpid()
        if self.seconds is None:
            os.kill(pid, signal.SIGKILL)
            time.sleep(600)
        thaw = f"sleep {self.seconds}; kill -CONT {pid}"
        subprocess.Popen(["sh", "-c", thaw], start_new_session=True, stderr=subprocess.DEVNULL)
        os.kill(pid, signal.SIGSTOP)


def draw(seed):
    dice = random.Random(seed)
    place = ("step", "snapshot", "recovery")[seed % 3]
    count = {"step": dice.randint(1, 28), "snapshot": dice.randint(1, 2), "recovery": 2}[place]
    seconds = dice.choice([None] * 7 + [1, 2, TIMEOUT + 3])
    fault = Fault(
        place, count, dice.choice([0, 0, 1, 2]), dice.choice(["rank", "executor"]), seconds
    )
    before = Fault("step", dice.randint(3, 28), dice.randrange(3), "rank", None)
    return [before, fault] if place == "recovery" else [fault]


def table():
    rows = session().range(0, ROWS, 1, 3)
    return rows.selectExpr("array(double(id), sin(id)) features", "cos(id) label")


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.layers = nn.Sequential(nn.Linear(2, 8), nn.Tanh(), nn.Linear(8, 1)).double()

    def forward(self, x):
        return self.layers(x / torch.tensor([ROWS, 1]))


def train(comm, rows, folder, faults):
    def strike(place, count):
        for fault in faults:
            fault.strike(folder, place, count)

    write, ask, written = Snapshots._write, comm.synchronize, collections.Counter()

    def write_or_strike(self, tensors, shared):
        write(self, tensors, shared=shared)
        written[shared] += 1
        if not shared:
            strike("snapshot", written[False])

    Snapshots._write = write_or_strike
    model = Network()
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    if Path(folder, "step").exists():
        # Each request of the recovery begins with this call. The second one moves the snapshot.
        calls = iter(range(1, 100))
        comm.synchronize = lambda: (strike("recovery", next(calls)), ask())
    extra = load_checkpoint(None, model, optimizer, rows)
    comm.synchronize = ask
    log = extra["log"] if extra else []
    batches = loader(rows, global_batch_size=BATCH, shuffle=True)
    for _ in range(rows.epoch, EPOCHS):
        for batch in batches:
            optimizer.zero_grad()
            ((model(batch["features"])[:, 0] - batch["label"]).square().sum() / BATCH).backward()
            strike("step", len(log))
            for parameter in model.parameters():
                comm.all_reduce(parameter.grad)
            optimizer.step()
            log.append(sorted(sum(comm.all_gather_object(batch["features"][:, 0].tolist()), [])))
            save_checkpoint(None, model, optimizer, rows, log=log)
    return log, dict(model.state_dict())


class Doomed(Network):
    """Logs the time, the workers and the rows of each step, and kills rank 0's executor in one."""

    def __init__(self, folder, kill_at):
        super().__init__()
        self.folder, self.kill_at, self.steps = folder, kill_at, 0

    def forward(self, x):
        if self.training and self.kill_at:
            time.sleep(0.1)
            self.steps += 1
            Fault("step", self.kill_at, 0, "executor", None).strike(self.folder, "step", self.steps)
            with open(f"{self.folder}/log", "a") as log:
                log.write(f"{os.environ['WORLD_SIZE']} {len(x)}\n")
        return super().forward(x)


def await_three_executors():
    gradring.run(lambda comm, rows: None, session(), workers=3)


class LostExecutorsTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        # One of its workers may fail many times.
        builder("local-cluster[3,1,1024]").config(
            "spark.deploy.maxExecutorRetries", -1
        ).getOrCreate()

    @classmethod
    def tearDownClass(cls):
        session().stop()

    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = folder.name

    def test_seeded_faults_give_no_hang_and_no_other_weights(self):
        def run(faults):
            await_three_executors()
            folder = tempfile.mkdtemp(dir=self.folder)
            conf = {"spark.gradring.timeout": f"{TIMEOUT}s"}
            try:
                return gradring.run(
                    lambda comm, rows: train(comm, rows, folder, faults),
                    table(),
                    workers=(2, 3),
                    conf=conf,
                )
            finally:
                struck.append({path.name for path in Path(folder).iterdir()})

        struck = []
        (steps, weights), *_ = run([])
        self.assertEqual(sorted(sum(steps, [])), sorted([*range(ROWS)] * EPOCHS))
        for seed in range(FIRST, FIRST + FAULTS):
            faults = draw(seed)
            with self.subTest(seed=seed, faults=faults):
                try:
                    results = run(faults)
                except gradring.GradringError as error:
                    self.assertGreater(faults[-1].seconds or 0, TIMEOUT, error)
                    self.assertIn("spark.gradring.timeout", str(error))
                    results = []
                self.assertEqual(struck[-1], {fault.place for fault in faults})
                for its_steps, its_weights in results:
                    self.assertEqual(its_steps, steps)
                    assert_close(its_weights, weights, rtol=1e-9, atol=1e-12)

    def test_three_workers_go_on_as_two_with_the_same_batch(self):
        def fit(kill_at):
            module = Doomed(self.folder, kill_at)
            estimator = TorchEstimator(module=module, loss=nn.MSELoss(), optimizer=torch.optim.Adam)
            return estimator.setParams(epochs=EPOCHS, batchSize=BATCH).fit(table())

        await_three_executors()
        whole = fit(0)
        # The cluster then replaces none.
        context = session()._jsc.sc()
        nothing = session()._jvm.PythonUtils.toScalaMap({})
        context.requestTotalExecutors(2, 0, nothing)
        self.addCleanup(context.requestTotalExecutors, 3, 0, nothing)
        resumed = fit(25)
        assert_close(resumed.module.state_dict(), whole.module.state_dict(), rtol=1e-9, atol=1e-12)
        assert_close(resumed.history, whole.history, rtol=1e-9, atol=0)
        log = collections.Counter(Path(self.folder, "log").read_text().splitlines())
        self.assertEqual(set(log), {"3 8", "2 12"})
        self.assertIn(log["2 12"] // 2, range(6, 30), "30 steps would be the whole fit again")
