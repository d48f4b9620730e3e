"""`benchmark torch`: Python workers beside PySpark's TorchDistributor with Gloo, on two executors.

Its arguments are the jar, the folder of Fashion-MNIST, and the parts to run.
"""

import gzip
import statistics
import sys
import tempfile
import time
import warnings
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import gradring
import gradring.torch
import numpy as np
import pyarrow as pa
import torch
import torch.distributed as dist
from pyarrow import parquet
from pyspark.ml.torch.distributor import TorchDistributor, _get_spark_partition_data_loader
from pyspark.sql import SparkSession
from torch import nn
from torch.nn.parallel import DistributedDataParallel

ROUNDS = 5
SIZES = {"8 B": 8, "1 KiB": 1 << 10, "64 KiB": 64 << 10, "1 MiB": 1 << 20, "16 MiB": 16 << 20}
TCP = {"spark.gradring.host.transport": "tcp"}
BATCH = 256

Times = dict[str, float]


def median_seconds(call: Callable[[], object], before: Callable[[], object]) -> float:
    """Of the calls in about a second, after as many that warm up."""
    started = time.perf_counter()
    for _ in range(10):
        call()
    count = torch.tensor([max(20, min(20_000, int(10 / (time.perf_counter() - started))))])
    dist.broadcast(count, 0)
    times = []
    for _ in range(2 * int(count)):
        before()
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return statistics.median(times[int(count) :])


def all_reduce(backend: str) -> Times:
    dist.init_process_group(backend)
    times = {}
    for name, size in SIZES.items():
        values = torch.zeros(size // 4)
        # As in training, the values are new in each call.
        times[name] = median_seconds(partial(dist.all_reduce, values), partial(values.fill_, 1))
        assert values.unique().tolist() == [2]
    dist.destroy_process_group()
    return times


def ddp(backend: str) -> Times:
    dist.init_process_group(backend)
    images, labels = torch.rand(32, 784), torch.randint(10, (32,))
    times = {}
    for views in (False, True):
        layers = nn.Linear(784, 2048), nn.ReLU(), nn.Linear(2048, 2048), nn.ReLU()
        network = nn.Sequential(*layers, nn.Linear(2048, 10))
        model = DistributedDataParallel(network, gradient_as_bucket_view=views)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.01)

        def step(model: Any = model, optimizer: Any = optimizer) -> None:
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(images), labels).backward()
            optimizer.step()

        name = "Bucket views" if views else "Default"
        times[name] = median_seconds(step, lambda: None)
        with model.no_sync():
            times[f"{name}, no_sync"] = median_seconds(step, lambda: None)
    dist.destroy_process_group()
    return times


def epochs(batches: Callable[[], Any]) -> Times:
    times = {}
    for name in ("The first epoch", "A later epoch"):
        started = time.perf_counter()
        pixels = sum(images.numel() for images in batches())
        times[name] = time.perf_counter() - started
        assert pixels == 30_000 * 784
    return times


def their_epochs() -> Times:
    warnings.simplefilter("ignore")  # Of read-only arrays, which would get between the tables.
    loader = partial(_get_spark_partition_data_loader, 30_000, BATCH, num_workers=0)
    return epochs(lambda: (images for images, _ in loader()))


def our_epochs(comm: gradring.Communicator, rows: gradring.Rows) -> Times:
    return epochs(lambda: (batch["pixels"] for batch in gradring.torch.batches(rows, BATCH)))


def with_whole_call(call: Callable[[], Times | None]) -> Times:
    started = time.perf_counter()
    return {**(call() or {}), "The whole call": time.perf_counter() - started}


