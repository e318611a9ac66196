"""Reports with chosen answers, a parser for the page, and a headless browser."""

import json
import os
import shutil
import subprocess
from dataclasses import fields as fields_of
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path
from xml.etree.ElementTree import TreeBuilder

import numpy as np
import pytest

from pixelfit.classifiers.knn import KNNSettings, StoredNeighbors
from pixelfit.classifiers.stack import AffineStack
from pixelfit.data.feature_table import Block, FeatureTable
from pixelfit.data.items import ColumnRole, Images, Items, Skipped
from pixelfit.features import FeatureOptions, choose_extractors, extract
from pixelfit.model import Model
from pixelfit.model.member import Member
from pixelfit.report import contents
from pixelfit.report.contents import Reading, Report, Scored
from pixelfit.report.page import render
from pixelfit.selection.candidates import Candidate
from pixelfit.selection.estimate import estimate
from pixelfit.selection.groups import Grouping
from pixelfit.selection.learning_curve import LearningCurve
from pixelfit.selection.overlap import Overlap
from pixelfit.selection.select import Choice
from pixelfit.targets.assessment import ClassAssessment, LabelSetAssessment
from pixelfit.targets.label_sets import LabelSets
from pixelfit.targets.one_class import OneClass


class Build:
    """Reports whose every answer the test has chosen."""

    @staticmethod
    def noise(count, side=8, seed=0):
        return np.random.default_rng(seed).integers(256, size=(count, side, side, 3), dtype=np.uint8)

    def scored(self, y, predicted, *, classes=None, confidence=None, probabilities=None, **data):
        """One class an item. What `confidence` leaves over is shared by the other classes."""
        y, predicted, count = np.asarray(y), np.asarray(predicted), len(y)
        classes = classes or [f"class {i}" for i in range(max(y.max(), predicted.max()) + 1)]
        confidence = np.linspace(0.85, 0.5, count) if confidence is None else np.asarray(confidence)
        if probabilities is None:
            probabilities = np.empty((count, len(classes)), np.float32, order="F")
            probabilities[:] = (1 - confidence[:, None]) / (len(classes) - 1)
            probabilities[np.arange(count), predicted] = confidence
        answers = ClassAssessment(
            classes, (), y, predicted, probabilities, confidence, 1.0 * (y != predicted)
        )
        return self._scored(OneClass(y, len(classes)), answers, **data)

    def label_sets(self, Y, probabilities, *, classes=None, **data):
        """Several labels an item. Each is given where its probability is over a half."""
        classes, given = classes or [f"label {i}" for i in range(Y.shape[1])], probabilities > 0.5
        confidence = np.maximum(probabilities, 1 - probabilities).prod(axis=1)
        doubt = np.nan_to_num(np.abs(Y - probabilities)).max(axis=1)
        answers = LabelSetAssessment(classes, (), Y, given, probabilities, confidence, doubt)
        return self._scored(LabelSets(Y, len(classes)), answers, **data)

    def _scored(self, targets, answers, *, inputs=None, items=None, copies=None, features="pixels"):
        rows = np.arange(len(targets))
        inputs = self.noise(len(rows)) if inputs is None else inputs
        source = FeatureTable.of(Block(inputs)) if np.ndim(inputs) == 2 else Images(inputs)
        items = Items(items or [str(row) for row in rows], source)
        items, table = extract(items, choose_extractors(items, FeatureOptions(features)), cache=False)
        copies = rows if copies is None else np.asarray(copies)
        groups = np.unique(copies, return_inverse=True)[1]
        grouping = Grouping(groups, copies, ("copies",) if groups.max() < rows[-1] else ())
        expected = estimate(targets, groups, targets.marks(answers.predicted))
        answers = replace(answers, items=items.names)
        return Scored(items, table, answers.classes, targets, grouping, rows, answers, expected)

    @staticmethod
    def tested(scored, copies=(), related=(), without_shared=None, warning=None):
        """A test part. `copies` pairs its rows with training rows, and its `related` rows look like some."""
        copies, rows = dict(copies), np.arange(len(scored.items))
        reasons = {"are copies": np.isin(rows, list(copies)), "look alike": np.isin(rows, related)}
        shared = np.any(list(reasons.values()), axis=0)
        overlap = Overlap(copies, {words: flags for words, flags in reasons.items() if flags.any()}, shared)
        return contents.Tested(scored, overlap, without_shared, warning)

    @staticmethod
    def candidate(model, folds, features="pixels", **params):
        mean = float(np.mean(folds))
        figures = dict.fromkeys(("accuracy", "balanced_accuracy", "f1"), mean)
        return Candidate(features, "", model, params, list(folds), figures, mean, ())

    def report(self, scored, *, classifier="linear", candidates=None, trained=True, curve=None, **fields):
        block, targets, count = scored.table.block, scored.targets, len(scored.classes)
        width, family = block.rows.shape[1], "knn" if classifier == "knn" else "svm"
        if classifier == "linear":
            weights = np.random.default_rng(0).standard_normal((width, count), np.float32)
            classifier = AffineStack((weights,), (np.zeros(count),), (2.0, 1.0, 0.5))
        elif classifier == "knn":
            classifier = StoredNeighbors(block.rows, targets, np.ones(count), KNNSettings())
        (extractor,) = choose_extractors(Items(scored.items.names, scored.table), FeatureOptions())
        members = (Member(family, classifier, width),)
        model = Model(np.array(scored.classes), extractor.describe(), members, None, None, None)
        candidates = candidates or [
            self.candidate("svm", [0.5, 0.6 + alpha], block.name, alpha=alpha) for alpha in (0.01, 0.1)
        ]
        choice = Choice(
            **dict.fromkeys(field.name for field in fields_of(Choice))
            | {"targets": targets, "metric": "accuracy", "candidates": candidates, "dropped": []}
            | {"best": max(candidates, key=lambda c: c.merit), "estimate": scored.estimate, "curve": curve}
        )
        sizes = dict(zip(scored.classes, map(int, targets.class_sizes()), strict=True))
        reading = Reading({"train": sizes}, {"train": len(targets)}, (), ())
        if isinstance(fields.get("test"), Scored):
            fields["test"] = self.tested(fields["test"])
        return replace(Report(model, scored, reading, (), (), choice if trained else None), **fields)

    def crowded(self, names, count=120, several=False):
        """A run with something in every section, and `names` wherever a user's text can go."""
        y = np.arange(count) % len(names)
        predicted = np.where(np.arange(count) % 7 < 2, (y + 1) % len(names), y)
        items = [f"photos/{names[label]}/{names[label]}{row}.png" for row, label in enumerate(y)]
        data = {"classes": names, "items": items, "copies": np.r_[0, 0, np.arange(2, count)]}
        scored = self.scored(y, predicted, **data)
        if several:
            scored = self.label_sets(scored.targets.matrix(), scored.answers.probabilities, **data)
        scored = replace(scored, grouping=replace(scored.grouping, lookalikes=[np.arange(3, 9)]))
        report = self.report(
            scored,
            candidates=[self.candidate("svm", [0.5, 0.7], names[0], alpha=a) for a in (0.01, 0.1, 1.0)],
            curve=LearningCurve("svm", [25, 50, 100], [0.5, 0.6, 0.7], 120),
            test=self.tested(scored, {0: 1, 2: 2}, [5], 0.5),
            skipped=tuple(Skipped(name, name) for name in names),
            notes=tuple(f"{name} is rare." for name in names[:3]),
            options={"seed": 0, "recall": {names[-1]: 0.9}, "ignore_columns": names[:3]},
        )
        roles = (ColumnRole(names[0], "features", tuple(names)),)
        return replace(report, reading=replace(report.reading, roles=roles, notes=report.notes))


@pytest.fixture(scope="session")
def build():
    return Build()


class Page(HTMLParser):
    """A rendered report as an element tree."""

    def __init__(self, report, folder="out"):
        super().__init__()
        self.html, self._tree, self._open = render(report, Path(folder)), TreeBuilder(), []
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
