"""The manual's snippets for Python workers, on CPUs."""

import contextlib
import io
import runpy
import unittest
from unittest import mock

import manual
from cluster import session


class ManualTest(unittest.TestCase):
    def test_the_snippets_run(self):
        manual.check_worker_pages(self, session())

    def test_the_text_classifier_learns(self):
        session()
        example = manual.ROOT / "examples/src/main/python/text_classifier.py"
        with mock.patch("sys.argv", [""]), contextlib.redirect_stdout(io.StringIO()) as printed:
            runpy.run_path(str(example), run_name="__main__")
        self.assertIn("Accuracy on held-out texts: 100.0%", printed.getvalue())
