"""The data that several benchmarks share. What is derived from the real data is kept in .bench/."""

import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parents[1] / ".bench"


def real_data() -> Path:
    if "PIXELFIT_TEST_DATA" not in os.environ:
        sys.exit("Set PIXELFIT_TEST_DATA to the folder of real data: see docs/architecture.md.")
    return Path(os.environ["PIXELFIT_TEST_DATA"]).resolve()


def kept(name: str, write) -> Path:
    """A file that `write(path)` makes on first use, in a process whose memory no contender is charged for."""
    path = FOLDER / name
    if not path.exists():
        FOLDER.mkdir(exist_ok=True)
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            process.submit(write, path).result()
    return path


def cifar_folder() -> Path:
    """CIFAR-10 in its official binary layout. Beside it lies cifar10.npz."""
    if not (FOLDER / "cifar10.npz").exists():
        subprocess.run([sys.executable, real_data() / "unpack_cifar10.py", FOLDER, "bin", "npz"], check=True)
    return FOLDER / "cifar-10-batches-bin"


def cifar() -> tuple[np.ndarray, np.ndarray]:
    """The 50,000 training images as rows of 3,072 bytes, and their labels."""
    with np.load(cifar_folder().with_name("cifar10.npz")) as arrays:
        return arrays["x_train"].reshape(50_000, -1), arrays["y_train"].ravel().astype(np.int64)


def cifar_features(name: str) -> tuple[np.ndarray, np.ndarray]:
    """float32 "hog" of all the images (420 columns), or "dinov2" class tokens of the first 5,000 (384)."""
    X = np.load(kept(f"{name}.npy", {"hog": _write_hog, "dinov2": _write_class_tokens}[name]))
    return X, cifar()[1][: len(X)]


def aerial_features() -> tuple[np.ndarray, np.ndarray]:
    """DINOv2's last block for UC Merced's 2,100 photos (768 float32 columns), and their 17 labels."""
    return np.load(kept("aerial.npy", _write_aerial)), _aerial_table()[:, 1:].astype(int)


def _aerial_table():
    return np.loadtxt(real_data() / "ucm" / "LandUse_Multilabeled.txt", str, skiprows=1)


def _write_hog(path):
    _write_features(path, cifar()[0].reshape(-1, 32, 32, 3), "hog")


def _write_class_tokens(path):
    _write_features(path, cifar()[0][:5000].reshape(-1, 32, 32, 3), "dinov2-small", pool="cls")


def _write_aerial(path):
    photos = [real_data() / "ucm" / "images" / f"{name}.jpg" for name in _aerial_table()[:, 0]]
    _write_features(path, photos, "dinov2-small", pool="cls+mean")


def _write_features(path, images, features, **options):
    from pixelfit import Embedder

    np.save(path, Embedder(features, **options).fit_transform(images))
