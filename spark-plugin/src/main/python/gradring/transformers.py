"""Hugging Face's `Trainer`, on a rank's rows."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from accelerate.utils import recursively_apply
from torch.utils.data import DataLoader
from transformers.trainer_utils import get_last_checkpoint

import gradring.torch  # noqa: F401 - it registers the backend.
from gradring._rows.reader import Batch
from gradring._rows.rows import Rows
from gradring._worker.rank import current_rank

__all__ = ["Trainer"]

# In a collated batch, until its step: the rank's real rows, and their share of the step's.
_SHARE = "gradring_share"
_STATE_FILE = "gradring.json"
# Arguments that would choose or order the rows in another way, with their defaults.
_UNSUPPORTED = {
    "dataloader_drop_last": False,
    "group_by_length": False,
    "train_sampling_strategy": "random",
    "batch_eval_metrics": False,
    "auto_find_batch_size": False,
}


class Trainer(transformers.Trainer):
    """Takes a rank's `rows` as `train_dataset` and `eval_dataset`, and does not shard them again.

    Every row comes once in each epoch, and counts once in an evaluation. A run that resumes keeps
    its checkpoint's batch over all workers, and so its steps, on any number of them.
    """

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._global_batch_size = 0
        self._weight = 1.0
        self._rows_in_step = 0
        # Around the instance's own, so that a subclass's loss is weighed too.
        self.compute_loss: Any = functools.partial(self._weighed_loss, self.compute_loss)

    def train(self, resume_from_checkpoint: Any = None, *arguments: Any, **keywords: Any) -> Any:
        folder = resume_from_checkpoint
        folder = get_last_checkpoint(self.args.output_dir) if folder is True else folder
        self._global_batch_size = self.args.train_batch_size * self.args.world_size
        if folder and (saved := Path(folder, _STATE_FILE)).exists():
            self._global_batch_size = json.loads(saved.read_text())["globalBatchSize"]
        return super().train(resume_from_checkpoint, *arguments, **keywords)

    def save_model(self, output_dir: str | None = None, *arguments: Any, **keywords: Any) -> None:
        super().save_model(output_dir, *arguments, **keywords)
        if self.args.should_save and self.is_in_train:
            state = {"globalBatchSize": self._global_batch_size}
            Path(output_dir or self.args.output_dir, _STATE_FILE).write_text(json.dumps(state))

    def get_train_dataloader(self) -> Any:
        if not isinstance(self.train_dataset, Rows):
            return super().get_train_dataloader()
        args = self.args
        size = self._global_batch_size or args.train_batch_size * args.world_size
        seed = args.seed if args.data_seed is None else args.data_seed

        def epoch(batches: int) -> int:
            return int(self.state.global_step // -(-batches // args.gradient_accumulation_steps))

        return self._loader(_Steps(self.train_dataset, size, seed, epoch), "training")

    def get_eval_dataloader(self, eval_dataset: Any = None) -> Any:
        rows = self.eval_dataset if eval_dataset is None else eval_dataset
        rows = self.eval_dataset[rows] if isinstance(rows, str) else rows
        if isinstance(rows, Rows):
            return self.get_test_dataloader(rows)
        return super().get_eval_dataloader(eval_dataset)

    def get_test_dataloader(self, test_dataset: Any) -> Any:
        if not isinstance(test_dataset, Rows):
            return super().get_test_dataloader(test_dataset)
        size = self.args.eval_batch_size * self.args.world_size
        return self._loader(_Steps(test_dataset, size, None, lambda _: 0), "evaluation")

    def training_step(self, model: Any, inputs: Any, *arguments: Any, **keywords: Any) -> Any:
        _, self._weight = inputs.pop(_SHARE, (0, 1.0))
        try:
            return super().training_step(model, inputs, *arguments, **keywords)
        finally:
            self._weight = 1.0

    def prediction_step(self, model: Any, inputs: Any, *arguments: Any, **keywords: Any) -> Any:
        self._rows_in_step, _ = inputs.pop(_SHARE, (0, 1.0))
        return super().prediction_step(model, inputs, *arguments, **keywords)

    def evaluation_loop(self, dataloader: Any, *arguments: Any, **keywords: Any) -> Any:
        if isinstance(getattr(dataloader, "batch_sampler", None), _Steps):
            # The loop itself puts the usual one back.
            self.gather_function = self._gather_uneven
        return super().evaluation_loop(dataloader, *arguments, **keywords)

    def _loader(self, steps: _Steps, purpose: str) -> Any:
        """A real `DataLoader`, as Trainer needs one to skip batches when it resumes."""
        self._check_arguments()
        collator = self._get_collator_with_removed_columns(self.data_collator, purpose)
        workers = self.args.dataloader_num_workers
        return DataLoader(
            _Examples(steps.rows),
            batch_sampler=steps,
            collate_fn=functools.partial(_collate, collator),
            num_workers=workers,
            timeout=current_rank().timeout if workers else 0,
            multiprocessing_context="fork" if workers else None,
            prefetch_factor=self.args.dataloader_prefetch_factor,
            pin_memory=self.args.dataloader_pin_memory and self.args.device.type == "cuda",
        )

    def _check_arguments(self) -> None:
        ranks = current_rank().comm.size
        if self.args.world_size != ranks:
            raise ValueError(
                f"Cannot use the rows of {ranks} workers, as the Trainer knows of"
                f' {self.args.world_size}. Call init_process_group("gradring") before you make the'
                " TrainingArguments, and without a GPU give them use_cpu=True"
            )
        for name, default in _UNSUPPORTED.items():
            if getattr(self.args, name, default) != default:
                raise ValueError(f"Cannot use a worker's rows with {name}. Leave it at {default!r}")

    def _weighed_loss(
        self, compute_loss: Callable[..., Any], *arguments: Any, **keywords: Any
    ) -> Any:
        """DDP averages the ranks' means, so each must weigh as much as its rows."""
        loss = compute_loss(*arguments, **keywords)
        is_mean_of_rank = keywords.get("num_items_in_batch") is None
        weight = self._weight if is_mean_of_rank else float(self._weight > 0)
        return loss if weight == 1 else loss * weight

    def _gather_uneven(self, values: Any) -> Any:
        most = self.args.eval_batch_size
        is_real = torch.arange(most, device=self.args.device) < self._rows_in_step
        are_real = self.accelerator.gather(is_real.int()).bool()

        def gather(tensor: torch.Tensor) -> torch.Tensor:
            padding = tensor.new_zeros(most - len(tensor), *tensor.shape[1:])
            return self.accelerator.gather(torch.cat([tensor, padding]))[are_real]

        return recursively_apply(gather, values)


