"""examples/cs231n_assignment1.py, run as a student would run it."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

pytest.importorskip("matplotlib")

SCRIPT = Path(__file__).parents[1] / "examples" / "cs231n_assignment1.py"
COURSE = {
    "kNN, pixels": 28.2,
    "SVM, pixels": 39,
    "softmax, pixels": 35,
    "net by SGD, pixels": 48,
    "default net, pixels": 52,
    "SVM, HOG": 44,
    "softmax, HOG": 42,
    "default net, HOG": 60,
}


def run(*arguments):
    return subprocess.run([sys.executable, SCRIPT, *arguments], capture_output=True, text=True, timeout=900)


def test_every_accuracy_comes_within_a_point_of_the_courses(cifar_folder, tmp_path):
    done = run(cifar_folder / "cifar-10-batches-bin", "-o", tmp_path)
    assert done.returncode == 0, done.stderr

    table = re.findall(r"^(\w.+?) +([\d.]+)% +([\d.]+)%", done.stdout, re.M)
    assert [model for model, _, _ in table] == list(COURSE)
    for model, validation, test in table:
        assert min(float(validation), float(test)) >= COURSE[model] - 1, model
    assert re.findall(r"(\d+) of 500 right", done.stdout) == ["137", "139", "141"]

    errors = re.findall(r"(\de[-+]\d\d|nan)$", done.stdout, re.M)
    assert len(errors) == 11  # eight gradient checks, and three loops against their matrix forms
    assert all(float(error) < 1e-6 for error in errors)

    assert len(list(tmp_path.iterdir())) == 7
    for plot in tmp_path.iterdir():
        with Image.open(plot) as image:
            assert image.convert("L").entropy() > 0


def test_another_data_set_is_refused_by_name(tmp_path, write_photos):
    done = run(write_photos(tmp_path / "photos", count=2), "-o", tmp_path / "plots")
    assert done.returncode == 2
    assert "photos is not CIFAR-10" in done.stderr
    assert not (tmp_path / "plots").exists()
