"""Horovod's side of `benchmark horovod`. Run it under mpiexec.

time TENSORS COUNT STYLE   prints the microseconds that a step's reductions take
adasum FOLDER TYPE COUNT   reduces each rank's float64 file as that many fused tensors
"""

import statistics
import sys
import time
from pathlib import Path

import horovod.torch as hvd
import numpy
import torch


def reduce_all(tensors: list[torch.Tensor], style: str) -> None:
    if style == "grouped":
        hvd.grouped_allreduce_(tensors, name="all")
        return
    handles = [hvd.allreduce_async_(each, name=str(i)) for i, each in enumerate(tensors)]
    for handle in handles:
        hvd.synchronize(handle)


def time_steps(how_many: int, count: int, style: str) -> None:
    tensors = [torch.full((count,), hvd.rank() + 1.0) for _ in range(how_many)]
    times = []
    for _ in range(150):
        start = time.perf_counter()
        reduce_all(tensors, style)
        times.append(time.perf_counter() - start)
    if tensors[-1][-1] != (hvd.size() + 1) / 2:
        sys.exit(f"the average is {tensors[-1][-1]}")
    if hvd.rank() == 0:
        print("microseconds", 1e6 * statistics.median(times[30:]))


def adasum(folder: Path, type_name: str, how_many: int) -> None:
    values = torch.from_numpy(numpy.fromfile(folder / str(hvd.rank()), ">f8").astype("=f8"))
    tensors = values.to(getattr(torch, type_name)).chunk(how_many)
    handles = [hvd.allreduce_async(each, op=hvd.Adasum) for each in tensors]
    result = torch.cat([hvd.synchronize(handle) for handle in handles])
    if hvd.rank() == 0:
        result.double().numpy().astype(">f8").tofile(folder / "result")


if __name__ == "__main__":
    torch.set_num_threads(1)
    hvd.init()
    if sys.argv[1] == "time":
        time_steps(int(sys.argv[2]), int(sys.argv[3]), sys.argv[4])
    else:
        adasum(Path(sys.argv[2]), sys.argv[3], int(sys.argv[4]))
