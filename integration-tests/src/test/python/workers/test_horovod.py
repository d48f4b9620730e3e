"""gradring.horovod, beside real Horovod where that is installed, and beside plain loops."""

import copy
import functools
import io
import os
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

import gradring
import gradring.horovod as hvd
import horovod_reference as reference
import horovod_script as script
import torch
from cluster import only_if, session
from gradring.horovod import global_process_set
from torch import nn
from torch.testing import assert_close


def run(function, ranks, **options):
    session()
    return hvd.run(function, num_proc=ranks, **options)


@functools.cache
def script_on_two_ranks():
    return run(lambda: script.everything(hvd), 2)


def checks(ranks, *functions):
    """Runs each with a TestCase for its assertions, all in one run."""

    def work():
        hvd.init()
        for function in functions:
            function(unittest.TestCase())

    run(work, ranks)


class SameScript(unittest.TestCase):
    @only_if(torch.__version__ < (2, 2))  # Horovod builds with none later.
    def test_gives_the_results_of_horovod(self):
        launcher = [Path(sys.executable).with_name("mpiexec"), "-iface", "lo", "-n", "2"]
        with tempfile.TemporaryDirectory() as folder:
            line = [*launcher, sys.executable, script.__file__, folder]
            subprocess.run(["timeout", "180", *line], check=True)
            theirs = [torch.load(f"{folder}/{rank}") for rank in range(2)]
        for ours, expected in zip(script_on_two_ranks(), theirs):
            for name in expected:
                with self.subTest(name):
                    close = reference.tolerance(script.TRAININGS.get(name, {}))
                    assert_close(ours[name], expected[name], **close)

    def test_gives_the_results_of_plain_loops(self):
        # Three ranks are no power of two, which the reference's Adasum needs.
        odd = {name: how for name, how in script.TRAININGS.items() if "adasum" not in name}

        def without_adasum():
            hvd.init()
            found = {name: script.train(hvd, **how) for name, how in odd.items()}
            return {**found, "collectives": script.collectives(hvd)}

        for results in (run(without_adasum, 1), script_on_two_ranks(), run(without_adasum, 3)):
            size = len(results)
            for name, how in (script.TRAININGS if size == 2 else odd).items():
                with self.subTest(name, ranks=size):
                    expected = [reference.train(size, **how)] * size
                    found = [result[name] for result in results]
                    assert_close(found, expected, **reference.tolerance(how))
            with self.subTest("collectives", ranks=size):
                expected = [reference.collectives(rank, size) for rank in range(size)]
                assert_close([result["collectives"] for result in results], expected)


def mean_gradients(model, loss_of_rank, ranks=None):
    """What the ranks' gradients average to, computed on this rank alone."""
    ranks = ranks or range(hvd.size())
    plain = copy.deepcopy(model)
    plain.zero_grad()
    (sum(loss_of_rank(plain, rank) for rank in ranks) / len(ranks)).backward()
    return [
        torch.zeros_like(p) if p.grad is None else p.grad.to_dense() for p in plain.parameters()
    ]


def gradients(model):
    return [parameter.grad.to_dense() for parameter in model.parameters()]


def distributed(model, kind=torch.optim.SGD, **options):
    plain = kind(model.parameters(), lr=0.01)
    return hvd.DistributedOptimizer(plain, model.named_parameters(), **options)


def gradients_come_in_any_order(test):
    """Each layer fills a bucket, and all have one shape, so a mixed-up sum would pass unseen."""
    torch.manual_seed(0)
    layers = nn.ModuleList(nn.Linear(1100, 1100, bias=False) for _ in range(3))
    x = torch.randn(2, 1100)

    def loss(layers, rank):
        hidden = x
        for index in [[0, 1, 2], [2, 1, 0], [1, 0]][rank]:
            hidden = layers[index](hidden)
        return hidden.square().sum()

    optimizer = distributed(layers)
    for keep in (False, True, True):
        optimizer.zero_grad(set_to_none=not keep)
        expected = mean_gradients(layers, loss)
        loss(layers, hvd.rank()).backward()
        # The rank with an unused layer makes this call before its last bucket, the others after.
        test.assertEqual(hvd.allreduce(torch.tensor(1), op=hvd.Sum), 3)
        optimizer.synchronize()
        assert_close(gradients(layers), expected)

    # A joined rank follows buckets of this size too.
    if hvd.rank() == 1:
        optimizer.zero_grad()
        expected = [gradient / 3 for gradient in mean_gradients(layers, loss, [1])]
        loss(layers, 1).backward()
        optimizer.synchronize()
        assert_close(gradients(layers), expected)
        hvd.barrier()
    test.assertEqual(hvd.join(), 1)


