"""The manual's snippets for Python workers and the PyTorch notebook, unchanged on GPUs."""

import unittest

import manual
from gpu_cluster import session


class GpuManualTest(unittest.TestCase):
    def test_the_snippets_run(self):
        manual.check_worker_pages(self, session())

    def test_the_notebook_runs(self):
        session()
        self.assertGreater(manual.run_notebook("fashion-mnist-pytorch.ipynb"), 0.9)
