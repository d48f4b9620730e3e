"""Gives a run's progress to MLflow, where its autolog is on."""

from __future__ import annotations

import math
import re
import sys
import time
import warnings
from typing import Any

# `mlflow.autolog()` turns these on too.
_INTEGRATIONS = ("pyspark.ml", "pytorch")
_METRICS_AT_ONCE = 1000


class Tracker:
    """Logs to the thread's active run, which around a fit is autolog's own.

    With `may_start_run` it otherwise starts one at the first report, and ends it as a context.
    """

    def __init__(self, *, may_start_run: bool) -> None:
        self._is_on = _is_autologging()
        self._may_start_run = may_start_run
        self._has_started_run = False

    def __enter__(self) -> Tracker:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if self._has_started_run:
            sys.modules["mlflow"].end_run("FAILED" if failure else "FINISHED")

    def log(self, reports: list[dict[str, Any]]) -> None:
        """Takes the JVM's `Progress` records."""
        if not self._is_on or not reports:
            return
        try:
            self._log(reports)
        except Exception as error:
            # As autolog itself does: a store that is down must not end the training.
            self._is_on = False
            warnings.warn(f"MLflow gets no more of this run's metrics: {error}", stacklevel=1)

    def _log(self, reports: list[dict[str, Any]]) -> None:
        import mlflow

        run = mlflow.active_run()
        if run is None and self._may_start_run:
            run, self._has_started_run = mlflow.start_run(), True
        if run is None:
            return
        now = int(time.time() * 1000)
        metrics = [
            mlflow.entities.Metric(re.sub(r"[^\w .-]", "_", name), value, now, report["step"])
            for report in reports
            for name, value in {
                "loss": report["loss"],
                "examples_per_second": report["examplesPerSecond"],
                **report["figures"],
            }.items()
            if math.isfinite(value)
        ]
        client = mlflow.MlflowClient()
        for start in range(0, len(metrics), _METRICS_AT_ONCE):
            client.log_batch(run.info.run_id, metrics[start : start + _METRICS_AT_ONCE])


def _is_autologging() -> bool:
    if "mlflow" not in sys.modules:
        return False
    from mlflow.utils.autologging_utils import autologging_is_disabled

    return not all(map(autologging_is_disabled, _INTEGRATIONS))
