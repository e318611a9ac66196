import pickle
from concurrent.futures import Executor, Future

import numpy as np
import pytest

from pixelfit.runtime.jobs import run_jobs


class Wire(Executor):
    """Runs each job from its pickle, as a worker would."""

    sent = 0

    def submit(self, function, *args):
        message = pickle.dumps((function, args))
        self.sent += len(message)
        function, args = pickle.loads(message)
        future = Future()
        future.set_result(function(*args))
        return future


@pytest.mark.parametrize("view", [lambda X: X, lambda X: np.asarray(X[300:])[::-3, 5:9], lambda X: X.T])
def test_a_mapped_array_travels_by_name(tmp_path, view):
    X = np.random.default_rng(0).normal(size=(2000, 50))
    np.save(tmp_path / "X.npy", X)
    wire = Wire()
    (arrived,) = run_jobs(wire, np.array, [view(np.load(tmp_path / "X.npy", mmap_mode="r"))])
    np.testing.assert_array_equal(arrived, view(X))
    assert wire.sent < 2000


def test_rows_picked_from_a_mapped_array_travel_whole(tmp_path):
    np.save(tmp_path / "X.npy", np.arange(10))
    (arrived,) = run_jobs(Wire(), np.array, [np.load(tmp_path / "X.npy", mmap_mode="r")[[7, 2]]])
    assert arrived.tolist() == [7, 2]


def test_a_mapped_file_that_was_replaced_is_refused(tmp_path):
    for name, X in [("X.npy", np.arange(1000)), ("other.npy", -np.arange(1000))]:
        np.save(tmp_path / name, X)
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    (tmp_path / "other.npy").replace(tmp_path / "X.npy")
    with pytest.raises(ValueError, match="has changed"):
        list(run_jobs(Wire(), np.array, [X]))
