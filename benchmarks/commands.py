"""The command line, timed from outside: start-up, real data sets, large photos and many small ones."""

import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from inputs import FOLDER, cifar, real_data
from PIL import Image

PIXELFIT = [sys.executable, "-m", "pixelfit"]
CIFAR = FOLDER / "cifar-10-batches-bin"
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


def accuracies(folder):
    results = json.loads((folder / "results.json").read_text())
    best = {}
    for c in sorted(results["candidates"], key=lambda candidate: -candidate["accuracy"]):
        best.setdefault(c["features"], {}).setdefault(c["model"], f"{c['model']} {c['accuracy']:.1%}")
    test = [] if results["test_accuracy"] is None else [f"test {results['test_accuracy']:.1%}"]
    return "; ".join([*(f"{name}: {', '.join(of.values())}" for name, of in best.items()), *test])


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


def timings():
    """(command, seconds, megabytes, remark)."""
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        command = partial(run, scratch)

        def training(label, output, *arguments):
            return label, *command("train", *arguments, "-o", output)[:2], accuracies(scratch / output)

        write_photos(scratch)
        photo, beans = next(scratch.glob("tiny/0/*")), real_data() / "beans"
        yield "`--help`", *command("--help", repeats=3)[:2], ""
        small = ["train", CIFAR, "--limit", 2500, "-o", "small"]
        for label, line in ("`demo`", ["demo"]), ("`train` CIFAR-10 `--limit 2500`", small):
            folder = tempfile.mkdtemp(dir=scratch)
            cold, warm = (command(*line, NUMBA_CACHE_DIR=folder) for _ in range(2))
            yield label, *warm[:2], f"{cold[0] - warm[0]:.1f} s more on the first run, to compile"

        metered = [sys.executable, Path(__file__).with_name("safeguards.py")]
        seconds, peak, spent = command("train", CIFAR, "-o", "cifar", program=metered)
        added = (
            f"duplicates, estimate, calibration and report add {float(spent) / (seconds - float(spent)):.0%}"
        )
        yield "`train` CIFAR-10", seconds, peak, f"{accuracies(scratch / 'cifar')}; {added}"
        yield training("`train` CIFAR-10 `--features pixels`", "pixels", CIFAR, "--features", "pixels")
        seconds, peak, printed = command("evaluate", "pixels", CIFAR, "--json")
        yield "`evaluate` that net", seconds, peak, f"test {json.loads(printed)['accuracy']:.1%}"
        yield "`predict` one image with it", *command("predict", "pixels", photo, repeats=3)[:2], ""
        yield f"`predict` {TINY_PHOTOS:,} tiny PNGs with it", *command("predict", "pixels", "tiny")[:2], ""
        yield training("`train` on those `--models softmax`", "out", "tiny", "--models", "softmax")

        yield training("`train` the beans, 1,295 photos", "beans", beans)
        yield "the same again, from the cache", *command("train", beans, "-o", "beans")[:2], ""
        new = [command("predict", "beans", path)[:2] for path in sorted(scratch.glob("tiny/0/*"))[:3]]
        yield "`predict` one new image with DINOv2", *min(new), ""
        yield "`export` that model", *command("export", "beans", "-o", "beans.onnx")[:2], ""
        yield (
            f"`train` on {LARGE_PHOTOS} JPEGs of 12 megapixels",
            *command("train", "large", "-o", "out")[:2],
            "",
        )
        probing = "probe", FOLDER / "cifar10.npz", "--features", "hog"
        yield "`probe` CIFAR-10 `--features hog`", *command(*probing)[:2], ""
