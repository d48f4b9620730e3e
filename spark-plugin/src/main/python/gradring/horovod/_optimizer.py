"""Horovod's DistributedOptimizer: a subclass of the user's optimizer that reduces in `step`."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import torch

from gradring.horovod._basics import ProcessSet, global_process_set, group_of, is_initialized
from gradring.horovod._buckets import Bucket, Options, Unfused, make_bucket, partition
from gradring.horovod._collectives import allreduce
from gradring.horovod._compression import Compression
from gradring.horovod._gradients import GradientReducer
from gradring.horovod._group import ReduceOp
from gradring.horovod._operations import check_op

_O = TypeVar("_O", bound=torch.optim.Optimizer)


def DistributedOptimizer(
    optimizer: _O,
    named_parameters: Iterable[tuple[str, torch.Tensor]] | None = None,
    compression: Any = Compression.none,
    backward_passes_per_step: int = 1,
    op: ReduceOp = ReduceOp.AVERAGE,
    gradient_predivide_factor: float = 1.0,
    num_groups: int = 0,
    groups: Any = None,
    sparse_as_dense: bool = False,
    process_set: ProcessSet = global_process_set,
) -> _O:
    """An optimizer with the same parameters and state, whose `step` uses all ranks' gradients.

    It adds up `backward_passes_per_step` passes. With Adasum, each rank steps alone, and their
    changes are combined. Gradients are always fused, so `num_groups` and `groups` do nothing.
    """
    if not isinstance(optimizer, torch.optim.Optimizer) or isinstance(optimizer, _Distributed):
        raise TypeError(
            f"Cannot distribute a {type(optimizer).__name__}: it needs a torch.optim.Optimizer"
            " that is not distributed yet"
        )
    check_op(op)
    _check_passes(backward_passes_per_step)
    predivide = float(gradient_predivide_factor)
    if predivide != 1 and (op is not ReduceOp.AVERAGE or not predivide > 0):
        raise ValueError("gradient_predivide_factor must be positive, and needs op=Average")
    names = _names(optimizer, named_parameters)
    group = group_of(process_set if process_set.included() else global_process_set)
    if process_set.included() and group.comm.size > 1:
        group.optimizers += 1
    options = Options(f"of optimizer {group.optimizers}", op, predivide, compression, process_set)
    if optimizer.state is vars(optimizer).get("_state_of_zero_step"):
        # Horovod drops all state here. Only what broadcast_optimizer_state made up is no loss.
        optimizer.state.clear()
    return _wrap(optimizer, names, options, backward_passes_per_step, sparse_as_dense)


def _wrap(
    optimizer: _O,
    names: dict[torch.Tensor, str],
    options: Options,
    passes: int,
    sparse_as_dense: bool,
) -> _O:
    """Where Horovod has not started, as on the driver, a pickle gives the plain optimizer."""
    if not is_initialized():
        return optimizer
    _, op, _, _, process_set = options
    kind: type[_Distributed] = _Distributed
    if process_set.included() and group_of(process_set).comm.size > 1:
        kind = _AdasumOfSteps if op is ReduceOp.ADASUM else _ReducedGradients
    base = type(optimizer)
    result: Any = object.__new__(type(base.__name__, (kind, base), {"__module__": __name__}))
    # A scheduler puts a `step` on the instance, which would call the plain optimizer.
    vars(result).update({key: value for key, value in vars(optimizer).items() if key != "step"})
    result._plain, result._sparse_as_dense = optimizer, sparse_as_dense
    result._distribute(names, options, passes, sparse_as_dense)
    return result  # type: ignore[no-any-return]


def step_alone(optimizer: Any) -> None:
    """A step that involves no other rank."""
    if isinstance(optimizer, _Distributed):
        optimizer._base().step()
    else:
        optimizer.step()


def _not_hooked_again(step: Callable[..., Any]) -> Callable[..., Any]:
    """PyTorch adds the hooks to a `step` that is not so marked. The base class's runs them."""
    step.hooked = True  # type: ignore[attr-defined]
    return step


def _of_plain(name: str) -> Any:
    return property(
        lambda self: getattr(self._plain, name),
        lambda self, value: setattr(self._plain, name, value),
    )


class _Distributed:
    """All that a rank needs when it is alone, or outside the process set."""

    _plain: torch.optim.Optimizer
    _sparse_as_dense: bool

    # Loading a state replaces these, and a scheduler may hold either optimizer.
    param_groups = _of_plain("param_groups")
    state = _of_plain("state")

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._plain.load_state_dict(state_dict)

    def __reduce_ex__(self, protocol: Any) -> Any:
        how = (self._options, self.backward_passes_per_step, self._sparse_as_dense)
        return _wrap, (self._plain, self._parameter_names, *how)

    def _distribute(
        self, names: dict[torch.Tensor, str], options: Options, passes: int, sparse_as_dense: bool
    ) -> None:
        self._parameter_names = names
        self._options = options
        self._should_synchronize = True
        self.backward_passes_per_step = passes

    def set_backward_passes_per_step(self, passes: int) -> None:
        _check_passes(passes)
        self.backward_passes_per_step = passes

    def synchronize(self) -> None:
        """Waits for the reduced gradients, so that they can be clipped before the step."""

    @contextmanager
    def skip_synchronize(self) -> Iterator[None]:
        """In this block, `step` takes the gradients as they are. Use it after `synchronize`."""
        self._should_synchronize = False
        try:
            yield
        finally:
            self._should_synchronize = True

    def _base(self) -> Any:
        return super()

    def _trainable(self, known: Any) -> dict[torch.Tensor, str]:
        """Those not known yet. A parameter can be unfrozen or added between steps."""
        found = {
            parameter: f"parameter {i}.{j}"
            for i, group in enumerate(self.param_groups)
            for j, parameter in enumerate(group["params"])
            if parameter.requires_grad and parameter not in known
        }
        if not found:
            return found
        named = {p: name for p, name in self._parameter_names.items() if p in found}
        return {**named, **{p: name for p, name in found.items() if p not in named}}


