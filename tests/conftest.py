"""Fixtures for the real data, which lives outside the repository."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock
from hypothesis import settings
from PIL import Image

from pixelfit import InputError
from pixelfit.features import hub
from pixelfit.features.pretrained import BACKBONES

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["SCIPY_ARRAY_API"] = "1"  # without it, one of scikit-learn's estimator checks skips

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _private_cache(tmp_path_factory):
    os.environ["PIXELFIT_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def real_data():
    """The folder that holds cifar10/, beans/ and formats/."""
    if not os.environ.get("PIXELFIT_TEST_DATA"):
        pytest.skip("PIXELFIT_TEST_DATA does not name the folder of real data")
    return Path(os.environ["PIXELFIT_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def cifar_folder(real_data, request):
    """A folder with cifar-10-batches-bin/, cifar-10-batches-py/ and cifar10.npz, kept between runs."""
    folder = request.config.cache.mkdir("cifar10")
    with FileLock(folder / "lock"):  # the tests may run in several processes
        if not (folder / "unpacked").exists():
            subprocess.run([sys.executable, real_data / "unpack_cifar10.py", folder], check=True)
            (folder / "unpacked").touch()
    return folder


@pytest.fixture(scope="session")
def cifar(cifar_folder):
    """x_train (50000, 32, 32, 3), y_train, x_test (1000, 32, 32, 3) and y_test."""
    with np.load(cifar_folder / "cifar10.npz") as arrays:
        return dict(arrays)


@pytest.fixture(scope="session")
def pinned_weights():
    """The folder that holds the real weights, fetched if need be."""
    try:
        return hub.fetch_weights(BACKBONES["dinov2-small"].weights).parent
    except InputError as error:
        pytest.skip(f"dinov2-small is not available: {error}")


@pytest.fixture(scope="session")
def write_photos():
    """Writes distinct, smooth images into a folder for each class, each class with a tint of its own."""

    def write(folder, classes=("cat", "dog", "owl"), count=10, side=24, seed=0):
        random = np.random.default_rng(seed)
        for index, name in enumerate(classes):
            (folder / name).mkdir(parents=True, exist_ok=True)
            for number in range(count):
                coarse = random.integers(0, 130, (5, 5, 3)) + 120 * (np.arange(3) == index % 3)
                image = Image.fromarray(coarse.astype(np.uint8)).resize((side, side))
                image.save(folder / name / f"{index}-{number}.png")
        return folder

    return write


@pytest.fixture(scope="session")
def blobs():
    """Makes (X, y): Gaussian classes of the given sizes, `apart` deviations from the origin."""

    def make(sizes=(40, 40, 40), width=12, apart=4.0, seed=0):
        y = np.random.default_rng(seed).permutation(np.repeat(np.arange(len(sizes)), sizes))
        X = np.random.default_rng(seed).normal(size=(len(y), width)) + apart * np.eye(width)[y]
        return X.astype(np.float32), y

    return make


@pytest.fixture(scope="session")
def command():
    """Runs `pixelfit` in a process of its own, and checks its exit status."""

    def run(*arguments, status=0, **options):
        line = [sys.executable, "-m", "pixelfit", *map(str, arguments)]
        done = subprocess.run(line, capture_output=True, encoding="utf-8", timeout=600, **options)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail the run if any test is skipped")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--no-skips") and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
