"""Saves and loads `TorchEstimator` and `TorchModel`, on any Hadoop file system."""

from __future__ import annotations

import copyreg
import importlib
import io
import pickle
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import torch
from pyspark import cloudpickle
from pyspark.ml.util import DefaultParamsReader, DefaultParamsWriter, MLReader, MLWriter
from pyspark.sql import SparkSession
from pyspark.sql.utils import is_remote

from gradring._driver.remote import RemotePath
from gradring._errors import GradringError

_FORMAT_VERSION = 1
# The parameters that are no JSON. One pickle keeps an optimizer tied to its module.
_OBJECTS = ("module", "loss", "optimizer", "scheduler", "collate")


def picklable(value: Any) -> Any:
    """An optimizer's own pickle drops all attributes but three, and L-BFGS, for one, needs more."""
    return _WholeOptimizer(value) if isinstance(value, torch.optim.Optimizer) else value


class _WholeOptimizer:
    def __init__(self, optimizer: torch.optim.Optimizer) -> None:
        self._optimizer = optimizer

    def __reduce__(self) -> tuple[Any, ...]:
        # A scheduler wraps `step` in a closure over a weak reference.
        state = {name: value for name, value in vars(self._optimizer).items() if name != "step"}
        return copyreg._reconstructor, (type(self._optimizer), object, None), state  # type: ignore[attr-defined]


def hadoop_path(spark: SparkSession, path: str) -> HadoopPath | RemotePath:
    return RemotePath(spark, path) if is_remote() else HadoopPath(spark, path)


class HadoopPath:
    """A path as the driver's Spark sees it."""

    def __init__(self, spark: SparkSession, path: str) -> None:
        jvm: Any = spark._jvm
        self._class = jvm.org.apache.hadoop.fs.Path
        self._files = self._class(path).getFileSystem(
            spark._jsparkSession.sessionState().newHadoopConf()
        )
        self._path = self._files.makeQualified(self._class(path))

    def __str__(self) -> str:
        return str(self._path.toString())

    # Bytes go by way of a local file, since Py4J sends them as text.

    def write(self, content: bytes) -> None:
        with tempfile.TemporaryDirectory() as folder:
            local = Path(folder, "content")
            local.write_bytes(content)
            self._files.copyFromLocalFile(self._class("file://" + str(local)), self._path)

    def read(self) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            local = Path(folder, "content")
            self._files.copyToLocalFile(
                False, self._path, self._class("file://" + str(local)), True
            )
            return local.read_bytes()

    def exists(self) -> bool:
        return bool(self._files.exists(self._path))

    def delete(self) -> None:
        self._files.delete(self._path, True)


class Writer(MLWriter):
    def __init__(self, stage: Any, fitted: dict[str, Any] | None = None) -> None:
        """Pickles at once, since `overwrite` deletes what was there before anything is written."""
        super().__init__()
        self._stage = stage
        self._fitted = fitted
        params = {param.name: value for param, value in stage._paramMap.items()}
        objects = {name: picklable(params.pop(name)) for name in _OBJECTS if name in params}
        self._params = params
        self._files = {}
        if fitted is not None:
            objects["module"] = stage.module
            weights = io.BytesIO()
            torch.save(stage.module.state_dict(), weights)
            self._files["weights.pt"] = weights.getvalue()
        self._files["objects.pickle"] = cloudpickle.dumps(objects)

    def _handleOverwrite(self, path: str) -> None:
        hadoop_path(self.sparkSession, path).delete()

    def saveImpl(self, path: str) -> None:
        extra = {"formatVersion": _FORMAT_VERSION, "python": _python(), "fitted": self._fitted}
        DefaultParamsWriter.saveMetadata(self._stage, path, _context(self), extra, self._params)
        for name, content in self._files.items():
            hadoop_path(self.sparkSession, f"{path}/{name}").write(content)


