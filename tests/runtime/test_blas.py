"""The installed BLAS, and stand-ins for the builds that behave differently."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import joblib
import numpy as np
import pytest
from sklearn.model_selection import cross_val_score
from threadpoolctl import ThreadpoolController, threadpool_limits

from pixelfit import SoftmaxClassifier
from pixelfit.runtime import blas
from pixelfit.runtime.threads import map_threads, serial_blas, thread_count, use_threads


class StandIn:
    """A controller of one library, which starts with four threads."""

    filepath = "stand-in"

    def __init__(self, state):
        self.state, self.lib_controllers = state, [self]

    @property
    def num_threads(self):
        return getattr(self.state, "count", 4)

    def select(self, filepath):
        return self

    @contextmanager
    def limit(self, limits):
        before, self.state.count = self.num_threads, limits
        yield
        self.state.count = before


@pytest.fixture(params=["installed", "one limit for the process", "a limit for each thread"])
def limits(request, monkeypatch):
    """A function that reads the limits as the calling thread sees them. They start above one."""
    if request.param == "installed":
        controller = ThreadpoolController().select(user_api="blas")
    else:
        controller = StandIn(SimpleNamespace() if "process" in request.param else threading.local())
    monkeypatch.setattr(blas, "_blas", lambda: controller)
    return lambda: [library.num_threads for library in controller.lib_controllers]


@pytest.mark.parametrize("block", [serial_blas, lambda: use_threads(1)])
def test_callers_that_overlap_are_all_serial_and_the_limit_ends_with_the_last(limits, block):
    before, first, second = limits(), block(), block()
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as two:
        one.submit(first.__enter__).result()
        two.submit(second.__enter__).result()
        one.submit(first.__exit__, None, None, None).result()
        assert set(two.submit(limits).result()) == {1}
        two.submit(second.__exit__, None, None, None).result()
        assert one.submit(limits).result() == two.submit(limits).result() == limits() == before


def test_blas_is_serial_in_every_tile(limits):
    before = limits()
    with use_threads(3):
        assert np.all(np.array(map_threads(lambda _: limits(), range(12))) == 1)
    assert limits() == before


def test_one_callers_limit_does_not_take_anothers_threads(limits):
    alone = thread_count()
    with serial_blas(), ThreadPoolExecutor(1) as other:
        assert other.submit(thread_count).result() == alone


def test_the_hosts_own_limit_comes_back_and_then_ends():
    libraries = ThreadpoolController().select(user_api="blas")
    before = libraries.info()
    with threadpool_limits(3, "blas"):
        hosts = libraries.info()
        with use_threads(2):
            assert map_threads(lambda _: min(i["num_threads"] for i in libraries.info()), "ab") == [1, 1]
        assert libraries.info() == hosts
    assert libraries.info() == before


def test_a_blas_without_limits_leaves_every_core(monkeypatch):
    monkeypatch.setattr(blas, "_blas", lambda: ThreadpoolController().select(user_api="none"))
    assert thread_count() == joblib.cpu_count()
    assert map_threads(abs, [-1, -2]) == [1, 2]


def test_cross_validation_on_threads_scores_the_same_and_restores_the_limit(limits, blobs):
    X, y = blobs([100] * 3, width=40, apart=1)
    before, options = limits(), {"scoring": "neg_log_loss", "cv": 4}
    expected = cross_val_score(SoftmaxClassifier(), X, y, **options)
    with joblib.parallel_config(backend="threading"):
        scores = cross_val_score(SoftmaxClassifier(), X, y, n_jobs=2, **options)
    np.testing.assert_array_equal(scores, expected)
    assert limits() == before
