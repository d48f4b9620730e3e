"""The backend's calls, against Gloo's where it has them and against plain PyTorch elsewhere."""

import os
import tempfile
import unittest
from datetime import timedelta
from pathlib import Path

import gradring
import gradring.torch
import torch
import torch.distributed as dist
from cluster import only_if, session
from process_groups import under
from torch.testing import assert_close

Op = dist.ReduceOp
check = unittest.TestCase


def values(rank, *shape, dtype=torch.float32):
    generator = torch.Generator().manual_seed(rank)
    return torch.randint(1, 6, shape, generator=generator).to(dtype)


def calls_that_gloo_has(rank, async_op):
    size = dist.get_world_size()
    seen, works = {}, []

    def call(name, result, function, *args, **kwargs):
        seen[name] = result
        works.append(function(*args, async_op=async_op, **kwargs))

    for op in ("SUM", "MIN", "MAX", "PRODUCT", "BAND", "BOR", "BXOR"):
        for dtype in (torch.int64, torch.uint8) if op[0] == "B" else (torch.float16, torch.int32):
            x, y = values(rank, 2, 3, dtype=dtype), values(rank, 5, dtype=dtype)
            call(f"all_reduce {op} {dtype}", x, dist.all_reduce, x, getattr(Op, op))
            call(
                f"reduce {op} {dtype}", y if rank == 1 else None, dist.reduce, y, 1, getattr(Op, op)
            )
    for name, x in {
        "scalar": values(rank),
        "empty": values(rank, 0),
        "large": values(rank, 700_001),
        "complex": values(rank, 3) * (1 + 2j),
        "parameter": torch.nn.Parameter(values(rank, 3)),
        "transposed": values(rank, 3, 4).t(),
    }.items():
        call(name, x, dist.all_reduce, x)
    x = values(rank, 4, dtype=torch.bool) & (torch.arange(4) == rank)
    call("broadcast", x, dist.broadcast, x, size - 1)
    xs = [values(rank, 2), values(rank, 3, 1)]
    call("all_reduce_coalesced", xs, dist.all_reduce_coalesced, xs)
    xs = [torch.empty(2, 2) for _ in range(size)]
    call("all_gather", xs, dist.all_gather, xs, values(rank, 2, 2))
    xs = [torch.empty(3) for _ in range(size)] if rank == 1 else None
    call("gather", xs, dist.gather, values(rank, 3), xs, 1)
    x = torch.empty(3)
    call(
        "scatter", x, dist.scatter, x, [values(i, 3) for i in range(size)] if rank == 2 else None, 2
    )
    x = torch.empty(size, 2)
    call("all_to_all_single", x, dist.all_to_all_single, x, values(rank, size, 2))
    # Rank 1's parts are even, and those of the others are not.
    rows = [[0, 2, 1], [2, 2, 2], [3, 2, 0]]
    incoming = [sent[rank] for sent in rows]
    x, y = torch.empty(sum(incoming), 2), values(rank, sum(rows[rank]), 2)
    call("uneven all_to_all_single", x, dist.all_to_all_single, x, y, incoming, rows[rank])
    sparse = (values(rank, 6, 2) * (torch.arange(6) < 2 * rank)[:, None]).to_sparse(1)
    call("sparse", sparse, dist.all_reduce, sparse)
    call("barrier", None, dist.barrier)
    for work in works if async_op else []:
        work.wait()
    seen["sparse"] = sparse.to_dense()
    seen["objects"] = [None] * size
    dist.all_gather_object(seen["objects"], list(range(rank + 1)))
    for ranks in ([0, 2], [1], [0, 1, 2]):
        group = dist.new_group(ranks)
        if rank in ranks:
            x, y = values(rank, 3), values(rank, 2)
            dist.all_reduce(x, group=group)
            dist.broadcast(y, ranks[-1], group=group)
            seen[f"group {ranks}"] = x, y
    return seen


