"""save_checkpoint and load_checkpoint. A run that was never stopped is the oracle."""

import collections
import json
import random
import shutil
import struct
import tempfile
import unittest
from pathlib import Path

import gradring
import numpy as np
import torch
from cluster import HERE, only_if, session
from gradring.torch import has_decommission_notice, load_checkpoint, save_checkpoint
from torch import nn
from torch.testing import assert_close

RESOURCES = HERE.parent.parent / "resources"
EXACT = {"rtol": 0, "atol": 0}


def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Dropout(0.3), nn.Linear(8, 1))


def filled(value, width=2):
    model = nn.Linear(width, 1)
    nn.init.constant_(model.weight, value)
    return model


def wrap(kind, model):
    """The module to call, and its optimizer."""
    if kind in ("average", "adasum"):
        import gradring.horovod as hvd

        hvd.init()
        optimizer = torch.optim.Adam(model.parameters())
        return model, hvd.DistributedOptimizer(optimizer, op=getattr(hvd, kind.title()))
    if not torch.distributed.is_initialized():
        torch.distributed.init_process_group("gradring")
    model = nn.parallel.DistributedDataParallel(model)
    if kind == "zero":
        from torch.distributed.optim import ZeroRedundancyOptimizer

        return model, ZeroRedundancyOptimizer(model.parameters(), torch.optim.Adam)
    return model, torch.optim.Adam(model.parameters())


def train(comm, kind, path, until):
    model = network()
    wrapped, optimizer = wrap(kind, model)
    scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.1, 8, cycle_momentum=False)
    for seed in (torch.manual_seed, np.random.seed, random.seed):
        seed(comm.rank)
    extra = load_checkpoint(path, wrapped, optimizer, scheduler=scheduler)
    steps = range(extra["step"] if extra else 0, until)
    for step in steps:
        optimizer.zero_grad()
        x = torch.randn(6, 4) * np.random.normal() + random.gauss(0, 1)
        wrapped(x).square().mean().backward()
        optimizer.step()
        scheduler.step()
        if has_decommission_notice() or step % 3 == 2:
            save_checkpoint(path, wrapped, optimizer, scheduler=scheduler, step=step + 1)
    return list(steps), dict(model.state_dict())


def every_kind_of_value():
    return {
        "plain": [
            None,
            True,
            2**70,
            -0.5,
            float("inf"),
            "é",
            b"\0\xff",
            (1, [2]),
            {3},
            {(1, 2): 3},
        ],
        "milestones": collections.Counter([3, 3, 5]),
        "size": torch.Size([2, 3]),
        "tensors": {
            "a.b": torch.arange(6, dtype=torch.bfloat16).view(2, 3).t(),
            "a": {"b": torch.tensor(True)},
            "column": torch.arange(4).view(2, 2)[1:, 1],
            "empty": torch.ones(0, 3),
            "complex": torch.tensor([1 + 2j]).conj(),
            "sparse": torch.eye(3).to_sparse(),
            "array": np.arange(6, dtype=np.int16).reshape(2, 3).T,
            "none": np.ones((0, 2)),
            "scalar": np.float32(1.5),
        },
    }


def crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc ^ 0xFFFFFFFF


def checkpoints_in(path):
    return sorted(Path(path).glob("step-*"))


def overwrite(file, content):
    """Without Hadoop's own checksums, which only its local file system has."""
    file.with_name(f".{file.name}.crc").unlink(missing_ok=True)
    file.write_bytes(content)


