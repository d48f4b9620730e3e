"""A program written against a release must find every name and parameter of it."""

import importlib
import inspect
import unittest
from pathlib import Path

MODULE = Path(__file__).resolve().parents[4]
RELEASED = MODULE / "src" / "test" / "resources" / "released-python-api.txt"
# Only Gradring makes these objects.
INTERNAL = ("Communicator.__init__", "Rows.__init__", "TorchModel.__init__")


def describe(name, value):
    if name.endswith(INTERNAL):
        return
    yield name
    if inspect.isclass(value):
        for owner in value.__mro__:
            if owner.__module__.startswith("gradring"):
                for member in {*vars(owner), *vars(owner).get("__annotations__", ())}:
                    if member == "__init__" or not member.startswith("_"):
                        yield from describe(f"{name}.{member}", getattr(value, member, None))
    elif inspect.isroutine(value) and getattr(value, "__module__", "").startswith("gradring"):
        for place, parameter in enumerate(inspect.signature(value).parameters.values()):
            if parameter.kind is parameter.KEYWORD_ONLY:
                yield f"{name}({parameter.name}=)"
            elif parameter.kind is parameter.POSITIONAL_OR_KEYWORD and parameter.name != "self":
                yield f"{name}({parameter.name} at {place})"


def today():
    lines = set()
    for name in "gradring", "gradring.ml", "gradring.torch", "gradring.horovod":
        module = importlib.import_module(name)
        for member in module.__all__:
            lines.update(describe(f"{name}.{member}", getattr(module, member)))
    return lines


class ReleasedApiTest(unittest.TestCase):
    def test_nothing_released_is_gone(self):
        lines = today()
        (MODULE / "target" / "python-api.txt").write_text("\n".join(sorted(lines)) + "\n")
        released = set(RELEASED.read_text().splitlines())
        self.assertIn("gradring.run(workers=)", released)
        self.assertEqual(released - lines, set())
