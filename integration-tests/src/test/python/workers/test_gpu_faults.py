"""CUDA tensors keep the host's promises: for calls that differ, stuck calls and lost executors."""

import os
import signal
import subprocess
import tempfile
import time
import unittest
from pathlib import Path
from unittest import mock

import gradring
import gradring.torch
import torch
import torch.distributed as dist
from cluster import eventually, parent_of
from gpu_cluster import IS_REAL, RANKS, session
from gradring.torch._distributed.nccl import nccl_group
from test_gpu_torch import ones

SOON = {"spark.gradring.timeout": "3s"}


def run(function, conf=None, *, started=True):
    """Runs `function(comm)`, by default once NCCL has started."""

    def work(comm, _):
        dist.init_process_group("gradring")
        if started:
            assert total_of(ones(1)) == RANKS
        return function(comm)

    return gradring.run(work, session(), workers=RANKS, conf=conf)


def total_of(x, op=dist.ReduceOp.SUM):
    dist.all_reduce(x, op)
    return x[0].item()


class FaultTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        """A first run imports PyTorch, which must not count against a short deadline."""
        run(lambda comm: None)

    def assert_fails(self, function, *parts, conf=None, started=True):
        with self.assertRaises(gradring.GradringError) as raised:
            run(function, conf, started=started)
        for part in parts:
            self.assertRegex(str(raised.exception), part)

    def test_calls_that_differ_and_hang(self):
        self.assert_fails(
            lambda comm: total_of(ones(3 + comm.rank)),
            r"calls differ: this rank is in allReduce\(3 x FLOAT32, SUM\) #2 on the GPU, but"
            r" rank 1 is in allReduce\(4 x FLOAT32, SUM\) #2 on the GPU",
        )

    def test_wrong_sums_are_no_result(self):
        def work(comm):
            return total_of(ones(1), dist.ReduceOp.MAX if comm.rank else dist.ReduceOp.SUM)

        self.assert_fails(work, r"SUM\) #2 on the GPU, but rank 1 is in .* MAX\) #2")

    def test_wrong_sums_are_the_cause_of_what_fails_on_them(self):
        def work(comm):
            assert total_of(ones(1).to(torch.int32 if comm.rank else torch.float32)) == RANKS

        self.assert_fails(work, r"FLOAT32, SUM\) #2 on the GPU, but rank 1 is in .* INT32")

    def test_wrong_sums_are_not_saved(self):
        def work(comm):
            model = torch.nn.Module()
            for op in (dist.ReduceOp.SUM, dist.ReduceOp.MAX if comm.rank else dist.ReduceOp.SUM):
                gradring.torch.save_checkpoint(folder, model, total=total_of(ones(1), op))

        with tempfile.TemporaryDirectory() as folder:
            self.assert_fails(work, "calls differ")
            self.assertEqual(len(os.listdir(folder)), 1)

    def test_a_call_that_a_rank_returns_without(self):
        def work(comm):
            if comm.rank == 1:
                dist.broadcast(ones(2), 1, async_op=True)

        self.assert_fails(
            work, r"broadcast\(2 x FLOAT32, root 1\) #2 on the GPU, but rank 0 is in the return"
        )

    def test_a_send_and_a_receive_that_differ(self):
        self.assert_fails(
            lambda comm: dist.recv(ones(1), 0) if comm.rank else dist.send(ones(2), 1),
            r"send\(8 bytes, peer 1\) #1 on the GPU, but rank 1 is in receive\(4 bytes, peer 0\)",
        )

    def test_parts_of_an_all_to_all_that_differ(self):
        def work(comm):
            dist.all_to_all([ones(1), ones(1)], [ones(1 + comm.rank), ones(1)])

        self.assert_fails(work, r"receive\(4 bytes, peer 1\) #1 in an allToAll .* send\(8 bytes")

    def test_a_rank_that_misses_the_start_of_nccl(self):
        self.assert_fails(
            lambda comm: time.sleep(600) if comm.rank else total_of(ones(1)),
            r"after 3 s .* spark.gradring.timeout. Missing: rank 1 on \S+ Waiting in"
            r" allReduce\(1 x FLOAT32, SUM\) #1 on the GPU: rank 0",
            conf=SOON,
            started=False,
        )

    def test_a_rank_that_misses_a_call_of_horovod_or_the_estimator(self):
        def work(comm):
            group, x = nccl_group(comm), ones(1)
            for _ in range(1 + comm.rank):
                group.allreduce([x]).wait()
                x.item()
            time.sleep(600)

        self.assert_fails(
            work, r"Missing: rank 0 on \S+ Waiting in allReduce.* #2 .*: rank 1", conf=SOON
        )

    def test_a_start_of_nccl_that_all_ranks_hang_in(self):
        def work(comm):
            hanging = mock.Mock(**{"allreduce.side_effect": lambda *_: time.sleep(600)})
            with mock.patch("gradring.torch._distributed.nccl.group_around", return_value=hanging):
                total_of(ones(1))

        self.assert_fails(
            work, "after 3 s waiting for NCCL to connect", "IFNAME", conf=SOON, started=False
        )

    @unittest.skipIf(IS_REAL, "A real GPU may end the call without its process")
    def test_a_rank_that_freezes_within_a_call(self):
        def work(comm):
            status = Path(f"/proc/{comm.broadcast_object(os.getpid(), 1)}/status")
            if comm.rank == 1:
                dist.all_reduce(ones(1), async_op=True)
                os.kill(os.getpid(), signal.SIGSTOP)
            eventually(lambda: "(stopped)" in status.read_text())
            total_of(ones(1))

        self.assert_fails(work, "rank 0: NCCL timed out.* Missing: rank 1 on", conf=SOON)

    def test_the_loss_of_an_executor_is_retried_if_nccl_notices_it_first(self):
        def work(comm):
            if comm.rank == 1 and not lost.exists():
                lost.touch()
                executor = parent_of(parent_of(os.getppid()))
                assert b"ExecutorBackend" in Path(f"/proc/{executor}/cmdline").read_bytes()
                subprocess.Popen(f"sleep 2; kill -9 {executor}", shell=True, start_new_session=True)
                os.kill(executor, signal.SIGSTOP)
                os.kill(os.getpid(), signal.SIGKILL)
            return total_of(ones(1))

        with tempfile.TemporaryDirectory() as folder:
            lost = Path(folder, "lost")
            self.assertEqual(run(work), [RANKS] * RANKS)
            self.assertTrue(lost.exists())
