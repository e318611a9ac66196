"""`pixelfit serve`, called as a program calls it, and its page in Chromium."""

import base64
import http.client
import io
import json
import os
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from urllib.parse import quote, urlsplit

import numpy as np
import pytest
from PIL import Image
from starlette.datastructures import Headers

import pixelfit
from pixelfit.cli.records import prediction_records
from pixelfit.model.heat_maps import overlay
from pixelfit.web import uploads
from pixelfit.web.model_routes import ModelRoutes
from pixelfit.web.open_server import OpenListener
from pixelfit.web.server import make_server

MARKUP = "<img src=x onerror=document.title='ran'>"
CLASSES = [MARKUP, "dog", "猫 & =1+1"]


@pytest.fixture(scope="module")
def paths(tmp_path_factory, write_photos):
    return sorted(write_photos(tmp_path_factory.mktemp("photos"), count=6).glob("*/*"))


def trained(paths, labels=None, **options):
    data = paths, np.repeat(CLASSES, 6) if labels is None else labels
    return pixelfit.train(data, models="softmax", folds=2, progress=False, **options)


@contextmanager
def serving(model):
    listener = OpenListener.on("127.0.0.1", 0, ["Models.Example"])
    with ThreadPoolExecutor(2) as workers:
        server = make_server(listener, ModelRoutes(model, workers, prediction_records).routes())
        (thread := threading.Thread(target=server.run, args=[[listener.socket]])).start()
        try:
            yield listener.url
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture(scope="module")
def on_pixels(paths):
    return trained(paths, features="pixels")


@pytest.fixture(scope="module")
def url(on_pixels):
    with serving(on_pixels.model) as address:
        yield address


@pytest.fixture(scope="module")
def on_backbone(paths, pinned_weights):
    model = trained(paths, features="dinov2-small", size=28).model
    with serving(model) as address:
        yield model, address


def call(url, path, body=None, **headers):
    """The status and the JSON of a GET or, with a body, a POST."""
    with closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)) as connection:
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request("GET" if body is None else "POST", path, body, named)
        response = connection.getresponse()
        return response.status, json.load(response)


def post_form(url, path, files):
    part = '--edge\r\nContent-Disposition: form-data; name="image"; filename="{}"\r\n\r\n'
    body = b"".join(part.format(name).encode() + contents + b"\r\n" for name, contents in files)
    return call(url, path, body + b"--edge--\r\n", Content_Type="multipart/form-data; boundary=edge")


def test_the_command_gives_predicts_fields_and_writes_nothing(on_pixels, paths, command, tmp_path):
    on_pixels.save(model := tmp_path / "out")
    printed = command("predict", model, *paths[::4], "--top", 2, "--format", "jsonl").stdout
    (scratch := tmp_path / "scratch").mkdir()
    environment = os.environ | {"PIXELFIT_CACHE": str(scratch), "TMPDIR": str(scratch)}
    line = [sys.executable, "-m", "pixelfit", "serve", model, "--port", "0"]
    with subprocess.Popen(line, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().strip()
            assert url.startswith("http://127.0.0.1:")
            status, reply = post_form(url, "/predict?top=2", [(p.name, p.read_bytes()) for p in paths[::4]])
        finally:
            server.terminate()
    assert status == 200
    for served, written, path in zip(
        reply["predictions"], map(json.loads, printed.splitlines()), paths[::4], strict=True
    ):
        assert {key: served[key] for key in written} == pytest.approx(written | {"item": path.name}, abs=1e-5)
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize("kind", ["image/png", "application/x-www-form-urlencoded"])  # the latter is curl's
def test_the_body_may_be_the_image_itself(kind, url, on_pixels, paths):
    (answer,) = call(url, "/predict", paths[0].read_bytes(), Content_Type=kind)[1]["predictions"]
    expected = dict(zip(CLASSES, on_pixels.model.predict_proba(paths[0])[0], strict=True))
    assert (answer["label"], answer["labels"]) == (MARKUP, [MARKUP])
    assert answer["probabilities"] == pytest.approx(expected, abs=1e-5)


def test_a_large_file_of_a_form_stays_in_memory(url, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "missing"))
    Image.new("RGB", (1000, 1000), "red").save(file := io.BytesIO(), "BMP")
    assert post_form(url, "/predict", [("red.bmp", file.getvalue())])[0] == 200


