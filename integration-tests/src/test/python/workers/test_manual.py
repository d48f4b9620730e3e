"""The manual's snippets for Python workers, on CPUs."""

import unittest

import manual
from cluster import session


class ManualTest(unittest.TestCase):
    def test_the_snippets_run(self):
        manual.check_worker_pages(self, session())
