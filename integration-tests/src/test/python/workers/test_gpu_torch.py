"""CUDA tensors through the backend, against the same calls on the CPU."""

import os
import tempfile
import time
import types
import unittest
from datetime import timedelta
from unittest import mock

import gradring
import gradring.torch
import torch
import torch.distributed as dist
from cluster import only_if
from gpu_cluster import RANKS, session
from gradring._worker.channel import Channel
from process_groups import under
from test_torch_backend import calls_that_gloo_lacks, calls_that_nccl_has, values
from test_torch_training import batches, network, on_all_rows, sgd, train
from torch.nn.parallel import DistributedDataParallel
from torch.testing import assert_close


def ones(count):
    return torch.ones(count, device="cuda")


def coalesced_calls(rank):
    coalescing = dist.distributed_c10d._coalescing_manager
    sums, wholes, parts = ([ones(count), ones(2 * count)] for count in (1, RANKS, 1))
    with coalescing(async_ops=True) as batch:
        for x in sums:
            dist.all_reduce(x)
    batch.wait()
    with coalescing(async_ops=True) as batch:
        for whole, x in zip(wholes, sums):
            dist.all_gather_into_tensor(whole, x)
    batch.wait()
    with coalescing(async_ops=True) as batch:
        for part, whole in zip(parts, wholes):
            dist.reduce_scatter_tensor(part, whole)
    batch.wait()
    assert torch.cat(parts).tolist() == [RANKS * RANKS] * 3


def calls_that_differ_and_still_match(rank):
    rows = [[0, 2], [3, 1]]
    incoming = [sent[rank] for sent in rows]
    received = ones(sum(incoming))
    dist.all_to_all_single(received, ones(sum(rows[rank])) * rank, incoming, rows[rank])
    assert received.tolist() == [0] * incoming[0] + [1] * incoming[1]
    whole = ones(RANKS)
    if rank == 0:
        dist.all_gather_into_tensor(whole, ones(1) * rank)
    else:
        dist.all_gather(list(whole.split(1)), ones(1) * rank)
    assert whole.tolist() == [0, 1]
    for source in range(RANKS):
        x = ones(source + 1) * rank
        (dist.send if rank == source else dist.recv)(x, 1 - rank)
        assert x.tolist() == [source] * (source + 1)
    alone = [dist.new_group([member]) for member in range(RANKS)][rank]
    for _ in range(rank + 1):
        dist.all_reduce(ones(rank + 1), group=alone)
    if rank == 0:
        with unittest.TestCase().assertRaisesRegex((ValueError, RuntimeError), "dense|contiguous"):
            dist.all_reduce(ones(4)[::2])
    dist.all_reduce(whole)
    assert whole.tolist() == [0, 2]


def calls_in_other_orders(rank):
    """Each group's NCCL and the host have orders of their own."""
    groups = [dist.group.WORLD, dist.new_group()]
    on_host, on_gpu = torch.ones(1), [ones(1), ones(2)]
    for x, group in zip(on_gpu, groups):
        dist.all_reduce(x, group=group)
    assert torch.cat(on_gpu).tolist() == [2] * 3
    starts = [(on_gpu[0], groups[0]), (on_host, groups[0]), (on_gpu[1], groups[1])]
    works = []
    for x, group in reversed(starts) if rank else starts:
        works.append(dist.all_reduce(x, group=group, async_op=x.is_cuda))
    for work in filter(None, works):
        work.wait()
    assert (torch.cat(on_gpu).tolist(), on_host.item()) == ([4] * 3, 2)


def a_receive_stays_open_across_a_checkpoint(rank, folder):
    x = ones(1) * rank
    (dist.send if rank else dist.recv)(x, 1 - rank)
    work = None if rank else dist.irecv(x, 1)
    dist.barrier()
    gradring.torch.save_checkpoint(folder, network())
    (work or dist.isend(x * 7, 0)).wait()
    assert x.item() == (1 if rank else 7)


def a_ring_where_pytorch_would_not_group_it(rank):
    sent, received = values(rank, 1 << 21).cuda(), ones(1 << 21)
    calls = [dist.P2POp(dist.isend, sent, 1 - rank), dist.P2POp(dist.irecv, received, 1 - rank)]
    ungrouped = types.SimpleNamespace(supports_coalescing=False)
    with mock.patch.object(type(dist.group.WORLD), "_get_backend", return_value=ungrouped):
        for work in dist.batch_isend_irecv(calls):
            work.wait()
    assert_close(received.cpu(), values(1 - rank, 1 << 21))


def barriers_wait_for_the_gpu(rank):
    """Before NCCL has started, and after."""
    x = ones(1 << 20)
    for total in (1, RANKS):
        on_host = x.to("cpu", non_blocking=True)
        dist.barrier()
        assert on_host[-1] == total
        dist.all_reduce(x)