def buckets_are_reduced_before_the_step(test):
    model = nn.Linear(1, 1, bias=False)
    optimizer = distributed(model, op=hvd.Sum)
    for _ in range(2):
        optimizer.zero_grad(set_to_none=False)
        model(torch.ones(1)).backward()
        hvd.barrier()
        before_step = model.weight.grad.item()
        optimizer.step()
    test.assertEqual(before_step, 3)


def optimizers_with_the_same_names_stay_apart(test):
    models = [nn.Linear(1, 1, bias=False) for _ in range(2)]
    optimizers = [distributed(model) for model in models]
    for index in (0, 1) if hvd.rank() else (1, 0):
        models[index](torch.tensor([10.0**index * hvd.rank()])).backward()
    for optimizer in optimizers:
        optimizer.synchronize()
    test.assertEqual([model.weight.grad.item() for model in models], [1, 10])


class Halved:
    @staticmethod
    def compress(tensor):
        return tensor.double() / 2, tensor.dtype

    @staticmethod
    def decompress(tensor, dtype):
        return (tensor * 2).to(dtype)


def gradients_of_every_kind(test):
    def loss(model, rank):
        words = model[0](torch.tensor([rank, 4, 4])).square().sum()
        image = torch.arange(32.0).view(1, 2, 4, 4) / (32 + rank)
        return words + model[1](image).sum() + model[2](image[0, 0].double()).sum()

    for options in ({}, {"sparse_as_dense": True}, {"compression": Halved}):
        torch.manual_seed(0)
        convolution = nn.Conv2d(2, 3, 2).to(memory_format=torch.channels_last)
        model = nn.ModuleList(
            [nn.Embedding(6, 2, sparse=True), convolution, nn.Linear(4, 1).double()]
        )
        optimizer = distributed(model, **options)
        hvd.broadcast_optimizer_state(optimizer, 0, model)
        for active in ([0, 1, 2], [0, 2]):
            expected = [g * len(active) / 3 for g in mean_gradients(model, loss, active)]
            optimizer.zero_grad()
            if hvd.rank() in active:
                loss(model, hvd.rank()).backward()
            optimizer.step()
            assert_close(gradients(model), expected, rtol=1e-5, atol=1e-5)
            test.assertTrue(model[0].weight.grad.is_sparse)
            test.assertEqual(convolution.weight.grad.stride(), convolution.weight.stride())


def fine_tuning(test):
    def loss(model, rank):
        return model(torch.full((2,), rank + 1.0)).square().sum()

    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2), nn.Linear(2, 1))
    model[0].requires_grad_(False)
    # It is still there, and must not take the second backward pass for one too many.
    _earlier = distributed(model)
    plain = torch.optim.Adam([*model[0].parameters(), *model[2].parameters()], lr=0.01)
    # This replaces the `step` of the instance.
    torch.optim.lr_scheduler.StepLR(plain, 1, gamma=0.5)
    optimizer = hvd.DistributedOptimizer(plain)
    test.assertIsInstance(optimizer, torch.optim.Adam)
    optimizer.load_state_dict(optimizer.state_dict())
    steps = []
    optimizer.register_step_post_hook(lambda *_: steps.append(1))
    model[0].requires_grad_(True)
    optimizer.add_param_group({"params": model[1].parameters()})
    for _ in range(2):
        expected = mean_gradients(model, loss)
        optimizer.zero_grad()
        optimizer.step(lambda: loss(model, hvd.rank()).backward())
        assert_close(gradients(model), expected)
    test.assertEqual(len(steps), 2)


def lbfgs_finds_the_mean(test):
    point = nn.Parameter(torch.zeros(1))
    optimizer = hvd.DistributedOptimizer(torch.optim.LBFGS([point], line_search_fn="strong_wolfe"))

    def closure():
        optimizer.zero_grad()
        loss = (point - hvd.rank() ** 2).square().sum()
        loss.backward()
        return loss

    optimizer.step(closure)
    test.assertAlmostEqual(point.item(), 5 / 3, places=5)


