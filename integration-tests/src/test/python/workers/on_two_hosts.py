"""What a capture of a run's sockets and files holds, with Spark's encryption and without.

It runs as root, in a network namespace of its own. Each executor has its own namespace of
processes, and so counts as a host.
"""

import contextlib
import os
import shutil
import socket
import struct
import tempfile
import threading
import time
import unittest
from pathlib import Path

import gradring
import numpy as np
from cluster import builder, session
from gradring.ml import LinearRegression
from pyspark.ml.functions import array_to_vector

ROW, GRADIENT = 1234.5678, 8765.4321
ROWS, WIDTH = 40_000, 32
ENCRYPTION = {
    "spark.authenticate": "true",
    "spark.authenticate.secret": "only-for-this-test",
    "spark.network.crypto.enabled": "true",
    "spark.io.encryption.enabled": "true",
}
ALL_PROTOCOLS = 3


def marks_in(content):
    return {value for value in (ROW, GRADIENT) if struct.pack("<d", value) * 4 in content}


@contextlib.contextmanager
def watching(look):
    """Calls it again and again, on another thread."""
    stop = threading.Event()

    def loop():
        while not stop.is_set():
            look()

    thread = threading.Thread(target=loop)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def marks_on_the_network(action):
    found = set()
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(ALL_PROTOCOLS)) as capture:
        capture.bind(("lo", 0))
        capture.settimeout(0.1)

        def look():
            with contextlib.suppress(socket.timeout):
                found.update(marks_in(capture.recv(1 << 17)))

        with watching(look):
            action()
    return found


def marks_in_files(folder, action):
    """Of the files with no name that any process holds below the folder."""
    held = {}

    def look():
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with contextlib.suppress(OSError):
                for link in Path("/proc", pid, "fd").iterdir():
                    name = os.readlink(link)
                    if name.startswith(folder) and name.endswith("(deleted)") and name not in held:
                        held[name] = link.open("rb")
        time.sleep(0.05)

    with watching(look):
        action()
    contents = []
    for file in held.values():
        with file:
            contents.append(file.read())
    assert sum(map(len, contents)) > ROWS * WIDTH * 4, "The rows are in none of these files"
    return set().union(*map(marks_in, contents))


def work(comm, rows):
    gradient = np.full(1 << 16, GRADIENT)
    comm.all_reduce(gradient, "max")
    ids = []
    for batch in rows.batches(500, shuffle=True):
        assert (batch["x"][:, 1:] == ROW).all() and (batch["x"][:, 0] == batch["id"]).all()
        ids += batch["id"].tolist()
    time.sleep(0.5)
    return ids


def start_gloo(comm, rows):
    import torch

    torch.distributed.init_process_group("gloo")
    total = torch.ones(1)
    torch.distributed.all_reduce(total)
    return total.item()


class TwoHostsTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        # Both sessions have one JVM, which keeps its first local folder.
        scratch = tempfile.TemporaryDirectory()
        cls.addClassCleanup(scratch.cleanup)
        cls.folder = scratch.name

    def start(self, settings):
        java, gpus = Path(self.folder, "bin/java"), Path(self.folder, "gpus.sh")
        java.parent.mkdir(exist_ok=True)
        apart = "unshare --pid --fork --kill-child --mount-proc"
        java.write_text(f'#!/bin/sh\nexec {apart} {shutil.which("java")} "$@"\n')
        gpus.write_text("""#!/bin/sh\necho '{"name": "gpu", "addresses": ["0"]}'""")
        for script in (java, gpus):
            script.chmod(0o700)
        cluster = builder("local-cluster[2,1,1024]")
        for key, value in {
            "spark.executorEnv.JAVA_HOME": self.folder,
            "spark.executorEnv.GLOO_SOCKET_IFNAME": "lo",
            "spark.local.dir": self.folder,
            "spark.worker.resource.gpu.amount": "1",
            "spark.worker.resource.gpu.discoveryScript": str(gpus),
            "spark.executor.resource.gpu.amount": "1",
            "spark.task.resource.gpu.amount": "1",
            "spark.gradring.backend": "host",
            "spark.gradring.dataMemory": "1m",
            # Compression would hide the marks as well.
            "spark.shuffle.compress": "false",
            **settings,
        }.items():
            cluster.config(key, value)
        self.addCleanup(cluster.getOrCreate().stop)
        return session()

    def marks(self, spark):
        """On the network, in Python's files, and in an estimator's."""
        # The first rank has all the rows, and passes half of them on.
        rows = spark.range(0, 2 * ROWS, 1, 2).where(f"id < {ROWS}")
        rows = rows.selectExpr("id", f"concat(array(double(id)), array_repeat({ROW}D, {WIDTH})) x")

        def run():
            ids = gradring.run(work, rows, workers=2)
            self.assertEqual(sorted(ids[0] + ids[1]), list(range(ROWS)))

        def fit():
            data = rows.select(array_to_vector("x").alias("features"), (3 * rows.id).alias("label"))
            model = LinearRegression(numWorkers=2, regParam=1e-9).fit(data)
            self.assertAlmostEqual(model.coefficients[0], 3)

        in_files = [marks_in_files(self.folder, action) for action in (run, fit)]
        return marks_on_the_network(run), *in_files

    def test_without_encryption_a_capture_finds_rows_and_gradients(self):
        spark = self.start(dict.fromkeys(ENCRYPTION, "false"))
        self.assertEqual(self.marks(spark), ({ROW, GRADIENT}, {ROW}, {ROW}))

    def test_with_it_a_capture_finds_none_and_gloo_and_nccl_are_refused(self):
        spark = self.start(ENCRYPTION)
        self.assertEqual(self.marks(spark), (set(), set(), set()))
        refusal = "spark.network.crypto.enabled.*spark.gradring.network.allowPlaintext"
        with self.assertRaisesRegex(gradring.GradringError, "gloo.*" + refusal):
            gradring.run(start_gloo, spark, workers=2)
        allowed = {"spark.gradring.network.allowPlaintext": True}
        self.assertEqual(gradring.run(start_gloo, spark, workers=2, conf=allowed), [2, 2])
        spark.conf.set("spark.gradring.backend", "nccl")
        data = spark.range(9).selectExpr("array(double(id)) x", "id label")
        with self.assertRaisesRegex(gradring.GradringError, "NCCL.*" + refusal):
            LinearRegression(numWorkers=2).fit(data.withColumn("features", array_to_vector("x")))
