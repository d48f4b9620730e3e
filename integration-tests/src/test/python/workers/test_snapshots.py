"""Recovery with no folder, after a rank's process is killed. An undisturbed run is the oracle."""

import contextlib
import io
import os
import signal
import tempfile
import time
import unittest
from pathlib import Path

import gradring
import torch
from cluster import eventually, session
from gradring.torch import TorchEstimator, load_checkpoint, loader, save_checkpoint
from test_torch_checkpoints import network, wrap
from torch import nn
from torch.testing import assert_close


def is_first(marker):
    try:
        Path(marker).touch(exist_ok=False)
        return True
    except FileExistsError:
        return False


def table():
    return (
        session()
        .range(0, 64, 1, 2)
        .selectExpr(
            "transform(sequence(1, 4), i -> float(sin(id * i))) features", "float(id % 3) label"
        )
    )


def train(comm, rows, kind, kill):
    model = network()
    wrapped, optimizer = wrap(kind, model)
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 3, 0.5)
    torch.manual_seed(comm.rank)
    extra = load_checkpoint(None, wrapped, optimizer, rows, scheduler=scheduler)
    first = step = extra["step"] if extra else 0
    batches = loader(rows, global_batch_size=16, shuffle=True)
    for _ in range(rows.epoch, 3):
        for batch in batches:
            optimizer.zero_grad()
            nn.functional.mse_loss(wrapped(batch["features"])[:, 0], batch["label"]).backward()
            optimizer.step()
            scheduler.step()
            step += 1
            save_checkpoint(None, wrapped, optimizer, rows, scheduler=scheduler, step=step)
            if kill and step == 7 and comm.rank == 0 and is_first(kill):
                os.kill(os.getpid(), signal.SIGKILL)
    return first, dict(model.state_dict())


class Slow(nn.Linear):
    """Its steps outlast the time between two snapshots. It counts them in a file."""

    def __init__(self, folder, kill_at):
        torch.manual_seed(0)
        super().__init__(4, 1)
        self.folder, self.kill_at = folder, kill_at

    def forward(self, x):
        if self.training and self.kill_at and os.environ["RANK"] == "1":
            time.sleep(0.2)
            with open(self.folder + "/steps", "a") as steps:
                steps.write(".")
                steps.flush()
                if steps.tell() == self.kill_at:
                    os.kill(os.getpid(), signal.SIGTERM)
        return super().forward(x)


def held_memory_files():
    pid = session()._jvm.ProcessHandle.current().pid()
    return Path(f"/proc/{pid}/maps").read_text().count("memfd:")


class SnapshotsTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = folder.name

    def test_a_loop_goes_on_to_the_same_bits_with_each_ranks_dropout_and_statistics(self):
        def run(kind, kill):
            return gradring.run(
                lambda comm, rows: train(comm, rows, kind, kill), table(), workers=2
            )

        for kind in "ddp", "zero":
            for (_, expected), (first, found) in zip(
                run(kind, None), run(kind, f"{self.folder}/{kind}")
            ):
                self.assertIn(first, range(1, 8))
                assert_close(found, expected, rtol=0, atol=0)

    def test_the_estimator_goes_on_from_a_snapshot_that_is_later_than_its_checkpoint(self):
        def fit(kill_at):
            return TorchEstimator(
                module=Slow(self.folder, kill_at),
                loss=nn.MSELoss(),
                optimizer=torch.optim.Adam,
                scheduler=lambda optimizer, steps: torch.optim.lr_scheduler.StepLR(optimizer, 2),
                epochs=3,
                batchSize=16,
                numWorkers=2,
                checkpointDir=self.folder + "/checkpoints",
                checkpointInterval=100,
            ).fit(table())

        whole, resumed = fit(0), fit(11)
        assert_close(resumed.module.state_dict(), whole.module.state_dict(), rtol=0, atol=0)
        self.assertEqual(resumed.history, whole.history)
        self.assertIn(Path(self.folder, "steps").stat().st_size, range(13, 11 + 12))

    def test_the_estimator_fits_a_module_whose_state_no_snapshot_can_hold(self):
        class Odd(Slow):
            def get_extra_state(self):
                return range(3)

            def set_extra_state(self, state):
                pass

        estimator = TorchEstimator(
            module=Odd(self.folder, 99), loss=nn.MSELoss(), optimizer=torch.optim.Adam
        )
        with contextlib.redirect_stderr(io.StringIO()) as printed:
            model = estimator.setParams(epochs=2, batchSize=16, numWorkers=2).fit(table())
        self.assertEqual(len(model.history), 2)
        self.assertRegex(printed.getvalue(), "keeps no snapshots.*_extra_state is a range")

    def test_snapshots_end_with_their_run_and_a_second_model_is_refused(self):
        def work(comm, rows):
            assert load_checkpoint(None, network()) is None
            save_checkpoint(None, network(), n=1)
            assert load_checkpoint(None, network()) == {"n": 1}
            save_checkpoint(None, network())

        before = held_memory_files()
        for _ in range(2):
            with self.assertRaisesRegex(gradring.GradringError, "second model.*as extras"):
                gradring.run(work, session(), workers=2)
        gradring.run(lambda comm, rows: save_checkpoint(None, network()), session(), workers=2)
        eventually(lambda: held_memory_files() <= before)

    def test_a_rank_that_is_always_killed_uses_up_the_retries(self):
        with self.assertRaisesRegex(
            gradring.GradringError, "signal 9.*attempt 2; spark.gradring.retries"
        ) as raised:
            gradring.run(
                lambda comm, rows: (
                    os.kill(os.getpid(), signal.SIGKILL) if comm.rank else comm.barrier()
                ),
                session(),
                workers=2,
                conf={"spark.gradring.retries": 1},
            )
        self.assertEqual(raised.exception.rank, 1)
