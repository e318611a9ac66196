"""Fixtures for the real data, which lives outside the repository."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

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
    if not (folder / "unpacked").exists():
        subprocess.run([sys.executable, real_data / "unpack_cifar10.py", folder], check=True)
        (folder / "unpacked").touch()
    return folder


@pytest.fixture(scope="session")
def cifar(cifar_folder):
    """x_train (50000, 32, 32, 3), y_train, x_test (1000, 32, 32, 3) and y_test."""
    with np.load(cifar_folder / "cifar10.npz") as arrays:
        return dict(arrays)
