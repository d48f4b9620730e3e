"""A DataFrame's rows as batches. Expected values are the Python values that made the DataFrame."""

import contextlib
import datetime
import decimal
import glob
import itertools
import os
import signal
import tempfile
import unittest
import warnings
from pathlib import Path

import gradring
import gradring.torch
import numpy as np
import torch
from cluster import session
from pyspark.ml.linalg import Vectors, VectorUDT
from pyspark.sql import functions, types

NO_RETRIES = {"spark.gradring.retries": 0}


def ids_of(batches):
    return [batch["id"].tolist() for batch in batches]


def joined(lists):
    return list(itertools.chain.from_iterable(lists))


def partitions_of(*counts):
    """Consecutive ids, in partitions of these sizes."""
    spark = session()
    ends = list(itertools.accumulate(counts))
    ranges = [range(end - count, end) for count, end in zip(counts, ends)]
    rdd = spark.sparkContext.parallelize(ranges, len(counts)).flatMap(zip)
    return spark.createDataFrame(rdd, "id long")


def example(i):
    """Values of every type. Some arrays have over 64 elements, and so two words of null bits."""
    return {
        "id": i,
        "flag": i % 3 == 0,
        "byte": i % 100 - 50,
        "short": -i,
        "int": i << 20,
        "float": i / 4,
        "a.`b": i / 3,
        "money": decimal.Decimal(i) / 8,
        "day": datetime.date(1969, 12, 1) + datetime.timedelta(i),
        "time": datetime.datetime(2020, 1, 1, 0, 0, 0, i, datetime.timezone.utc),
        "text": None if i % 7 == 0 else "é" * (i % 5) + "\0" * (i % 2),
        "blob": None if i % 11 == 0 else bytes([i % 256, 0]) * (i % 4),
        "floats": [float(i + k) for k in range(70)],
        "flags": [i % 2 == 0, True, False],
        "grid": [[i, 1, 2], [3, 4, -i]],
        "words": [None if (i + k) % 67 == 0 else str(i + k) for k in range(66)],
        "ragged": list(range(i % 4)),
        "nothing": [],
        "vector": Vectors.dense([i, 0, -1]) if i % 3 else Vectors.sparse(3, {i % 2: i + 0.5}),
        "zeros": Vectors.sparse(5, {}),
        "dense": Vectors.dense([-i, i]),
    }


SCHEMA = (
    "id long, flag boolean, byte byte, short short, int int, float float, `a.``b` double,"
    " money decimal(20, 3), day date, time timestamp, text string, blob binary,"
    " floats array<float>, flags array<boolean>, grid array<array<short>>, words array<string>,"
    " ragged array<long>, nothing array<int>"
)
VECTORS = ("vector", "zeros", "dense")
LAYOUTS = {
    "id": ("int64", ()),
    "flag": ("bool", ()),
    "byte": ("int8", ()),
    "short": ("int16", ()),
    "int": ("int32", ()),
    "float": ("float32", ()),
    "a.`b": ("float64", ()),
    "money": ("float64", ()),
    "day": ("datetime64[D]", ()),
    "time": ("datetime64[us]", ()),
    "text": ("object", ()),
    "blob": ("object", ()),
    "floats": ("float32", (70,)),
    "flags": ("bool", (3,)),
    "grid": ("int16", (2, 3)),
    "words": ("object", (66,)),
    "ragged": ("object", ()),
    "nothing": ("int32", (0,)),
    "vector": ("float64", (3,)),
    "zeros": ("float64", (5,)),
    "dense": ("float64", (2,)),
}


def examples(count):
    spark = session()
    schema = spark.createDataFrame([], SCHEMA).schema
    vectors = [types.StructField(name, VectorUDT()) for name in VECTORS]
    schema = types.StructType(schema.fields + vectors)
    return spark.createDataFrame([tuple(example(i).values()) for i in range(count)], schema)


def layouts(batch):
    return {name: (str(values.dtype), values.shape[1:]) for name, values in batch.items()}


