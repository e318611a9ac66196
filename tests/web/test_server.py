"""The server's guards, and its replies to requests that the page would never send."""

import io
import json
from http.client import HTTPConnection
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image

from pixelfit import InputError
from pixelfit.labelling import pictures
from pixelfit.web.server import Listener


def ask(url, path="", body=None, **headers):
    """The status, the headers and the contents. A path that starts with / leaves out the token."""
    parts = urlsplit(url)
    connection = HTTPConnection(parts.netloc)
    body = json.dumps({"tab": "test"} | body) if isinstance(body, dict) else body
    connection.request(
        "POST" if body else "GET", path if path[:1] == "/" else parts.path + path, body, headers
    )
    with connection.getresponse() as response:
        reply = response.status, response.headers, response.read()
    connection.close()
    return reply


def test_it_listens_on_loopback_with_a_new_token_each_time():
    first, second = Listener.on(), Listener.on()
    with first.socket, second.socket:
        assert first.socket.getsockname()[0] == "127.0.0.1"
        assert first.token != second.token
        assert len(first.token) >= 32
        with pytest.raises(InputError, match="--port"):
            Listener.on(first.port)


def test_only_its_own_page_is_answered(serve):
    labeller, url = serve()
    own, add = f"http://{urlsplit(url).netloc}", {"action": "add", "name": "cat"}
    for path in (
        "/",
        "/photo/0/thumbnail",
        "/wrong/photo/0/thumbnail",
        "/%C3%A9/",
        urlsplit(url).path[:-2] + "/",
    ):
        assert ask(url, path)[0] == 403
    for headers in (
        {"Host": "other.invalid"},
        {"Origin": "http://other.invalid"},
        {"Origin": "null"},
        {"Origin": f"{own}0"},
    ):
        assert ask(url, "api/classes", add, **headers)[0] == 403
    assert labeller.classes == []
    assert ask(url, "api/classes", add, Origin=own)[0] == 200
    assert labeller.classes == ["cat"]
    status, headers, _ = ask(url)
    assert (status, headers["Access-Control-Allow-Origin"]) == (200, None)
    assert "default-src 'self'" in headers["Content-Security-Policy"]


def test_no_request_names_a_file_and_bad_ones_get_a_message(serve):
    labeller, url = serve(classes="cat")
    for path in (
        "../server.py",
        "%2e%2e/server.py",
        "photo/0-0.png/large",
        "photo/90/large",
        "photo/-1/large",
        "report",
    ):
        status, _, contents = ask(url, path)
        assert (status, list(json.loads(contents))) == (404, ["error"])

    def answers(**second):
        return {"blind": False, "answers": [{"photo": 0, "classes": [0]}, {"photo": 1} | second]}

    for path, body in [
        ("label", "{"),
        ("label", "[]"),
        ("label", answers(classes=[7])),
        ("label", answers(classes=["0"])),
        ("label", answers(classes=[])),
        ("label", answers(classes=[0]) | {"blind": True}),  # these were never drawn
        ("board", {"kind": "other"}),
        ("classes", {"action": "rename", "name": "dog"}),
        ("classes", {"action": "merge", "number": 0, "into": 0}),
        ("job", {"name": "other"}),
    ]:
        status, _, contents = ask(url, f"api/{path}", body)
        assert (status, list(json.loads(contents))) == (400, ["error"])
    assert (labeller.classes, labeller.labels) == (["cat"], {})


def test_a_large_photo_is_not_decoded_for_the_grid(serve, photos, monkeypatch):
    noise = np.random.default_rng(0).integers(0, 256, (900, 1200, 3), np.uint8)
    exif = Image.Exif()
    exif[0x0112] = 6  # turned by a quarter
    Image.fromarray(noise).save(photos / "large.jpg", exif=exif)
    _, url = serve()
    monkeypatch.setattr(pictures, "decode", None)
    assert Image.open(io.BytesIO(ask(url, "photo/90/thumbnail")[2])).size == (240, 320)


def test_a_heat_map_differs_from_class_to_class(serve, write_photos, tmp_path, pinned_weights):
    _, url = serve(write_photos(tmp_path / "few", count=3), features="dinov2-small")
    assert json.loads(ask(url, "api/details", {"photo": 0})[2])["hasHeat"]
    first, second = (np.array(Image.open(io.BytesIO(ask(url, f"photo/0/heat/{n}")[2])), int) for n in (0, 1))
    assert np.abs(first - second).mean() > 5
