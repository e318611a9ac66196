"""Downloads, from a hub of the test's own on 127.0.0.1."""

import hashlib
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from huggingface_hub import constants

from pixelfit.features import hub
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.progress import show_progress

WEIGHTS = bytes(range(256)) * 40


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append((self.path, self.headers))
        self.send_response(200)
        self.send_header("X-Repo-Commit", hub.REVISION)
        self.send_header("ETag", f'"{hub.SHA256}"')
        self.send_header("Content-Length", str(len(WEIGHTS)))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.server.body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.body = [], WEIGHTS
        address = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", False)
        monkeypatch.setattr(hub, "SHA256", hashlib.sha256(WEIGHTS).hexdigest())
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def waits(monkeypatch):
    """The pauses between retries, which are counted and not taken."""
    seconds = []
    monkeypatch.setattr(time, "sleep", seconds.append)
    return seconds


def test_one_download_is_announced_and_says_nothing_of_the_user(server, capsys, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "made-up")
    with show_progress(True):
        assert hub.fetch_weights().read_bytes() == WEIGHTS
    assert "Downloading facebook/dinov2-small" in capsys.readouterr().err
    for path, headers in server.requests:
        assert path == f"/{hub.REPOSITORY}/resolve/{hub.REVISION}/model.safetensors"
        assert "Authorization" not in headers
        assert "torch" not in headers["User-Agent"]
    server.requests.clear()
    assert hub.fetch_weights().read_bytes() == WEIGHTS
    assert not server.requests


@pytest.mark.parametrize("body", [WEIGHTS[:999], WEIGHTS[::-1]], ids=["cut off", "garbled"])
def test_a_bad_download_is_refused_and_the_next_one_works(body, server, waits):
    server.body = body
    with pytest.raises(InputError, match="Cannot download"):
        hub.fetch_weights()
    server.body = WEIGHTS
    assert hub.fetch_weights().read_bytes() == WEIGHTS


def test_damaged_weights_are_fetched_again(server):
    hub.fetch_weights().write_bytes(WEIGHTS[:-1])
    assert hub.fetch_weights().read_bytes() == WEIGHTS


def test_a_home_that_cannot_be_written_does_not_stop_it(server, monkeypatch, tmp_path, cache):
    (tmp_path / "file").touch()
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "file" / "hub"))
    assert cache in hub.fetch_weights().parents
    monkeypatch.setenv("PIXELFIT_CACHE", str(tmp_path / "file" / "cache"))
    assert hub.fetch_weights().read_bytes() == WEIGHTS


def test_no_network_is_named_at_once_with_both_ways_out(server, waits):
    server.shutdown()
    server.server_close()
    with pytest.raises(InputError, match=r"--features FOLDER.*--features hog"):
        hub.fetch_weights()
    assert not waits
