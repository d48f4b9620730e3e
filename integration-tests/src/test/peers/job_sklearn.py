"""What `train --pipeline` does, in pandas and scikit-learn: job_sklearn.py FILE."""

import sys

import pandas as pd
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import OneHotEncoder, StandardScaler

table = pd.read_csv(sys.argv[1], engine="pyarrow")
labels = table.pop("label")
numbers = StandardScaler().fit_transform(table.select_dtypes("number"))
categories = OneHotEncoder().fit_transform(table.select_dtypes(exclude="number"))
features = sparse.hstack([sparse.csr_matrix(numbers), categories], format="csr")
model = LogisticRegression(C=1 / (1e-4 * len(table))).fit(features, labels)
print("result", roc_auc_score(labels, model.decision_function(features)))
