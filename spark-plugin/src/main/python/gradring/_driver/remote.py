"""Runs and files of a Spark Connect client. `RemoteRequest.java` is the server's side."""

from __future__ import annotations

import contextlib
import functools
import itertools
import json
import os
import sys
import uuid
import weakref
from collections.abc import Iterator, Sequence
from typing import Any

from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.wrapper import JavaTransformer
from pyspark.serializers import CloudPickleSerializer, UTF8Deserializer
from pyspark.sql import DataFrame, SparkSession

from gradring._driver.connect import readable_errors, server_class
from gradring._driver.jvm import follow, jar
from gradring._driver.tracking import Tracker
from gradring._errors import GradringError
from gradring._worker.supervisor import supervise_partition

# Well below the protocol's limit on a message.
_PIECE_BYTES = 16 << 20
_RESULT_PIECES_AT_ONCE = 16

_have_package: weakref.WeakSet[SparkSession] = weakref.WeakSet()


class _Request(JavaTransformer):
    request: Param[str] = Param(Params._dummy(), "request", "", TypeConverters.toString)


def _ask(spark: SparkSession, content: bytes = b"", **request: object) -> list[bytes]:
    transformer = _Request(server_class("python.RemoteRequest"))._set(request=json.dumps(request))
    pieces = [(content[at : at + _PIECE_BYTES],) for at in range(0, len(content), _PIECE_BYTES)]
    with readable_errors(spark):
        sent = spark.createDataFrame(pieces, "piece binary") if pieces else spark.range(0)
        return [bytes(row.piece) for row in transformer.transform(sent).collect()]


def _ask_json(spark: SparkSession, content: bytes = b"", **request: object) -> Any:
    return json.loads(_ask(spark, content, **request)[0])


def send_package(spark: SparkSession) -> None:
    """Lets the executors import Gradring from the client's jar."""
    if spark not in _have_package and os.path.isfile(jar()):
        spark.addArtifacts(jar(), pyfile=True)
        _have_package.add(spark)


def refuses_plaintext(spark: SparkSession, conf: dict[str, str]) -> bool:
    return bool(_ask_json(spark, command="refusesPlaintext", arguments={"conf": conf}))


def run(
    spark: SparkSession,
    frames: Sequence[DataFrame],
    job: bytes,
    modules: list[str],
    tracker: Tracker,
    **start: object,
) -> Iterator[bytes]:
    """Gives the pieces of the ranks' results. `start` has the other fields of `RemoteRun.Start`."""
    send_package(spark)
    call = _Call(spark, job, modules)
    views = [f"gradring_{call.id}_{number}" for number in range(len(frames))]
    call.arguments = {"views": views, "python": "{}.{}".format(*sys.version_info), **start}
    with contextlib.ExitStack() as undo:
        for frame, view in zip(frames, views):
            frame.createTempView(view)
            undo.callback(spark.catalog.dropTempView, view)
        undo.callback(call.cancel)
        follow(call, draw=True, tracker=tracker)
        yield from call.results()


class _Call:
    """What `follow` needs of a `BackgroundCall`."""

    def __init__(self, spark: SparkSession, job: bytes, modules: list[str]) -> None:
        self.id = uuid.uuid4().hex
        self.arguments: dict[str, object] = {}
        self._spark = spark
        # What PySpark's worker expects for an RDD: a function, a profiler, and two serializers.
        function = functools.partial(supervise_partition, job, modules)
        serializer = CloudPickleSerializer()
        self._command = serializer.dumps((function, None, UTF8Deserializer(), serializer))

    def start(self) -> None:
        self._ask("start", self._command, **self.arguments)

    def poll(self, millis: int, draws: bool) -> bytes:
        return self._ask("poll", millis=millis, draws=draws)[0]

    def cancel(self) -> None:
        self._ask("close")

    def results(self) -> Iterator[bytes]:
        if failure := json.loads(self._ask("outcome")[0])["failure"]:
            raise GradringError(failure)
        for first in itertools.count(0, _RESULT_PIECES_AT_ONCE):
            pieces = self._ask("results", first=first, count=_RESULT_PIECES_AT_ONCE)
            yield from pieces
            if len(pieces) < _RESULT_PIECES_AT_ONCE:
                return

    def _ask(self, command: str, content: bytes = b"", **arguments: object) -> list[bytes]:
        return _ask(self._spark, content, command=command, id=self.id, arguments=arguments)


class RemotePath:
    """A path as the server's Spark sees it."""

    def __init__(self, spark: SparkSession, path: str) -> None:
        self._spark = spark
        self._path = path

    def __str__(self) -> str:
        return str(_ask_json(self._spark, command="qualify", path=self._path))

    def write(self, content: bytes) -> None:
        _ask(self._spark, content, command="write", path=self._path)

    def read(self) -> bytes:
        pieces: list[bytes] = []
        while not pieces or len(pieces[-1]) == _PIECE_BYTES:
            start = len(pieces) * _PIECE_BYTES
            pieces += _ask(
                self._spark, command="read", path=self._path, start=start, bytes=_PIECE_BYTES
            )
        return b"".join(pieces)

    def exists(self) -> bool:
        return bool(_ask_json(self._spark, command="exists", path=self._path))

    def delete(self) -> None:
        _ask(self._spark, command="delete", path=self._path)
