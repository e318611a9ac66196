"""`pixelfit label`, timed in Chromium: the first photos, the next grid, and scrolling."""

import os
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
from commands import PIXELFIT
from inputs import cifar, kept, real_data
from PIL import Image

SIZES, LARGE_PHOTOS = (10_000, 100_000), 300
LABELLED, GRIDS = 100, 8  # at the start, and then confirmed. Each collection must outlast these.
IS_DRAWN = """() => {
    const images = [...document.querySelectorAll("#board[aria-busy=false] .tile img")];
    return images.length > 0 && images.every((image) => image.complete);
}"""
# Milliseconds from the click on Confirm to the frame after the last photo of the next grid has arrived.
CONFIRM = f"""async () => {{
    const start = performance.now();
    document.querySelector("#confirm").click();
    do await new Promise(requestAnimationFrame); while (!({IS_DRAWN})());
    return performance.now() - start;
}}"""
# Milliseconds between frames, while the middle of the collection goes by at four windows a second.
SCROLL = """async () => {
    const [board, times] = [document.querySelector("#board"), []];
    board.scrollTop = board.scrollHeight / 2;
    for (let frame = 0; frame < 200; frame++) {
        times.push(await new Promise(requestAnimationFrame));
        board.scrollTop += 40;
    }
    return times.slice(1).map((time, frame) => time - times[frame]);
}"""


def write_small(count, folder):
    """CIFAR-10, then its mirror images. A file's name starts with its class."""
    X, y = cifar()
    folder.mkdir()
    for index in range(count):
        image = X[index % len(y)].reshape(32, 32, 3)
        image = np.fliplr(image) if index >= len(y) else image
        Image.fromarray(image).save(folder / f"{y[index % len(y)]}-{index}.png", compress_level=1)


def write_large(count, folder):
    folder.mkdir()
    paths = sorted(real_data().glob("beans/train/*/*"))
    for index, path in enumerate(paths[:: len(paths) // count][:count]):
        photo = Image.open(path).resize((4000, 3000), Image.BILINEAR)
        photo.save(folder / f"{path.parent.name}-{index}.jpg", quality=92)


@contextmanager
def opened(browser, photos, project, *options):
    """A tab on the command's page, and the seconds from the command's start to its first photos."""
    start = time.perf_counter()
    line = [*PIXELFIT, "label", photos, "-o", project, "--no-browser", *options]
    environment = os.environ | {"PIXELFIT_CACHE": f"{project}-cache"}
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            with browser.new_page(viewport={"width": 1366, "height": 768}) as page:
                page.goto(process.stdout.readline())
                page.wait_for_function("() => document.querySelector('.tile img')?.naturalWidth")
                yield page, time.perf_counter() - start
        finally:
            process.kill()


def session(browser, photos):
    """Seconds: to the first photos, new and resumed; of the median grid; and of a slow frame in scrolling."""
    import pixelfit

    with tempfile.TemporaryDirectory() as scratch:
        with opened(browser, photos, Path(scratch, "new")) as (_, first):
            pass
        # Every kind of features becomes 256 values, so HOG gives a backbone's times with less waiting.
        with pixelfit.Labeller(photos, Path(scratch, "begun"), features="hog") as labeller:
            items = labeller.sample(LABELLED)
            labeller.label(items, [Path(item).name.partition("-")[0] for item in items])
        with opened(browser, photos, Path(scratch, "begun")) as (page, resumed):
            page.wait_for_selector("#embedding", state="detached")
            grids = []
            for _ in range(GRIDS):
                page.wait_for_selector("#confirm:enabled")
                page.wait_for_timeout(1000)  # a person looks
                grids.append(page.evaluate(CONFIRM) / 1000)
            page.click("#steps >> text=Find")
            page.wait_for_function(IS_DRAWN)
            return first, resumed, median(grids), float(np.quantile(page.evaluate(SCROLL), 0.95)) / 1000


def timings(sizes=SIZES, large=LARGE_PHOTOS):
    """For each collection, its name and what `session` gives."""
    from playwright.sync_api import sync_playwright

    folders = {f"{n:,} small photos": kept(f"unlabelled-{n}", partial(write_small, n)) for n in sizes}
    folders[f"{large} of 12 megapixels"] = kept(f"unlabelled-large-{large}", partial(write_large, large))
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        for name, photos in folders.items():
            yield name, *session(browser, photos)