class Checkpoints(unittest.TestCase):
    def setUp(self):
        self.folder = tempfile.mkdtemp()
        self.addCleanup(shutil.rmtree, self.folder)

    def run_on(self, workers, function):
        """The function gets a TestCase for its assertions, the communicator and the folder."""
        folder = self.folder
        return gradring.run(
            lambda comm, rows: function(unittest.TestCase(), comm, folder),
            session(),
            workers=workers,
        )

    def test_resumes_to_the_same_bits(self):
        kinds = ["ddp", "zero", "average", "adasum"]

        def first(test, comm, folder):
            for kind in kinds:
                train(comm, kind, f"{folder}/{kind}", 5)
            return [train(comm, kind, f"{folder}/whole {kind}", 7)[1] for kind in kinds]

        def second(test, comm, folder):
            return [train(comm, kind, Path(folder, kind), 7) for kind in kinds]

        for whole, resumed in zip(self.run_on(2, first), self.run_on(2, second)):
            for kind, expected, (steps, found) in zip(kinds, whole, resumed):
                with self.subTest(kind):
                    self.assertEqual(steps, [3, 4, 5, 6])
                    assert_close(found, expected, **EXACT)

    def test_opens_version_1_on_another_number_of_workers(self):
        """Two ranks saved it, with the running mean rank + 1 and their rank as the seed."""
        shutil.copytree(RESOURCES / "torch-checkpoint-version-1", self.folder, dirs_exist_ok=True)

        def load(test, comm, folder):
            model = nn.BatchNorm1d(2)
            optimizer = torch.optim.SGD(model.parameters(), lr=1)
            torch.manual_seed(99)
            extra = load_checkpoint(folder, model, optimizer)
            test.assertEqual(model.weight.tolist(), [0.5, 0])
            test.assertEqual(optimizer.state[model.weight]["momentum_buffer"].tolist(), [1, 2])
            test.assertEqual(optimizer.param_groups[0]["lr"], 0.5)
            return model.running_mean[0].item(), torch.initial_seed(), extra

        for workers in (1, 3):
            found = self.run_on(workers, load)
            self.assertEqual([f[:2] for f in found], [(1, 0), (2, 1), (1, 99)][:workers])
            self.assert_has_every_kind(found[-1][2])

    def assert_has_every_kind(self, found):
        expected = every_kind_of_value()
        assert_close(found.pop("tensors"), expected.pop("tensors"), **EXACT)
        self.assertEqual(repr(found), repr(expected))

    def test_holds_every_kind_of_value_as_safetensors(self):
        large = torch.arange(3_000_001, dtype=torch.int32)

        def work(test, comm, folder):
            values = torch.arange(3_000_001, dtype=torch.int32)
            save_checkpoint(folder, filled(3), large=values, **every_kind_of_value())
            return load_checkpoint(folder, filled(0))

        for found in self.run_on(2, work):
            assert_close(found.pop("large"), large)
            self.assert_has_every_kind(found)
        if torch.__version__ >= (2, 6):
            from safetensors.torch import load_file

            tensors = load_file(checkpoints_in(self.folder)[0] / "shared.safetensors")
            self.assertEqual(tensors["model.weight"].tolist(), [[3, 3]])

    def test_keeps_two_and_passes_over_damage(self):
        def work(test, comm, folder):
            def change(action):
                comm.barrier()
                if comm.rank == 0:
                    action(checkpoints_in(folder))
                comm.barrier()

            def flip(file):
                content = bytearray(file.read_bytes())
                content[-20] ^= 1
                overwrite(file, content)

            def loaded():
                model = filled(0)
                test.assertEqual(load_checkpoint(folder, model)["n"], model.weight[0, 0])
                return model.weight[0, 0].item()

            change(lambda _: Path(folder, "step-000000000001-00000000").mkdir())
            test.assertIsNone(load_checkpoint(folder, filled(0)))
            for n in (1, 2, 3):
                save_checkpoint(folder, filled(n), n=n)
            change(lambda found: test.assertEqual(len(found), 2))
            test.assertEqual(loaded(), 3)
            change(lambda found: flip(found[1] / "rank-00001.safetensors"))
            if comm.rank == 0:
                with test.assertWarnsRegex(UserWarning, "rank-00001.safetensors is damaged"):
                    test.assertEqual(loaded(), 2)
            else:
                test.assertEqual(loaded(), 2)
            # The one that was loaded stays, as the damaged one is no fallback.
            save_checkpoint(folder, filled(4), n=4)
            change(lambda found: overwrite(found[2] / "shared.safetensors", b"cut"))
            test.assertEqual(loaded(), 2)
            change(lambda found: (found[0] / "rank-00000.safetensors").unlink())
            with test.assertRaisesRegex(gradring.GradringError, "none is whole.*it is missing"):
                loaded()

        self.run_on(2, work)

    def test_refuses_what_does_not_fit_and_loses_nothing(self):
        shutil.copytree(RESOURCES / "checkpoint-version-1", f"{self.folder}/jvm")
        shutil.copytree(RESOURCES / "torch-checkpoint-version-1", f"{self.folder}/later")
        file = checkpoints_in(f"{self.folder}/later")[0] / "shared.safetensors"
        content = file.read_bytes()[:-8].replace(b'version": "1"', b'version": "2"')
        overwrite(file, content + struct.pack("<q", crc32c(content)))
        torch.save({}, f"{self.folder}/model.pt")

        def work(test, comm, folder):
            path, model = f"{folder}/run", filled(1)
            sgd, adam = (
                kind(model.parameters(), 1) for kind in (torch.optim.SGD, torch.optim.Adam)
            )
            save_checkpoint(path, model, sgd, n=1)
            nn.init.zeros_(model.weight)
            if comm.rank == 0:
                shutil.copytree(path, f"{folder}/copy")
            failed = gradring.GradringError
            for kind, message, call in [
                (
                    ValueError,
                    r"weight is \[1, 2\] there but \[1, 3\]",
                    lambda: load_checkpoint(path, filled(0, 3)),
                ),
                (
                    ValueError,
                    "0.weight is missing there",
                    lambda: save_checkpoint(f"{folder}/copy", network()),
                ),
                (
                    ValueError,
                    "is SGD .* there but Adam",
                    lambda: load_checkpoint(path, model, adam),
                ),
                (ValueError, "without scaler", lambda: load_checkpoint(path, model, scaler=sgd)),
                (ValueError, "same folder", lambda: save_checkpoint(f"{path}{comm.rank}", model)),
                (
                    TypeError,
                    "extra.hooks.0 is a function",
                    lambda: save_checkpoint(path, model, hooks=[json.dumps]),
                ),
                (TypeError, "module itself", lambda: save_checkpoint(path, model.state_dict())),
                (
                    TypeError,
                    "int has no load_state_dict",
                    lambda: load_checkpoint(path, model, n=0),
                ),
                (failed, "must be absolute", lambda: save_checkpoint("run", model)),
                (
                    failed,
                    "No FileSystem for scheme",
                    lambda: load_checkpoint("nothing:///run", model),
                ),
                (failed, "model.pt", lambda: load_checkpoint(f"{folder}/model.pt", model)),
                (
                    failed,
                    "not written by save_checkpoint",
                    lambda: save_checkpoint(f"{folder}/jvm", model),
                ),
                (failed, "format version 2", lambda: load_checkpoint(f"{folder}/later", model)),
                # This fails when the ranks' own files are written already.
                (
                    failed,
                    "past the limit",
                    lambda: save_checkpoint(path, model, **{"n" * 9_000_000: model.bias}),
                ),
            ]:
                with test.assertRaisesRegex(kind, message):
                    call()
            test.assertEqual(len(checkpoints_in(path)), 1)
            test.assertEqual(model.weight.tolist(), [[0, 0]])
            test.assertEqual(load_checkpoint(path, model, sgd), {"n": 1})

        self.run_on(2, work)

    @only_if(torch.__version__ >= (2, 6))  # FSDP2 came with it.
    def test_refuses_a_sharded_model(self):
        def work(test, comm, folder):
            from torch.distributed.fsdp import fully_shard

            torch.distributed.init_process_group("gradring")
            with test.assertRaisesRegex(TypeError, "Use torch.distributed.checkpoint"):
                save_checkpoint(folder, fully_shard(filled(1)))

        self.run_on(2, work)

    def test_a_run_deletes_only_what_it_has_saved_or_loaded_from(self):
        def save(values, loads):
            def work(test, comm, folder):
                if loads:
                    load_checkpoint(folder, filled(0))
                for value in values:
                    save_checkpoint(folder, filled(value))

            self.run_on(2, work)
            return [int(path.name.split("-")[1]) for path in checkpoints_in(self.folder)]

        self.assertEqual(save([1, 2, 3], loads=False), [2, 3])
        self.assertEqual(save([4, 5, 6], loads=False), [2, 3, 5, 6])
        self.assertEqual(save([7, 8], loads=True), [2, 3, 7, 8])

    def test_other_rows_are_refused_unless_they_are_left_out(self):
        folder = self.folder

        def work(comm, rows):
            model = filled(0)
            if load_checkpoint(folder, model, None, rows) is None:
                save_checkpoint(folder, filled(1), None, rows)

        def on_purpose(comm, rows):
            model = filled(0)
            load_checkpoint(folder, model)
            return model.weight[0, 0].item(), rows.epoch

        data, negated = (session().range(8).selectExpr("id", f"{y} y") for y in ("id", "-id"))
        gradring.run(work, data, workers=2)
        gradring.run(work, data, workers=1)
        with self.assertRaisesRegex(gradring.GradringError, "other rows.*leave rows out"):
            gradring.run(work, negated, workers=2)
        self.assertEqual(gradring.run(on_purpose, negated, workers=1), [(1, 0)])