class TypesTest(unittest.TestCase):
    def test_every_type_arrives_also_when_rows_move_between_ranks(self):
        def work(comm, rows):
            tensors = next(gradring.torch.batches(rows, 5))
            return list(rows.batches(13, shuffle=True)), tensors, next(rows.batches(5))

        results = gradring.run(work, examples(200).coalesce(1), workers=3)
        seen = []
        for batch in joined(result[0] for result in results):
            self.assertEqual(layouts(batch), LAYOUTS)
            for at, i in enumerate(batch["id"].tolist()):
                expected = example(i)
                expected["time"] = expected["time"].replace(tzinfo=None)
                expected.update({name: list(expected[name]) for name in VECTORS})
                came = {name: values[at : at + 1].tolist()[0] for name, values in batch.items()}
                self.assertEqual({**came, "ragged": came["ragged"].tolist()}, expected)
                seen.append(i)
        self.assertEqual(sorted(seen), list(range(200)))

        _, tensors, arrays = results[1]
        for name, (dtype, _) in LAYOUTS.items():
            if dtype.startswith(("object", "datetime")):
                self.assertIsInstance(tensors[name], np.ndarray)
            else:
                self.assertEqual(tensors[name].dtype, getattr(torch, dtype))
                self.assertEqual(tensors[name].tolist(), arrays[name].tolist())

    def test_a_rank_without_rows_gets_one_empty_batch_of_the_same_layout(self):
        results = gradring.run(lambda comm, rows: list(rows.batches(4)), examples(2), workers=3)
        self.assertEqual(sorted(map(ids_of, results)), [[[]], [[0]], [[1]]])
        for (batch,) in results:
            self.assertEqual(layouts(batch), LAYOUTS)

    def test_the_driver_refuses_a_column_by_its_name(self):
        data = session().range(3)
        for kind in ("map(1, 2)", "struct(id)", "array(struct(id))", "null", "interval 1 day"):
            with self.subTest(kind), self.assertRaisesRegex(TypeError, "the column 'odd' holds"):
                gradring.run(print, data.selectExpr("id", kind + " as odd"))
        with self.assertRaisesRegex(ValueError, "two columns are named 'id'"):
            gradring.run(print, data.select("id", "id"))

    def test_nulls_and_vectors_of_two_sizes_fail_the_run_by_their_column(self):
        spark = session()
        vectors = [(Vectors.dense([1]),), (Vectors.sparse(2, {}),), (None,)]
        for data, message in [
            (spark.range(9).selectExpr("nullif(id, 7) as x"), "holds a null"),
            (spark.range(9).selectExpr("array(1.0d, nullif(id, 7)) as x"), "holds a null"),
            (spark.createDataFrame(vectors[1:], ["x"]), "holds a null"),
            (spark.createDataFrame(vectors[:2], ["x"]), "has vectors of sizes 1 and 2"),
        ]:
            with self.assertRaisesRegex(gradring.GradringError, "the column 'x' " + message):
                gradring.run(lambda comm, rows: list(rows.batches(2)), data, workers=2)


class EpochsTest(unittest.TestCase):
    def test_ranks_get_as_many_batches_none_empty_and_every_row_once(self):
        def work(comm, rows):
            return len(rows), {
                size: (len(rows.batches(size)), ids_of(rows.batches(size, size % 2 == 0)))
                for size in (1, 2, 3, 4, 5, 1000)
            }

        for counts in [(0, 0, 17, 0), (1, 9, 0, 4), (4,), (5, 0, 0, 2, 1, 3, 30)]:
            total = sum(counts)
            results = gradring.run(work, partitions_of(*counts), workers=4)
            self.assertLessEqual({own for own, _ in results}, {total // 4, -(-total // 4)})
            for size in results[0][1]:
                with self.subTest(counts=counts, size=size):
                    lengths, epochs = zip(*(by_size[size] for _, by_size in results))
                    self.assertEqual({*lengths, *map(len, epochs)}, {lengths[0]})
                    self.assertEqual(sorted(joined(joined(epochs))), list(range(total)))
                    for epoch in epochs:
                        self.assertLessEqual(set(map(len, epoch)), set(range(1, max(size, 2) + 1)))
                        self.assertLessEqual(set(map(len, epoch[:-2])), {size})

    def test_no_input_and_no_rows_give_no_batches(self):
        def work(comm, rows):
            return isinstance(rows, gradring.Rows), len(rows), list(rows.batches(3)), rows.epoch

        for data in (session(), session().range(0), session().range(5).where("id < 0")):
            self.assertEqual(gradring.run(work, data, workers=2), [(True, 0, [], 1)] * 2)

    def test_even_partitions_keep_their_order_and_a_seed_repeats_a_shuffle(self):
        def work(comm, rows):
            case = unittest.TestCase()
            case.assertRaisesRegex(ValueError, "at least 1", rows.batches, 0)
            case.assertRaisesRegex(TypeError, "size 2.0 is no integer", rows.batches, 2.0)
            next(rows.batches(40))["id"][:] = -1
            orders = [ids_of(rows.batches(40, True, seed)) for seed in (0, 0, 1, -1, 1 << 32)]
            return ids_of(rows.batches(40)), list(map(joined, orders))

        results = gradring.run(work, session().range(0, 200, 1, 2), workers=2)
        for first, (plain, (once, again, *others)) in zip((0, 100), results):
            own = list(range(first, first + 100))
            self.assertEqual(plain, [own[:40], own[40:80], own[80:]])
            self.assertEqual((again, set(map(frozenset, others))), (once, {frozenset(once)}))
            self.assertEqual(len(set(map(tuple, [own, once, *others]))), 5)
        self.assertEqual(sorted(results[0][1][0] + results[1][1][0]), list(range(200)))

    def test_a_rank_that_shuffles_alone_gets_fair_batches_of_a_sorted_table(self):
        def work(comm, rows):
            return [b["label"].mean() for b in rows.batches(500, True)] if comm.rank else []

        # Few distinct rows, whose copies have one hash.
        data = session().range(0, 6000, 1, 2).selectExpr("int(id >= 3000) label")
        _, means = gradring.run(work, data, workers=2)
        self.assertEqual(len(means), 6)
        np.testing.assert_allclose(means, 0.5, atol=0.1)

    def test_the_order_after_a_shuffle_owes_nothing_to_arrival_and_a_sort_is_kept(self):
        def order(data):
            return gradring.run(lambda comm, rows: ids_of(rows.batches(99)), data, workers=2)

        rising, falling = session().range(0, 60, 1, 3), session().range(59, -1, -1, 5)
        self.assertEqual(order(rising.repartition(2, "id")), order(falling.repartition(2, "id")))
        descending = rising.repartition(2).sortWithinPartitions(functions.desc("id"))
        for (ids,) in order(descending):
            self.assertEqual(ids, sorted(ids, reverse=True))

    def test_uneven_and_empty_partitions_leave_ddp_finite_and_in_step(self):
        def work(comm, rows):
            torch.distributed.init_process_group("gloo")
            model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1))
            optimizer = torch.optim.SGD(model.parameters(), 0.001)
            losses = []
            for size in (1, 4):
                for batch in gradring.torch.batches(rows, size, shuffle=True):
                    optimizer.zero_grad()
                    loss = model(batch["id"].float()[:, None]).square().mean()
                    loss.backward()
                    optimizer.step()
                    losses.append(loss.item())
            return model.module.weight.item(), losses

        for counts in [(13, 0, 0), (0, 2, 0)]:
            weights, losses = zip(*gradring.run(work, partitions_of(*counts), workers=3))
            self.assertEqual(len(set(weights)), 1)
            self.assertTrue(np.isfinite(weights).all())
            self.assertTrue(sum(counts) < 3 or np.isfinite(losses).all())


