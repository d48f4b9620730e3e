"""The loader and named inputs. One worker's steps are the oracle for those of several."""

import collections
import itertools
import os
import random
import unittest

import gradring
import numpy as np
import torch
from cluster import session
from gradring._rows.deal import Deal
from gradring.torch import loader
from test_rows import joined, resident_file_bytes

Pair = collections.namedtuple("Pair", "ids extra")


def ids_by_step(passes):
    return [[batch["id"].tolist() for batch in steps] for steps in passes]


def whole_steps(by_rank):
    """Joins the ranks' parts of each step of each epoch."""
    return [[sorted(joined(parts)) for parts in zip(*epoch)] for epoch in zip(*by_rank)]


def train(steps, epochs, first=0):
    """Each step's ids, with the position after it."""
    optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=1)
    for _ in range(first, epochs):
        for batch in steps:
            optimizer.step()
            yield batch["id"].tolist(), steps.state_dict()


class DealTest(unittest.TestCase):
    def test_any_ranks_take_the_steps_of_one_rank_from_any_step_on(self):
        dice = random.Random(1)
        for _ in range(150):
            rows = dice.choice([dice.randint(1, 60), dice.randint(60, 9000)])
            ranks, size = dice.choice([2, 3, 5, 7, 13]), dice.randint(1, rows + 2)
            row_bytes = dice.choice([8, 1 << 20]) * rows
            first = dice.randrange(-(-rows // size))
            with self.subTest(rows=rows, ranks=ranks, size=size, row_bytes=row_bytes):
                whole = list(Deal(rows, row_bytes, [0]).steps(0, size, [3], 0))
                self.assertEqual(sorted(np.concatenate(whole)), list(range(rows)))
                self.assertLessEqual(set(map(len, whole[:-1])), {size})
                deal = Deal(rows, row_bytes, dice.sample(range(ranks), ranks))
                own = self.dealt(deal)
                counts = [len(own[rank]) for rank in deal.turns]
                self.assertEqual(counts, [len(range(turn, rows, ranks)) for turn in range(ranks)])
                parts = [
                    [own[rank][numbers] for numbers in deal.steps(rank, size, [3], first)]
                    for rank in range(ranks)
                ]
                found = [sorted(np.concatenate(step)) for step in zip(*parts)]
                self.assertEqual(found, list(map(sorted, whole[first:])))
                if deal.shards % ranks == 0:
                    self.assertLessEqual(max(np.ptp(list(map(len, s))) for s in zip(*parts)), 1)

    def dealt(self, deal):
        """Each rank's rows, by the rule in words."""
        ranks = len(deal.turns)
        owned = deal.shards - deal.shards % ranks
        loose = itertools.count(min(deal.rows % deal.shards, owned))
        shards = (row % deal.shards for row in range(deal.rows))
        takers = np.array([deal.turns[(s if s < owned else next(loose)) % ranks] for s in shards])
        return [np.flatnonzero(takers == rank) for rank in range(ranks)]


class LoaderTest(unittest.TestCase):
    def test_steps_depend_on_neither_the_workers_nor_the_partitions(self):
        def work(comm, rows):
            steps = loader(rows, global_batch_size=32, shuffle=True, seed=5)
            other = loader(rows, global_batch_size=32, shuffle=True, seed=6)
            return len(steps), ids_by_step([steps, steps, other])

        def run(data, workers):
            lengths, by_rank = zip(*gradring.run(work, data, workers=workers))
            self.assertEqual(set(lengths), {7})
            return whole_steps(by_rank), by_rank

        data = session().range(0, 203, 1, 1).selectExpr("id", "string(id) text")
        expected, _ = run(data, 1)
        for epoch in expected:
            self.assertEqual(list(map(len, epoch)), [32] * 6 + [11])
            self.assertEqual(sorted(joined(epoch)), list(range(203)))
        self.assertEqual(len({tuple(epoch[0]) for epoch in expected}), 3)
        for workers, arranged in (2, data.orderBy("text")), (3, data.repartition(5).cache()):
            found, by_rank = run(arranged, workers)
            self.assertEqual(found, expected)
            sizes = {len(step) for epochs in by_rank for step in epochs[0][:-1]}
            self.assertEqual(sizes, {32 // workers, -(-32 // workers)})

    def test_without_a_shuffle_ranks_keep_their_order_and_steps_their_size(self):
        def work(comm, rows):
            return ids_by_step([loader(rows, global_batch_size=5)])

        (first,), (second,) = gradring.run(work, session().range(0, 12, 1, 2), workers=2)
        self.assertEqual((first, second), ([[0, 1, 2], [3, 4], [5]], [[6, 7], [8, 9, 10], [11]]))

    def test_every_position_goes_on_with_the_next_step_on_other_workers(self):
        def start(comm, rows):
            return list(train(loader(rows, global_batch_size=12, shuffle=True), 2))

        data = session().range(40)
        by_rank = gradring.run(start, data, workers=3)
        steps = [sorted(joined(ids for ids, _ in step)) for step in zip(*by_rank)]
        states = [state for _, state in by_rank[0]]

        def resume(comm, rows):
            steps = loader(rows, global_batch_size=12, shuffle=True)
            rests = []
            for state in states:
                # As a checkpoint does it, and as a framework does.
                for load in rows.load_state_dict, steps.load_state_dict:
                    load(state)
                    rests.append([ids for ids, _ in train(steps, 2, rows.epoch)])
            return rests

        found = whole_steps(gradring.run(resume, data, workers=2))
        self.assertEqual(found, [steps[done:] for done in range(1, 9) for _ in range(2)])

    def test_a_look_at_a_batch_changes_no_epoch(self):
        def work(comm, rows, looks):
            steps = loader(rows, global_batch_size=8, shuffle=True)
            if looks:
                next(iter(steps))
            return [ids for ids, _ in train(steps, 2)], rows.epoch

        plain, looked = (
            gradring.run(
                lambda c, r, looks=looks: work(c, r, looks), session().range(30), workers=1
            )
            for looks in (False, True)
        )
        self.assertEqual((looked, plain[0][1]), (plain, 2))

    def test_processes_collate_ahead_and_what_they_fetched_does_not_count(self):
        def collate(batch):
            noise = [random.random(), np.random.rand(), torch.rand(()).item()]
            return {"id": batch["id"], "pid": os.getpid(), "noise": noise}

        def work(comm, rows):
            def make(workers):
                return loader(
                    rows,
                    global_batch_size=10,
                    shuffle=True,
                    collate_fn=collate,
                    num_workers=workers,
                )

            start, random_state = rows.state_dict(), torch.get_rng_state()
            parallel = list(make(2))
            assert torch.equal(torch.get_rng_state(), random_state)
            rows.load_state_dict(start)
            (*_, (_, state)) = itertools.islice(train(make(2), 1), 3)
            rows.load_state_dict(state)
            rest = list(make(1))
            rows.load_state_dict(start)
            return os.getpid(), state["batches"], parallel, rest, list(make(0))

        for pid, handed, parallel, rest, inline in gradring.run(
            work, session().range(100), workers=2
        ):
            self.assertEqual(handed, 3)
            self.assertEqual(len({batch["pid"] for batch in parallel} - {pid}), 2)
            self.assertEqual(*ids_by_step([parallel, inline]))
            self.assertEqual(*ids_by_step([rest, inline[3:]]))
            noise = [batch["noise"] for batch in parallel]
            self.assertEqual([batch["noise"] for batch in rest], noise[3:])
            self.assertEqual(len(set(joined(noise))), 30)

    def test_a_collation_keeps_its_containers_and_never_gets_an_empty_batch(self):
        def collate(batch):
            ids = np.stack(list(batch["id"]))
            return Pair(ids, collections.UserDict(ones=[torch.ones(len(ids), 2)], kind="a"))

        def work(comm, rows):
            return list(loader(rows, global_batch_size=4, collate_fn=collate))[-1]

        first, second = gradring.run(work, session().range(5), workers=2)
        self.assertEqual(sorted([len(first.ids), len(second.ids)]), [0, 1])
        for batch in first, second:
            self.assertIsInstance(batch.ids, torch.Tensor)
            self.assertIsInstance(batch.extra, collections.UserDict)
            self.assertEqual(batch.extra["ones"][0].shape, (len(batch.ids), 2))

    def test_bad_arguments_and_a_failed_collation_name_their_cause(self):
        def work(comm, rows):
            case = unittest.TestCase()
            with case.assertRaisesRegex(ValueError, "global_batch_size must be at least 1"):
                loader(rows["a"], global_batch_size=0)
            with case.assertRaisesRegex(TypeError, "loader of a dict"):
                loader(rows, global_batch_size=1)
            list(loader(rows["a"], global_batch_size=1, collate_fn=lambda b: b["x"], num_workers=1))

        with self.assertRaisesRegex(gradring.GradringError, "(?s)rank 0.*KeyError: 'x'"):
            gradring.run(work, {"a": session().range(3)}, workers=1)

    def test_ten_times_the_memory_streams_through_it_with_the_same_steps(self):
        def work(comm, rows):
            steps = loader(rows, global_batch_size=500, shuffle=True)
            list(itertools.islice(steps, 1))
            before, most, ids = resident_file_bytes(), 0, []
            for batch in steps:
                assert (batch["x"] == batch["id"][:, None]).all()
                most = max(most, resident_file_bytes() - before)
                ids.append(batch["id"].tolist())
            return most, [ids]

        data = session().range(0, 40_000, 1, 2).selectExpr("id", "array_repeat(id, 250) as x")
        mosts, small = zip(
            *gradring.run(work, data, workers=2, conf={"spark.gradring.dataMemory": "4m"})
        )
        ((_, whole),) = gradring.run(work, data, workers=1)
        self.assertLess(max(mosts), 8 << 20)
        self.assertEqual(whole_steps(small), whole_steps([whole]))


class NamedInputsTest(unittest.TestCase):
    def test_each_has_its_own_columns_rows_and_position(self):
        def work(comm, rows):
            passes = list(train(loader(rows["a"], global_batch_size=8, shuffle=True), 2))
            texts = joined(batch["text"] for batch in rows["b"].batches(2, shuffle=True))
            return (
                list(rows),
                joined(ids for ids, _ in passes),
                texts,
                [its.epoch for its in rows.values()],
                len(rows["none"]),
            )

        spark = session()
        inputs = {
            "b": spark.range(0, 7, 1, 3).selectExpr("string(id) text"),
            "a": spark.range(20),
            "none": spark.range(0),
        }
        names, ids, texts, epochs, none = zip(*gradring.run(work, inputs, workers=2))
        self.assertEqual((names[0], epochs[0], none), (["b", "a", "none"], [0, 2, 0], (0, 0)))
        self.assertEqual(sorted(joined(ids)), sorted([*range(20)] * 2))
        self.assertEqual(sorted(joined(texts)), list("0123456"))

    def test_what_is_no_dataframe_is_refused_by_its_name(self):
        with self.assertRaisesRegex(TypeError, "'b': it is a list"):
            gradring.run(print, {"a": session().range(1), "b": []})
        self.assertRaisesRegex(ValueError, "empty dict", gradring.run, print, {})
