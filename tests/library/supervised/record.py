#!/usr/bin/env python3
"""Rewrite the models in data/ and the .out files here, from SystemDS and scikit-learn."""

import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import optimize, signal
from sklearn import linear_model, model_selection, neighbors, preprocessing, svm, tree
from sklearn.feature_selection import SequentialFeatureSelector

HERE = Path(__file__).resolve().parent
SYSTEMDS = HERE.parents[2] / "bench" / "systemds"
# What SystemDS adds to a script's output: its glm's progress even if not verbose, and statistics.
NOISE = re.compile(r"^BEGIN GLM SCRIPT\n(.*\n){3}|^SystemDS Statistics:(?s:.*)", re.M)
SETTINGS = "<root><sysds.optlevel>{}</sysds.optlevel></root>"

Results = Iterator[tuple[str, Any]]

ROWS = np.arange(1, 81)
X = 1.5 * np.sin(np.outer(ROWS**2, np.arange(1, 5) + 0.37)) + 0.5
JITTER = np.sin(ROWS**2 * 0.71)
Y = X @ [1, -2, 0, 0.5] + 3 + 0.5 * JITTER
CLASSES = np.argmax(X[:, :3] + np.outer(JITTER, [1, -1, 0]), axis=1) + 1
QUERIES = X[:12] + 0.3


def regressions() -> Results:
    folds = model_selection.PredefinedSplit(np.minimum((ROWS - 1) // 11, 6))
    yield "cvlm", model_selection.cross_val_predict(linear_model.Ridge(2), X, Y, cv=folds)
    last = linear_model.Ridge(2).fit(X[:66], Y[:66])
    yield "its last fold", [[*last.coef_, last.intercept_]]

    def inverse_errors(b: Any) -> Any:
        return np.exp(Y / 4) + 2 - 1 / (X @ b[:4] + b[4])

    def arima_errors(w: Any) -> Any:
        x = Y - 3 + 0.6 * np.roll(Y - 3, 1) + 0.3 * np.roll(Y - 3, 4)
        return signal.lfilter([1, -w[0], 0, 0, -w[1]], [1, w[2], 0, 0, w[3]], x)

    yield "inverse link", optimize.least_squares(inverse_errors, [0, 0, 0, 0, 0.25]).x
    yield "arima", optimize.least_squares(arima_errors, np.zeros(4), ftol=1e-14).x


def classifiers() -> Results:
    yield "l2svmPredict", svm.LinearSVC(C=0.5).fit(X, 1 + (CLASSES == 1)).predict(QUERIES)
    machines = svm.LinearSVC(C=0.5, fit_intercept=False).fit(X, 2 * CLASSES)
    yield "msvm with unused labels", machines.predict(QUERIES)
    # Two splits are equally good, and with this seed scikit-learn also takes the last.
    limits = {"max_depth": 3, "min_samples_leaf": 7, "min_samples_split": 20, "random_state": 0}
    for impurity in ("gini", "entropy"):
        model = tree.DecisionTreeClassifier(criterion=impurity, **limits).fit(X, CLASSES)
        yield impurity, 3 - np.argmax(model.predict_proba(X)[:, ::-1], axis=1)
    yield "rss", tree.DecisionTreeRegressor(**limits).fit(X, Y).predict(X)


def neighbours() -> Results:
    voters = neighbors.KNeighborsClassifier(4).fit(X, -CLASSES)  # its ties go to the smallest
    yield "votes", -voters.predict(QUERIES)
    yield "median", np.median(Y[voters.kneighbors(QUERIES)[1]], axis=1)
    model = neighbors.KNeighborsRegressor()
    scaler = preprocessing.MinMaxScaler().fit(X)
    yield "scaled", model.fit(scaler.transform(X), Y).predict(scaler.transform(QUERIES))
    judge = {"cv": model_selection.LeaveOneOut(), "scoring": "neg_mean_squared_error"}
    search = model_selection.GridSearchCV(model, {"n_neighbors": range(1, 10)}, **judge)
    yield "chosen k", search.fit(X, Y).predict(QUERIES)
    used = SequentialFeatureSelector(model, tol=1e-9, **judge).fit(X, Y).get_support()
    yield "chosen features", model.fit(X[:, used], Y).predict(QUERIES[:, used])


def searches() -> Results:
    grid = {"alpha": 3.0 ** np.arange(7)}
    search = model_selection.GridSearchCV(
        linear_model.Ridge(), grid, scoring="neg_mean_squared_error"
    )
    best = search.fit(X, Y + 9 * np.sin(ROWS)).best_estimator_
    yield "gridSearch", [*best.coef_, best.intercept_, best.alpha, 1]


def show(what: str, values: Any) -> str:
    """The line that lib/sample.dml prints."""
    cells = np.reshape(values, (len(values), -1))
    text = " ".join(f"{round(cell, 3) + 0:.3f}" for cell in cells.flat)
    return f"{what} {cells.shape[0]}x{cells.shape[1]}: {text};\n"


def run_systemds(script: Path) -> str:
    library = subprocess.check_output([SYSTEMDS, "--scripts"], text=True).strip()
    with tempfile.TemporaryDirectory() as folder:
        for target in (Path(library), HERE / "lib", HERE / "data"):
            Path(folder, target.name).symlink_to(target)
        # Its optimizer carries constants from one call of a function into another, but its
        # gridSearch fails without it.
        level = 2 if script.stem == "grid_search" else 1
        Path(folder, "settings.xml").write_text(SETTINGS.format(level))
        command = [str(SYSTEMDS), "-config", "settings.xml", "-f", str(script)]
        printed = subprocess.check_output(command, cwd=folder, text=True)
    if "An Error Occurred" in printed:
        raise SystemExit(printed)
    return NOISE.sub("", printed)


def main() -> None:
    results = [*regressions(), *classifiers(), *neighbours(), *searches()]
    (HERE / "scikit.out").write_text("".join(show(*result) for result in results))
    run_systemds(HERE / "lib" / "train.dml")
    for file in (HERE / "data").iterdir():
        if file.suffix != ".csv":
            file.unlink()
    for case in HERE.glob("*.dml"):
        if "SystemDS" in case.read_text().partition("\n")[0]:
            case.with_suffix(".out").write_text(run_systemds(case))


if __name__ == "__main__":
    main()