def optimizer_state_comes_from_the_root(test):
    def trained(lr, steps):
        model = script.new_model(seed=0)
        optimizer = torch.optim.AdamW(model.parameters(), lr=lr)
        for step in range(steps):
            script.loss_of(model, 0, step, 0, False).backward()
            optimizer.step()
        return optimizer

    optimizer = trained(0.1, 2) if hvd.rank() == 1 else trained(0.5, 0)
    hvd.broadcast_optimizer_state(optimizer, 1)
    assert_close(optimizer.state_dict()["state"], trained(0.1, 2).state_dict()["state"])
    test.assertEqual(optimizer.param_groups[0]["lr"], 0.1)


def batch_norm_is_that_of_all_rows(test, device="cpu"):
    torch.manual_seed(0)
    rows = (torch.randn(5, 3, 4, device=device) * 3 + 10).requires_grad_()
    weights = torch.randn(5, 3, 4, device=device)
    own = [slice(0, 4), slice(4, 5), slice(5, 5)][hvd.rank()]
    plain, ours = nn.BatchNorm1d(3).to(device), hvd.SyncBatchNorm(3).to(device)
    part = rows.detach()[own].requires_grad_()
    expected, found = plain(rows), ours(part)
    (expected * weights).sum().backward()
    (found * weights[own]).sum().backward()
    assert_close([found, part.grad], [expected[own], rows.grad[own]])
    assert_close(hvd.allreduce(ours.weight.grad, op=hvd.Sum), plain.weight.grad)
    assert_close(ours.state_dict(), plain.state_dict())
    assert_close(ours.eval()(rows), plain.eval()(rows))


def process_sets(test):
    rank = hvd.rank()
    ends, last = hvd.add_process_set([2, 0]), hvd.add_process_set(hvd.ProcessSet([1, 2]))
    test.assertEqual((ends.size(), ends.rank(), ends.included()), (2, [0, -1, 1][rank], rank != 1))
    test.assertEqual(global_process_set.ranks, [0, 1, 2])
    value = torch.tensor([10.0**rank])
    if ends.included():
        test.assertEqual(hvd.allreduce(value, process_set=ends), 50.5)
        test.assertEqual(hvd.broadcast(value, 2, process_set=ends), 100)
    else:
        with test.assertRaisesRegex(ValueError, "rank 1, which is no member"):
            hvd.allreduce(value, process_set=ends)
    model = nn.Linear(1, 1, bias=False)
    optimizer = distributed(model, process_set=last)
    model(value).backward()
    optimizer.step()
    test.assertEqual(model.weight.grad.item(), [1, 55, 55][rank])
    with test.assertRaisesRegex(ValueError, "there is one already"):
        hvd.add_process_set([0, 2])
    test.assertEqual([hvd.remove_process_set(ends), hvd.remove_process_set(ends)], [True, False])
    with test.assertRaisesRegex(ValueError, "pass it to init or add_process_set"):
        hvd.barrier(ends)


def tensors_of_every_kind(test):
    with torch.inference_mode():
        handle = hvd.allreduce_async(torch.ones(2), op=hvd.Sum, postscale_factor=2)
        test.assertEqual(hvd.synchronize(handle).tolist(), [6, 6])
    test.assertTrue(hvd.poll(handle))
    matrix = torch.ones(2, 2, dtype=torch.bfloat16)
    hvd.allreduce_(matrix[:, 0], op=hvd.Sum)
    test.assertEqual(matrix.tolist(), [[3, 1], [3, 1]])
    test.assertEqual(hvd.allreduce(torch.ones(0, 2)).shape, (0, 2))
    test.assertEqual(hvd.allgather(torch.tensor(hvd.rank() == 1)).tolist(), [False, True, False])
    parameter = nn.Parameter(torch.ones(2))
    test.assertIs(hvd.allreduce_(parameter, op=hvd.Sum), parameter)
    first, _ = hvd.grouped_allreduce([parameter, parameter * 2])
    first.mul_(2).sum().backward()
    test.assertEqual(parameter.grad.tolist(), [2, 2])


