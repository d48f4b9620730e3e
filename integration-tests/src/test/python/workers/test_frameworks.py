"""Lightning, Accelerate and Hugging Face's Trainer on a DataFrame's rows.

Each records the ids that it trains on. A whole run is the oracle for a resumed one.
"""

import importlib.util
import os
import tempfile
import unittest

import gradring
import gradring.torch
import manual
import torch
from cluster import only_if, session
from gradring.torch import loader
from test_rows import joined
from torch import nn
from torch.testing import assert_close

# A last step of one row, which leaves a rank with none.
ROWS, BATCH, EPOCHS = 49, 12, 3
STEPS = 5
HELD_OUT = 13

installed = only_if(importlib.util.find_spec("lightning"))


def inputs():
    def table(first, end):
        rows = session().range(first, end, 1, 2)
        return rows.selectExpr("id", "array(float(sin(id))) x", "float(3 * sin(id)) labels")

    return {"train": table(0, ROWS), "validation": table(100, 100 + HELD_OUT)}


class Line(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(1))
        self.seen = {True: [], False: []}

    def forward(self, id, x, labels):
        self.seen[self.training].append(id.tolist())
        outputs = x[:, 0] * self.weight
        return {"loss": (outputs - labels).square().mean(), "logits": outputs}


def loaders(rows):
    return (
        loader(rows["train"], global_batch_size=BATCH, shuffle=True),
        loader(rows["validation"], global_batch_size=BATCH),
    )


def with_lightning(comm, rows, folder, resume):
    import lightning
    from lightning.pytorch.callbacks import ModelCheckpoint
    from lightning.pytorch.strategies import DDPStrategy

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.line = Line()

        def training_step(self, batch):
            return self.line(**batch)["loss"]

        def validation_step(self, batch):
            self.line(**batch)

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    module = Module()
    lightning.Trainer(
        strategy=DDPStrategy(process_group_backend="gradring"),
        num_nodes=comm.size,
        devices=1,
        max_epochs=EPOCHS,
        logger=False,
        callbacks=[ModelCheckpoint(folder, "{step}", every_n_train_steps=1, save_top_k=-1)],
        num_sanity_val_steps=0,
        enable_progress_bar=False,
        enable_model_summary=False,
    ).fit(module, *loaders(rows), ckpt_path=resume and f"{folder}/step={resume}.ckpt")
    return module.line.seen


def with_accelerate(comm, rows, folder, resume):
    from accelerate import Accelerator

    torch.distributed.init_process_group("gradring")
    accelerator = Accelerator(cpu=True)
    line = Line()
    model, optimizer, train, validation = accelerator.prepare(
        line, torch.optim.SGD(line.parameters(), 0.1), *loaders(rows)
    )
    accelerator.register_for_checkpointing(train)
    if resume:
        accelerator.load_state(f"{folder}/{resume}")
    step = resume or 0
    for _ in range(rows["train"].epoch, EPOCHS):
        model.train()
        for batch in train:
            optimizer.zero_grad()
            accelerator.backward(model(**batch)["loss"])
            optimizer.step()
            step += 1
            accelerator.save_state(f"{folder}/{step}")
        model.eval()
        with torch.no_grad():
            for batch in validation:
                model(**batch)
    return line.seen


def make_trainer(rows, folder, per_device, **more):
    import transformers
    from gradring.transformers import Trainer

    torch.distributed.init_process_group("gradring")
    arguments = transformers.TrainingArguments(
        folder,
        use_cpu=True,
        per_device_train_batch_size=per_device,
        per_device_eval_batch_size=3,
        num_train_epochs=EPOCHS,
        optim="sgd",
        learning_rate=0.3,
        save_steps=1,
        report_to=[],
        disable_tqdm=True,
        **more,
    )
    return Trainer(
        Line(),
        arguments,
        train_dataset=rows["train"],
        eval_dataset=rows["validation"],
        compute_metrics=lambda found: {"labels": sorted(found.label_ids.tolist())},
    )


class FrameworksTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = folder.name

    def check(self, function, resumes):
        folder = self.folder

        def run(workers, resume):
            by_rank = gradring.run(
                lambda comm, rows: function(comm, rows, folder, resume), inputs(), workers=workers
            )
            steps = [sorted(joined(parts)) for parts in zip(*(seen[True] for seen in by_rank))]
            return steps, sorted(joined(joined(seen[False] for seen in by_rank)))

        steps, validated = run(2, None)
        self.assertEqual(list(map(len, steps)), [12, 12, 12, 12, 1] * EPOCHS)
        epochs = [joined(steps[first : first + STEPS]) for first in range(0, len(steps), STEPS)]
        self.assertEqual(list(map(sorted, epochs)), [list(range(ROWS))] * EPOCHS)
        self.assertEqual(len(set(map(tuple, epochs))), EPOCHS)
        self.assertEqual(validated, sorted([*range(100, 100 + HELD_OUT)] * EPOCHS))
        for workers, step in resumes:
            self.assertEqual(run(workers, step)[0], steps[step:], step)

    @installed
    def test_the_manuals_recipes_learn_their_line(self):
        _, names = manual.run_page(manual.FRAMEWORKS, spark=session())
        for name in "lightning", "accelerate", "trainer":
            self.assertLess(names[f"{name}_loss"], 1e-3, name)

    @installed
    def test_lightning(self):
        self.check(with_lightning, [(3, 7), (1, STEPS)])

    @installed
    def test_accelerate(self):
        self.check(with_accelerate, [(2, 7), (1, STEPS)])

    @installed
    def test_trainer_takes_the_steps_of_one_process_also_when_it_resumes(self):
        def run(workers, per_device, name, resume=None):
            folder = os.path.join(self.folder, name)

            def work(comm, rows):
                trainer = make_trainer(
                    rows, folder, per_device, dataloader_num_workers=int(not resume)
                )
                trainer.train(resume and f"{folder}/checkpoint-{resume}")
                return trainer.model.weight.detach(), trainer.evaluate(), trainer.model.seen[True]

            return gradring.run(work, inputs(), workers=workers)[0]

        weight, metrics, steps = run(1, BATCH, "alone")
        self.assertEqual(sorted(joined(steps)), sorted([*range(ROWS)] * EPOCHS))
        self.assertNotEqual(steps[0], steps[STEPS])
        x = torch.arange(100, 100 + HELD_OUT).sin()
        for found, its, _ in run(2, BATCH // 2, "two"), run(3, BATCH // 2, "two", resume=7):
            assert_close(found, weight)
            assert_close(torch.tensor(its["eval_labels"]), (3 * x).sort().values)
            self.assertAlmostEqual(its["eval_loss"], (x * (weight - 3)).square().mean().item(), 5)

    @installed
    def test_trainer_refuses_what_would_drop_rows(self):
        folder = self.folder
        with self.assertRaisesRegex(gradring.GradringError, "with dataloader_drop_last"):
            gradring.run(
                lambda comm, rows: make_trainer(rows, folder, 2, dataloader_drop_last=True).train(),
                inputs(),
                workers=1,
            )