def test_requests_at_once_each_get_their_own_answer(url, on_pixels, paths):
    with ThreadPoolExecutor(8) as clients:
        replies = list(clients.map(lambda path: call(url, "/predict", path.read_bytes())[1], paths))
    shares = [list(reply["predictions"][0]["probabilities"].values()) for reply in replies]
    np.testing.assert_allclose(shares, on_pixels.model.predict_proba(paths), atol=1e-5)


def test_several_labels_are_listed(paths):
    flags = np.repeat([[1, 1, 0], [0, 1, 0], [0, 0, 1]], 6, axis=0)
    with serving(trained(paths, flags, features="pixels").model) as url:
        (answer,) = call(url, "/predict", paths[0].read_bytes())[1]["predictions"]
    assert (answer["label"], answer["labels"]) == ("0|1", ["0", "1"])


def test_the_description_fits_the_replies(url, paths):
    described, image = call(url, "/openapi.json")[1], paths[0].read_bytes()
    for path, methods in described["paths"].items():
        ((method, operation),) = methods.items()
        status, reply = call(url, path, image if method == "post" else None)
        schema = operation["responses"][str(status)]["content"]["application/json"]["schema"]
        assert (status, list(reply)) == (200, schema["required"])
    (answer,) = call(url, "/predict", image)[1]["predictions"]
    assert list(answer) == described["components"]["schemas"]["Prediction"]["required"]
    assert call(url, "/health")[1]["classes"] == CLASSES


def test_bad_input_is_refused_in_words(url, paths):
    image = paths[0].read_bytes()
    form = {"Content_Type": "multipart/form-data; boundary=edge"}
    for (status, reply), (expected, words) in [
        (call(url, "/predict", b""), (400, "is empty")),
        (call(url, "/predict", b"<html>"), (415, "web page")),
        (call(url, "/predict", str(paths[0]).encode()), (415, "not a JPEG")),
        (call(url, "/predict", image[:-100]), (415, "cut off")),
        (post_form(url, "/predict", [("a.png", image), ("notes.txt", b"text")]), (415, "notes.txt")),
        (post_form(url, "/predict", [("a.png", image), ("half.png", image[:-100])]), (415, "half.png")),
        (post_form(url, "/predict", []), (400, "form")),
        (post_form(url, "/predict", [("a", b"")] * 257), (400, "256")),
        (call(url, "/predict", image, **form), (400, "form")),
        (call(url, "/predict", image, Content_Type="multipart/form-data"), (400, "boundary")),
        (call(url, "/predict?top=0", image), (400, "top")),
        (call(url, "/explain?label=owl", image), (400, "owl")),
        (post_form(url, "/explain", [("a.png", image)] * 2), (400, "one image")),
        (call(url, "/predict"), (405, "Method")),
    ]:
        assert (status, words in reply["error"]) == (expected, True), reply


def test_a_body_past_the_limit_is_refused_before_it_is_sent(url):
    status, reply = call(url, "/predict", b"", Content_Length=str(uploads.LARGEST_BODY + 1))
    assert (status, "64 MB" in reply["error"]) == (413, True)


@pytest.mark.parametrize(("limit", "status"), [("LARGEST_BODY", 413), ("MOST_HELD", 503)])
def test_a_body_of_no_stated_length_is_counted_and_then_let_go(limit, status, url, paths, monkeypatch):
    monkeypatch.setattr(uploads, limit, 5000)
    assert call(url, "/predict", iter([bytes(1000)] * 6))[0] == status
    assert [call(url, "/predict", iter([path.read_bytes()]))[0] for path in paths] == [200] * len(paths)


