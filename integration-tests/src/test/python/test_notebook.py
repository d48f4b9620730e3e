"""Runs the example notebooks in a real kernel, and interrupts a fit there."""

import os
import unittest

import nbformat
from jupyter_client.manager import start_new_kernel


class NotebookTest(unittest.TestCase):
    def setUp(self):
        self.kernel, self.client = start_new_kernel()
        self.addCleanup(self.kernel.shutdown_kernel)
        self.addCleanup(self.client.stop_channels)

    def execute(self, code, on_drawing=lambda html: None):
        drawings = []

        def note(message):
            html = message["content"].get("data", {}).get("text/html")
            if html:
                drawings.append(html)
                on_drawing(html)

        reply = self.client.execute_interactive(code, timeout=180, output_hook=note)
        return reply["content"], drawings

    def succeed(self, code):
        reply, drawings = self.execute(code)
        self.assertEqual(reply["status"], "ok", "\n".join(reply.get("traceback", [])))
        return drawings

    def run_notebook(self, name):
        drawings = []
        for cell in nbformat.read(os.path.join(os.environ["NOTEBOOKS"], name), as_version=4).cells:
            if cell.cell_type == "code":
                drawings += self.succeed(cell.source)
        self.assertTrue(any("<polyline" in html and "running" in html for html in drawings))
        return drawings

    def test_pytorch_passes_90_percent(self):
        self.run_notebook("fashion-mnist-pytorch.ipynb")
        self.succeed("assert accuracy > 0.9, accuracy")

    def test_trains_draws_and_survives_an_interrupt(self):
        drawings = self.run_notebook("fashion-mnist.ipynb")
        self.succeed("assert accuracy > 0.86, accuracy")
        self.assertIn("finished: epoch 12/12", drawings[-1])
        self.assertNotIn("resumed", drawings[-1])

        interrupts = []

        def interrupt_once(html):
            if "<polyline" in html and not interrupts:
                interrupts.append(self.kernel.interrupt_kernel())

        reply, _ = self.execute("perceptron.setMaxIter(99999).setTol(0).fit(test)", interrupt_once)
        self.assertEqual(reply["ename"], "KeyboardInterrupt")
        self.assertIn("finished: epoch 2/2", self.succeed("perceptron.setMaxIter(2).fit(test)")[-1])


if __name__ == "__main__":
    unittest.main()