def compare(title: str, unit: float, contenders: dict[str, Callable[[], Times]]) -> None:
    """The first contender is the peer. A round that is not counted comes first."""
    rounds = defaultdict(list)
    for _ in range(ROUNDS + 1):
        for name, contender in contenders.items():
            rounds[name].append(contender())
    peer, *ours = contenders
    columns = list(rounds[peer][0])
    print(f"\n| {title} | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for name in contenders:
        times = [statistics.median(each[c] for each in rounds[name][1:]) / unit for c in columns]
        print(f"| {name} | {' | '.join(f'{t:,.0f}' if t > 99 else f'{t:.1f}' for t in times)} |")
    for name in ours:
        pairs = list(zip(rounds[peer], rounds[name]))[1:]
        ratios = [statistics.median(a[c] / b[c] for a, b in pairs) for c in columns]
        print(f"| *{peer} / {name}* | {' | '.join(f'{r:.2f}' for r in ratios)} |", flush=True)


def fashion_mnist(spark: SparkSession, source: Path, folder: str) -> Any:
    def read(name: str, header: int) -> Any:
        return np.frombuffer(gzip.decompress((source / name).read_bytes()), np.uint8, offset=header)

    pixels = read("train-images-idx3-ubyte.gz", 16).astype(np.float32) / 255
    labels = read("train-labels-idx1-ubyte.gz", 8).astype(np.int64)
    table = pa.table({"pixels": pa.FixedSizeListArray.from_arrays(pixels, 784), "label": labels})
    for half in (0, 1):
        parquet.write_table(table.slice(30_000 * half, 30_000), f"{folder}/{half}.parquet")
    data = spark.read.parquet(folder).cache()
    assert (data.count(), data.rdd.getNumPartitions()) == (60_000, 2)
    return data


def two_executors(jar: str) -> SparkSession:
    return (
        SparkSession.builder.master("local-cluster[2,1,2048]")
        .config("spark.jars", jar)
        .config("spark.executor.memory", "2g")
        .config("spark.executorEnv.GLOO_SOCKET_IFNAME", "lo")
        .config("spark.sql.files.openCostInBytes", "128m")
        .config("spark.ui.enabled", "false")
        .config("spark.ui.showConsoleProgress", "false")
        .config("spark.log.level", "ERROR")
        .getOrCreate()
    )


def main(jar: str, source: str, *parts: str) -> None:
    spark = two_executors(jar)
    distributor = TorchDistributor(num_processes=2, local_mode=False, use_gpu=False)
    distributor.logger.disabled = True

    def ours(function: Callable[..., Any], data: Any = spark, conf: Any = None) -> Any:
        return gradring.run(function, data, workers=2, conf=conf)[0]

    def backends(work: Callable[[str], Times]) -> dict[str, Callable[[], Times]]:
        return {
            "Gloo": partial(distributor.run, work, "gloo"),
            "Gradring": partial(ours, lambda comm, rows: work("gradring")),
            "Gradring over TCP": partial(ours, lambda comm, rows: work("gradring"), conf=TCP),
        }

    def launchers(theirs: Any, mine: Any) -> dict[str, Callable[[], Times]]:
        return {
            "TorchDistributor": partial(with_whole_call, theirs),
            "Gradring": partial(with_whole_call, mine),
        }

    with spark, tempfile.TemporaryDirectory() as folder:
        print(f"PyTorch {torch.__version__}, Spark {spark.version}")
        parts = parts or ("start", "allreduce", "ddp", "rows")
        if "start" in parts:
            theirs = partial(distributor.run, lambda: None)
            compare("ms", 1e-3, launchers(theirs, partial(ours, lambda comm, rows: None)))
        if "allreduce" in parts:
            compare("µs", 1e-6, backends(all_reduce))
        if "ddp" in parts:
            compare("ms", 1e-3, backends(ddp))
        if "rows" in parts:
            data = fashion_mnist(spark, Path(source), folder)
            theirs = partial(distributor._train_on_dataframe, their_epochs, data)
            compare("ms", 1e-3, launchers(theirs, partial(ours, our_epochs, data)))


if __name__ == "__main__":
    main(*sys.argv[1:])
