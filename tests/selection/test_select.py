"""The search as a whole: views, averages, the race, the choice, and a family from outside."""

import threading
from concurrent.futures import CancelledError
from dataclasses import dataclass

import numpy as np
import pytest
from sklearn.datasets import load_wine

import pixelfit
from pixelfit.classifiers.classifier import Classifier
from pixelfit.classifiers.families import FAMILIES, FamilyEntry
from pixelfit.classifiers.task import Family
from pixelfit.data.feature_table import Block
from pixelfit.runtime.onnx import open_session
from pixelfit.runtime.progress import show_progress
from pixelfit.runtime.stored import Stored
from pixelfit.selection import fitter, search
from pixelfit.selection.select import select
from pixelfit.selection.settings import Settings
from pixelfit.selection.views import View
from pixelfit.targets import OneClass
from pixelfit.workflow.embed import embed_items


def train(data, **options):
    return pixelfit.train(data, progress=False, **options)


@dataclass(frozen=True)
class MeanSettings:
    scale: float = 1.0  # NaN stands for a candidate that diverges
    class_weight: str | None = None


@dataclass(frozen=True)
class NearestMean(Classifier):
    """A whole toy family is this class, the three functions below, and a line in the table."""

    means: np.ndarray

    def scores(self, X, compute=None):
        return -((X[:, None] - self.means) ** 2).sum(axis=2)

    def stored(self):
        return Stored({}, {"means": self.means})

    @classmethod
    def restore(cls, stored, width, n_classes):
        return cls(stored.array("means", (n_classes, width)))

    def graph(self, g, x):
        return g("Neg", g("ReduceSumSquare", g("Sub", g.cast(x, np.float64), self.means), [1], keepdims=0))


def fit_means(task, settings, rows=slice(None)):
    Y = task.targets.take(rows).matrix().astype(np.float64)
    return NearestMean(settings.scale * Y.T @ task.X[rows] / Y.sum(axis=0)[:, None])


def score_means(task, splits, grid):
    for index, settings in enumerate(grid):
        yield index, [fit_means(task, settings, rows).scores(task.X[held_out]) for rows, held_out in splits]


MEANS = Family(lambda task, splits, seed: [MeanSettings(np.nan), MeanSettings()], score_means, fit_means)


@pytest.fixture
def toy_family(monkeypatch):
    monkeypatch.setitem(
        FAMILIES, "means", FamilyEntry("Nearest mean", f"{__name__}:MEANS", f"{__name__}:NearestMean")
    )


@pytest.mark.usefixtures("toy_family")
def test_a_new_family_trains_saves_loads_and_exports(tmp_path):
    X, y = load_wine(return_X_y=True)
    result = train((X, y), models="means")
    assert (result.best.model, result.best.view) == ("means", "standardised")
    assert [candidate.params for candidate in result.candidates] == [{"scale": 1.0}] * 2  # none that diverged
    result.save(tmp_path)
    assert "Nearest mean" in (tmp_path / "report.html").read_text(encoding="utf-8")
    model = pixelfit.load(tmp_path)
    assert np.mean(model.predict(X) == y) > 0.95
    pixelfit.export_model(model, tmp_path / "model.onnx")
    session = open_session(tmp_path / "model.onnx")
    exported = [session.run(["probabilities"], {"image": row})[0] for row in X.astype(np.float32)]
    np.testing.assert_allclose(exported, model.predict_proba(X), atol=1e-4)


@pytest.mark.parametrize("family", ["softmax", "svm", "knn"])
def test_columns_in_different_units_are_standardised_where_that_helps(family):
    result = train(load_wine(return_X_y=True), models=family)
    assert result.best.view == "standardised"
    assert result.accuracy.estimate > 0.95


@pytest.mark.parametrize("missing", ["-9999", "", "999999", "NA"])
def test_blank_cells_and_codes_are_missing_values(tmp_path, missing):
    X, y = load_wine(return_X_y=True)
    cells = np.where(np.random.default_rng(0).random(X.shape) < 0.05, missing, X.astype(str))
    lines = [",".join([*row, "xyz"[label]]) for row, label in zip(cells, y, strict=True)]
    (tmp_path / "wine.csv").write_text("\n".join([",".join([*"abcdefghijklm", "label"]), *lines]))
    result = train(tmp_path / "wine.csv", models="svm")
    assert result.accuracy.estimate > 0.93
    result.save(tmp_path)
    assert np.mean(pixelfit.load(tmp_path).predict(tmp_path / "wine.csv") == np.array([*"xyz"])[y]) > 0.95