def mismatches_are_errors(test):
    odd = hvd.rank() == 1

    def refused(message):
        return test.assertRaisesRegex(hvd.HorovodInternalError, message)

    with refused(
        r"allreduce 'x': rank 0 has the average of torch.float32 \[2, 3\].* rank 1 .*\[3, 2\]"
    ):
        hvd.allreduce(torch.ones(3, 2) if odd else torch.ones(2, 3), name="x")
    with refused(
        r"ranks \[0, 2\] wait for allreduce 'loss'; ranks \[1\] wait for allreduce 'error'"
    ):
        hvd.allreduce(torch.ones(1), name="error" if odd else "loss")
    with refused("wait for allgather; .* wait for barrier"):
        hvd.barrier() if odd else hvd.allgather(torch.ones(1))
    with refused("from rank 0 but rank 1 has .* from rank 1"):
        hvd.broadcast(torch.ones(1), int(odd))
    with refused("Mismatched broadcast 'parameters'"):
        hvd.broadcast_parameters({"b" if odd else "a": torch.ones(1)}, 0)
    model = nn.Linear(2, 3) if odd else nn.Linear(3, 2)
    with refused("Mismatched allreduce 'bias of optimizer"):
        distributed(model).step()
    if odd:
        with refused(r"allgather on rank 1: ranks \[0, 2\] have joined"):
            hvd.allgather(torch.ones(1))
    hvd.join()


def bad_arguments_are_refused(test):
    one = torch.ones(4)
    model = nn.Linear(1, 1)
    plain = torch.optim.SGD(model.parameters(), lr=1)
    for message, call in {
        "of a list: it needs a tensor": lambda: hvd.allreduce([1]),
        "needs a dense one": lambda: hvd.allreduce(one.to_sparse()),
        "both average and op": lambda: hvd.allreduce(one, average=True, op=hvd.Sum),
        "reduce with 'sum'": lambda: hvd.allreduce(one, op="sum"),
        "Adasum, which needs floats": lambda: hvd.allreduce(one.int(), op=hvd.Adasum),
        "from rank 3": lambda: hvd.broadcast(one, 3),
        "4 rows with splits None": lambda: hvd.alltoall(one),
        "4 rows with splits": lambda: hvd.alltoall(one, [5, 0, -1]),
        "of a scalar": lambda: hvd.reducescatter(one[0]),
        "distinct ranks from 0 to 2": lambda: hvd.add_process_set([0, 3]),
        "lacks 1 of": lambda: hvd.DistributedOptimizer(plain, [("weight", model.weight)]),
        "needs pairs": lambda: hvd.DistributedOptimizer(plain, model.parameters()),
        "1 or more": lambda: distributed(model, backward_passes_per_step=0),
        "needs op=Average": lambda: distributed(model, op=hvd.Sum, gradient_predivide_factor=2),
        "not distributed yet": lambda: hvd.DistributedOptimizer(distributed(model)),
    }.items():
        with test.assertRaisesRegex((TypeError, ValueError), message):
            call()
    optimizer = distributed(model)
    model(one[:1]).backward()
    with test.assertRaisesRegex(AssertionError, "zero_grad after backward"):
        optimizer.zero_grad()
    with test.assertRaisesRegex(AssertionError, "backward_passes_per_step is 1"):
        model(one[:1]).backward()
    optimizer.synchronize()
    with test.assertWarnsRegex(UserWarning, "skip_synchronize"):
        optimizer.step()


class OnThreeRanks(unittest.TestCase):
    def test_optimizer(self):
        checks(
            3,
            gradients_come_in_any_order,
            buckets_are_reduced_before_the_step,
            optimizers_with_the_same_names_stay_apart,
            gradients_of_every_kind,
            fine_tuning,
            lbfgs_finds_the_mean,
            optimizer_state_comes_from_the_root,
        )

    def test_collectives(self):
        checks(3, batch_norm_is_that_of_all_rows, process_sets, tensors_of_every_kind)

    def test_refusals_leave_it_usable(self):
        checks(3, mismatches_are_errors, bad_arguments_are_refused, tensors_of_every_kind)


class CudaPath(unittest.TestCase):
    def test_the_calls_on_nccl_are_right_on_gloo(self):
        """PyTorch gives both one interface. Gloo lacks the average, and at first reduce-scatter."""

        def work():
            from gradring.horovod._basics import group_of
            from gradring.horovod._transports import NcclTransport

            hvd.init()
            os.environ["GLOO_SOCKET_IFNAME"] = "lo"
            torch.distributed.init_process_group("gloo")
            group = group_of(global_process_set)
            host, group._host = group._host, NcclTransport(torch.distributed.group.WORLD)
            group.split_average = lambda how: (
                ("sum", how.postscale / 2)
                if how.op is hvd.Average
                else (how.op.value, how.postscale)
            )
            if torch.__version__ < "2.8":
                group._host.reduce_scatter = host.reduce_scatter
            return script.collectives(hvd)

        assert_close(run(work, 2), [reference.collectives(rank, 2) for rank in range(2)])


