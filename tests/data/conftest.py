"""Small files to read, and the checks that several readers' tests share."""

import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from pixelfit.data import read_dataset
from pixelfit.runtime.errors import InputError


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working directory."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def photos(here):
    """Writes a tiny image at each of the relative paths given."""

    def write(*names):
        for name in names:
            (here / name).parent.mkdir(parents=True, exist_ok=True)
            Image.new("RGB", (4, 3), "red").save(here / name, "PNG")
            with (here / name).open("ab") as file:  # so that none is a copy of another
                file.write(name.encode())

    return write


@pytest.fixture
def labelled():
    """A part's labels by item, with forward slashes."""

    def pairs(part):
        labels = [""] * len(part) if part.labels is None else part.labels.tolist()
        found = {item.replace("\\", "/"): label for item, label in zip(part.items, labels, strict=True)}
        assert len(found) == len(part)
        return found

    return pairs


@pytest.fixture
def refusal():
    """The message with which `read_dataset` refuses its arguments."""

    def message(data, **options):
        with pytest.raises(InputError) as caught:
            read_dataset(data, progress=False, **options)
        return str(caught.value)

    return message


@pytest.fixture
def damage():
    """Counts the seeded truncations and corruptions of a file that are refused. None may crash."""

    def trial(path, read=None, count=60):
        whole, rng, refused = path.read_bytes(), np.random.default_rng(0), 0
        for round_ in range(count):
            broken = bytearray(whole)
            if round_ % 3 == 0:
                broken = broken[: rng.integers(len(whole))]
            for _ in range(round_ % 3):  # headers lie at the two ends
                broken[int(rng.integers(-150, 150)) % len(whole)] = rng.integers(256)
            path.write_bytes(broken)
            try:
                read() if read else read_dataset(path, progress=False)
            except InputError:
                refused += 1
        path.write_bytes(whole)
        return refused

    return trial


@pytest.fixture
def under_caps():
    """What a script prints with little memory and processor time beyond what its imports take."""

    def run(script, *arguments, megabytes=400):
        preamble = f"""
import resource, sys, psutil, safetensors
from pixelfit import InputError, read_dataset, read_image
if sys.platform == "linux":
    cap = psutil.Process().memory_info().vms + {megabytes} * 2**20
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
"""
        command = [sys.executable, "-W", "error", "-c", preamble + script, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    return run
