"""The workloads of ../models as a scikit-learn or PyTorch user writes them.

    python models.py NAME

trains on the .npy files in the working folder, each passed to the function NAME under its own name,
and prints the seconds and the loss. A function returns the training, and the loss of its result.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import cluster, decomposition, linear_model, metrics, preprocessing, svm, tree

Array = Any
Task = tuple[Callable[[], Any], Callable[[Any], float]]


def lm(X: Array, y: Array) -> Task:
    model = linear_model.Ridge(alpha=1e-7, solver="cholesky", copy_X=False)
    original = X.copy()
    return lambda: model.fit(X, y.ravel()), lambda m: np.mean((m.predict(original) - y.T) ** 2)


def multiLogReg(X: Array, y: Array) -> Task:
    model = linear_model.LogisticRegression(C=1)
    return lambda: model.fit(X, y.ravel()), lambda m: metrics.log_loss(y, m.predict_proba(X))


def l2svm(X: Array, y: Array) -> Task:
    model = svm.LinearSVC(C=0.5, fit_intercept=False, dual=False, tol=1e-3)

    def loss(fitted: Any) -> float:
        w = fitted.coef_.T
        return float(np.sum(np.maximum(1 - y * (X @ w), 0) ** 2) + np.sum(w**2)) / len(y)

    return lambda: model.fit(X, y.ravel()), loss


def decisionTree(X: Array, y: Array) -> Task:
    """Ten levels of nodes are a depth of 9 here."""
    model = tree.DecisionTreeClassifier(max_depth=8, min_samples_leaf=20, min_samples_split=50)
    return lambda: model.fit(X, y.ravel()), lambda m: 1 - m.score(X, y.ravel())


def kmeans(X: Array) -> Task:
    model = cluster.KMeans(n_clusters=20, n_init=10, random_state=0, copy_x=False)
    return lambda: model.fit(X), lambda m: m.inertia_ / len(X)


def pca(X: Array) -> Task:
    scaler = preprocessing.StandardScaler(copy=False)
    model = decomposition.PCA(n_components=10, copy=False)
    return lambda: model.fit_transform(scaler.fit_transform(X)), lambda Y: 1 - np.sum(Y**2) / X.size


def lstm(X: Array, Y: Array, W: Array, V: Array) -> Task:
    import torch  # slow to load, and only this workload needs it

    x, y, w, v = map(torch.from_numpy, (X, Y, W, V))
    units, outputs = v.shape
    features = len(w) - units
    xs, ys = (each.view(len(x), -1, size).split(64) for each, size in ((x, features), (y, outputs)))
    layer = torch.nn.LSTM(features, units, batch_first=True, dtype=x.dtype)
    head = torch.nn.Linear(units, outputs, dtype=x.dtype)
    w = w.view(len(w), 4, units)[:, [0, 1, 3, 2]].flatten(1)  # into PyTorch's order of gates
    parameters = [*layer.parameters(), *head.parameters()]
    for parameter, value in zip(
        parameters, (w[:features].T, w[features:].T, 0, 0, v.T, 0), strict=True
    ):
        parameter.data[:] = value
    layer.bias_hh_l0.requires_grad_(False)  # the script has one bias
    optimizer = torch.optim.Adam(parameters, lr=0.01)

    def loss(batch: int) -> Any:
        return (head(layer(xs[batch])[0]) - ys[batch]).square().sum(2).mean() / 2

    def train() -> None:
        for batch in range(len(xs)):
            optimizer.zero_grad()
            loss(batch).backward()
            optimizer.step()

    return train, lambda _: loss(0).item()


def run(name: str) -> tuple[float, float]:
    data = {file.stem: np.load(file) for file in Path().glob("*.npy")}
    train, loss = globals()[name](**data)
    start = time.perf_counter()
    model = train()
    return time.perf_counter() - start, loss(model)


def main() -> None:
    """The better of two runs counts, as the first also pays for loading code."""
    seconds, loss = min(run(sys.argv[1]) for _ in range(2))
    print(f"seconds {seconds}\ncheck {loss}")


if __name__ == "__main__":
    main()
