"""Downloads, from a hub of the test's own on 127.0.0.1."""

import hashlib
import os
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest import mock

import pytest

from pixelfit.features import hub
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.progress import show_progress

WEIGHTS = bytes(range(256)) * 40
TOY = hub.Published("someone/toy", "a" * 40, hashlib.sha256(WEIGHTS).hexdigest(), len(WEIGHTS))


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append((self.path, self.headers))
        refused = self.server.token and self.headers["Authorization"] != f"Bearer {self.server.token}"
        faults = self.server.faults[self.command]
        self.send_response(401 if refused else faults.pop() if faults else 200)
        self.send_header("X-Repo-Commit", TOY.revision)
        self.send_header("ETag", f'"{TOY.sha256}"')
        self.send_header("Content-Length", str(len(WEIGHTS)))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.server.body)

    def log_message(self, *_):
        pass


def forget_the_hub_client():
    """It reads its settings from the environment as it is imported."""
    return {name: sys.modules.pop(name) for name in list(sys.modules) if name.startswith("huggingface_hub")}


@pytest.fixture
def server(tmp_path):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.body, server.token = [], WEIGHTS, None
        server.faults = {"HEAD": [], "GET": []}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        settings = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        settings |= {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path / "hf")}
        imported = forget_the_hub_client()
        with mock.patch.dict(os.environ, settings, clear=True):
            yield server
        forget_the_hub_client()
        sys.modules.update(imported)
        server.shutdown()


@pytest.fixture
def waits(monkeypatch):
    """The pauses between retries, which are counted and not taken."""
    seconds = []
    monkeypatch.setattr(time, "sleep", seconds.append)
    return seconds


def test_one_download_is_announced_and_says_nothing_of_the_user(server, capsys):
    os.environ["HF_TOKEN"] = "made-up"
    with show_progress(True):
        assert hub.fetch_weights(TOY).read_bytes() == WEIGHTS
    assert "Downloading someone/toy" in capsys.readouterr().err
    for path, headers in server.requests:
        assert path == f"/someone/toy/resolve/{TOY.revision}/model.safetensors"
        assert "Authorization" not in headers
        assert headers["User-Agent"] == "pixelfit"
    assert os.environ["HF_XET_TELEMETRY_ENABLED"] == "0"
    server.requests.clear()
    assert hub.fetch_weights(TOY).read_bytes() == WEIGHTS
    assert not server.requests


def test_a_busy_server_is_tried_again_but_not_for_ever(server, waits):
    server.faults["HEAD"] = [503] * 9
    with pytest.raises(InputError, match="503"):
        hub.fetch_weights(TOY)
    assert 0 < sum(waits) < 10
    server.faults = {"HEAD": [503], "GET": [502]}
    assert hub.fetch_weights(TOY).read_bytes() == WEIGHTS


def test_a_mirror_that_asks_for_a_token_gets_the_users(server):
    server.token = "made-up"
    with pytest.raises(InputError, match="Set HF_TOKEN"):
        hub.fetch_weights(TOY)
    os.environ["HF_TOKEN"] = "made-up"
    assert hub.fetch_weights(TOY).read_bytes() == WEIGHTS


def test_a_bad_download_is_refused_and_a_damaged_copy_is_replaced(server, waits):
    for server.body in (WEIGHTS[:999], WEIGHTS[::-1]):
        with pytest.raises(InputError, match="Cannot download"):
            hub.fetch_weights(TOY)
    server.body = WEIGHTS
    hub.fetch_weights(TOY).write_bytes(WEIGHTS[:-1])
    assert hub.fetch_weights(TOY).read_bytes() == WEIGHTS


def test_a_home_that_cannot_be_written_does_not_stop_it(server, tmp_path, cache):
    (tmp_path / "hf").touch()
    assert cache in hub.fetch_weights(TOY).parents
    os.environ["PIXELFIT_CACHE"] = str(tmp_path / "hf" / "cache")
    assert hub.fetch_weights(TOY).read_bytes() == WEIGHTS


def test_no_network_is_named_at_once_with_both_ways_out(server, waits):
    server.shutdown()
    server.server_close()
    with pytest.raises(InputError, match=r"--features FOLDER.*--features hog"):
        hub.fetch_weights(TOY)
    assert not waits
