import threading
from concurrent.futures import CancelledError

import pytest
from threadpoolctl import threadpool_limits

from pixelfit.runtime.threads import (
    cancellable,
    map_threads,
    stop_if_cancelled,
    stream_threads,
    thread_count,
    use_threads,
)


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_results_keep_their_order_and_nested_calls_finish(threads):
    with use_threads(threads):
        sums = map_threads(lambda n: sum(map_threads(abs, range(n))), range(40))
        assert thread_count() == threads
    assert sums == [n * (n - 1) // 2 for n in range(40)]


def test_a_limit_put_on_blas_is_respected():
    with threadpool_limits(1):
        assert set(map_threads(lambda _: threading.get_ident(), range(9))) == {threading.get_ident()}


def test_a_stream_stays_only_a_little_ahead_of_its_reader():
    tiles = iter(range(1000))
    with use_threads(2):
        assert next(stream_threads(abs, tiles)) == 0
    assert next(tiles) < 20


def test_a_failure_stops_the_tiles_that_are_running():
    started, stopped = threading.Event(), threading.Event()

    def tile(fails):
        if fails:
            started.wait(10)
            raise KeyError
        started.set()
        try:
            for _ in range(1000):
                stop_if_cancelled()
                stopped.wait(0.01)
        except CancelledError:
            stopped.set()

    with use_threads(2), pytest.raises(KeyError):
        map_threads(tile, [True, False])
    assert stopped.wait(10)


@pytest.mark.parametrize("threads", [1, 2])
def test_cancelling_stops_between_tiles_and_ends_with_the_block(threads):
    event, begun = threading.Event(), []

    def tile(number):
        begun.append(number)
        event.set()

    with use_threads(threads):
        with cancellable(event), pytest.raises(CancelledError):
            map_threads(tile, range(100))
        assert 1 <= len(begun) <= threads
        assert map_threads(abs, [-1, -2]) == [1, 2]


@pytest.mark.parametrize("threads", [1, 2])
def test_cancelling_reaches_inside_nested_tiles(threads):
    event = threading.Event()

    def inner(_):
        event.set()
        with cancellable(threading.Event()), pytest.raises(CancelledError):
            stop_if_cancelled()

    with use_threads(threads), cancellable(event), pytest.raises(CancelledError):
        map_threads(lambda _: map_threads(inner, range(2)), range(2))
