"""Switches the stand-in GPU on as soon as this Python has imported PyTorch."""

import importlib.util
import sys


class _TorchFinder:
    def find_spec(self, name, path=None, target=None):
        if name != "torch":
            return None
        sys.meta_path.remove(self)
        spec = importlib.util.find_spec(name)
        sys.meta_path.insert(0, self)
        if spec is not None:
            load = spec.loader.exec_module

            def load_and_install(module):
                load(module)
                importlib.import_module("stand_in_gpu")

            spec.loader.exec_module = load_and_install
        return spec


sys.meta_path.insert(0, _TorchFinder())
