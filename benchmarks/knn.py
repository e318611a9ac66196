"""Exact neighbours of 5,000 rows among all the others, and the course's search for k."""

from functools import partial

import numpy as np
from inputs import cifar, cifar_features
from scale import draw
from timing import Row

K, QUERIES = 10, 5000
COURSE_K = [1, 3, 5, 8, 10, 12, 15, 20, 50, 100]
AGREEMENT = 0.999  # a peer that works in float32 may swap the odd near tie

# Each of these gives the row numbers of each query's neighbours.


def with_pixelfit(rows, labels, queries, metric):
    from pixelfit import KNNClassifier

    return KNNClassifier(K, metric).fit(rows, labels).kneighbors(queries)[1]


def with_scikit_learn(rows, labels, queries, metric, intel=False):
    if intel:
        from sklearnex.neighbors import KNeighborsClassifier
    else:
        from sklearn.neighbors import KNeighborsClassifier

    rows, queries = (floats(X, metric) for X in (rows, queries))
    search = KNeighborsClassifier(K, algorithm="brute", p=1 if metric == "manhattan" else 2)
    return search.fit(rows, labels).kneighbors(queries)[1]


def with_faiss(rows, labels, queries, metric):
    import faiss

    kinds = {"euclidean": faiss.METRIC_L2, "manhattan": faiss.METRIC_L1, "cosine": faiss.METRIC_INNER_PRODUCT}
    index = faiss.IndexFlat(rows.shape[1], kinds[metric])
    index.add(floats(rows, metric))
    return index.search(floats(queries, metric), K)[1]


def with_torch(rows, labels, queries, metric):
    import torch

    rows, queries = (torch.from_numpy(floats(X, metric)) for X in (rows, queries))
    squares = torch.linalg.vector_norm(rows, dim=1) ** 2

    def distances(block):
        if metric == "manhattan":
            return torch.cdist(block, rows, p=1)
        return torch.addmm(squares, block, rows.T, alpha=-2)

    return torch.cat([distances(block).topk(K, largest=False)[1] for block in queries.split(512)]).numpy()


def floats(X, metric):
    """float32, of unit length for cosine: the Euclidean search, every peer's fastest, then serves for it."""
    return X / np.linalg.norm(X, axis=1, keepdims=True) if metric == "cosine" else X.astype(np.float32)


def neighbours(search, metric, load, **options):
    X, y = load()
    # Enough queries that pixelfit compiles each loop that it will use.
    rows, queries = (9000, 2100) if search is with_pixelfit else (500, 50)
    search(X[:rows], y[:rows], X[-queries:], metric, **options)
    return partial(search, X[:-QUERIES], y[:-QUERIES], X[-QUERIES:], metric, **options)


def same_neighbours(answers):
    def verdict(found):
        share = (found[:, :, None] == answers["pixelfit"][:, None]).any(axis=2).mean()
        return bool(share >= AGREEMENT), f"{share:.2%} the same neighbours"

    return {name: verdict(found) for name, found in answers.items()} | {"pixelfit": (True, "exact")}


def search_for_k(ours):
    from sklearn.model_selection import GridSearchCV, KFold
    from sklearn.neighbors import KNeighborsClassifier

    from pixelfit import KNNClassifier, SearchCV

    X, y = (array[:5000] for array in cifar())

    def work():
        if ours:
            search = SearchCV(KNNClassifier(), {"n_neighbors": COURSE_K}, KFold(5)).fit(X, y)
        else:
            search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": COURSE_K}, cv=KFold(5))
            search.fit(X.astype(np.float32), y)
        return search.cv_results_["mean_test_score"]

    if ours:
        work()
    return work


def same_scores(answers):
    same = {name: bool(np.abs(scores - answers["pixelfit"]).max() < 1e-3) for name, scores in answers.items()}
    return {name: (agrees, "the same scores" if agrees else "other scores") for name, agrees in same.items()}


def row(name, metric, load, work):
    contenders = {
        "pixelfit": partial(neighbours, with_pixelfit, metric, load),
        "scikit-learn-intelex": partial(neighbours, with_scikit_learn, metric, load, intel=True),
        "faiss flat": partial(neighbours, with_faiss, metric, load),
        "torch": partial(neighbours, with_torch, metric, load),
        "scikit-learn": partial(neighbours, with_scikit_learn, metric, load),
    }
    return Row(name, work, contenders, same_neighbours)


ROWS = [
    row("euclidean", "euclidean", cifar, "kNN, Euclidean, CIFAR bytes, 45,000 × 5,000, k = 10"),
    row("manhattan", "manhattan", cifar, "kNN, Manhattan, the same"),
    row("cosine", "cosine", partial(cifar_features, "hog"), "kNN, cosine, float32 HOG, 45,000 × 5,000 × 420"),
    row(
        "cosine-dense",
        "cosine",
        partial(draw, 60_000, 1),
        "kNN, cosine, synthetic embeddings, 55,000 × 5,000 × 384",
    ),
    Row(
        "knn-search",
        "search, kNN, 10 values of k × 5 folds, CIFAR 5,000",
        {"pixelfit": partial(search_for_k, True), "GridSearchCV": partial(search_for_k, False)},
        same_scores,
    ),
]
