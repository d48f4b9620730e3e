"""The part `ddp` of `benchmark gpu`, as a Spark driver. Usage: torch_ddp.py cuda|cpu

It greets as torch_peer.py does, and reads one line: RANKS ROUNDS NETWORK..., where a network is its
layers' widths, joined by hyphens. It answers with a step's seconds for each round, each backend
(Gradring's and then PyTorch's own) and each network.
"""

import os
import sys

from torch_peer import greet


def main(device: str) -> None:
    import gradring
    import torch_clock
    import torch_ddp_rounds
    from pyspark import cloudpickle
    from pyspark.sql import SparkSession

    for module in (torch_clock, torch_ddp_rounds):
        cloudpickle.register_pickle_by_value(module)
    ranks, rounds, *networks = input().split()
    # Under a local master, the ranks take the host's GPUs in turn.
    builder = (
        SparkSession.builder.master(f"local[{ranks}]")
        .config("spark.jars", os.environ["GRADRING_JAR"])
        .config("spark.ui.enabled", "false")
        .config("spark.ui.showConsoleProgress", "false")
        .config("spark.gradring.progress", "off")
        .config("spark.log.level", "ERROR")
    )
    with builder.getOrCreate() as spark:
        times = gradring.run(
            lambda comm, rows: torch_ddp_rounds.measure(device, int(rounds), networks),
            spark,
            workers=int(ranks),
        )
    print("result", *map(max, zip(*times)), flush=True)


if __name__ == "__main__" and greet(sys.argv[1]):
    main(sys.argv[1])