def calls_that_nccl_has(rank, device):
    """And Gloo too."""
    size = dist.get_world_size()

    def mine(*shape):
        return values(rank, *shape).to(device)

    seen = {name: mine(size, 2) for name in ("sum", "max", "broadcast", "reduce", "all_to_all")}
    dist.all_reduce(seen["sum"])
    dist.all_reduce(seen["max"], Op.MAX, async_op=True).wait()
    dist.broadcast(seen["broadcast"], 1)
    dist.reduce(seen["reduce"] if rank == 0 else mine(size, 2), 0)
    dist.all_to_all_single(seen["all_to_all"], mine(size, 2))
    seen["all_gather"] = [mine(3) for _ in range(size)]
    dist.all_gather(seen["all_gather"], mine(3))
    seen["gather"] = [mine(3) for _ in range(size)] if rank == 0 else None
    dist.gather(mine(3), seen["gather"], 0)
    seen["scatter"] = mine(3)
    dist.scatter(seen["scatter"], list(mine(size, 3)) if rank == 0 else None, 0)
    if torch.__version__ >= (2, 6):  # Gloo lacked these before.
        seen["whole"], seen["part"] = mine(size * 2), mine(2)
        dist.all_gather_into_tensor(seen["whole"], mine(2))
        dist.reduce_scatter_tensor(seen["part"], mine(size * 2))
    seen["recv"] = mine(4)
    send = dist.P2POp(dist.isend, mine(4), (rank + 1) % size)
    receive = dist.P2POp(dist.irecv, seen["recv"], (rank - 1) % size)
    for work in dist.batch_isend_irecv([send, receive]):
        work.wait()
    seen["group"] = mine(2)
    dist.all_reduce(seen["group"], group=dist.new_group())
    return seen


def calls_that_gloo_lacks(rank, device="cpu"):
    size = dist.get_world_size()
    everyone = range(size)

    def mine(*shape):
        return values(rank, *shape).to(device)

    def empty(*shape):
        return torch.empty(shape, device=device)

    def expect(found, expected):
        assert_close(found, expected, check_device=False)

    x = mine(5)
    dist.all_reduce(x, Op.AVG)
    expect(x, sum(values(i, 5) for i in everyone) / size)
    parts = [empty(i, 2) for i in everyone]
    dist.all_gather(parts, mine(rank, 2))
    expect(parts, [values(i, i, 2) for i in everyone])
    whole = empty(size * 2)
    dist.all_gather_into_tensor(whole, mine(2))
    expect(whole, torch.cat([values(i, 2) for i in everyone]))
    part = empty(2)
    dist.reduce_scatter_tensor(part, mine(size * 2))
    expect(part, sum(values(i, size, 2) for i in everyone)[rank])
    for lengths in ([2] * size, list(everyone)):
        part = empty(lengths[rank])
        dist.reduce_scatter(part, list(mine(sum(lengths)).split(lengths)))
        expect(part, sum(values(i, sum(lengths)) for i in everyone).split(lengths)[rank])
    parts = [empty(i + rank) for i in everyone]
    dist.all_to_all(parts, [mine(rank + i) for i in everyone])
    expect(parts, [values(i, i + rank) for i in everyone])
    if x.is_cpu:
        # The JVM lacks int16, so it counts these in other units. They are strided too.
        parts = [torch.empty(2, i + 1, dtype=torch.int16).t() for i in everyone]
        dist.all_gather(parts, mine(rank + 1, 2).short())
        expect(parts, [values(i, i + 1, 2).short() for i in everyone])
    with torch.inference_mode():
        parts = [empty(2) for _ in everyone]
        dist.all_gather(parts, mine(2), async_op=True).wait()
    expect(parts, [values(i, 2) for i in everyone])


