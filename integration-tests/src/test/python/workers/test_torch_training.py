"""What PyTorch and its libraries build on a backend, against the same code under Gloo."""

import os
import tempfile
import threading
import unittest

import gradring
import gradring.torch
import torch
import torch.distributed as dist
from cluster import only_if, session
from process_groups import under
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.testing import assert_close


def network():
    torch.manual_seed(0)
    return nn.Sequential(
        nn.Linear(6, 40), nn.Tanh(), nn.Linear(40, 40), nn.Tanh(), nn.Linear(40, 1)
    )


def batches(rank, count):
    generator = torch.Generator().manual_seed(100 + rank)
    return [torch.randn(8, 6, generator=generator) for _ in range(count)]


def train(model, optimizer, data):
    for x in data:
        optimizer.zero_grad()
        (model(x) - x[:, :1]).square().mean().backward()
        optimizer.step()


def sgd(model):
    return torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)


def ddp(rank, **options):
    model = network()
    with torch.no_grad():
        model[0].weight += rank  # DDP gives every rank the first one's weights.
    model = DistributedDataParallel(model, bucket_cap_mb=0.001, **options)
    train(model, sgd(model), batches(rank, 5))
    return model.module.state_dict()


def join(rank):
    model = DistributedDataParallel(network())
    with model.join(divide_by_initial_world_size=False):
        train(model, sgd(model), batches(rank, 2 + rank))
    return model.module.state_dict()


def zero(rank):
    from torch.distributed.optim import ZeroRedundancyOptimizer

    model = DistributedDataParallel(network())
    optimizer = ZeroRedundancyOptimizer(model.parameters(), torch.optim.Adam, lr=0.01)
    train(model, optimizer, batches(rank, 3))
    optimizer.consolidate_state_dict()
    return model.module.state_dict(), optimizer.state_dict()["state"] if rank == 0 else None


def hook_that_communicates_in_its_callback(rank):
    def hook(_, bucket):
        def second_half(first):
            gradients = first.value()[0] / dist.get_world_size()
            return (
                dist.all_reduce(gradients, dist.ReduceOp.MAX, async_op=True).get_future().wait()[0]
            )

        return dist.all_reduce(bucket.buffer(), async_op=True).get_future().then(second_half)

    model = DistributedDataParallel(network())
    model.register_comm_hook(None, hook)
    train(model, sgd(model), batches(rank, 3))
    return model.module.state_dict()


def sparse_embedding(rank):
    torch.manual_seed(0)
    model = DistributedDataParallel(nn.Embedding(9, 2, sparse=True))
    model(torch.tensor([rank, 8])).square().sum().backward()
    return model.module.weight.grad.to_dense()


def assert_like_gloo(function):
    assert_close(under("gradring", function), under("gloo", function))


def on_all_rows(size, steps):
    """Plain PyTorch in one process."""
    model = network()
    train(model, sgd(model), map(torch.cat, zip(*(batches(i, steps) for i in range(size)))))
    return model.state_dict()


