"""The stand-in GPU refuses and counts what it says."""

import os
import subprocess
import sys
import unittest

from gpu_cluster import stand_in_environment


class StandInTest(unittest.TestCase):
    def test_its_own_cases_pass(self):
        run = subprocess.run(
            [sys.executable, "-m", "unittest", "check_stand_in"],
            env={**os.environ, **stand_in_environment()},
            capture_output=True,
            text=True,
            timeout=300,
        )
        self.assertRegex(run.stderr, r"Ran [1-9]\d* tests.*\s+OK\n")