class _Steps:
    """A batch sampler whose indices are the batches themselves, each with its share."""

    def __init__(
        self, rows: Rows, size: int, seed: int | None, epoch: Callable[[int], int]
    ) -> None:
        """`epoch` gets the batches of an epoch, and says which one begins."""
        if rows._reader is None or rows._total < rows._ranks:
            raise ValueError(f"Cannot give {rows._ranks} workers only {rows._total} rows")
        self.rows = rows
        self._reader = rows._reader
        self._size = size
        self._seed = seed
        self._epoch = epoch

    def __len__(self) -> int:
        return -(-self._reader.total // self._size)

    def __iter__(self) -> Iterator[tuple[Batch, tuple[int, float]]]:
        reader, size = self._reader, self._size
        for step, batch in enumerate(reader.steps(size, 0, self._seed, self._epoch(len(self)))):
            own = len(next(iter(batch.values())))
            weight = own * self.rows._ranks / min(size, reader.total - step * size)
            # Few models take an empty batch, so the rank has a row that counts for nothing.
            yield batch if own else reader.any_row(), (own, weight)


class _Examples:
    def __init__(self, rows: Rows) -> None:
        self._total = rows._total

    def __len__(self) -> int:
        return self._total

    def __getitems__(self, step: Any) -> Any:
        return step


def _collate(collator: Callable[[Any], Any], step: tuple[Batch, tuple[int, float]]) -> Any:
    """Collators get what a Hugging Face dataset gives them: a dict of plain values for each row."""
    batch, share = step
    columns = [_plain(values) for values in batch.values()]
    collated = collator([dict(zip(batch, row)) for row in zip(*columns)])
    collated[_SHARE] = share
    return collated


def _plain(values: Any) -> Any:
    if not isinstance(values, np.ndarray):
        return values
    return list(map(_plain, values)) if values.dtype == object else values.tolist()
