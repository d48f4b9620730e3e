"""Runs the Python of the README, the docs and the notebooks, as it is written."""

import ast
import contextlib
import gzip
import io
import json
import re
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
from cluster import HERE, session
from pyspark.sql import SparkSession

ROOT = HERE.parents[4]
# Its estimators train in the JVM, on rows of MLlib's.
MLLIB = "docs/mllib.md"
# Only some environments have them.
FRAMEWORKS = "docs/frameworks.md"


def run_page(page, **names):
    """Returns what its snippets printed, and the names that they left."""
    with tempfile.TemporaryDirectory() as folder:
        text = (ROOT / page).read_text()
        snippets = re.findall(r"(?ms)^```python\n(.*?)^```", text)
        # This one would change PySpark for the later tests. OutsideIT runs it.
        snippets = [code for code in snippets if page != "README.md" or "install()" not in code]
        return _run(page, snippets, {**names, "folder": folder})


def check_worker_pages(case, spark):
    docs = sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))
    printed, names = {}, {}
    for page in ["README.md", *docs]:
        if page not in (MLLIB, FRAMEWORKS):
            with case.subTest(page):
                printed[page], names[page] = run_page(page, spark=spark)
    check_slopes(case, ast.literal_eval(printed["README.md"]))
    case.assertEqual(printed["docs/workers.md"].count("499500"), 2)
    case.assertLess(max(names["docs/horovod.md"]["losses"]), 1e-6)
    pytorch = names["docs/pytorch.md"]
    case.assertLess(pytorch["fitted"].history[-1]["loss"], 0.2)
    case.assertAlmostEqual(pytorch["weights"]["weight"].item(), 3, 3)
    case.assertEqual(pytorch["answer"], 42)


def check_slopes(case, slopes):
    case.assertEqual([round(slope, 3) for slope in slopes], [3, 3])


def run_notebook(name):
    """Returns its accuracy, on a few easy images that stand in for Fashion-MNIST's."""
    cells = json.loads((ROOT / "examples/notebooks" / name).read_text())["cells"]
    code = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    read_bytes = Path.read_bytes

    def read(path):
        return _images_or_labels(path.name) if path.name.endswith("ubyte.gz") else read_bytes(path)

    # The notebook's own settings would go into the session that later tests share.
    shared = mock.patch.object(SparkSession.Builder, "getOrCreate", return_value=session())
    with mock.patch.object(Path, "read_bytes", read), shared:
        _, names = _run(name, code, {})
    names["folder"].cleanup()
    return names["accuracy"]


def _images_or_labels(name):
    """An image is noise, with a bright stripe whose place is its class."""
    random = np.random.RandomState(name.startswith("train"))
    labels = random.randint(10, size=2500 if name.startswith("train") else 200).astype(np.uint8)
    if "labels" in name:
        return gzip.compress(bytes(8) + labels.tobytes())
    images = random.randint(64, size=(len(labels), 14, 56)).astype(np.uint8)
    images[np.arange(len(labels)), labels + 2] = 255
    return gzip.compress(bytes(16) + images.tobytes(), 1)


def _run(source, snippets, names):
    names["__name__"] = "__main__"
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        for snippet in snippets:
            exec(compile(snippet, source, "exec"), names)
    return printed.getvalue(), names
