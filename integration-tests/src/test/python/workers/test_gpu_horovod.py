"""gradring.horovod and checkpoints with CUDA tensors, against plain loops on the CPU."""

import tempfile
import unittest

import gradring.horovod as hvd
import horovod_reference as reference
import horovod_script as script
import torch
from gpu_cluster import RANKS, session
from gradring.torch import load_checkpoint, save_checkpoint
from test_horovod import batch_norm_is_that_of_all_rows
from torch.testing import assert_close


def run(function):
    def work():
        hvd.init()
        torch.cuda.set_device(hvd.local_rank())
        return function()

    session()
    return hvd.run(work, num_proc=RANKS)


class GpuTest(unittest.TestCase):
    def test_collectives(self):
        def work():
            found = script.collectives(hvd, "cuda")
            assert found["Sum"].is_cuda
            assert_close(found, reference.collectives(hvd.rank(), RANKS), check_device=False)
            batch_norm_is_that_of_all_rows(unittest.TestCase(), "cuda")

        run(work)

    def test_training(self):
        trainings = script.TRAININGS.items()
        results = run(lambda: {name: script.train(hvd, "cuda", **how) for name, how in trainings})
        for name, how in trainings:
            with self.subTest(name):
                expected = [reference.train(RANKS, **how)] * RANKS
                assert_close([result[name] for result in results], expected, rtol=0, atol=5e-4)

    def test_a_checkpoint_has_the_gpus_random_state(self):
        def work(folder):
            saved, loaded = (script.new_model(seed).cuda() for seed in (1, 2))
            torch.cuda.manual_seed(hvd.rank())
            save_checkpoint(folder, saved)
            expected = torch.rand(4, device="cuda")
            load_checkpoint(folder, loaded)
            assert_close(torch.rand(4, device="cuda"), expected)
            assert_close(loaded.state_dict(), saved.state_dict())

        with tempfile.TemporaryDirectory() as folder:
            run(lambda: work(folder))
