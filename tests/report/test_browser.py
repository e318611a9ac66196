"""The page in headless Chromium."""

import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from xml.etree import ElementTree

import pytest

from pixelfit.report.page import render

AWKWARD = [
    '<b>&"',
    "</title></svg><script>document.title='ran'</script>",
    "\"><img src=x onerror=document.title='ran'>",
    "$x^2$ {{ 7*7 }} =1+1",
    "猫 बिल्ली قطة 🐈",
]
UNPRINTABLE = {"caf\udce9": "caf\\udce9", "a\x1b[31m\u202eb": "a\\x1b[31m\\u202eb"}
UNFOLD = "document.querySelectorAll('details').forEach(details => details.open = true)"
COLOURS = """Object.entries({body: 'backgroundColor', '.card': 'color', text: 'fill', polyline: 'stroke'})
    .map(([selector, property]) => getComputedStyle(document.querySelector(selector))[property])"""


@pytest.fixture(scope="module")
def pages(build):
    reports = {
        "plain": (build.crowded(["cat", "dog", "fox"])),
        "awkward": (build.crowded([*AWKWARD, *UNPRINTABLE])),
        "long": (build.crowded([f"{'W' * 500}{i}" for i in range(4)])),
        "many": (build.crowded([f"a class with the number {i}" for i in range(100)], count=300)),
        "several": build.crowded([*AWKWARD, "W" * 500], several=True),
    }
    return {name: render(report, Path("out")) for name, report in reports.items()}


@pytest.mark.parametrize("name", ["plain", "awkward", "long", "many", "several"])
def test_nothing_overflows_a_phone(browser, pages, name):
    browser.open(pages[name], width=320, height=640)
    browser.evaluate(UNFOLD)
    assert browser.evaluate("[innerWidth, document.documentElement.scrollWidth]") == [320, 320]


def test_the_first_screen_holds_the_accuracy_and_the_advice(browser, pages):
    browser.open(pages["plain"], width=1280, height=720)
    assert browser.evaluate("document.querySelector('#summary').getBoundingClientRect().bottom") <= 720


def test_names_stay_text(browser, pages):
    browser.open(pages["awkward"])
    browser.evaluate(UNFOLD)
    for section in ("matrix", "per-class", "mistakes", "skipped", "weights", "counts", "roles"):
        text = browser.evaluate(f"document.getElementById('{section}').textContent")
        assert all(name in text for name in [*AWKWARD, *UNPRINTABLE.values()]), section
    assert AWKWARD[0] in browser.evaluate("document.querySelector('#settings .chart').textContent")
    assert browser.evaluate("document.querySelectorAll('script, [onerror], bdi *').length") == 0
    assert browser.evaluate("document.title").startswith("pixelfit")


def test_the_page_is_whole_and_asks_for_nothing(browser, pages):
    address = browser.open(pages["awkward"])
    requests = [event["request"]["url"] for event in browser.seen("Network.requestWillBeSent")]
    assert [url for url in requests if not url.startswith("data:")] == [address]
    decoded = browser.evaluate("[...document.images].filter(image => image.naturalWidth).length")
    assert decoded == pages["awkward"].count("<img ") > 0
    assert not browser.seen("Log.entryAdded")  # a blocked request or a malformed SVG value is logged


def test_the_policy_would_stop_a_request(browser, pages):
    asked = []

    class Recorder(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), Recorder) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        for name, html in {"unguarded": "<!doctype html>", "report": pages["plain"]}.items():
            browser.open(html)
            url = f"http://127.0.0.1:{server.server_port}/{name}"
            browser.evaluate(f"Object.assign(new Image, {{src: '{url}'}}).decode().catch(() => null)")
        server.shutdown()
    assert asked == ["/unguarded"]


def test_a_click_saves_a_chart_that_opens_by_itself(browser, pages, tmp_path):
    browser.open(pages["awkward"])
    browser.call("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(tmp_path))
    browser.evaluate("document.querySelector('#curves .save').click()")
    file, deadline = tmp_path / "roc-curves.svg", time.monotonic() + 20
    while not (file.exists() and file.stat().st_size) and time.monotonic() < deadline:
        time.sleep(0.02)
    chart = ElementTree.parse(file).getroot()
    assert AWKWARD[1][:20] in "".join(chart.itertext())
    assert not [element for element in chart.iter() if element.tag.endswith("script")]

    browser.open(file.read_text(encoding="utf-8"))
    outside = """const frame = document.querySelector('svg').getBoundingClientRect();
        [...document.querySelectorAll('text, polyline')].map(shape => shape.getBoundingClientRect())
        .filter(box => box.left < frame.left || box.right > frame.right || box.bottom > frame.bottom)
        .length"""
    assert browser.evaluate(outside) == 0


def test_dark_turns_the_page_and_its_charts(browser, pages):
    def brightness(scheme):
        browser.open(pages["plain"], scheme=scheme)
        return [sum(map(int, colour[4:-1].split(","))) / 3 for colour in browser.evaluate(COLOURS)]

    (light_page, *on_light), (dark_page, *on_dark) = brightness("light"), brightness("dark")
    assert max(on_light) < light_page - 100
    assert min(on_dark) > dark_page + 100
