"""CUDA tensors through the backend, against the same calls on the CPU."""

import os
import time
import unittest

import gradring
import gradring.torch
import torch
import torch.distributed as dist
from gpu_cluster import RANKS, pose_as_a_host, session
from process_groups import under
from test_torch_backend import calls_that_nccl_has
from test_torch_training import batches, network, on_all_rows, sgd, train
from torch.nn.parallel import DistributedDataParallel
from torch.testing import assert_close


class GpuTest(unittest.TestCase):
    def test_calls(self):
        def work(comm, _):
            pose_as_a_host()
            assert torch.cuda.device_count() == 1
            expected = under("gloo", calls_that_nccl_has, "cpu")
            for backend in ("gradring", "nccl", "gradring"):
                seen = under(backend, calls_that_nccl_has, "cuda")
                assert_close(seen, expected, check_device=False)

        gradring.run(work, session(), workers=RANKS)

    def test_ddp(self):
        def work(comm, _):
            pose_as_a_host()
            dist.init_process_group("gradring")
            model = DistributedDataParallel(network().cuda(), bucket_cap_mb=0.001)
            train(model, sgd(model), [x.cuda() for x in batches(comm.rank, 5)])
            return model.module.cpu().state_dict()

        for weights in gradring.run(work, session(), workers=RANKS):
            assert_close(weights, on_all_rows(RANKS, 5), rtol=1e-4, atol=1e-5)

    def test_a_failure_ends_a_peer_that_waits_in_nccl(self):
        def work(comm, _):
            pose_as_a_host()
            dist.init_process_group("gradring")
            total = torch.ones(1, device="cuda")
            dist.all_reduce(total)
            assert total.item() == RANKS
            if comm.rank == 1:
                time.sleep(1)
                raise KeyError("the cause")
            dist.all_reduce(total)
            total.item()

        with self.assertRaisesRegex(gradring.GradringError, "KeyError: 'the cause'"):
            gradring.run(work, session(), workers=RANKS)

    def test_torch_distributor(self):
        def program():
            pose_as_a_host()
            dist.init_process_group("nccl")
            total = torch.ones(1, device=int(os.environ["LOCAL_RANK"]))
            dist.all_reduce(total)
            return total.item()

        session()
        launcher = gradring.torch.TorchDistributor(RANKS, local_mode=False, use_gpu=True)
        self.assertEqual(launcher.run(program), RANKS)