def resident_file_bytes():
    status = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    return sum(int(status[name].split()[0]) for name in ("RssFile", "RssShmem")) << 10


def open_files_below(folder):
    found = []
    for descriptor in glob.glob("/proc/[0-9]*/fd/*"):
        with contextlib.suppress(OSError):
            found.append(os.readlink(descriptor))
    return [name for name in found if name.startswith(folder + "/") and "(deleted)" in name]


class SpillTest(unittest.TestCase):
    def test_rows_beyond_the_memory_stream_through_it_and_still_mix(self):
        def work(comm, rows):
            list(itertools.islice(rows.batches(1, True), 2))
            before, most, order = resident_file_bytes(), 0, []
            for _ in rows.batches(500):
                most = max(most, resident_file_bytes() - before)
            for batch in rows.batches(500, shuffle=True, seed=3):
                assert (batch["x"] == batch["id"][:, None]).all()
                order += batch["id"].tolist()
                if len(order) == 7000:
                    state = rows.state_dict()
            rows.load_state_dict(state)
            return most, order, joined(ids_of(rows.batches(500, shuffle=True, seed=3)))

        data = session().range(0, 40_000, 1, 2).selectExpr("id", "array_repeat(id, 250) as x")
        results = gradring.run(work, data, workers=2, conf={"spark.gradring.dataMemory": "4m"})
        self.assertEqual(sorted(results[0][1] + results[1][1]), list(range(40_000)))
        for most, order, resumed in results:
            self.assertLess(most, 20_000 * 250 * 8 / 3)
            self.assertEqual(resumed, order[7000:])
            # Each batch has rows from all over the table.
            quarters = np.reshape(order, (-1, 500)) // 10_000
            self.assertEqual({len(set(batch)) for batch in quarters.tolist()}, {4})

    def test_a_killed_rank_leaves_no_file(self):
        with tempfile.TemporaryDirectory() as folder:

            def work(comm, rows):
                local = os.environ["SPARK_LOCAL_DIRS"].split(",")[0]
                Path(folder, "held").write_text("\n".join([local, *open_files_below(local)]))
                os.kill(os.getpid(), signal.SIGKILL)

            with self.assertRaisesRegex(gradring.GradringError, "signal 9"):
                gradring.run(work, session().range(1000), workers=1, conf=NO_RETRIES)
            local, *held = Path(folder, "held").read_text().splitlines()
        self.assertTrue(held)
        self.assertEqual(set(held) & set(open_files_below(local)), set())


