"""Estimators of scikit-learn, fitted to seeded data and converted by skl2onnx."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import skl2onnx
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.ensemble import IsolationForest
from sklearn.mixture import GaussianMixture
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

ESTIMATORS: dict[str, Callable[[], Any]] = {
    "isolation_forest": lambda: IsolationForest(n_estimators=10),
    "perceptron": lambda: make_pipeline(
        StandardScaler(), MLPRegressor(hidden_layer_sizes=(256, 256), max_iter=5)
    ),
    "kmeans": lambda: make_pipeline(PCA(16), KMeans(8)),
    "mixture": lambda: GaussianMixture(4),
}


def make(name: str, path: Path) -> None:
    np.random.seed(0)  # The estimators draw from this generator.
    rows = np.random.default_rng(0).normal(size=(512, 32)).astype(np.float32)
    estimator = ESTIMATORS[name.split(".")[0]]().fit(rows, rows[:, 0])
    model = skl2onnx.to_onnx(estimator, rows[:1], target_opset={"": 18, "ai.onnx.ml": 3})
    path.write_bytes(model.SerializeToString())