def bad_arguments_leave_the_group_usable(rank):
    size = dist.get_world_size()
    refused = check().assertRaisesRegex
    with refused(ValueError, "2 tensors in a group of 3"):
        dist.all_gather([torch.empty(1)] * 2, torch.ones(1))
    with refused(ValueError, "own part has 2 elements"):
        dist.all_gather([torch.empty(2)] * size, torch.ones(1))
    with refused(ValueError, "Cannot split 3 rows"):
        dist.all_to_all_single(torch.empty(3), torch.ones(3), [1, 1, 1], [1, 1, 2])
    with refused(ValueError, "only SUM"):
        dist.all_reduce(torch.ones(2).to_sparse(), Op.MAX, async_op=True).wait()
    with refused(RuntimeError, "only SUM"):
        dist.all_reduce(torch.ones(2).to_sparse(), Op.MAX, async_op=True).get_future().wait()
    with refused(ValueError, "not another rank"):
        dist.isend(torch.ones(1), rank)
    x = torch.ones(1)
    dist.all_reduce(x)
    assert x.item() == size


def transfers(rank):
    size = dist.get_world_size()
    right, left = (rank + 1) % size, (rank - 1) % size
    # Every rank sends first, and more than any buffer holds.
    sent, received = values(rank, 1_500_000), torch.empty(1_500_000)
    ring = [dist.P2POp(dist.isend, sent, right), dist.P2POp(dist.irecv, received, left)]
    for work in dist.batch_isend_irecv(ring):
        work.wait()
    assert_close(received, values(left, 1_500_000))

    # Tags and groups overtake each other, one tag keeps its order, and collectives go between.
    group = dist.new_group()
    routes = [(None, 1), (None, 1), (None, 2), (group, 1)]
    sends = [dist.isend(torch.tensor([i]), right, *route) for i, route in enumerate(routes)]
    dist.barrier()
    for i in (3, 2, 0, 1):
        number = torch.tensor([-1])
        dist.recv(number, left, *routes[i])
        assert number.item() == i
    for work in sends:
        work.wait()

    # A transfer overtakes a collective that cannot end before it.
    total, number = torch.ones(1), torch.tensor([rank])
    if rank == 0:
        work = dist.all_reduce(total, async_op=True)
        assert not work.is_completed()
        dist.send(number, 1)
        work.wait()
    else:
        if rank == 1:
            dist.recv(number, 0)
        dist.all_reduce(total)
    assert total.item() == size

    if rank == 0:
        heard = {dist.recv(number, tag=7): number.item() for _ in range(size - 1)}
        assert heard == {i: 10 * i for i in range(1, size)}
    else:
        dist.send(torch.tensor([10 * rank]), 0, tag=7)


def transfers_that_fail(rank):
    refused = check().assertRaisesRegex
    if rank == 0:
        with refused(gradring.GradringError, "fewer than its 8 bytes"):
            dist.send(torch.ones(2), 1)
        with refused(gradring.GradringError, "recv on rank 0 from rank 2 with tag 9 timed out"):
            dist.irecv(torch.ones(1), 2, tag=9).wait(timedelta(milliseconds=10))
    elif rank == 1:
        with refused(gradring.GradringError, "rank 0 sent 8 bytes, and the tensor holds 4"):
            dist.recv(torch.ones(1), 0)


def monitored_barriers(rank):
    group = dist.group.WORLD
    group.monitored_barrier(timedelta(seconds=60))
    if rank != 1:
        # On a busy host rank 2 is late as well.
        with check().assertRaisesRegex(gradring.GradringError, "Ranks? 1.* failed to pass"):
            group.monitored_barrier(timedelta(milliseconds=100))


