"""A perceptron's mini-batch training in PyTorch, eager or as a CUDA graph of a whole epoch."""

import torch
from torch import Tensor
from torch.nn import functional
from torch_clock import seconds

MATMUL_PRECISIONS = {"float32": "highest", "tf32": "high"}


class Perceptron:
    def __init__(self, arrays: dict[str, Tensor], batch: str, rate: str, *widths: str) -> None:
        self.batch, self.rate = int(batch), float(rate)
        self.labels = arrays["labels"].long()
        self.rows = arrays["values"].view(len(self.labels), -1)
        self.start = split_parameters(arrays["model"].float(), [int(width) for width in widths])
        self.trainers: dict[tuple[str, str], Trainer] = {}

    def run(self, mode: str, precision: str, epochs: str) -> list[float]:
        """Trains from the first weights. Returns the seconds, and the loss over all rows after."""
        torch.set_float32_matmul_precision(MATMUL_PRECISIONS[precision])
        if (mode, precision) not in self.trainers:
            self.trainers[mode, precision] = Trainer(self, graphed=mode == "graph")
        trainer = self.trainers[mode, precision]
        trainer.reset()
        elapsed = seconds(self.rows.device, int(epochs), trainer.epoch)
        with torch.no_grad():
            return [elapsed, trainer.loss(self.rows, self.labels).item()]


class Trainer:
    def __init__(self, problem: Perceptron, graphed: bool) -> None:
        self.problem = problem
        self.parameters = [each.clone().requires_grad_() for each in problem.start]
        self.adam = torch.optim.Adam(self.parameters, problem.rate, fused=True, capturable=graphed)
        self.order = torch.arange(len(problem.labels), device=problem.rows.device)
        self.batches = self.order.split(problem.batch)
        self.take_steps = self.capture().replay if graphed else self.take_eager_steps

    def loss(self, rows: Tensor, labels: Tensor) -> Tensor:
        *hidden, last = zip(self.parameters[::2], self.parameters[1::2])
        for matrix, bias in hidden:
            rows = functional.linear(rows, matrix, bias).sigmoid_()
        return functional.cross_entropy(functional.linear(rows, *last), labels)

    def epoch(self) -> None:
        # Into the same memory, which a graph reads.
        self.order.copy_(torch.randperm(len(self.order), device=self.order.device))
        self.take_steps()

    def take_eager_steps(self) -> None:
        rows, labels = self.problem.rows, self.problem.labels
        for batch in self.batches:
            self.adam.zero_grad(set_to_none=True)
            self.loss(rows.index_select(0, batch), labels.index_select(0, batch)).backward()
            self.adam.step()

    def capture(self) -> "torch.cuda.CUDAGraph":
        # Adam's state and cuBLAS's workspace must exist first, and be made off the default stream.
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            self.take_eager_steps()
        torch.cuda.current_stream().wait_stream(stream)
        self.adam.zero_grad(set_to_none=True)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=stream):
            self.take_eager_steps()
        return graph

    def reset(self) -> None:
        with torch.no_grad():
            for parameter, first in zip(self.parameters, self.problem.start):
                parameter.copy_(first)
            for state in self.adam.state.values():
                for tensor in state.values():
                    tensor.zero_()


def split_parameters(weights: Tensor, widths: list[int]) -> list[Tensor]:
    """From MLlib's layout: for each layer a matrix with a row for each input, then the bias."""
    parameters = []
    for inputs, outputs in zip(widths, widths[1:]):
        count = (inputs + 1) * outputs
        layer, weights = weights[:count].view(-1, outputs), weights[count:]
        parameters += [layer[:-1].t().contiguous(), layer[-1]]
    return parameters