class _ReducedGradients(_Distributed):
    def _distribute(
        self, names: dict[torch.Tensor, str], options: Options, passes: int, sparse_as_dense: bool
    ) -> None:
        super()._distribute(names, options, passes, sparse_as_dense)
        self._synchronized = False
        self._reducer = GradientReducer(options, passes, sparse_as_dense)
        self._reducer.add(self._trainable(self._reducer))

    def set_backward_passes_per_step(self, passes: int) -> None:
        self._require_between_steps("set_backward_passes_per_step")
        super().set_backward_passes_per_step(passes)
        self._reducer.passes = passes

    def synchronize(self) -> None:
        added = self._trainable(self._reducer)
        if added:
            self._reducer.add(added)
        self._reducer.synchronize()
        self._synchronized = True

    @_not_hooked_again
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        if not self._should_synchronize:
            self._require_between_steps("step under skip_synchronize")
        elif closure is not None:
            closure = self._then_synchronize(closure)
        else:
            if self._synchronized and not self._reducer.in_step:
                warnings.warn(
                    "step() after synchronize() reduces the gradients again. Call it under"
                    " skip_synchronize()",
                    stacklevel=2,
                )
            self.synchronize()
        try:
            return self._base().step(closure)
        finally:
            self._synchronized = False

    def zero_grad(self, *args: Any, **kwargs: Any) -> None:
        self._require_between_steps("zero_grad")
        self._base().zero_grad(*args, **kwargs)

    def _then_synchronize(self, closure: Callable[[], Any]) -> Callable[[], Any]:
        def evaluate() -> Any:
            loss = closure()
            self.synchronize()
            if isinstance(self, torch.optim.LBFGS):
                # It also steers by the loss, so all ranks need the same.
                label, op, _, _, process_set = self._options
                loss = torch.as_tensor(loss).detach()
                return allreduce(loss, name=f"loss {label}", op=op, process_set=process_set)
            return loss

        return evaluate

    def _require_between_steps(self, action: str) -> None:
        if self._reducer.in_step:
            raise AssertionError(
                f"Cannot call {action} after backward(), while gradients are being reduced. Call"
                " step() or synchronize() first"
            )


class _AdasumOfSteps(_Distributed):
    # Each rank's moments follow its own gradients, so a checkpoint keeps every rank's.
    _has_state_of_rank = True

    def _distribute(
        self, names: dict[torch.Tensor, str], options: Options, passes: int, sparse_as_dense: bool
    ) -> None:
        super()._distribute(names, options, passes, sparse_as_dense)
        self._starts: dict[torch.Tensor, torch.Tensor] = {}
        self._buckets: list[tuple[Bucket | Unfused, list[torch.Tensor]]] = []

    @_not_hooked_again
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        added = self._trainable(self._starts)
        self._starts.update({parameter: torch.empty_like(parameter) for parameter in added})
        for run in partition(added, self._options):
            self._buckets.append((make_bucket({p: added[p] for p in run}, self._options), run))
        for parameter, start in self._starts.items():
            start.copy_(parameter.detach())
        loss = self._base().step(closure)
        with torch.no_grad():
            for bucket, run in self._buckets:
                for parameter in run:
                    bucket.put(parameter, parameter.sub_(self._starts[parameter]))
                bucket.start()
            for bucket, _ in self._buckets:
                for parameter, change in bucket.results().items():
                    parameter.copy_(change).add_(self._starts[parameter])
        return loss


def _names(
    optimizer: torch.optim.Optimizer, named_parameters: Iterable[tuple[str, torch.Tensor]] | None
) -> dict[torch.Tensor, str]:
    if named_parameters is None:
        return {}
    pairs = list(named_parameters)
    if not all(isinstance(pair, tuple) and len(pair) == 2 for pair in pairs):
        raise ValueError("named_parameters needs pairs, as from model.named_parameters()")
    if len({name for name, _ in pairs}) < len(pairs):
        raise ValueError("named_parameters has a name twice")
    names = {parameter: name for name, parameter in pairs}
    unnamed = [p for group in optimizer.param_groups for p in group["params"] if p not in names]
    if unnamed:
        raise ValueError(
            f"named_parameters lacks {len(unnamed)} of the optimizer's parameters, the first of"
            f" shape {list(unnamed[0].shape)}"
        )
    return names


def _check_passes(passes: int) -> None:
    if not isinstance(passes, int) or passes < 1:
        raise ValueError(f"backward_passes_per_step must be 1 or more, not {passes!r}")
