import numpy as np
import pytest
from scipy.spatial.distance import cdist

from pixelfit.classifiers.classifier import Stored
from pixelfit.model.familiarity import Familiarity
from pixelfit.runtime.graph import Graph, port
from pixelfit.runtime.onnx import open_session
from pixelfit.selection.familiarity import fit_familiarity
from pixelfit.selection.folds import make_folds
from pixelfit.selection.groups import Grouping
from pixelfit.targets import LabelSets, OneClass


def fitted(X, y=None, folds=slice(None), copies=None, first_columns=None):
    rows = np.arange(len(X))
    y = rows % 2 if y is None else y
    targets = OneClass(y, y.max() + 1) if y.ndim == 1 else LabelSets(y, y.shape[1])
    grouping = Grouping(rows, rows if copies is None else copies, ())
    splits = make_folds(targets.strata(), rows, 5, 0)[folds]
    return fit_familiarity(X, targets, grouping, splits, 0, first_columns)


def embeddings(sizes, seed, width=128):
    """Classes that differ a little in every column, under a few large causes of variation that all share."""
    fixed, random = np.random.default_rng(99), np.random.default_rng(seed)
    means, causes = 0.6 * fixed.normal(size=(8, width)), fixed.normal(size=(6, width))
    y = np.repeat(np.arange(len(sizes)), sizes)
    return means[y] + random.normal(size=(len(y), 6)) @ causes + random.normal(size=(len(y), width)), y


@pytest.mark.parametrize(("count", "folds"), [(500, slice(None)), (12_000, slice(1))])
def test_about_two_in_a_hundred_ordinary_rows_are_flagged_and_the_centres_stay_few(count, folds):
    X = 1e6 + np.random.default_rng(0).normal(size=(count + 5000, 20))
    familiarity = fitted(X[:count], folds=folds)
    assert familiarity.unfamiliar(X[count:]).mean() == pytest.approx(0.02, abs=0.012)
    assert familiarity.unfamiliar(X[count:] + 3).all()
    assert len(familiarity.centres) <= 256
    expected = cdist((X[:9] - familiarity.origin) / familiarity.scale, familiarity.centres)
    np.testing.assert_allclose(familiarity.measure(X[:9])[0], expected)


def test_a_missing_class_is_flagged_though_it_lies_among_the_others():
    familiarity = fitted(*embeddings([150] * 5, 0))
    X, y = embeddings([400] * 6, 1)
    flags = familiarity.unfamiliar(X)
    assert flags[y < 5].mean() == pytest.approx(0.02, abs=0.012)
    assert flags[y == 5].mean() > 0.8
    assert (familiarity.measure(X[y == 5])[0] > familiarity.radii).all(axis=1).mean() < 0.2


@pytest.mark.parametrize("rare", [5, 20])
@pytest.mark.parametrize("width", [16, 128])
def test_a_rare_and_varied_class_is_not_flagged_for_being_so(rare, width):
    def draw(sizes, seed):
        X, y = embeddings(sizes, seed, width)
        return X * np.where(y == 2, 1.4, 1)[:, None], y

    new = draw([0, 0, 500], 99)[0]
    assert np.mean([fitted(*draw([400, 400, rare], seed)).unfamiliar(new) for seed in range(5)]) < 0.2


def test_the_units_of_a_column_change_nothing():
    X = np.random.default_rng(0).normal(size=(1500, 5))
    X[1400:, 0] += 8
    units = np.array([1e-6, 1, 1e3, 1e9, 1])
    flags = fitted(X[:1000] * units).unfamiliar(X[1000:] * units)
    assert flags.tolist() == fitted(X[:1000]).unfamiliar(X[1000:]).tolist()
    assert flags[400:].all()


def test_rows_of_a_few_values_are_familiar_and_a_new_value_is_not():
    X = np.c_[np.arange(200) % 2, np.zeros(200)]
    assert fitted(X).unfamiliar(np.array([[0, 0], [1, 0], [1, 5]])).tolist() == [False, False, True]


@pytest.mark.parametrize("y", [[0, 1], [0, 0, 1, 1], [0, 0, 0, 0, 1], [0, 0, 0, 1, 1, 1], [0, 1, 2, 3, 4, 5]])
def test_the_smallest_sets_get_limits_that_can_be_stored(y):
    X = np.random.default_rng(0).normal(size=(len(y), 40)) + 3 * np.eye(40)[y]
    assert Familiarity.restore(fitted(X, np.array(y)).stored(), 40).unfamiliar(X + 1000).all()


def test_several_labels_an_item():
    X, y = embeddings([200] * 4, 0)
    labels = np.c_[y == 0, y < 2, y == 2, np.zeros(len(y))].astype(np.float32)
    assert fitted(X, labels).unfamiliar(embeddings([300] * 4, 1)[0]).mean() < 0.04


def test_nothing_stored_is_a_training_row_even_of_a_class_of_one_item_and_its_copies():
    X, y = embeddings([20, 20, 3], 0)
    X[0] += 20
    X[41:] = X[40]
    familiarity = fitted(X, y, copies=np.minimum(np.arange(43), 40))
    assert familiarity.measure(X)[0].min() > 1
    assert familiarity.directions.shape[1] == 2


@pytest.mark.parametrize(("width", "first_columns"), [(8, None), (128, 32)])
def test_the_stored_form_and_the_graph_give_the_same_flags(width, first_columns):
    familiarity = fitted(*embeddings([60] * 3, 0, width), first_columns=first_columns)
    X = embeddings([15] * 4, 1, width)[0] * np.linspace(3, 0.5, 60)[:, None]
    flags = familiarity.unfamiliar(X).tolist()
    assert 5 < sum(flags) < 55
    assert Familiarity.restore(familiarity.stored(), width).unfamiliar(X).tolist() == flags
    g = Graph("test/")
    graph = g.finish(
        port("row", np.float64, [1, width]), {familiarity.graph(g, "row"): port("flag", bool, [])}
    )
    session = open_session(graph.SerializeToString())
    assert [bool(session.run(None, {"row": row[None]})[0]) for row in X] == flags


def test_version_1_is_a_radius_around_centres():
    random = np.random.default_rng(0)
    origin, centres, X = random.normal(size=4), random.normal(size=(3, 4)), random.normal(size=(99, 4))
    stored = Stored({"radius": 2.0}, {"familiarity.origin": origin, "familiarity.centres": centres})
    expected = cdist(X - origin, centres).min(axis=1) > 2
    assert Familiarity.restore(stored, 4).unfamiliar(X).tolist() == expected.tolist()
    with pytest.raises(ValueError, match="origin"):
        Familiarity.restore(stored, 5)


@pytest.mark.parametrize(("offset", "needed"), [(0, False), (1e9, True)])
def test_float64_is_needed_for_a_column_that_varies_little_beside_its_size(offset, needed):
    assert (
        fitted(np.random.default_rng(0).normal(size=(99, 3)) + np.array([0, offset, 0])).needs_float64
        == needed
    )