def test_a_body_that_stops_is_given_up(url, monkeypatch):
    monkeypatch.setattr(uploads, "PATIENCE_SECONDS", 0.05)
    assert call(url, "/predict", b"start", Content_Length="100")[0] == 408


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),
        ({"Host": "models.example", "Origin": "https://models.example"}, 200),
        ({"Host": "other.example", "Origin": "http://other.example"}, 403),
        ({"Host": "localhost.other.example"}, 403),
        ({"Host": "[broken"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_only_programs_and_its_own_page_are_answered(headers, status, url, paths):
    assert call(url, "/predict", paths[0].read_bytes(), **headers)[0] == status


def test_on_every_address_it_answers_to_addresses_and_plain_names_but_to_no_site():
    class Everywhere:
        def getsockname(self):
            return "0.0.0.0", 8000

    hosts = ["192.0.2.1:8000", "[2001:db8::1]:8000", "classifier:8000", "other.example:8000"]
    refusals = [OpenListener(Everywhere()).refusal(Headers({"host": host}), "/") for host in hosts]
    assert [refusal is None for refusal in refusals] == [True, True, True, False]


def test_a_busy_port_an_empty_host_and_a_model_of_vectors_are_refused(blobs):
    with socket.create_server(("127.0.0.1", 0)) as busy, pytest.raises(pixelfit.InputError, match="--port"):
        OpenListener.on(*busy.getsockname())
    with pytest.raises(pixelfit.InputError, match="empty"):
        OpenListener.on("", 0)
    model = pixelfit.train(blobs(), models="softmax", folds=2, progress=False).model
    with pytest.raises(pixelfit.InputError, match="vectors"):
        ModelRoutes(model, None, prediction_records)


@pytest.mark.parametrize("label", [None, CLASSES[2]])
def test_the_heat_map_is_the_models_own(label, on_backbone, paths):
    model, url = on_backbone
    reply = call(url, f"/explain?label={quote(label)}" if label else "/explain", paths[0].read_bytes())[1]
    picture, heat = (
        Image.open(io.BytesIO(base64.b64decode(reply[key].partition(",")[2])))
        for key in ("picture", "heat_map")
    )
    expected = overlay(picture, model.explain(paths[0], label=label)[0])
    assert np.abs(np.int16(heat) - np.int16(expected)).mean() < 2
    assert reply["heat_label"] == (label or model.predict(paths[0])[0])


DROP = """([name, bytes]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
    document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
}"""


def test_a_dropped_photo_shows_its_answer_and_heat_map_with_names_as_text(on_backbone, paths, chromium):
    model, url = on_backbone
    with chromium.new_page(viewport={"width": 320, "height": 640}) as page:
        requests, faults = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", faults.append)
        page.on("pageerror", faults.append)
        page.goto(url)
        page.evaluate(DROP, [MARKUP, list(paths[0].read_bytes())])
        page.wait_for_selector("#heat")
        assert page.inner_text("#label") == model.predict(paths[0])[0] == page.inner_text("#item") == MARKUP
        page.click("#classes button:has-text('dog')")
        page.wait_for_selector("#legend:has-text('dog')")
        assert page.evaluate("document.querySelector('#heat').decode().then(() => true)")
        page.uncheck("#show-heat")
        assert (page.is_visible("#heat"), page.is_visible("#picture")) == (False, True)
        assert page.evaluate("[document.title, document.documentElement.scrollWidth]") == [
            "pixelfit serve",
            320,
        ]
    assert [request for request in requests if not request.startswith((url, "data:"))] == []
    assert faults == []


def test_the_page_says_why_a_file_is_refused_and_does_without_heat_maps(url, paths, chromium):
    with chromium.new_page() as page:
        page.goto(url)
        page.set_input_files("#file", {"name": "notes.txt", "mimeType": "text/plain", "buffer": b"text"})
        assert "Cannot read notes.txt" in page.wait_for_selector("#alert").inner_text()
        page.set_input_files("#file", paths[6])
        page.wait_for_selector("#label:has-text('dog')")
        assert [page.is_visible(part) for part in ("#picture", "#heat", "#alert")] == [True, False, False]
