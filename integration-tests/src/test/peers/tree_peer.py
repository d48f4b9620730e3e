"""XGBoost and LightGBM for `bin/benchmark trees`: tree_peer.py FILE COLUMNS CATEGORIES.

Each line of input names a fit, and is answered with its seconds. Those include the binning.
"""

import math
import os
import sys
import time

import lightgbm
import numpy as np
import xgboost
from scipy import sparse

SPARSE_ENTRIES = 30
# The share of distinct rows in a bootstrap sample.
BAGGED = 0.632
THREADS = os.cpu_count()

columns, categories = int(sys.argv[2]), int(sys.argv[3])
width = min(columns, SPARSE_ENTRIES)
table = np.fromfile(sys.argv[1], ">f4").astype(np.float32).reshape(-1, 1 + width)
labels, rows = table[:, 0].copy(), table[:, 1:].copy()
if columns > width:
    starts = np.arange(0, rows.size + 1, width)
    entries = np.ones(rows.size, np.float32), rows.ravel().astype(np.int32), starts
    rows = sparse.csr_matrix(entries, shape=(len(labels), columns))
per_node = math.ceil(math.sqrt(columns)) / columns


def with_xgboost(forest, trees, depth, bins):
    kinds = {"feature_types": ["c"] * columns, "enable_categorical": True} if categories else {}
    data = xgboost.QuantileDMatrix(rows, labels, max_bin=bins, nthread=THREADS, **kinds)
    params = {"objective": "binary:logistic", "max_depth": depth, "max_bin": bins, "eta": 0.1}
    if forest:
        params |= {"num_parallel_tree": trees, "subsample": BAGGED, "colsample_bynode": per_node}
    xgboost.train(params | {"nthread": THREADS}, data, 1 if forest else trees)


def with_lightgbm(forest, trees, depth, bins):
    params = {"objective": "binary", "max_depth": depth, "max_bin": bins, "verbose": -1}
    params |= {"num_leaves": min(2**depth, 2**15), "num_threads": THREADS}
    if forest:
        params |= {"boosting": "rf", "bagging_freq": 1, "bagging_fraction": BAGGED}
        params |= {"feature_fraction_bynode": per_node}
    kinds = list(range(columns)) if categories else "auto"
    lightgbm.train(params, lightgbm.Dataset(rows, labels, categorical_feature=kinds), trees)


for line in sys.stdin:
    side, *work = line.split()
    start = time.perf_counter()
    if work:
        fit = with_xgboost if side == "xgboost" else with_lightgbm
        fit(work[0] == "true", *map(int, work[1:]))
    print("result", time.perf_counter() - start, flush=True)
