"""Reports with chosen answers, a parser for the page, and a headless browser."""

import json
import os
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree.ElementTree import TreeBuilder

import numpy as np
import pytest
from pixelfit.model.calibration import Calibration
from pixelfit.selection.assessment import Assessment

from pixelfit.classifiers.knn import KNNSettings, StoredNeighbors
from pixelfit.classifiers.stack import AffineStack
from pixelfit.data.items import Part, Skipped
from pixelfit.features import FeatureOptions, choose_extractors, extract
from pixelfit.model import Model
from pixelfit.model.familiarity import Familiarity
from pixelfit.report import Report, Scored, render
from pixelfit.selection.estimate import estimate_accuracy
from pixelfit.selection.groups import Grouping
from pixelfit.selection.search import Candidate, Trials


class Build:
    """Reports whose every answer the test has chosen."""

    @staticmethod
    def noise(count, side=8, seed=0):
        return np.random.default_rng(seed).integers(256, size=(count, side, side, 3), dtype=np.uint8)

    def scored(
        self,
        y,
        predicted,
        *,
        inputs=None,
        items=None,
        classes=None,
        confidence=None,
        copies=None,
        features="pixels",
    ):
        y, predicted, count = np.asarray(y), np.asarray(predicted), len(y)
        classes = classes or [f"class {i}" for i in range(max(y.max(), predicted.max()) + 1)]
        source = Part(
            items or [str(i) for i in range(count)], self.noise(count) if inputs is None else inputs
        )
        (rows,) = extract(source, choose_extractors(features, source, FeatureOptions()), cache=False)
        confidence = np.linspace(0.85, 0.5, count) if confidence is None else np.asarray(confidence)
        answers = Assessment(classes, rows.items, y, predicted, confidence, 1.0 * (y != predicted))
        estimate = estimate_accuracy(answers.right[None], y, np.arange(count), "accuracy", seed=0)
        copies = np.arange(count) if copies is None else np.asarray(copies)
        groups = np.unique(copies, return_inverse=True)[1]
        rules = ("copies",) if groups.max() + 1 < count else ()
        return Scored(source, rows, answers, estimate, Grouping(groups, copies, rules))

    @staticmethod
    def candidate(model, folds, features="pixels", **params):
        mean = float(np.mean(folds))
        return Candidate(features, model, None, params, np.zeros(0), list(folds), mean, mean)

    def report(self, scored, *, classifier="linear", candidates=None, trained=True, **fields):
        X, answers = scored.rows.inputs, scored.assessment
        width, count = X.shape[1], len(answers.classes)
        if classifier == "linear":
            weights = np.random.default_rng(0).standard_normal((width, count), np.float32)
            classifier = AffineStack((weights,), (np.zeros(count),), (2.0, 1.0, 0.5))
        elif classifier == "knn":
            classifier = StoredNeighbors(X, answers.y, np.ones(count), KNNSettings())
        model = Model(
            np.array(answers.classes),
            scored.rows.extractor,
            classifier,
            Calibration(1.0, np.array([0.0, 1.0]), np.array([0.0, 1.0])),
            Familiarity(np.zeros(width), np.zeros((1, width), np.float32), 1.0),
        )
        name = model.features["name"]
        candidates = candidates or [self.candidate("svm", [0.5, 0.6 + a], name, alpha=a) for a in (0.01, 0.1)]
        trials = Trials(candidates, max(candidates, key=lambda c: c.accuracy), np.zeros(0))
        return replace(Report(model, scored, (), (), trials if trained else None), **fields)

    def crowded(self, names, count=120):
        """A run with something in every section, and `names` wherever a user's text can go."""
        y = np.arange(count) % len(names)
        predicted = np.where(np.arange(count) % 7 < 2, (y + 1) % len(names), y)
        items = [f"photos/{names[label]}/{names[label]}{row}.png" for row, label in enumerate(y)]
        copies = np.r_[0, 0, np.arange(2, count)]
        scored = self.scored(y, predicted, classes=names, items=items, copies=copies)
        return self.report(
            scored,
            candidates=[self.candidate("svm", [0.5, 0.7], names[0], alpha=a) for a in (0.01, 0.1, 1.0)],
            test=scored,
            test_copies=((0, 1), (2, 2)),
            skipped=tuple(Skipped(name, name) for name in names),
            notes=tuple(f"{name} is rare." for name in names[:3]),
        )


@pytest.fixture(scope="session")
def build():
    return Build()


class Page(HTMLParser):
    """A rendered report as an element tree."""

    def __init__(self, report):
        super().__init__()
        self.html, self._tree, self._open = render(report), TreeBuilder(), []
        self.feed(self.html)
        self.root = self._tree.close()

    def handle_starttag(self, tag, attributes):
        self._tree.start(tag, dict(attributes))
        self._open.append(tag)
        if tag in ("meta", "link", "img", "br"):
            self.handle_endtag(tag)

    def handle_endtag(self, tag):
        assert self._open.pop() == tag
        self._tree.end(tag)

    def handle_data(self, data):
        self._tree.data(data)

    def __getitem__(self, id_):
        return self.root.find(f".//*[@id='{id_}']")

    def text(self, within):
        element = self[within] if isinstance(within, str) else within
        return " ".join("".join(element.itertext()).split())

    def rows(self, within):
        """The cells of each row of the tables inside an element, without their heads."""
        element = self[within] if isinstance(within, str) else within
        return [[self.text(cell) for cell in row] for row in element.iterfind(".//tbody/tr")]


@pytest.fixture(scope="session")
def parse():
    return Page


class Browser:
    """One tab of Chromium, driven by the DevTools protocol over a pipe."""

    def __init__(self, process, folder):
        self._process, self._folder, self._session, self._count, self.events = process, folder, {}, 0, []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Network", "Log"):
            self.call(f"{domain}.enable")

    def call(self, method, **params):
        self._count += 1
        message = {"id": self._count, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        self._process.stdin.flush()
        while (reply := self._receive()).get("id") != self._count:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def open(self, html, width=1280, height=800, scheme="light"):
        file = self._folder / f"report-{self._count}.html"
        file.write_text(html, encoding="utf-8")
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 600}
        self.call("Emulation.setDeviceMetricsOverride", **metrics)
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.events.clear()
        self.call("Page.navigate", url=file.as_uri())
        while not self.seen("Page.loadEventFired"):
            self._receive()
        return file.as_uri()

    def evaluate(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def _receive(self):
        message = bytearray()
        while (byte := self._process.stdout.read(1)) != b"\0":
            assert byte, "Chromium has stopped"
            message += byte
        self.events.append(json.loads(message))
        return self.events[-1]


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not (chromium and shutil.which("sh")):
        pytest.skip("Chromium and a POSIX shell are not both on PATH")
    folder = tmp_path_factory.mktemp("browser")
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update", "--hide-scrollbars"),
        *("--remote-debugging-pipe", f"--user-data-dir={folder / 'profile'}"),
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
    ]
    # Chromium reads the protocol from descriptor 3 and writes it to 4.
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", chromium, *flags]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield Browser(process, folder)
        process.terminate()