class Running(unittest.TestCase):
    def test_arguments_and_environment(self):
        def work(a, b):
            hvd.init(process_sets=[hvd.ProcessSet([1])])
            return a, b, os.environ["GREETING"], hvd.rank()

        found = run(work, 2, args=(1,), kwargs={"b": 2}, env={"GREETING": "hi"}, start_timeout=60)
        self.assertEqual(found, [(1, 2, "hi", 0), (1, 2, "hi", 1)])

    def test_calls_that_never_match_time_out(self):
        def work(comm, rows):
            hvd.init()
            handle = hvd.allreduce_async(torch.ones(1), name=f"of {comm.rank}")
            while not hvd.poll(handle):
                time.sleep(0.01)
            hvd.synchronize(handle)

        with self.assertRaisesRegex(gradring.GradringError, "No call matched for 4 s.*'of 1'"):
            gradring.run(work, session(), workers=2, conf={"spark.gradring.timeout": "4s"})

    def test_what_is_absent_says_what_to_use(self):
        with self.assertRaisesRegex(AttributeError, r"workers=\(least, most\)"):
            hvd.elastic.run(print)
        with self.assertRaisesRegex(gradring.GradringError, "only within a function"):
            hvd.init()
        with self.assertRaisesRegex(ValueError, r"call hvd.init\(\)"):
            hvd.rank()


def a_scheduler_of_the_plain_optimizer_survives_a_load(test):
    for loads_into_plain in (False, True):
        model = nn.Linear(1, 1)
        hvd.broadcast_parameters(model.state_dict(), 0)
        plain = torch.optim.SGD(model.parameters(), lr=0.08)
        scheduler = torch.optim.lr_scheduler.StepLR(plain, 1, 0.5)
        optimizer = hvd.DistributedOptimizer(plain)
        if hvd.rank() == 0:
            (plain if loads_into_plain else optimizer).load_state_dict(optimizer.state_dict())
        hvd.broadcast_optimizer_state(optimizer, 0)
        for _ in range(3):
            optimizer.zero_grad()
            model(torch.full((1,), hvd.rank() + 1.0)).backward()
            optimizer.step()
            scheduler.step()
        test.assertEqual(optimizer.param_groups[0]["lr"], 0.01)
        test.assertEqual(len(set(hvd.allgather_object(model.weight.item()))), 1)


def a_group_may_mix_types(test):
    rank = hvd.rank()
    tensors = [torch.full((2,), rank + 1.0), torch.tensor([rank, 5]), torch.ones(2) * rank]
    sums = [torch.full((2,), 3.0), torch.tensor([1, 10]), torch.ones(2)]
    assert_close(hvd.grouped_allreduce(tensors, op=hvd.Sum), sums)
    parts = hvd.grouped_reducescatter(tensors, op=hvd.Sum)
    assert_close(parts, [whole[rank : rank + 1] for whole in sums])
    if rank == 0:
        assert_close(hvd.grouped_allreduce(tensors, op=hvd.Sum), tensors)
    hvd.join()
    hvd.grouped_allreduce_(tensors, op=hvd.Sum)
    assert_close(tensors, sums)


class Defaults(unittest.TestCase):
    def test_a_scheduler_of_the_plain_optimizer_survives_a_load(self):
        checks(2, a_scheduler_of_the_plain_optimizer_survives_a_load)

    def test_a_group_may_mix_types(self):
        checks(2, a_group_may_mix_types)

    def test_a_saved_optimizer_reduces_again_in_a_run_and_is_plain_elsewhere(self):
        def work():
            hvd.init()
            weight = nn.Parameter(torch.zeros(1))
            saved = io.BytesIO()
            torch.save(hvd.DistributedOptimizer(torch.optim.SGD([weight], lr=1)), saved)
            loaded = torch.load(io.BytesIO(saved.getvalue()), weights_only=False)
            (weight,) = loaded.param_groups[0]["params"]
            (weight * hvd.rank()).backward()
            loaded.step()
            return weight.item(), saved.getvalue()

        (first, saved), (second, _) = run(work, 2)
        self.assertEqual((first, second), (-0.5, -0.5))
        self.assertIs(type(torch.load(io.BytesIO(saved), weights_only=False)), torch.optim.SGD)
