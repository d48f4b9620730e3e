"""Random training jobs, with batches or a loader, resumes, extra passes and used folders.

Each rank logs the ids that it trains on, and a plain loop replays them. GRADRING_JOBS sets how many
jobs there are, and GRADRING_FIRST_JOB their first seed.
"""

from __future__ import annotations

import os
import random
import tempfile
import unittest
from dataclasses import dataclass, replace
from pathlib import Path

import gradring
import gradring.torch
import numpy as np
import torch
from cluster import session
from gradring.torch import load_checkpoint, save_checkpoint

JOBS = int(os.environ.get("GRADRING_JOBS", "12"))
FIRST = int(os.environ.get("GRADRING_FIRST_JOB", "1"))
PLACES = ("before load", "after load", "before epoch", "within epoch", "after epoch")
RATE, MOMENTUM = 0.01, 0.5


@dataclass(frozen=True)
class Job:
    rows: int
    partitions: int
    workers: int
    size: int
    epochs: int
    shuffle: bool
    reuses_loader: bool
    # 0 saves after each epoch.
    saves_every: int
    # By place: the arguments of a pass that does not train.
    extra_passes: dict
    # The steps after which a run stops. Each is resumed, and the last run ends.
    stops: tuple
    other_job: str
    # None takes `batches`. A number takes the loader, with so many processes that collate.
    collators: int | None
    sign: int = 1


def draw(seed):
    dice = random.Random(seed)
    size, shuffle = dice.randint(1, 6), dice.random() < 0.5
    forms = [(size, shuffle, 0), (size, False, 0), (7, False, 0), (3, True, 5)]
    return Job(
        rows=dice.randint(3, 30),
        partitions=dice.randint(1, 4),
        workers=dice.randint(1, 3),
        size=size,
        epochs=dice.randint(1, 4),
        shuffle=shuffle,
        reuses_loader=dice.random() < 0.3,
        saves_every=dice.randint(0, 4),
        extra_passes={place: dice.choice(forms) for place in PLACES if dice.random() < 0.4},
        stops=tuple(sorted(dice.sample(range(1, 16), dice.choice([0, 1, 1, 1, 2])))),
        other_job=dice.choice(["none"] * 6 + ["other rows", "only saves"]),
        collators=dice.choice([None, None, None, 0, 0, 1]),
    )


def train(job, folder, stop, comm, rows):
    model = torch.nn.Linear(1, 1, bias=False).double()
    torch.nn.init.zeros_(model.weight)
    optimizer = torch.optim.SGD(model.parameters(), RATE, MOMENTUM)

    def extra_pass(place):
        if place in job.extra_passes:
            seen = sum(len(batch["id"]) for batch in rows.batches(*job.extra_passes[place]))
            assert seen == len(rows), f"The pass {place} saw {seen} of {len(rows)} rows"

    def save():
        save_checkpoint(folder, model, optimizer, rows, logs=comm.all_gather_object(log))

    extra_pass("before load")
    extra = load_checkpoint(folder, model, optimizer, rows)
    log = extra["logs"][comm.rank] if extra else []
    extra_pass("after load")
    if job.collators is None:
        loader = gradring.torch.batches(rows, job.size, job.shuffle)
    else:
        loader = gradring.torch.loader(
            rows,
            global_batch_size=job.size + 2,
            shuffle=job.shuffle,
            collate_fn=dict,
            num_workers=job.collators,
        )
    for epoch in range(rows.epoch, job.epochs):
        extra_pass("before epoch")
        if job.collators is None and not job.reuses_loader:
            loader = gradring.torch.batches(rows, job.size, job.shuffle, epoch)
        for batch in loader:
            optimizer.zero_grad()
            ((model(batch["x"][:, None])[:, 0] - batch["y"]).square().sum() / 2).backward()
            comm.all_reduce(model.weight.grad)
            optimizer.step()
            log.append((epoch, batch["id"].tolist()))
            if len(log) % 3 == 1:
                extra_pass("within epoch")
            if job.saves_every and len(log) % job.saves_every == 0:
                save()
            if len(log) == stop:
                return None
        extra_pass("after epoch")
        if not job.saves_every:
            save()
    save()
    return log, model.weight.item()


def only_saves(folder, comm, rows):
    for _ in range(3):
        save_checkpoint(folder, torch.nn.Linear(1, 1, bias=False).double())


def steps(logs):
    return [sorted(row for _, of_rank in step for row in of_rank) for step in zip(*logs)]


def replay(logs):
    weight = velocity = 0.0
    for ids in map(np.array, steps(logs)):
        velocity = MOMENTUM * velocity + np.sin(ids) @ (weight * np.sin(ids) - (ids % 3 + 1))
        weight -= RATE * velocity
    return weight


def run(job, function):
    data = session().range(0, job.rows, 1, job.partitions)
    data = data.selectExpr("id", "sin(id) x", f"double({job.sign} * (id % 3 + 1)) y")
    return gradring.run(function, data, workers=job.workers)


class RandomJobs(unittest.TestCase):
    def test_train_on_every_row_once_in_every_epoch(self):
        for seed in range(FIRST, FIRST + JOBS):
            job = draw(seed)
            with self.subTest(seed=seed, job=job), tempfile.TemporaryDirectory() as folder:
                self.check(job, folder)

    def check(self, job, folder):
        def until(stop, job=job):
            return run(job, lambda comm, rows: train(job, folder, stop, comm, rows))

        if job.other_job == "other rows":
            until(None, replace(job, sign=-1))
            with self.assertRaisesRegex(gradring.GradringError, "other rows"):
                until(None)
            return
        for stop in job.stops:
            until(stop)
        logs, weights = zip(*until(None))
        for epoch in range(job.epochs + 1):
            ids = [row for log in logs for of, batch in log if of == epoch for row in batch]
            self.assertEqual(sorted(ids), list(range(job.rows if epoch < job.epochs else 0)))
        np.testing.assert_allclose(weights, replay(logs), rtol=1e-9, atol=1e-12)
        if job.collators is not None and job.shuffle:
            alone = replace(job, workers=1, partitions=1, extra_passes={})
            ((log, _),) = run(
                alone, lambda comm, rows: train(alone, f"{folder}/alone", None, comm, rows)
            )
            self.assertEqual(steps(logs), steps([log]))
        if job.other_job == "only saves":
            kept = set(Path(folder).glob("step-*"))
            run(job, lambda comm, rows: only_saves(folder, comm, rows))
            self.assertLess(kept, set(Path(folder).glob("step-*")))