def train(rows, epochs=3):
    """Each batch's ids, and the state after it; and the same for each epoch's end."""
    for epoch in range(rows.epoch, epochs):
        for batch in rows.batches(4, shuffle=True, seed=epoch):
            yield batch["id"].tolist(), rows.state_dict()
        yield f"end of {epoch}", rows.state_dict()


class PositionTest(unittest.TestCase):
    def test_every_position_goes_on_with_the_next_batch_in_another_run(self):
        data = partitions_of(20, 0, 5)
        first = gradring.run(lambda comm, rows: list(train(rows)), data, workers=3)
        states = [state for _, state in first[0]]

        def resume(comm, rows):
            rests = []
            for state in states:
                rows.load_state_dict(state)
                next(rows.batches(1))
                assert rows.state_dict() == state or not state["call"]
                rests.append(list(train(rows)))
            return rests

        for whole, rests in zip(first, gradring.run(resume, data, workers=3)):
            self.assertEqual([state for _, state in whole], states)
            self.assertEqual(rests, [whole[done:] for done in range(1, len(whole) + 1)])

    def test_version_1_resumes_and_with_other_workers_starts_its_epoch_again(self):
        call = {"size": 4, "shuffle": True, "seed": 1}
        state = {"version": 1, "epoch": 1, "call": call, "batches": 1}
        state.update(workers=1, rows=10, dataMemory=256 << 20)

        def work(comm, rows):
            with unittest.TestCase().assertRaisesRegex(ValueError, "of version 2"):
                rows.load_state_dict({**state, "version": 2})
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                rows.load_state_dict(state)
            return [ids for ids, _ in train(rows, 2)][:-1], [str(w.message) for w in caught]

        data = session().range(0, 10, 1, 1)
        self.assertEqual(gradring.run(work, data, workers=1), [([[5, 8, 4, 0], [3, 7]], [])])
        (ours, (warning,)), (theirs, ()) = gradring.run(work, data, workers=2)
        self.assertEqual(sorted(joined(ours + theirs)), list(range(10)))
        self.assertRegex(warning, "Epoch 1 starts again.*workers 1 then, 2 now")

    def test_batches_can_be_looped_over_again(self):
        def work(comm, rows):
            loaders = gradring.torch.batches(rows, 50), rows.batches(50)
            return [[sum(1 for _ in loader) for _ in range(3)] for loader in loaders]

        self.assertEqual(gradring.run(work, session().range(400), workers=2), [[[4] * 3] * 2] * 2)

    def test_a_loop_is_whole_after_next_has_reached_the_end(self):
        def work(comm, rows):
            loaders = gradring.torch.batches(rows, 5), rows.batches(5)
            ended = [[next(each, None) is None for _ in range(4)] for each in loaders]
            return ended, [sum(1 for _ in each) for each in loaders]

        found = gradring.run(work, session().range(10), workers=1)
        self.assertEqual(found, [([[False, False, True, True]] * 2, [2, 2])])

    def test_without_an_optimizer_only_shuffled_passes_are_epochs(self):
        def work(comm, rows):
            list(rows.batches(5))
            look = rows.batches(1, shuffle=True)
            next(look)
            epochs = []
            for epoch in range(rows.epoch, 3):
                for _ in rows.batches(5, shuffle=True, seed=epoch):
                    list(rows.batches(5))
                list(rows.batches(5))
                epochs.append((epoch, rows.state_dict()["epoch"]))
            return epochs

        found = gradring.run(work, session().range(20), workers=1)
        self.assertEqual(found, [[(0, 1), (1, 2), (2, 3)]])

    def test_an_epoch_that_is_left_early_counts_and_a_warm_up_or_a_zip_does_not(self):
        def work(comm, rows):
            optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=1)
            warm_up = iter(rows.batches(2))
            for _ in range(3):
                next(warm_up)
                optimizer.step()
            epochs = []
            for _ in range(rows.epoch, 3):
                for step, _ in enumerate(zip(rows.batches(2), rows.batches(2, shuffle=True))):
                    optimizer.step()
                    if step == 3:
                        epochs.append(rows.epoch)
                        break
            return epochs

        self.assertEqual(gradring.run(work, session().range(20), workers=1), [[0, 1, 2]])

    def test_a_position_suits_the_same_rows_in_any_order_and_no_others(self):
        data = session().range(0, 20, 1, 2).selectExpr("id", "array(id, 1) a", "string(id) s")
        (state,) = gradring.run(lambda comm, rows: rows.state_dict(), data, workers=1)

        def load(comm, rows):
            rows.load_state_dict(state)

        gradring.run(load, data.orderBy("s").repartition(3), workers=2)
        for other in (data.withColumn("id", -data.id), data.where("id > 0")):
            with self.assertRaisesRegex(gradring.GradringError, "other rows"):
                gradring.run(load, other, workers=1)
