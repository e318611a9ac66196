"""Neighbours by brute force in NumPy. Run as a script, it checks the int8 screens on the CPU that runs it."""

import numpy as np


def brute_force(rows, queries, k, metric):
    whole = rows.dtype.kind in "biu" and queries.dtype.kind in "biu"
    rows, queries = (X.astype(np.int64 if whole else np.float64) for X in (rows, queries))

    def distances(query):
        if metric == "manhattan":
            return np.abs(rows - query).sum(axis=1)
        if metric == "euclidean":
            return np.sqrt(((rows - query) ** 2).sum(axis=1))
        lengths = np.sqrt((rows**2).sum(axis=1) * float((query**2).sum()))
        return 1 - np.clip((rows * query).sum(axis=1) / np.where(lengths, lengths, 1), -1, 1)

    table = np.array([distances(query) for query in queries])
    order = np.argsort(table, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(table, order, axis=1), order


if __name__ == "__main__":
    from pixelfit.neighbors import index, nearest
    from pixelfit.runtime.onnx import int8_saturates

    # Black and white pixels give the largest products, which are the ones that saturate.
    X = (255 * np.random.default_rng(0).integers(0, 2, (330, 20))).astype(np.uint8).repeat(16, axis=1)
    for route in ("bytes", "projected"):
        index.choose_routes = lambda *_, route=route: (route,)
        np.testing.assert_equal(nearest(X[:300], X[300:], 5), brute_force(X[:300], X[300:], 5, "euclidean"))
    print("saturates" if int8_saturates() else "exact")
