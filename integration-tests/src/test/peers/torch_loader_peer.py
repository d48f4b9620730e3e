"""`benchmark loader`: the loader beside `batches` and DataLoader, and what snapshots cost.

Its arguments are the jar, the folder of Fashion-MNIST, and the parts to run.
"""

import gzip
import io
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import gradring
import gradring.torch
import numpy as np
import torch
from gradring.torch import TorchEstimator, loader, save_checkpoint
from pyspark.sql import SparkSession
from torch import nn
from torch.utils.data import DataLoader
from torch_distributor_peer import Times, compare, fashion_mnist, two_executors

BATCH = 256
IMAGES, SIDE = 4096, 128


def later_epoch(make: Callable[[], Any], epochs: int) -> float:
    times = []
    for _ in range(epochs + 1):
        started = time.perf_counter()
        for _ in make():
            pass
        times.append(time.perf_counter() - started)
    return statistics.median(times[1:])


def ready_arrays(is_loader: bool, comm: gradring.Communicator, rows: gradring.Rows) -> Times:
    def make(shuffle: bool) -> Any:
        if is_loader:
            return loader(rows, global_batch_size=BATCH * comm.size, shuffle=shuffle)
        return gradring.torch.batches(rows, BATCH, shuffle)

    return {
        "In order": later_epoch(partial(make, False), 9),
        "Shuffled": later_epoch(partial(make, True), 9),
    }


def jpegs(spark: SparkSession) -> Any:
    from PIL import Image

    def encode(seed: int) -> bytes:
        blotches = np.random.RandomState(seed).randint(256, size=(16, 16, 3), dtype=np.uint8)
        file = io.BytesIO()
        Image.fromarray(blotches).resize((SIDE, SIDE)).save(file, "JPEG")
        return file.getvalue()

    return spark.createDataFrame([(encode(seed),) for seed in range(IMAGES)], "jpeg binary").cache()


def decode(files: Any) -> torch.Tensor:
    from PIL import Image

    return torch.from_numpy(np.stack([np.asarray(Image.open(io.BytesIO(file))) for file in files]))


def decoded(is_ours: bool, comm: gradring.Communicator, rows: gradring.Rows) -> Times:
    files = list(next(rows.batches(IMAGES))["jpeg"])

    def make(workers: int) -> Any:
        if is_ours:
            return loader(
                rows,
                global_batch_size=64,
                shuffle=True,
                collate_fn=lambda batch: decode(batch["jpeg"]),
                num_workers=workers,
            )
        return DataLoader(files, 64, True, collate_fn=decode, num_workers=workers)

    return {f"{count} processes": later_epoch(partial(make, count), 3) for count in (0, 1, 2)}


def network(width: int) -> nn.Module:
    torch.manual_seed(0)
    hidden = nn.Linear(784, width), nn.BatchNorm1d(width), nn.ReLU(), nn.Linear(width, width)
    return nn.Sequential(*hidden, nn.ReLU(), nn.Linear(width, 10))


def fit(data: Any, width: int, epochs: int) -> Any:
    return TorchEstimator(
        module=network(width),
        loss=nn.CrossEntropyLoss(),
        optimizer=torch.optim.Adam,
        featuresCol="pixels",
        epochs=epochs,
        numWorkers=2,
    ).fit(data)


def share_of_snapshots(width: int, comm: gradring.Communicator, rows: gradring.Rows) -> float:
    """Whole runs differ by more than this costs, so the calls themselves are timed."""
    torch.distributed.init_process_group("gradring")
    model = nn.parallel.DistributedDataParallel(network(width))
    optimizer = torch.optim.Adam(model.parameters())
    saving, started = 0.0, time.perf_counter()
    while comm.broadcast_object(time.perf_counter() - started < 20, 0):
        for batch in loader(rows, global_batch_size=BATCH, shuffle=True):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(batch["pixels"]), batch["label"]).backward()
            optimizer.step()
            # The wait for the slower rank would otherwise come in the next step's allreduce.
            comm.barrier()
            before = time.perf_counter()
            save_checkpoint(None, model, optimizer, rows)
            saving += time.perf_counter() - before
    return saving / (time.perf_counter() - started)


def accuracy(model: Any, source: Path) -> float:
    def read(name: str, header: int) -> torch.Tensor:
        return torch.tensor(
            np.frombuffer(gzip.decompress((source / name).read_bytes()), np.uint8, offset=header)
        )

    scores = model.module(read("t10k-images-idx3-ubyte.gz", 16).view(-1, 784) / 255)
    return float((scores.argmax(1) == read("t10k-labels-idx1-ubyte.gz", 8)).float().mean())


def main(jar: str, source: str, *parts: str) -> None:
    def run(function: Callable[..., Any], first: Any, data: Any, workers: int = 2) -> Any:
        return gradring.run(partial(function, first), data, workers=workers)[0]

    def timed_fits(retries: int) -> Times:
        spark.conf.set("spark.gradring.retries", retries)
        times = {}
        for width, epochs in (128, 8), (2048, 1):
            started = time.perf_counter()
            fit(data, width, epochs)
            times[f"{width} wide"] = time.perf_counter() - started
        return times

    with two_executors(jar) as spark, tempfile.TemporaryDirectory() as folder:
        parts = parts or ("arrays", "images", "snapshots", "sorted")
        data = fashion_mnist(spark, Path(source), folder)
        if "arrays" in parts:
            sides = {"batches": False, "loader": True}
            compare("ms", 1e-3, {k: partial(run, ready_arrays, v, data) for k, v in sides.items()})
        if "images" in parts:
            images, sides = jpegs(spark), {"DataLoader": False, "loader": True}
            compare("ms", 1e-3, {k: partial(run, decoded, v, images, 1) for k, v in sides.items()})
        if "snapshots" in parts:
            compare(
                "ms",
                1e-3,
                {"No snapshots": partial(timed_fits, 0), "Snapshots": partial(timed_fits, 2)},
            )
            for width in 128, 2048:
                share = run(share_of_snapshots, width, data)
                print(f"A loop that saves after every step, {width} wide: {share:.1%}", flush=True)
        if "sorted" in parts:
            for name, rows in ("as published", data), ("sorted by label", data.orderBy("label")):
                print(f"Rows {name}: {accuracy(fit(rows, 128, 2), Path(source)):.2%}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
