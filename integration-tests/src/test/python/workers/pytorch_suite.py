"""Runs PyTorch's own distributed_test, from the installed package, under Gloo and under Gradring.

    python pytorch_suite.py [CASE...]

It fails unless the cases that only Gloo passes are exactly those that docs/dev/python.md names.
"""

import faulthandler
import importlib.util
import json
import os
import re
import sys
import tempfile
import types
import unittest
from collections import Counter
from datetime import timedelta
from pathlib import Path

import gradring
import gradring.torch
import process_groups
import torch
import torch.distributed as dist
from cluster import builder, session

# What is skipped on the first number is tried on the second, which some cases ask for.
RANKS = 3, 8
CASE_SECONDS = 180
DOCS = Path(__file__).resolve().parents[5] / "docs" / "dev" / "python.md"


class AlsoGloo(str):
    """A backend's name that takes the branches which the cases keep for Gloo."""

    __hash__ = str.__hash__

    def __eq__(self, other):
        return other in (str(self), "gloo")


def load_suite(backend):
    """The cases decide at import whether to skip, so until then the backend is Gloo."""
    if importlib.util.find_spec("expecttest") is None:
        # Only a base class of the cases comes from it, and they call none of its methods.
        sys.modules["expecttest"] = types.SimpleNamespace(TestCase=unittest.TestCase, ACCEPT=False)
    os.environ.update(
        BACKEND="gloo", INIT_METHOD="file://", GLOO_SOCKET_IFNAME="lo", KINETO_LOG_LEVEL="6"
    )
    sys.argv = sys.argv[:1]
    from torch.testing._internal.distributed import distributed_test as suite

    suite.BACKEND, os.environ["BACKEND"] = AlsoGloo(backend), backend
    for backends in suite.DistTestCases.backend_feature.values():
        if "gloo" in backends:
            backends.add(backend)
    return suite


def run_case(suite, name, comm, folder):
    """Does what the suite's own launcher does in a process, and returns whether the case ran."""

    class Case(suite.TestDistBackend, suite.DistributedTest._DistTestBase):
        pass

    if getattr(getattr(Case, name), "__unittest_skip__", False):
        return False
    for part in ("barrier", "test_dir", "init_dir"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    suite.INIT_METHOD = f"file://{folder}/init_dir/store"
    os.environ.update(TEMP_DIR=str(folder), INIT_METHOD=suite.INIT_METHOD)
    suite.Barrier.barrier_id = 0
    case = Case(name)
    case.rank, case.file_name = comm.rank, str(folder / "store")
    seconds = suite.CUSTOM_PG_TIMEOUT.get(name, suite.default_pg_timeout)
    comm.barrier()
    dist.init_process_group(
        suite.BACKEND, case.init_method, timedelta(seconds=seconds), comm.size, comm.rank
    )
    torch.manual_seed(1234)
    ran = True
    try:
        getattr(case, name)()
    except unittest.SkipTest:
        ran = False
    except SystemExit as end:
        if end.code not in [skip.exit_code for skip in suite.TEST_SKIPS.values()]:
            raise
        ran = False
    ran = all(comm.all_gather_object(ran))
    if dist.is_initialized():
        process_groups.destroy()
    return ran


def run_all(backend, ranks, names, folder):
    """Returns each case's outcome. A case that fails ends its run, and the next run goes on."""
    record = folder / "outcomes.json"
    outcomes = {}

    def work(comm, _):
        suite = load_suite(backend)
        cases = [name for name in dir(suite.DistributedTest._DistTestBase) if name[:5] == "test_"]

        def note(name, outcome):
            if comm.rank == 0:
                outcomes[name] = outcome
                record.write_text(json.dumps(outcomes))

        for name in names or cases:
            if name not in outcomes:
                note(name, "failed")
                faulthandler.dump_traceback_later(CASE_SECONDS, exit=True, file=sys.__stderr__)
                note(name, "passed" if run_case(suite, name, comm, folder / name) else "skipped")

    while True:
        try:
            gradring.run(work, session(), workers=ranks, conf={"spark.gradring.timeout": "90s"})
            return json.loads(record.read_text())
        except gradring.GradringError as error:
            known = len(outcomes)
            outcomes.update(json.loads(record.read_text()) if record.exists() else {})
            if len(outcomes) == known:
                raise
            print(f"--- {list(outcomes)[-1]} failed under {backend}: {error}", flush=True)


def outcomes_under(backend, ranks, names):
    with tempfile.TemporaryDirectory() as folder:
        outcomes = run_all(backend, ranks, names, Path(folder))
    print(f"{backend} on {ranks} ranks:", dict(Counter(outcomes.values())), flush=True)
    return outcomes


def named_in_docs():
    version = re.escape(".".join(torch.__version__.split(".")[:2]))
    rows = re.findall(rf"^\| (?:Any|{version}) \|.*", DOCS.read_text(), re.MULTILINE)
    return set(re.findall(r"`(test_\w+)`", " ".join(rows)))


def main(names):
    builder(f"local[{max(RANKS)}]").getOrCreate()
    wanted, missed = set(), set()
    for ranks in RANKS:
        gloo = outcomes_under("gloo", ranks, names)
        if passed := [name for name in gloo if gloo[name] == "passed"]:
            ours = outcomes_under("gradring", ranks, passed)
            wanted.update(passed)
            missed.update(name for name in passed if ours[name] != "passed")
        if not (names := [name for name in gloo if gloo[name] == "skipped"]):
            break
    named = named_in_docs() & wanted
    print(
        f"PyTorch {torch.__version__}: Gloo passes {len(wanted)}, Gradring {len(wanted - missed)}"
    )
    print("Passed by Gloo alone, and not in the docs:", sorted(missed - named))
    print("In the docs, but passed:", sorted(named - missed))
    sys.exit(missed != named or not wanted)


if __name__ == "__main__":
    main(sys.argv[1:])
