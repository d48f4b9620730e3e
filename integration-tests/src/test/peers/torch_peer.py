"""PyTorch's side of `benchmark gpu`. Usage: torch_peer.py cuda|cpu

It first prints `ready VERSION`, or `absent REASON` and ends. Then it answers each line of its input
with a line that begins `result`:

append NAME TYPE BYTES          reads that many bytes, in native order, onto the array NAME
perceptron BATCH RATE WIDTH...  takes the arrays as a perceptron's rows and first weights
dense TYPE REPEATS              takes them as a logistic model and rows, which it repeats
sparse TYPE                     the same for compressed rows
kmeans REPEATS                  takes them as first centres and rows
poisson REPEATS                 takes them as rows whose labels are counts
tuning REPEATS REG_PARAM...     takes them as rows of two classes
run ARGUMENT...                 times the workload, and gives the seconds and the figures to check
"""

import signal
import sys
from collections import defaultdict

# A command that hangs ends the process.
LIMIT_SECONDS = 240


def serve(device: str) -> None:
    import torch
    from torch_kmeans import KMeans
    from torch_linear_fits import Poisson, Tuning
    from torch_logistic import dense_pass, sparse_pass
    from torch_perceptron import Perceptron

    workloads = {
        "perceptron": Perceptron,
        "dense": dense_pass,
        "sparse": sparse_pass,
        "kmeans": KMeans,
        "poisson": Poisson,
        "tuning": Tuning,
    }
    pieces = defaultdict(list)
    workload = None
    for line in sys.stdin.buffer:
        signal.alarm(LIMIT_SECONDS)
        command, *words = line.decode().split()
        figures = []
        if command == "append":
            data = bytearray(sys.stdin.buffer.read(int(words[2])))
            pieces[words[0]].append(torch.frombuffer(data, dtype=getattr(torch, words[1])))
        elif command == "run":
            figures = workload.run(*words)
        else:
            workload = None
            torch.cuda.empty_cache()
            arrays = {key: torch.cat(parts).to(device) for key, parts in pieces.items()}
            pieces.clear()
            workload = workloads[command](arrays, *words)
        print("result", *figures, flush=True)
        signal.alarm(0)


def what_is_missing(device: str) -> str:
    try:
        import torch
    except (ImportError, OSError) as problem:
        return f"{sys.executable} cannot import it: {problem}"
    if device == "cuda" and not torch.cuda.is_available():
        return f"version {torch.__version__} has no CUDA, or finds no GPU"
    return ""


def greet(device: str) -> bool:
    """Returns whether PyTorch is there, and has the device."""
    if missing := what_is_missing(device):
        print("absent", missing)
        return False
    import torch

    name = torch.cuda.get_device_name() if device == "cuda" else "the CPU"
    print(f"ready PyTorch {torch.__version__} on {name}", flush=True)
    return True


if __name__ == "__main__" and greet(sys.argv[1]):
    serve(sys.argv[1])
