"""scikit-learn's side of `benchmark modelling`. It answers each line with `result` and numbers.

load COLUMNS FOLDER   reads the rows
prepare WORK [TYPE]   tries the work's candidates, and keeps the quickest
time                  fits it, and gives the seconds
result                gives the figure of that fit that the sides compare
"""

import signal
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import sklearn
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.metrics import log_loss, mean_poisson_deviance
from sklearn.model_selection import GridSearchCV

LIMIT_SECONDS = 600
FOLDS = 3
REG_PARAM = 1e-3


def tuning(x, y):
    # C weighs the sum of the losses, and MLlib's regParam stands beside their mean.
    grid = {"C": 1 / (np.logspace(-4, 0, 12) * len(y) * (FOLDS - 1) / FOLDS)}
    candidates = {
        f"{solver}, n_jobs={jobs}": GridSearchCV(
            LogisticRegression(solver=solver), grid, scoring="roc_auc", cv=FOLDS, n_jobs=jobs
        )
        for solver in ("lbfgs", "newton-cholesky")
        for jobs in (1, -1)
    }
    return x, candidates, lambda search: search.best_score_


def multinomial(x, y, precision):
    # MLlib's penalty is on standardised coefficients. scikit-learn gets this step for free.
    x = ((x - x.mean(axis=0)) / np.maximum(x.std(axis=0, ddof=1), 1e-300)).astype(precision)

    def objective(model):
        return log_loss(y, model.predict_proba(x)) + REG_PARAM / 2 * np.sum(model.coef_**2)

    return x, {"lbfgs": LogisticRegression(C=1 / (REG_PARAM * len(y)), max_iter=50)}, objective


def kmeans(x, y):
    settings = {"init": "random", "n_init": 1, "max_iter": 20, "tol": 0, "random_state": 1}
    candidates = {name: KMeans(100, algorithm=name, **settings) for name in ("lloyd", "elkan")}
    return x, candidates, lambda model: model.inertia_


def pca(x, y):
    candidates = {"covariance_eigh": PCA(50, svd_solver="covariance_eigh")}
    return x, candidates, lambda model: model.explained_variance_ratio_.sum()


def poisson(x, y):
    candidates = {
        solver: PoissonRegressor(alpha=0, solver=solver) for solver in ("lbfgs", "newton-cholesky")
    }
    return x, candidates, lambda model: mean_poisson_deviance(y, model.predict(x)) * len(y)


WORKS = {work.__name__: work for work in (tuning, multinomial, kmeans, pca, poisson)}


class Peer:
    def load(self, columns, *folder):
        files = sorted(Path(" ".join(folder)).iterdir())
        rows = np.concatenate([np.fromfile(file, ">f8") for file in files])
        rows = rows.reshape(-1, int(columns) + 1)
        self.y, self.x = rows[:, 0].astype(float), rows[:, 1:].astype(float)
        return []

    def prepare(self, work, *arguments):
        self.x, candidates, self.figure = WORKS[work](self.x, self.y, *arguments)
        times = {name: self._warm_seconds(estimator) for name, estimator in candidates.items()}
        print("scikit-learn's candidates:", {name: round(times[name], 2) for name in times})
        self.estimator = candidates[min(times, key=times.get)]
        return []

    def time(self):
        seconds = self._seconds(self.estimator)
        # Its threads spin for a while, which would slow the next side.
        time.sleep(0.3)
        return [seconds]

    def result(self):
        return [self.figure(self.estimator)]

    def _warm_seconds(self, estimator):
        """A long fit is its own warm-up. One in other processes must first start them."""
        seconds = self._seconds(estimator)
        again = seconds < 2 or getattr(estimator, "n_jobs", None) == -1
        return min(seconds, self._seconds(estimator)) if again else seconds

    def _seconds(self, estimator):
        start = time.perf_counter()
        estimator.fit(self.x, self.y)
        return time.perf_counter() - start


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)
    print("Beside scikit-learn", sklearn.__version__, flush=True)
    peer = Peer()
    for line in sys.stdin:
        signal.alarm(LIMIT_SECONDS)
        command, *words = line.split()
        print("result", *map(float, getattr(peer, command)(*words)), flush=True)
        signal.alarm(0)
