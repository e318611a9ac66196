"""The four estimators beside scikit-learn's, at their defaults, on shapes and layouts that were not tuned to.

Each time is a fit and a prediction. `python sweep.py WORD...` runs the lines that hold every word.
"""

import sys
import time
import warnings
from functools import partial

import numpy as np
from sklearn.datasets import load_breast_cancer, load_digits, load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import LinearSVC

import pixelfit

REPEAT_SECONDS = 0.5  # quicker work is repeated for this long
MOST_QUERIES = 5000


def clusters(rows, columns, classes, apart=3.0, layout=lambda X: X):
    """Gaussian classes whose columns are correlated, as real features are."""
    random = np.random.default_rng(0)
    y, factors = random.permutation(rows) % classes, min(columns, 32)
    centres = apart / np.sqrt(factors) * random.standard_normal((classes, factors), np.float32)
    X = random.standard_normal((rows, factors), np.float32) + centres[y]
    X = X @ (random.standard_normal((factors, columns), np.float32) / np.float32(factors) ** 0.5)
    return layout(X + 0.3 * random.standard_normal(X.shape, np.float32)), y


def noise(rows, columns):
    random = np.random.default_rng(0)
    return random.standard_normal((rows, columns), np.float32), random.integers(0, 10, rows)


def bundled(load):
    X, y = load(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    return X[order], y[order]


ordinary = partial(clusters, 10_000, 256, 10)
INPUTS = {
    "iris, 150 × 4": partial(bundled, load_iris),
    "breast cancer, 569 × 30, unscaled": partial(bundled, load_breast_cancer),
    "digits, 1,797 × 64": partial(bundled, load_digits),
    "150 × 384": partial(clusters, 150, 384, 3),
    "50,000 × 4": partial(clusters, 50_000, 4, 3),
    "500,000 × 4": partial(clusters, 500_000, 4, 3),
    "50,000 × 64": partial(clusters, 50_000, 64, 2),
    "500,000 × 64": partial(clusters, 500_000, 64, 2),
    "600 × 20,000": partial(clusters, 600, 20_000, 5),
    "10,000 × 128, 1,000 classes": partial(clusters, 10_000, 128, 1000, apart=8),
    "10,000 × 256": ordinary,
    "the same, float64": partial(ordinary, layout=np.float64),
    "the same, float16": partial(ordinary, layout=np.float16),
    "the same, Fortran order": partial(ordinary, layout=np.asfortranarray),
    "the same, a slice": partial(ordinary, layout=lambda X: np.repeat(X, 2, axis=1)[:, ::2]),
    "noise, 10,000 × 256": partial(noise, 10_000, 256),
}


def pairs(X, y):
    """Ours and theirs, with the same C. The two nets have the same layers and number of epochs."""
    C = 10 / X[:5000].var(axis=0, dtype=float).sum()
    epochs = int(np.clip(200_000 // len(X), 1, 30))
    return {
        "kNN": (pixelfit.KNNClassifier(), KNeighborsClassifier()),
        "softmax": (
            pixelfit.SoftmaxClassifier(),
            LogisticRegression(C=C * (1 + (y.max() == 1)), max_iter=5000),
        ),
        "SVM": (pixelfit.SVMClassifier(), LinearSVC(C=C)),
        "net": (
            pixelfit.NetClassifier(256, max_iter=epochs, random_state=0),
            MLPClassifier(256, max_iter=epochs, random_state=0),
        ),
    }


def timed(work):
    """The least time, and the answer."""
    times = []
    while sum(times) < REPEAT_SECONDS:
        start = time.perf_counter()
        answer = work()
        times.append(time.perf_counter() - start)
    return min(times), answer


def fit_and_score(estimator, X, y):
    held_out = min(len(X) // 5, MOST_QUERIES)
    return np.mean(estimator.fit(X[held_out:], y[held_out:]).predict(X[:held_out]) == y[:held_out])


def contests():
    """(input, estimator, our work, their work). Each work gives an accuracy."""
    for name, make in INPUTS.items():
        X, y = make()
        for family, estimators in pairs(X, y).items():
            yield name, family, *(partial(fit_and_score, estimator, X, y) for estimator in estimators)
    X, y = ordinary()
    for k in (1, 200):
        estimators = pixelfit.KNNClassifier(k), KNeighborsClassifier(k)
        yield f"10,000 × 256, k = {k}", "kNN", *(partial(fit_and_score, e, X, y) for e in estimators)
    for family, estimators in pairs(X, y).items():
        fitted = (estimator.fit(X[1:2000], y[1:2000]) for estimator in estimators)
        yield "one query, once fitted", family, *(partial(first_is_right, model, X, y) for model in fitted)


def first_is_right(model, X, y):
    return np.mean(model.predict(X[:1]) == y[:1])


def sweep(words=()):
    """(input, estimator, our seconds, their seconds, our accuracy, their accuracy)."""
    warnings.filterwarnings("ignore", module="sklearn")
    for name, family, ours, theirs in contests():
        if all(word in f"{name} {family}" for word in words):
            ours()  # compiles
            (seconds, accuracy), (their_seconds, their_accuracy) = timed(ours), timed(theirs)
            times = f"{seconds:8.4f} s {their_seconds:8.4f} s {their_seconds / seconds:6.1f}×"
            print(f"{name:34} {family:8} {times} {accuracy:.1%} {their_accuracy:.1%}", file=sys.stderr)
            yield name, family, seconds, their_seconds, accuracy, their_accuracy


if __name__ == "__main__":
    list(sweep(sys.argv[1:]))