def options_of_nccl(rank):
    found = []
    for timeout in (None, timedelta(seconds=40), timedelta(hours=1)):
        group = dist.new_group([1], **({"timeout": timeout} if timeout else {}))
        if rank == 1:
            options = group._get_backend(torch.device("cuda")).options
            found.append(options._timeout.total_seconds())
            assert list(getattr(options, "global_ranks_in_group", [1])) == [1]
            assert getattr(options, "group_name", group.group_name) == group.group_name
    return found


class GpuTest(unittest.TestCase):
    def test_calls(self):
        def work(comm, _):
            assert torch.cuda.device_count() == 1
            expected = under("gloo", calls_that_nccl_has, "cpu")
            for backend in ("gradring", "nccl", "gradring"):
                seen = under(backend, calls_that_nccl_has, "cuda")
                assert_close(seen, expected, check_device=False)
            under("gradring", calls_that_gloo_lacks, "cuda")
            under("gradring", coalesced_calls)
            under("gradring", a_ring_where_pytorch_would_not_group_it)
            under("gradring", barriers_wait_for_the_gpu)

        gradring.run(work, session(), workers=RANKS)

    def test_the_checks_raise_no_false_alarm(self):
        def work(comm, _):
            under("gradring", calls_that_differ_and_still_match)
            under("gradring", calls_in_other_orders)
            under("gradring", a_receive_stays_open_across_a_checkpoint, folder)

        with tempfile.TemporaryDirectory() as folder:
            gradring.run(work, session(), workers=RANKS)

    def test_a_call_waits_for_no_gpu_no_peer_and_no_jvm(self):
        def work(comm, _):
            dist.init_process_group("gradring")
            x = ones(1)
            dist.all_reduce(x)
            if comm.rank == 1:
                comm.barrier()
            torch.cuda.set_sync_debug_mode("error")
            with mock.patch.object(Channel, "call") as ask, mock.patch.object(Channel, "post", ask):
                for _ in range(10):
                    dist.all_reduce(x)
            torch.cuda.set_sync_debug_mode("default")
            if comm.rank == 0:
                comm.barrier()
            return x.item(), ask.call_count

        self.assertEqual(gradring.run(work, session(), workers=RANKS), [(2**11, 0)] * RANKS)

    def test_nccl_has_the_runs_deadline_and_the_groups_name_and_ranks(self):
        def work(comm, _):
            return under("gradring", options_of_nccl)

        found = gradring.run(work, session(), workers=RANKS, conf={"spark.gradring.timeout": "50m"})
        self.assertEqual(found[1], [3003, 40, 3003])

    def test_ddp(self):
        def work(comm, _):
            dist.init_process_group("gradring")
            model = DistributedDataParallel(network().cuda(), bucket_cap_mb=0.001)
            train(model, sgd(model), [x.cuda() for x in batches(comm.rank, 5)])
            return model.module.cpu().state_dict()

        for weights in gradring.run(work, session(), workers=RANKS):
            assert_close(weights, on_all_rows(RANKS, 5), rtol=1e-4, atol=1e-5)

    @only_if(torch.__version__ >= (2, 6))  # FSDP2 came with it.
    def test_fsdp2(self):
        def work(comm, _):
            from torch.distributed.device_mesh import init_device_mesh
            from torch.distributed.fsdp import fully_shard

            dist.init_process_group("gradring")
            model, mesh = network().cuda(), init_device_mesh("cuda", (RANKS,))
            for part in (model[0], model[2], model):
                fully_shard(part, mesh=mesh)
            train(model, sgd(model), [x.cuda() for x in batches(comm.rank, 3)])
            return {key: value.to_local().cpu() for key, value in model.state_dict().items()}

        shards = gradring.run(work, session(), workers=RANKS)
        weights = {key: torch.cat([shard[key] for shard in shards]) for key in shards[0]}
        assert_close(weights, on_all_rows(RANKS, 3), rtol=1e-4, atol=1e-5)

    def test_hybrid_sharding_needs_a_mesh(self):
        def work(comm, _):
            from torch.distributed import fsdp

            dist.init_process_group("gradring")
            assert dist.new_subgroups(1)[0].size() == 1
            fsdp.FullyShardedDataParallel(
                network().cuda(),
                sharding_strategy=fsdp.ShardingStrategy.HYBRID_SHARD,
                auto_wrap_policy=fsdp.wrap.ModuleWrapPolicy([torch.nn.Linear]),
            )

        with self.assertRaisesRegex(gradring.GradringError, "nothing would be sharded"):
            gradring.run(work, session(), workers=RANKS)

    def test_a_failure_ends_a_peer_that_waits_in_nccl(self):
        def work(comm, _):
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
            dist.init_process_group("nccl")
            total = torch.ones(1, device=int(os.environ["LOCAL_RANK"]))
            dist.all_reduce(total)
            return total.item()

        session()
        launcher = gradring.torch.TorchDistributor(RANKS, local_mode=False, use_gpu=True)
        self.assertEqual(launcher.run(program), RANKS)
