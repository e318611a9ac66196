import os

import pytest

from pixelfit.features import cache as store
from pixelfit.features import cache_usage, clear_cache
from pixelfit.features.cache import key_of, user_cache
from pixelfit.runtime.errors import InputError

RECORD = bytes(8000)  # two pages, so the limit below holds 100
LIMIT = 820_000


@pytest.fixture(autouse=True)
def _small_limit(monkeypatch):
    monkeypatch.setenv("PIXELFIT_CACHE_GB", str(LIMIT / 1e9))


@pytest.fixture
def listings(monkeypatch):
    """An entry for each time that the cache's files are listed."""
    calls, records = [], store._records
    monkeypatch.setattr(store, "_records", lambda root: calls.append(root) or records(root))
    return calls


def run(numbers):
    """Asks for each record as extraction does, and returns those that were there."""
    cache, found = user_cache("features"), []
    for number in numbers:
        if cache.get(key_of(number)):
            found.append(number)
        else:
            cache.put(key_of(number), RECORD)
    return found


def kept(folder):
    return {path.parent.name + path.name for path in folder.glob("features/*/*")}


def pass_a_day(folder):
    for path in folder.rglob("*"):
        then = path.stat().st_mtime - 86_400
        os.utime(path, (then, then))


def test_the_least_recently_used_go_first(cache):
    for numbers in (range(50), range(50, 100), range(20)):
        run(numbers)
        pass_a_day(cache)
    run(range(100, 115))
    assert kept(cache) >= {key_of(number) for number in (*range(20), *range(50, 115))}
    assert len(kept(cache)) <= 100


def test_files_are_listed_once_for_many_records(cache, listings):
    run(range(100))
    assert len(listings) == 1  # to start the tally
    pass_a_day(cache)
    run(range(100, 190))
    assert len(listings) <= 10
    assert sum(path.stat().st_size for path in cache.rglob("*") if path.is_file()) <= LIMIT


def test_a_run_larger_than_the_cache_finds_its_first_part_again(cache, listings):
    assert run(range(200)) + run(range(200, 300)) == []
    assert len(listings) == 2
    pass_a_day(cache)
    assert run(range(200)) + run(range(200, 300)) == list(range(100))
    assert len(listings) == 3


@pytest.mark.parametrize(("gigabytes", "most"), [("0.0001", 12), ("0", 0)])
def test_a_lower_limit_holds_from_the_next_write(gigabytes, most, cache, monkeypatch):
    run(range(101))
    monkeypatch.setenv("PIXELFIT_CACHE_GB", gigabytes)
    run([500])
    assert len(kept(cache)) == most


def test_a_record_larger_than_the_cache_pushes_nothing_out(cache):
    run(range(100))
    pass_a_day(cache)
    user_cache("graphs").put(key_of("graph"), bytes(2 * LIMIT))
    assert cache_usage().records == 100


def test_clearing_removes_only_what_pixelfit_wrote(cache):
    assert clear_cache().records == 0
    run(range(30))
    shard = next(cache.glob("features/*"))
    others = [cache / "notes.txt", cache / "features" / "mine.npy", shard / "photo.jpg"]
    others.append(cache / "objects" / "ab" / ("c" * 62))
    for path in others:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
    usage = cache_usage()
    assert (usage.folder, usage.records, usage.size, usage.limit) == (cache, 30, 30 * 8192, LIMIT)
    assert clear_cache() == usage
    assert {path for path in cache.rglob("*") if path.is_file()} == set(others)
    assert run([1, 1]) == [1]


@pytest.mark.parametrize("text", ["5GB", "-1", "nan", "inf"])
def test_a_limit_that_is_no_size_is_refused(text, monkeypatch):
    monkeypatch.setenv("PIXELFIT_CACHE_GB", text)
    with pytest.raises(InputError, match="PIXELFIT_CACHE_GB"):
        cache_usage()
