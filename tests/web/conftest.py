"""`pixelfit label` as a process and as a thread, and a person at its page in Chromium."""

import os
import shutil
import subprocess
import sys
import threading
from contextlib import ExitStack

import pytest

from pixelfit import Labeller
from pixelfit.web.label_routes import LabelRoutes
from pixelfit.web.server import Listener, make_server

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
COUNT = 30  # photos of each of three classes, numbered class by class


@pytest.fixture
def photos(tmp_path, write_photos):
    folder = write_photos(tmp_path / "photos", count=COUNT)
    for path in list(folder.glob("*/*")):
        path.rename(folder / path.name)
    return folder


@pytest.fixture
def launch(photos, tmp_path):
    """Starts the command, and gives its process and address. PIXELFIT_TEST_PYTHON may name the Python."""
    python = os.environ.get("PIXELFIT_TEST_PYTHON", sys.executable)
    line = [
        python,
        "-m",
        "pixelfit",
        "label",
        photos,
        "-o",
        "project",
        "--no-browser",
        "--features",
        "pixels",
    ]
    with ExitStack() as running:

        def start():
            process = subprocess.Popen(
                line, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
            )
            running.enter_context(process)
            running.callback(process.kill)
            url = process.stdout.readline().strip()
            assert url, process.stderr.read()
            return process, url

        yield start


@pytest.fixture
def serve(photos, tmp_path):
    """Serves a `Labeller` of these options from a thread, and gives it and its address."""
    with ExitStack() as running:

        def start(data=photos, wait=True, **options):
            labeller = Labeller(data, tmp_path / "project", **{"features": "pixels"} | options)
            running.enter_context(labeller)
            if wait:
                labeller.wait()
            listener = Listener.on()
            server = make_server(listener, LabelRoutes(labeller).routes())
            thread = threading.Thread(target=server.run, args=[[listener.socket]])
            thread.start()
            running.callback(thread.join)
            running.callback(setattr, server, "should_exit", True)
            return labeller, listener.url

        yield start


@pytest.fixture(scope="module")
def chromium():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=FLAGS)


class Person:
    """Reads the page, and knows the truth."""

    def __init__(self, page):
        self.page = page

    def settle(self):
        self.page.wait_for_selector("#board[aria-busy=false]", state="attached")

    def see(self, text, selector="body"):
        self.page.locator(selector, has_text=text).first.wait_for()

    def go(self, step):
        self.page.click(f"#steps >> text={step}")
        self.settle()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def photos(self):
        """The number of each photo that is drawn, in order."""
        pairs = self.page.eval_on_selector_all(
            ".tile", "all => all.map(t => [+t.dataset.index, +t.dataset.photo])"
        )
        return [photo for _, photo in sorted(pairs)]

    def truths(self):
        """0, 1 or 2 for each of them."""
        return [photo // COUNT for photo in self.photos()]

    def selected(self):
        return sorted(
            self.page.eval_on_selector_all("[aria-selected=true]", "all => all.map(t => +t.dataset.index)")
        )

    def confirm(self, by_key=False):
        self.page.wait_for_selector("#confirm:enabled")
        self.press("Enter") if by_key else self.page.click("#confirm")
        self.settle()


@pytest.fixture
def visit(chromium):
    """Opens an address in a new tab. No script may fail, and nothing may be fetched from elsewhere."""
    faults = []
    with ExitStack() as tabs:

        def open_tab(url, **options):
            page = tabs.enter_context(chromium.new_context(**options)).new_page()
            origin = "/".join(url.split("/")[:3])
            page.on("pageerror", lambda error: faults.append(error.stack))
            page.on("request", lambda request: request.url.startswith(origin) or faults.append(request.url))
            page.goto(url)
            page.wait_for_selector(".tile")
            return Person(page)

        yield open_tab
    assert faults == []