class Reader(MLReader[Any]):
    def __init__(self, stage_class: Any) -> None:
        super().__init__()
        self._class = stage_class
        self._module: torch.nn.Module | None = None

    def module(self, module: torch.nn.Module) -> Reader:
        """Has a model's weights loaded into this module, and nothing unpickled but tensors."""
        self._module = module
        return self

    def load(self, path: str) -> Any:
        metadata = DefaultParamsReader.loadMetadata(path, _context(self))
        name = self._class.__name__
        if metadata["class"] != f"{self._class.__module__}.{name}":
            raise ValueError(f"Cannot load {path} as a {name}: it holds a {metadata['class']}")
        if metadata["formatVersion"] > _FORMAT_VERSION:
            raise GradringError(
                f"Cannot load {path}: its format is version {metadata['formatVersion']}, and this"
                f" Gradring reads up to {_FORMAT_VERSION}. Use a newer Gradring"
            )
        if metadata["fitted"] is None and self._module is not None:
            raise ValueError(f"Cannot load weights alone from {path}: it holds no fitted model")
        if metadata["fitted"] is None:
            stage = self._class(**self._objects(path, metadata))
        else:
            objects = self._fitted_objects(path, metadata)
            stage = self._class(objects.pop("module"), metadata["fitted"])._set(**objects)
        stage._resetUid(metadata["uid"])
        DefaultParamsReader.getAndSetParams(stage, metadata)
        return stage

    def _fitted_objects(self, path: str, metadata: dict[str, Any]) -> Any:
        if self._module is None:
            return self._objects(path, metadata)
        weights = io.BytesIO(hadoop_path(self.sparkSession, path + "/weights.pt").read())
        if not _is_archive_of_tensors(weights):
            raise GradringError(
                f"Cannot load weights alone from {path}: its weights.pt is not what a TorchModel"
                " saves, and loading it could run code"
            )
        weights.seek(0)
        self._module.load_state_dict(torch.load(weights, map_location="cpu", weights_only=True))
        return {"module": self._module.eval()}

    def _objects(self, path: str, metadata: dict[str, Any]) -> Any:
        content = hadoop_path(self.sparkSession, path + "/objects.pickle").read()
        unpickler = _Unpickler(content, metadata["python"])
        try:
            return unpickler.load()
        except Exception as error:
            raise GradringError(
                f"Cannot load the module of {path}: {error}. For a model, make the module yourself"
                " and call TorchModel.read().module(module).load(path)"
            ) from error


class _Unpickler(pickle.Unpickler):
    """Refuses the bytecode of another Python, which could crash this one."""

    def __init__(self, content: bytes, python: str) -> None:
        super().__init__(io.BytesIO(content))
        self._python = python

    def find_class(self, module: str, name: str) -> Any:
        if "cloudpickle" in module and self._python != _python():
            raise pickle.UnpicklingError(
                f"it holds code of Python {self._python}, and this is {_python()}"
            )
        if module.startswith(("gradring._", "gradring.torch._")):
            # Saved code names what it uses by its private module, which may have moved since.
            for public in map(importlib.import_module, ("gradring", "gradring.torch")):
                if name in public.__all__:
                    return getattr(public, name)
        return super().find_class(module, name)


def _context(user: MLReader[Any] | MLWriter) -> Any:
    """Spark 3 takes only the context for its metadata, and a Spark Connect client has none."""
    return user.sparkSession if is_remote() else user.sc


def _is_archive_of_tensors(file: io.BytesIO) -> bool:
    """Older PyTorch ignores `weights_only` for a tar file, and for an archive of TorchScript."""
    if file.read(4) != b"PK\x03\x04" or not zipfile.is_zipfile(file):
        return False
    with zipfile.ZipFile(file) as archive:
        return not any("constants.pkl" in name.lower() for name in archive.namelist())


def _python() -> str:
    return f"{sys.version_info.major}.{sys.version_info.minor}"