class BackendTest(unittest.TestCase):
    def test_collectives(self):
        def work(comm, _):
            expected = under("gloo", calls_that_gloo_has, False)
            for async_op in (False, True):
                assert_close(under("gradring", calls_that_gloo_has, async_op), expected)
            under("gradring", calls_that_gloo_lacks)
            with check().assertRaisesRegex(ValueError, "this worker is rank"):
                dist.init_process_group("gradring", store=dist.HashStore(), rank=0, world_size=1)
            under("gradring", bad_arguments_leave_the_group_usable)

        gradring.run(work, session(), workers=3)

    def test_transfers(self):
        def work(comm, _):
            under("gloo", transfers)
            under("gradring", transfers)
            dist.init_process_group("gradring")
            monitored_barriers(comm.rank)
            transfers_that_fail(comm.rank)
            # The function returns, and its send is still delivered.
            number = torch.tensor([comm.rank])
            if comm.rank == 1:
                dist.isend(number, 2)
            elif comm.rank == 2:
                dist.recv(number, 1)
            return number.item()

        for transport in ("auto", "tcp"):
            conf = {"spark.gradring.host.transport": transport}
            self.assertEqual(gradring.run(work, session(), workers=3, conf=conf), [0, 1, 1])

    def test_a_failed_reduction_stops_the_backward_pass(self):
        with tempfile.TemporaryDirectory() as folder:

            def work(comm, _):
                dist.init_process_group("gradring")
                model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 2))
                if comm.rank == 1:
                    dist.all_reduce(torch.ones(99))
                else:
                    model(torch.ones(2)).sum().backward()
                    Path(folder, "went on").touch()

            with self.assertRaisesRegex(gradring.GradringError, "99"):
                gradring.run(work, session(), workers=2)
            self.assertEqual(os.listdir(folder), [])

    def test_needs_a_worker(self):
        with self.assertRaisesRegex(gradring.GradringError, "gradring.run"):
            dist.init_process_group("gradring", store=dist.HashStore(), rank=0, world_size=1)


def listening_sockets():
    links = {os.path.realpath(f"/proc/self/fd/{number}") for number in os.listdir("/proc/self/fd")}
    tables = [table.read_text().splitlines()[1:] for table in Path("/proc/net").glob("tcp*")]
    listening = [line.split()[9] for table in tables for line in table if line.split()[3] == "0A"]
    return [inode for inode in listening if any(f"socket:[{inode}]" in link for link in links)]


class Defaults(unittest.TestCase):
    def test_the_store_opens_no_port_and_acts_as_pytorchs_own(self):
        def use(store):
            store.set("a", "1")
            added = store.add("n", 2), store.add("n", 3), store.get("n"), store.get("a")
            swaps = [("a", "0", "2"), ("a", "1", "3"), ("b", "4", "5"), ("b", "", "6")]
            swapped = [store.compare_set(*swap) for swap in swaps]
            store.wait(["a", "b"])
            return added, swapped, store.delete_key("a"), store.delete_key("a")

        def work(comm, rows):
            dist.init_process_group("gradring")
            store = dist.distributed_c10d._get_default_store()
            if comm.rank == 0:
                assert use(store) == use(dist.HashStore())
                store.set("done", "yes")
            return store.get("done"), listening_sockets()

        self.assertEqual(gradring.run(work, session(), workers=2), [(b"yes", [])] * 2)

    @only_if(torch.__version__ >= (2, 4))  # Dynamo needs it on this Python.
    def test_compiled_ddp_trains_as_on_gloo(self):
        def work(comm, rows):
            dist.init_process_group("gradring")
            weights = []
            for group in (None, dist.new_group(backend="gloo")):
                torch.manual_seed(0)
                layers = torch.nn.Sequential(torch.nn.Linear(2, 3), torch.nn.BatchNorm1d(3))
                ddp = torch.nn.parallel.DistributedDataParallel(layers, process_group=group)
                model = torch.compile(ddp, backend="aot_eager")
                optimizer = torch.optim.SGD(layers.parameters(), lr=0.1)
                for _ in range(3):
                    optimizer.zero_grad()
                    model(torch.randn(4, 2) + comm.rank).sin().sum().backward()
                    optimizer.step()
                weights.append(layers[0].weight.detach())
            return weights

        for ours, gloos in gradring.run(work, session(), workers=2):
            torch.testing.assert_close(ours, gloos)
