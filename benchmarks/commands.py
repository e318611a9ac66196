"""The command line, timed from outside: default runs of `train` on real data, and the other commands."""

import json
import os
import subprocess
import sys
import tempfile
import time
from functools import cache, partial
from pathlib import Path

import numpy as np
from inputs import cifar, cifar_folder, real_data
from PIL import Image

PIXELFIT = [sys.executable, "-m", "pixelfit"]
# The function that finds each data set, by the name of its row.
DATA = {
    "train-beans": lambda: real_data() / "beans",
    "train-eurosat": lambda: real_data() / "eurosat",
    "train-grocery": lambda: real_data() / "grocery",
    "train-ucm": lambda: real_data() / "ucm" / "LandUse_Multilabeled.txt",
    "train-cifar": cifar_folder,
}
LARGE_PHOTOS, TINY_PHOTOS = 120, 60_000


def run(scratch, *arguments, program=PIXELFIT, repeats=1, **variables):
    """The least seconds, the peak megabytes, and the last line printed."""
    environment = os.environ | {"PIXELFIT_CACHE": str(scratch / "cache")} | variables
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        # A child's peak starts at its parent's, so GNU time, which is small, stands between.
        line = ["time", "--format=%M", "--output=peak", *program, *map(str, arguments)]
        done = subprocess.run(line, cwd=scratch, env=environment, capture_output=True, text=True)
        times.append(time.perf_counter() - start)
        assert done.returncode == 0, done.stderr
    return min(times), int((scratch / "peak").read_text()) / 1024, done.stdout.rstrip().rpartition("\n")[2]


@cache
def compile_loops():
    """Numba compiles on an installation's first run, and the weights may need downloading.

    The small images are enough of them to take the loops that a search of many neighbours does.
    """
    with tempfile.TemporaryDirectory() as scratch:
        run(Path(scratch), "train", real_data() / "eurosat" / "test", "-o", "out")


def default_train(name):
    """The figures of one run on the defaults, from an empty feature cache."""
    compile_loops()
    with tempfile.TemporaryDirectory() as scratch:
        seconds, megabytes, _ = run(Path(scratch), "train", DATA[name](), "-o", "out")
        results = json.loads(Path(scratch, "out", "results.json").read_text())
    return {
        "seconds": seconds,
        "megabytes": megabytes,
        "images": results["n_samples"],
        "model": results["best"]["model"],
        "estimate": results["accuracy"],
        "test": results["test_accuracy"],
    }


def write_photos(scratch):
    for index, path in enumerate(sorted(real_data().glob("beans/test/*/*"))[:LARGE_PHOTOS]):
        (folder := scratch / "large" / path.parent.name).mkdir(parents=True, exist_ok=True)
        Image.open(path).resize((4000, 3000), Image.BILINEAR).save(folder / f"{index}.jpg", quality=92)
    X, y = cifar()
    images = X.reshape(-1, 32, 32, 3)
    for index in range(TINY_PHOTOS):
        (folder := scratch / "tiny" / str(y[index % len(y)])).mkdir(parents=True, exist_ok=True)
        image = images[index] if index < len(y) else np.fliplr(images[index - len(y)])
        Image.fromarray(image).save(folder / f"{index}.png", compress_level=1)


def other_commands():
    """(command, seconds, megabytes, remark)."""
    with tempfile.TemporaryDirectory() as name:
        scratch, beans = Path(name), real_data() / "beans"
        command = partial(run, scratch)
        write_photos(scratch)
        tiny = sorted(scratch.glob("tiny/0/*"))[:3]

        yield "`--help`", *command("--help", repeats=3)[:2], ""
        cold, warm = (command("demo", NUMBA_CACHE_DIR=str(scratch / "numba")) for _ in range(2))
        yield "`demo`", *warm[:2], f"{cold[0] - warm[0]:.1f} s more on the first run, to compile"

        command("train", beans, "-o", "beans")
        metered = [sys.executable, Path(__file__).with_name("safeguards.py")]
        seconds, peak, spent = command("train", beans, "-o", "beans", program=metered)
        remark = f"{float(spent):.1f} s of it for look-alikes, calibration, the estimate and the report"
        yield "`train` the beans again, from the cache", seconds, peak, remark
        yield "`predict` one new image", *min(command("predict", "beans", path)[:2] for path in tiny), ""
        yield "`export` that model", *command("export", "beans", "-o", "beans.onnx")[:2], ""
        large = command("train", "large", "-o", "out")
        yield f"`train` on {LARGE_PHOTOS} JPEGs of 12 megapixels", *large[:2], ""

        plain = command("train", cifar_folder(), "--limit", 2500, "--features", "pixels,hog", "-o", "plain")
        yield "`train` CIFAR-10 `--limit 2500 --features pixels,hog`", *plain[:2], ""
        yield f"`predict` {TINY_PHOTOS:,} tiny PNGs with it", *command("predict", "plain", "tiny")[:2], ""
        probing = command("probe", cifar_folder().with_name("cifar10.npz"), "--features", "hog")
        yield "`probe` CIFAR-10 `--features hog`", *probing[:2], ""
