"""The exported file in Chromium, on the example page."""

import os
import re
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import pixelfit

EXAMPLE = Path(__file__).parents[2] / "examples/browser"
CLASSES = ['<b>"a]', "b" * 200, "猫"]


@pytest.fixture
def site(tmp_path):
    """A copy of the example, with onnxruntime-web beside it, and the address at which it is served."""
    if not (modules := os.environ.get("PIXELFIT_TEST_NODE_MODULES")):
        pytest.skip("PIXELFIT_TEST_NODE_MODULES does not name a node_modules that holds onnxruntime-web")
    folder = shutil.copytree(EXAMPLE, tmp_path / "site", ignore=shutil.ignore_patterns("node_modules"))
    (folder / "node_modules").symlink_to(Path(modules).resolve())
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield folder, f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.mark.parametrize(
    ("options", "labels"),
    [
        ({"features": "dinov2-small", "size": 28, "models": "attention"}, np.repeat(CLASSES, 6)),
        ({"features": "hog", "models": "knn"}, np.repeat([[1, 1, 0], [0, 1, 0], [0, 0, 1]], 6, axis=0)),
    ],
    ids=["dinov2", "hog, with several labels"],
)
def test_the_page_gives_predicts_answers(options, labels, site, chromium, write_photos, tmp_path, request):
    if "size" in options:
        request.getfixturevalue("pinned_weights")
    (folder, url), paths = site, sorted(write_photos(tmp_path / "photos", count=6).glob("*/*"))
    model = pixelfit.train((paths, labels), folds=2, progress=False, **options).model
    pixelfit.export_model(model, folder / "model.onnx")
    Image.open(paths[7]).resize((1000, 900)).save(large := tmp_path / "large.png")
    photos = [paths[0], large, paths[12]]
    expected = model.classify(photos)
    with chromium.new_page() as page:
        page.goto(url)
        page.wait_for_selector("output:not(:has-text('Loading'))")
        assert page.inner_text("output") == "Choose a photo."
        for row, photo in enumerate(photos):
            page.evaluate("document.querySelector('output').textContent = ''")
            page.set_input_files("input", photo)
            text = page.wait_for_selector("output:not(:empty)").text_content()
            names, shares = zip(*re.findall(r"([^ ]+) \(([\d.]+)%\)", text), strict=True)
            assert "|".join(names) == expected.label_texts[row]
            wanted = 100 * expected.probabilities[row, expected.chosen[row]]
            np.testing.assert_allclose(np.array(shares, float), wanted, atol=1)
            assert ("unfamiliar" in text) == expected.unfamiliar[row]
