"""The package's layout, and its agreement with the JVM."""

import ast
import graphlib
import pickle
import unittest
import zipfile

import gradring
import gradring.torch
from cluster import session
from gradring._rows import storage
from gradring._worker import arrays, channel, process, to_driver
from gradring.torch._checkpoints import snapshots, store
from gradring.torch._distributed import call_log
from gradring.torch._estimator import files


def imports():
    """Each module's imports from the package, also those in functions and for types."""
    with zipfile.ZipFile(gradring.jar()) as jar:
        sources = {
            name[:-3].replace("/", ".").removesuffix(".__init__"): jar.read(name)
            for name in jar.namelist()
            if name.endswith(".py")
        }
    return {
        module: {
            full if (full := f"{node.module}.{alias.name}") in sources else node.module
            for node in ast.walk(ast.parse(source))
            if isinstance(node, ast.ImportFrom) and node.module.startswith("gradring")
            for alias in node.names
        }
        for module, source in sources.items()
    }


def java_class(name):
    loader = session()._jvm.Thread.currentThread().getContextClassLoader()
    return loader.loadClass("io.gradring." + name)


def java_constant(owner, name):
    field = java_class(owner).getDeclaredField(name)
    field.setAccessible(True)
    return field.getInt(None)


def numbers(owner):
    members = getattr(owner, "__members__", None) or vars(owner)
    return {name: int(value) for name, value in members.items() if name.isupper()}


class PackageTest(unittest.TestCase):
    def test_imports_go_in_no_circle(self):
        graph = imports()
        self.assertIn("gradring._rows.reader", graph["gradring._rows.rows"])
        graphlib.TopologicalSorter(graph).prepare()

    def test_python_and_the_jvm_number_their_commands_alike(self):
        for java, python in {
            "python.rank.Command$Kind": numbers(channel.Kind),
            "python.rank.CheckpointService$Request": numbers(store.Request),
            "python.rank.SnapshotService$Request": numbers(snapshots.Request),
            "python.driver.PythonService$Command": numbers(to_driver.Command),
            "python.rows.RowService$Command": numbers(storage._Command),
            "Op": {name.upper(): code for name, code in arrays.OPS.items()},
            "DataType": {name.upper(): code for code, name in enumerate(arrays._NAMES)},
        }.items():
            constants = java_class(java).getEnumConstants()
            self.assertEqual(python, {one.name(): one.ordinal() for one in constants}, java)
        for java, python, names in [
            (
                "PythonProcess",
                process,
                "STANDARD_ERROR RESULT FAILURE LOST_PEER NCCL_TIMEOUT ALIVE KILLED",
            ),
            ("GpuCallService", call_log, "_OPEN _CONFIRM_SERIES _CONFIRM_ALL"),
        ]:
            for name in names.split():
                expected = java_constant("python.rank." + java, name.lstrip("_"))
                self.assertEqual(getattr(python, name), expected, name)

    def test_saved_code_finds_public_names_under_the_modules_of_an_earlier_release(self):
        for module, public in {
            "gradring._run": gradring.run,
            "gradring._rows": gradring.Rows,
            "gradring.torch._checkpoints": gradring.torch.save_checkpoint,
        }.items():
            saved = pickle.GLOBAL + f"{module}\n{public.__name__}\n".encode() + pickle.STOP
            self.assertIs(files._Unpickler(saved, "3.9").load(), public)
