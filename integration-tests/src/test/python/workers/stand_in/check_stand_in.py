"""The stand-in's own cases. test_stand_in.py runs them in a Python that has it."""

import copy
import io
import os
import pickle
import subprocess
import sys
import threading
import unittest

import numpy as np
import stand_in_gpu
import torch
import torch.distributed as dist
from torch import nn
from torch.testing import assert_close


def waits_of(action):
    stand_in_gpu.waits.clear()
    action()
    return sum(stand_in_gpu.waits.values())


def trained(device, wrap=lambda model: model):
    torch.manual_seed(1)
    layers = [nn.Conv1d(1, 2, 3), nn.BatchNorm1d(2), nn.Flatten(), nn.LazyLinear(3)]
    model = nn.Sequential(*layers)
    x, y = torch.randn(8, 1, 5), torch.arange(8) % 3
    model(x)
    model = wrap(model.to(device))
    optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)
    for _ in range(3):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(x.to(device)), y.to(device)).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 0.5)
        optimizer.step()
    return list(model.parameters())


class StandInTest(unittest.TestCase):
    def test_results_stay_on_their_device(self):
        x = torch.arange(4.0).cuda()
        on_gpu = [
            *(x, x[1:], x * torch.tensor(2), x.double(), x.new_zeros(2), torch.ones_like(x)),
            *(torch.rand(2, device=0), torch.tensor([1], device="cuda"), torch.ones(2).to(x)),
            *(copy.deepcopy(x), x.to_sparse(), nn.LazyLinear(2).cuda()(x)),
        ]
        self.assertEqual([str(tensor.device) for tensor in on_gpu], ["cuda:0"] * len(on_gpu))
        on_cpu = [x.cpu(), torch.ones(2), torch.ones_like(x, device="cpu"), x.cpu().pin_memory()]
        self.assertEqual([tensor.is_cuda for tensor in on_cpu], [False] * len(on_cpu))

    def test_training_gives_the_cpus_values(self):
        store = dist.HashStore()
        dist.init_process_group("nccl", store=store, rank=0, world_size=1)
        self.addCleanup(dist.destroy_process_group)
        found = trained("cuda", nn.parallel.DistributedDataParallel)
        self.assertTrue(all(p.is_cuda and p.grad.is_cuda for p in found))
        assert_close(found, trained("cpu"), check_device=False)
        with self.assertRaisesRegex(RuntimeError, "device type cpu"):
            dist.all_reduce(torch.ones(1))

    def test_a_gradient_goes_back_to_the_cpu(self):
        x = torch.ones(2, requires_grad=True)
        (x.cuda() * 3).sum().backward()
        assert_close(x.grad, torch.full([2], 3.0))

    def test_refusals(self):
        x, host = torch.ones(2, device="cuda"), torch.ones(2)
        for message, action in [
            ("two devices", lambda: x + host),
            ("two devices", lambda: x + x.to("cuda:1")),
            ("two devices", lambda: nn.Linear(2, 2)(x)),
            ("two devices", lambda: host[x.long()]),
            ("two devices", lambda: torch.zeros(()).add_(x.sum())),
            ("two devices", lambda: torch.stack([x.sum(), host.sum()])),
            ("assign a gradient", lambda: setattr(x, "grad", host)),
            ("to numpy", x.numpy),
            ("to numpy", lambda: np.asarray(x)),
            ("can be pinned", x.pin_memory),
            ("invalid device ordinal", lambda: host.to("cuda:3")),
            ("Invalid device string", lambda: host.to("cuda:GPU-a")),
        ]:
            with self.subTest(message), self.assertRaisesRegex((RuntimeError, TypeError), message):
                action()

    def test_other_threads_are_watched(self):
        x, found = torch.ones(2, device="cuda"), []
        thread = threading.Thread(target=lambda: found.append((x + 1).is_cuda))
        thread.start()
        thread.join(60)
        self.assertEqual(found, [True])

    def test_a_fork_cannot_use_cuda(self):
        torch.cuda.is_available()
        pid = os.fork()
        if not pid:
            try:
                torch.ones(1).cuda()
            except RuntimeError as error:
                os._exit(7 if "forked subprocess" in str(error) else 1)
            os._exit(0)
        self.assertEqual(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), 7)

    def test_waits_are_counted(self):
        x, host, pinned = torch.ones(2, device="cuda"), torch.ones(2), torch.ones(2).pin_memory()
        waiting = [
            *(x[0].item, x.cpu, x.tolist, x.nonzero, x.unique, host.cuda, pinned.cuda),
            *(lambda: bool(x[0]), lambda: float(x[0]), lambda: x[x > 0], lambda: host.copy_(x)),
            lambda: host.to("cuda", non_blocking=True),
            lambda: torch.tensor([1.0], device="cuda"),
            torch.cuda.synchronize,
            torch.cuda.current_stream().synchronize,
            torch.cuda.current_stream().record_event().synchronize,
        ]
        self.assertEqual([waits_of(action) for action in waiting], [1] * len(waiting))
        model = nn.Linear(2, 2).cuda()
        optimizer = torch.optim.Adam(model.parameters())
        free = [
            *(host[0].item, x.sum, lambda: x[x.long()], lambda: torch.zeros(2, device="cuda")),
            lambda: pinned.to("cuda", non_blocking=True),
            lambda: x.to("cpu", non_blocking=True),
            lambda: model(x).sum().backward(),
            optimizer.step,
        ]
        self.assertEqual([waits_of(action) for action in free], [0] * len(free))
        torch.cuda.set_sync_debug_mode("error")
        self.addCleanup(torch.cuda.set_sync_debug_mode, "default")
        self.assertRaisesRegex(RuntimeError, "synchronizing", x.tolist)

    def test_uploads_are_listed(self):
        stand_in_gpu.uploads.clear()
        torch.ones(2).cuda()
        torch.ones(3, pin_memory=True).cuda()
        self.assertEqual(stand_in_gpu.uploads, [("pageable", (2,)), ("pinned", (3,))])

    def test_a_download_arrives_with_its_event(self):
        host = torch.ones(1, device="cuda").to("cpu", non_blocking=True)
        event = torch.cuda.current_stream().record_event()
        self.assertEqual([event.query(), host.isnan().item()], [False, True])
        self.assertEqual([event.query(), host.item()], [True, 1])

    def test_the_gpu_has_its_own_random_numbers(self):
        torch.manual_seed(1)
        of_cpu, of_gpu = torch.get_rng_state(), torch.cuda.get_rng_state()
        first = torch.rand(3, device="cuda")
        assert_close(torch.get_rng_state(), of_cpu)
        self.assertFalse(torch.equal(torch.rand(3, device="cuda"), first))
        torch.cuda.set_rng_state(of_gpu)
        assert_close(torch.rand(3, device="cuda"), first)

    def test_a_pickle_needs_a_gpu(self):
        x = torch.arange(3.0).cuda()
        assert_close(pickle.loads(pickle.dumps(x)), x)
        file = io.BytesIO()
        torch.save(x, file)
        assert_close(torch.load(io.BytesIO(file.getvalue()), map_location="cpu"), x.cpu())
        load = "import pickle, sys; pickle.load(sys.stdin.buffer)"
        without = subprocess.run(
            [sys.executable, "-c", load],
            input=pickle.dumps(x),
            env={**os.environ, "PYTHONPATH": ""},
            capture_output=True,
            timeout=120,
        )
        self.assertIn(b"deserialize object on a CUDA device", without.stderr)