class DataParallelTest(unittest.TestCase):
    def test_weights_equal_those_under_gloo(self):
        def work(comm, _):
            assert_like_gloo(ddp)
            assert_close(under("gradring", ddp), on_all_rows(comm.size, 5))
            assert_like_gloo(lambda rank: ddp(rank, gradient_as_bucket_view=True))
            assert_like_gloo(lambda rank: ddp(rank, find_unused_parameters=True))
            for function in (join, zero, hook_that_communicates_in_its_callback, sparse_embedding):
                assert_like_gloo(function)

        for workers in (1, 2, 3):
            with self.subTest(workers=workers):
                gradring.run(work, session(), workers=workers)

    def test_a_bucket_is_reduced_while_the_backward_pass_goes_on(self):
        def work(comm, _):
            dist.init_process_group("gradring")
            layers = nn.Linear(6, 600), nn.Linear(600, 600), nn.Linear(600, 1)
            model = DistributedDataParallel(nn.Sequential(*layers))
            for _ in range(2):  # The second step closes the first bucket at 1 MiB.
                model(torch.ones(6)).backward()
            reduced = threading.Event()

            def hook(_, bucket):
                future = dist.all_reduce(bucket.buffer(), async_op=True).get_future()
                return future.then(lambda done: reduced.set() or done.value()[0])

            seen = []
            model.register_comm_hook(None, hook)
            model.module[0].weight.register_hook(lambda _: seen.append(reduced.wait(60)))
            model(torch.ones(6)).backward()
            return seen

        self.assertEqual(gradring.run(work, session(), workers=2), [[True], [True]])

    @only_if(torch.__version__ >= (2, 6))
    @unittest.skipUnless(hasattr(torch.UntypedStorage, "_swap_data_ptr_"), "needs a newer PyTorch")
    def test_large_buckets_move_to_shared_memory(self):
        def work(comm, _):
            shared = []

            def wide(rank):
                torch.manual_seed(0)
                layers = nn.Sequential(nn.Linear(6, 300), nn.Linear(300, 300), nn.Linear(300, 1))
                model = DistributedDataParallel(layers, gradient_as_bucket_view=True)
                train(model, torch.optim.SGD(model.parameters(), lr=0.001), batches(rank, 5))
                shared.append(comm._memory.jvm_address(layers[1].weight.grad.data_ptr(), 1) != 0)
                return layers.state_dict()

            assert_like_gloo(wide)
            return shared

        self.assertEqual(gradring.run(work, session(), workers=2), [[True, False]] * 2)

    def test_distributed_checkpoints(self):
        def work(comm, _):
            import torch.distributed.checkpoint as dcp

            dist.init_process_group("gradring")
            name = f"of rank {comm.rank}"
            saved = {**network().state_dict(), name: torch.tensor([comm.rank + 1.0])}
            dcp.save_state_dict(saved, dcp.FileSystemWriter(folder))
            loaded = {key: torch.zeros_like(value) for key, value in saved.items()}
            dcp.load_state_dict(loaded, dcp.FileSystemReader(folder))
            assert_close(loaded, saved)

        with tempfile.TemporaryDirectory() as folder:
            gradring.run(work, session(), workers=2)

    @only_if(torch.__version__ >= (2, 6))  # FSDP2 came with it.
    def test_fsdp2_and_its_checkpoint_on_another_mesh(self):
        def work(comm, _):
            import torch.distributed.checkpoint as dcp
            from torch.distributed.device_mesh import init_device_mesh
            from torch.distributed.fsdp import fully_shard

            def sharded(mesh):
                model = network()
                for part in (model[0], model[2], model):
                    fully_shard(part, mesh=mesh)
                return model

            def whole(model):
                return {key: value.full_tensor() for key, value in model.state_dict().items()}

            dist.init_process_group("gradring")
            line = init_device_mesh("cpu", (4,))
            square = init_device_mesh("cpu", (2, 2), mesh_dim_names=("replicate", "shard"))
            for mesh in (line, square):
                model = sharded(mesh)
                train(model, sgd(model), batches(comm.rank, 3))
                assert_close(whole(model), on_all_rows(4, 3))
            dcp.save(model.state_dict(), checkpoint_id=folder)
            restored = sharded(line)
            dcp.load(restored.state_dict(), checkpoint_id=folder)
            assert_close(whole(restored), on_all_rows(4, 3))

        with tempfile.TemporaryDirectory() as folder:
            gradring.run(work, session(), workers=4)


@only_if(torch.__version__ >= (2, 6))  # Their current releases need it.
class LibrariesTest(unittest.TestCase):
    def test_lightning(self):
        def work(comm, _):
            import lightning
            from lightning.pytorch.strategies import DDPStrategy

            class Regression(lightning.LightningModule):
                def __init__(self):
                    super().__init__()
                    self.network = network()

                def training_step(self, x):
                    loss = (self.network(x) - x[:, :1]).square().mean()
                    self.log("loss", loss, sync_dist=True)
                    return loss

                def configure_optimizers(self):
                    return sgd(self)

            model = Regression()
            lightning.Trainer(
                strategy=DDPStrategy(process_group_backend="gradring"),
                num_nodes=comm.size,
                devices=1,
                max_epochs=1,
                logger=False,
                enable_checkpointing=False,
                enable_progress_bar=False,
                enable_model_summary=False,
            ).fit(model, iter(batches(comm.rank, 4)))
            return dist.get_backend(), model.network.state_dict()

        for backend, weights in gradring.run(work, session(), workers=2):
            self.assertEqual(backend, "gradring")
            assert_close(weights, on_all_rows(2, 4))

    def test_hugging_face_trainer(self):
        def work(comm, _):
            os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1")
            import transformers

            class Regression(nn.Module):
                def __init__(self):
                    super().__init__()
                    self.network = network()

                def forward(self, x):
                    return {"loss": (self.network(x) - x[:, :1]).square().mean()}

            dist.init_process_group("gradring")
            arguments = transformers.TrainingArguments(
                folder,
                use_cpu=True,
                per_device_train_batch_size=8,
                num_train_epochs=3,
                max_grad_norm=0,
                lr_scheduler_type="constant",
                report_to=[],
                disable_tqdm=True,
            )
            model = Regression()
            rows = [{"x": x} for x in torch.cat(batches(0, 2))]
            optimizers = sgd(model), None
            transformers.Trainer(
                model, arguments, train_dataset=rows, optimizers=optimizers
            ).train()
            return dist.get_backend(), model.network.state_dict()

        # In each step, each rank has half of the rows.
        expected = network()
        train(expected, sgd(expected), [torch.cat(batches(0, 2))] * 3)
        with tempfile.TemporaryDirectory() as folder:
            for backend, weights in gradring.run(work, session(), workers=2):
                self.assertEqual(backend, "gradring")
                assert_close(weights, expected.state_dict())
