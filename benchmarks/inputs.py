"""The data that several benchmarks share. What is derived from the real data is kept in .bench/."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parents[1] / ".bench"


def real_data() -> Path:
    if "PIXELFIT_TEST_DATA" not in os.environ:
        sys.exit("Set PIXELFIT_TEST_DATA to the folder of real data: see docs/architecture.md.")
    return Path(os.environ["PIXELFIT_TEST_DATA"]).resolve()


def prepare() -> None:
    """Unpack CIFAR-10, and extract the features that some rows start from."""
    import pixelfit

    if (FOLDER / "dinov2.npy").exists():
        return
    subprocess.run([sys.executable, real_data() / "unpack_cifar10.py", FOLDER, "bin", "npz"], check=True)
    X, y = cifar()
    images = X.reshape(-1, 32, 32, 3)
    np.save(FOLDER / "hog.npy", pixelfit.embed((images, y), features="hog").train.inputs)
    tokens = pixelfit.embed((images[:5000], y[:5000]), features="dinov2-small", pool="cls")
    np.save(FOLDER / "dinov2.npy", tokens.train.inputs)


def cifar() -> tuple[np.ndarray, np.ndarray]:
    """The 50,000 training images as rows of 3,072 bytes, and their labels."""
    with np.load(FOLDER / "cifar10.npz") as arrays:
        return arrays["x_train"].reshape(50_000, -1), arrays["y_train"].ravel().astype(np.int64)


def cifar_features(name: str) -> tuple[np.ndarray, np.ndarray]:
    """float32 "hog" of all the images (420 columns), or "dinov2" class tokens of the first 5,000 (384)."""
    X = np.load(FOLDER / f"{name}.npy")
    return X, cifar()[1][: len(X)]


def aerial_features() -> tuple[np.ndarray, np.ndarray]:
    """float32 DINOv2 features of UC Merced's 2,100 photos, extracted on first use, and their 17 labels."""
    import pixelfit

    folder, kept = real_data() / "ucm", FOLDER / "aerial.npy"
    table = np.loadtxt(folder / "LandUse_Multilabeled.txt", str, skiprows=1)
    if not kept.exists():
        photos = [folder / "images" / f"{name}.jpg" for name in table[:, 0]]
        np.save(kept, pixelfit.Embedder(features="dinov2-small").fit_transform(photos))
    return np.load(kept), table[:, 1:].astype(int)
