"""A rank's device, its batches and its result, on GPUs."""

import os
import unittest

import gradring
import gradring.torch
import torch
from gpu_cluster import RANKS, gpus, session, without_waits
from torch.testing import assert_close


class GpuRunTest(unittest.TestCase):
    def test_batches_reach_the_ranks_gpu_with_no_wait(self):
        def work(comm, rows):
            device = gradring.torch.device()
            total = torch.zeros((), dtype=torch.int64, device=device)
            with without_waits():
                for batch in gradring.torch.batches(rows, 7):
                    assert batch["id"].device == device and batch["text"].dtype == object
                    total += batch["id"].sum()
            return str(device), os.environ["CUDA_VISIBLE_DEVICES"], total.item()

        data = session().range(100).selectExpr("id", "string(id) text")
        devices, uuids, totals = zip(*gradring.run(work, data, workers=RANKS))
        self.assertEqual((set(devices), set(uuids), sum(totals)), ({"cuda:0"}, set(gpus()), 4950))

    def test_a_result_arrives_on_the_cpu(self):
        def make(device):
            torch.manual_seed(0)
            layer = torch.nn.Linear(2, 3).to(device)
            numbers = torch.arange(6, device=device)
            return layer, [layer.state_dict(), numbers[1::2], numbers.bfloat16().to_sparse()]

        ((layer, tensors),) = gradring.run(lambda *_: make("cuda"), session(), workers=1)
        expected_layer, expected = make("cpu")
        assert_close(tensors, expected)
        assert_close(layer.weight, expected_layer.weight)
        self.assertIsInstance(layer.weight, torch.nn.Parameter)
