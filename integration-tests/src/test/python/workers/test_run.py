"""What `gradring.run` gives a function, and what it says when one fails."""

import atexit
import contextlib
import ctypes
import io
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
import unittest
import weakref
from pathlib import Path

import gradring
import numpy as np
import torch
from cluster import eventually, is_running, session
from pyspark import SparkFiles, TaskContext
from pyspark.sql import functions


class RunTest(unittest.TestCase):
    def setUp(self):
        self.spark = session()
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def failure(self, function, **conf):
        conf = {f"spark.gradring.{key}": value for key, value in conf.items()}
        with self.assertRaises(gradring.GradringError) as raised:
            gradring.run(function, self.spark, workers=2, conf=conf)
        return raised.exception

    def test_a_connection_of_the_workers_own_that_is_reset_is_not_retried(self):
        attempts = self.folder / "attempts"

        def work(comm, rows):
            if comm.rank == 1:
                with attempts.open("a") as file:
                    file.write(".")
                raise RuntimeError("Cannot fetch the labels: Connection reset by peer")
            comm.barrier()

        self.assertIn("Cannot fetch the labels", str(self.failure(work)))
        self.assertEqual(attempts.read_text(), ".")

    def test_an_error_in_the_input_has_its_type_and_message(self):
        @functions.udf("long")
        def parse(value):
            raise KeyError("no such customer")

        for partitions in (2, 3):
            data = self.spark.range(0, 9, 1, partitions).select(parse("id"))
            with self.assertRaisesRegex(gradring.GradringError, "KeyError: 'no such customer'"):
                gradring.run(lambda comm, rows: None, data, workers=2)

    def test_slow_imports_count_against_the_start_and_not_a_collective(self):
        class SlowModule:
            def __reduce__(self):
                return eval, ("__import__('time').sleep(4 * int(__import__('os').getenv('RANK')))",)

        def work(comm, rows, module=SlowModule()):  # noqa: B008
            comm.barrier()

        gradring.run(work, self.spark, workers=2, conf={"spark.gradring.timeout": "2s"})
        error = self.failure(work, startTimeout="2s")
        self.assertRegex(str(error), "raise spark.gradring.startTimeout.*Missing: rank 1")

    def test_a_frozen_supervisor_ends_the_run(self):
        frozen = self.folder / "frozen"

        def work(comm, rows):
            frozen.write_text(str(os.getppid()))
            os.kill(os.getppid(), signal.SIGSTOP)
            time.sleep(600)

        self.addCleanup(lambda: os.kill(int(frozen.read_text()), signal.SIGCONT))
        with self.assertRaisesRegex(gradring.GradringError, "after 1 s.*that supervises it"):
            gradring.run(work, self.spark, workers=1, conf={"spark.gradring.timeout": "1s"})

    def failure_of_rank_1(self, action):
        def work(comm, rows):
            if comm.rank == 1:
                action()
            comm.barrier()

        error = self.failure(work)
        self.assertEqual(error.rank, 1)
        return str(error)

    def test_results_come_in_rank_order_from_every_slot(self):
        found = gradring.run(lambda comm, rows: (comm.rank, comm.size), self.spark)
        self.assertEqual(found, [(rank, 4) for rank in range(4)])
        self.assertEqual(len(gradring.run(lambda comm, rows: 0, self.spark, workers=(2, 9))), 4)

    def test_large_functions_and_results(self):
        weights = np.arange(3_000_000)
        for rank, found in enumerate(
            gradring.run(lambda comm, rows: weights + comm.rank, self.spark, workers=2)
        ):
            np.testing.assert_array_equal(found, weights + rank)

    def test_it_has_what_a_pyspark_task_has(self):
        context = self.spark.sparkContext
        (self.folder / "sent_module.py").write_text("ANSWER = 42")
        (self.folder / "sent.txt").write_text("a file")
        context.addPyFile(str(self.folder / "sent_module.py"))
        context.addFile(str(self.folder / "sent.txt"))
        table, counter = context.broadcast({"key": "value"}), context.accumulator(0)
        context.environment["GREETING"] = "hello"
        self.addCleanup(context.environment.pop, "GREETING")

        def work(comm, rows):
            import sent_module

            counter.add(comm.rank + 5)
            return [
                sys.executable,
                sent_module.ANSWER,
                Path(SparkFiles.get("sent.txt")).read_text(),
                table.value["key"],
                os.environ["GREETING"],
                TaskContext.get().partitionId(),
                torch.get_num_threads(),
            ]

        python = os.environ["PYSPARK_PYTHON"]
        self.assertEqual(
            gradring.run(work, self.spark, workers=2),
            [[python, 42, "a file", "value", "hello", rank, 1] for rank in (0, 1)],
        )
        self.assertEqual(counter.value, 11)

    def test_each_run_starts_clean(self):
        def work(comm, rows):
            seen = os.environ.get("LEFT_OVER")
            os.environ["LEFT_OVER"] = "yes"
            return seen, np.random.random(), torch.rand(1).item()

        found = [each for _ in range(3) for each in gradring.run(work, self.spark, workers=2)]
        self.assertEqual([len(set(column)) for column in zip(*found)], [1, 6, 6])

    def test_a_rank_runs_its_own_exit_handlers_and_finalizers(self):
        folder = self.folder

        def work(comm, rows):
            atexit.register((folder / "handler").touch)
            weakref.finalize(sys, (folder / "finalizer").touch)

        gradring.run(work, self.spark, workers=1)
        self.assertEqual(sorted(os.listdir(folder)), ["finalizer", "handler"])

    def test_prints_reach_the_driver_with_their_rank(self):
        def work(comm, rows):
            for line in range(2000):
                print(line, "é")
            os.write(2, b"native \xff\n")
            subprocess.run(["echo", "a child"], check=True)
            print("unfinished", end="")

        out, err = io.StringIO(), io.StringIO()
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            gradring.run(work, self.spark, workers=2)
        for mark in ("[rank 0] ", "[rank 1] "):
            self.assertEqual(
                [line[len(mark) :] for line in out.getvalue().splitlines() if mark in line],
                [f"{line} é" for line in range(2000)] + ["a child", "unfinished"],
            )
            self.assertIn(mark + "native \ufffd\n", err.getvalue())

    def test_reports_and_calls_reach_the_ui_and_the_timeline(self):
        def work(comm, rows):
            comm.all_reduce(np.ones(10_000))
            comm.report(3, 3, torch.tensor(0.625), figures={"accuracy": 0.875})

        timeline = self.folder / "timeline.json"
        conf = {"spark.gradring.timeline": timeline}
        gradring.run(work, self.spark, workers=2, name="from <Python>", conf=conf)
        trace = json.loads(timeline.read_text())
        events = trace["traceEvents"] if isinstance(trace, dict) else trace
        self.assertEqual(sum(event["name"] == "allReduce" for event in events), 2)
        monitor = self.spark._jvm.io.gradring.spark.ui.RunMonitor.of(self.spark._jsc.sc())
        pages = (monitor.html(number) for number in range(1000))
        page = next(page for page in pages if "from &lt;Python&gt;" in page)
        self.assertRegex(page, r"0\.625(.|\n)*0\.875")

    def test_an_exception_comes_with_its_type_message_and_traceback(self):
        def read_a_row():
            print("its last words")
            raise KeyError("no such column")

        with contextlib.redirect_stdout(io.StringIO()) as out:
            message = self.failure_of_rank_1(read_a_row)
        self.assertRegex(message, r"^.* rank 1: KeyError: 'no such column'")
        self.assertRegex(message, r"Traceback .*\n.*test_run.py.*in work(.|\n)*in read_a_row")
        self.assertEqual(out.getvalue(), "[rank 1] its last words\n")

    def test_a_process_that_ends_gives_its_cause(self):
        def read_nowhere():
            ctypes.string_at(8)

        for action, cause in [
            (read_nowhere, r"signal 11 \(Segmentation fault\)(.|\n)*in read_nowhere"),
            (lambda: os._exit(0), "exited with status 0"),
            (lambda: sys.exit(3), "SystemExit: 3"),
            (lambda: os.kill(os.getpid(), signal.SIGKILL), "signal 9.*memoryOverhead"),
            (lambda: os.kill(os.getppid(), signal.SIGKILL), "PySpark"),
        ]:
            self.assertRegex(self.failure_of_rank_1(action), cause)

    def test_a_failure_is_the_cause_although_gloo_fails_its_peers(self):
        attempts = self.folder / "attempts"

        def work(comm, rows):
            torch.distributed.init_process_group("gloo")
            if comm.rank == 1:
                with attempts.open("a") as file:
                    file.write("once")
                os.abort()
            torch.distributed.all_reduce(torch.ones(1))

        self.assertRegex(str(self.failure(work)), "rank 1: .* signal 6")
        self.assertEqual(attempts.read_text(), "once")

    def test_a_stuck_rank_is_named_and_ended_with_its_children(self):
        pids = self.folder / "pids"

        def work(comm, rows):
            if comm.rank == 1:
                pids.write_text(f"{os.getpid()} {subprocess.Popen(['sleep', '600']).pid}")
                time.sleep(600)
            eventually(pids.exists)
            comm.all_reduce(np.ones(1))

        message = str(self.failure(work, timeout="2s"))
        self.assertRegex(message, "timed out after 2 s.*spark.gradring.timeout.*Missing: rank 1")
        eventually(lambda: not any(map(is_running, pids.read_text().split())))

    def test_calls_that_differ_are_an_error(self):
        def long_calls(comm, rows):
            # In pieces, one call of rank 0 would look like the two of rank 1.
            for _ in range(comm.rank + 1):
                comm.all_reduce(np.ones(1 << (19 - comm.rank)))

        for work, calls in [
            (lambda comm, rows: comm.all_reduce(np.ones(2 + comm.rank)), ["2 x", "3 x"]),
            (lambda comm, rows: comm.rank and comm.barrier(), ["barrier", "return"]),
            (long_calls, ["524288 x", "262144 x"]),
        ]:
            message = str(self.failure(work))
            for words in ["calls differ", *calls]:
                self.assertIn(words, message)

    def test_what_cannot_be_pickled_is_named(self):
        lock = threading.Lock()
        for work, cause in [
            (lambda comm, rows: lock.locked(), "Cannot send the function.*_thread.lock"),
            (lambda comm, rows: threading.Lock(), "cannot pickle its result.*_thread.lock"),
            (lambda comm, rows: comm, "cannot pickle its result.*Communicator"),
        ]:
            self.assertRegex(str(self.failure(work)), cause)

    def test_a_module_that_the_executors_lack_is_named(self):
        (self.folder / "drivers_own.py").write_text("def work(comm, rows): pass")
        sys.path.append(str(self.folder))
        self.addCleanup(sys.path.remove, str(self.folder))
        import drivers_own

        self.assertRegex(str(self.failure(drivers_own.work)), "'drivers_own'.*--py-files")

    def test_an_interrupt_ends_the_ranks(self):
        folder = self.folder

        def work(comm, rows):
            (folder / str(os.getpid())).touch()
            time.sleep(600)

        def interrupt():
            eventually(lambda: len(list(folder.iterdir())) == 2)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

        threading.Thread(target=interrupt).start()
        with self.assertRaises(KeyboardInterrupt):
            gradring.run(work, self.spark, workers=2)
        eventually(lambda: not any(is_running(file.name) for file in folder.iterdir()))
        self.assertEqual(len(gradring.run(lambda comm, rows: 0, self.spark, workers=4)), 4)

    def test_a_forked_process_cannot_call(self):
        def work(comm, rows):
            if (child := os.fork()) == 0:
                try:
                    comm.barrier()
                except gradring.GradringError:
                    os._exit(7)
                os._exit(0)
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            comm.barrier()
            return status

        self.assertEqual(gradring.run(work, self.spark, workers=2), [7, 7])

    def test_wrong_arguments_are_refused_on_the_driver(self):
        for arguments, cause in [
            ({"workers": -1}, "at least 1"),
            ({"workers": (3, 2)}, "the least first"),
            ({"workers": 1.5}, "a number or a pair"),
            ({"conf": {"spark.gradring.timeuot": "1s"}}, "Did you mean spark.gradring.timeout"),
            ({"data": [1, 2]}, "a DataFrame or the session"),
        ]:
            with self.assertRaisesRegex(Exception, cause):
                gradring.run(**{"function": lambda comm, rows: 0, "data": self.spark, **arguments})