def test_that_a_value_is_missing_can_be_learnt_from(blobs):
    X, y = blobs((60, 60), width=4, apart=0)
    X[y == 1, 2] = -999
    assert train((X, y), models="softmax").accuracy.estimate > 0.97


def test_a_large_value_that_belongs_is_not_taken_for_a_code():
    random = np.random.default_rng(0)
    X = np.c_[
        np.round(np.exp(random.normal(8, 1.5, 300))), random.integers(2, size=300) * 1000, np.arange(300) % 3
    ]
    assert train((X, np.arange(300) % 2), models="softmax").model.filler is None


def test_held_out_rows_have_no_say_in_a_view(blobs):
    X, y = blobs(width=40)
    X[::7, 3] = np.nan
    changed, rows = X.copy(), np.arange(80)
    changed[80:] = changed[80:] * 50 - 7
    view = View("vectors", fills=True, standardised=True, components=10)
    before = view.fit(Block(X, gaps=True), OneClass(y, 3), rows).X
    after = view.fit(Block(changed, gaps=True), OneClass(np.r_[y[:80], 0 * y[80:]], 3), rows).X
    np.testing.assert_array_equal(before[rows], after[rows])


def test_an_average_is_chosen_where_families_err_apart_and_is_saved_whole(tmp_path):
    def draw(seed):
        """Only kNN sees the chequer in the two wide columns, and only softmax the slope in the other ten."""
        X = np.random.default_rng(seed).normal(size=(1500, 12)) * np.r_[3, 3, np.ones(10)]
        return X, (X[:, 2:].sum(axis=1) + 2.5 * np.sign(X[:, 0] * X[:, 1]) > 0).astype(int)

    result = train(draw(0), models="softmax,knn")
    (average,) = (candidate for candidate in result.candidates if candidate.model == "average")
    assert sorted(average.params["members"]) == ["knn", "softmax"]
    assert result.best is average
    result.save(tmp_path)
    X, y = draw(1)
    np.testing.assert_array_equal(pixelfit.load(tmp_path).predict_proba(X), result.model.predict_proba(X))
    assert np.mean(result.model.predict(X) == y) == pytest.approx(result.accuracy.estimate, abs=0.03)


def test_a_race_drops_the_hopeless_and_chooses_as_well(blobs, monkeypatch):
    X, y = blobs([150] * 4, apart=3)
    data = (
        X
        + 3 * np.random.default_rng(1).normal(size=(600, 8)) @ np.random.default_rng(2).normal(size=(8, 12)),
        y,
    )
    whole = train(data, models="softmax,knn")
    monkeypatch.setattr(fitter, "RACE_SCORES", 0)
    monkeypatch.setattr(search, "SMALL_TASK", 0)
    raced = train(data, models="softmax,knn")
    assert [dropped["model"] for dropped in raced.to_dict()["dropped"]] == ["knn"]
    assert raced.best.accuracy == pytest.approx(whole.best.accuracy, abs=0.01)


def test_the_learning_curve_rises_where_labels_are_short(blobs):
    curve = train(blobs([60] * 4, width=100, apart=3), models="softmax").to_dict()["learning_curve"]
    assert curve["sizes"] == [24, 48, 96, 192]
    assert curve["figures"][-1] > curve["figures"][0] + 0.15


def test_select_reports_progress_prints_nothing_and_can_be_cancelled(blobs, capsys):
    items, table = embed_items(pixelfit.read_dataset(blobs()).train, Settings())
    steps, cancel = [], threading.Event()
    with show_progress(True):
        select(table, items, Settings(), steps.append)
    assert capsys.readouterr() == ("", "")
    assert [step.done for step in steps] == sorted(step.done for step in steps)
    assert (steps[0].done, steps[-1].done) == (0, 1)
    with pytest.raises(CancelledError):
        select(table, items, Settings(), lambda step: step.done and cancel.set(), cancel)


def test_the_net_skips_the_raw_view_of_a_table_that_is_also_standardised():
    tried = {
        (c.model, c.view) for c in train(load_wine(return_X_y=True), models="svm,net", folds=2).candidates
    }
    assert tried - {("average", "")} == {("svm", ""), ("svm", "standardised"), ("net", "standardised")}


@pytest.mark.parametrize(("models", "shapes"), [(None, 1), ("net", 4)])
def test_a_long_search_tries_one_shape_of_net_unless_the_net_is_asked_for(models, shapes, blobs, monkeypatch):
    monkeypatch.setattr(fitter, "RACE_SCORES", 1)
    assert sum(c.model == "net" for c in train(blobs(apart=8), models=models, folds=2).candidates) == shapes
