"""What the estimator does not show: a batch's gradient, the projection, the order of rows, and grids."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

from pixelfit import nn
from pixelfit.classifiers.net import FAMILY, NetSettings, examples, training
from pixelfit.classifiers.net.backprop import backprop
from pixelfit.classifiers.net.projection import fit_projection
from pixelfit.classifiers.stack import AffineStack
from pixelfit.classifiers.task import Split, Task
from pixelfit.runtime.jobs import Compute
from pixelfit.targets import OneClass

SMALL = NetSettings((16,), max_iter=3)


@pytest.fixture
def task(blobs):
    return task_of(*blobs((200, 150, 100), apart=2.0))


def task_of(X, y):
    return Task(X, OneClass(y, y.max() + 1))


def halves(task):
    first, second = np.array_split(np.arange(len(task.y)), 2)
    return [Split(first, second), Split(second, first)]


def projection_of(X, y, n_components="auto"):
    return fit_projection(task_of(X, y), np.arange(len(X)), n_components, scaled=True)


@pytest.mark.parametrize("loss", ["softmax", "svm"])
@pytest.mark.parametrize("dropout", [0.0, 0.4])
@pytest.mark.parametrize(("rows", "count"), [(50, 1), (201, 2), (450, 4)])
def test_shards_add_up_to_the_gradient_of_the_weighted_loss(task, loss, dropout, rows, count):
    random = np.random.default_rng(0)
    settings = NetSettings((5, 3), loss, dropout=dropout, n_components=4, class_weight="balanced")
    data = examples.prepare(replace(task, sample_weight=random.random(450)), np.arange(450), settings)
    params = [random.normal(size=shape) for shape in [(4, 5), 5, (5, 3), 3, (3, 3), 3]]
    batch = random.permutation(450)[:rows]

    def shards(threaded):
        return backprop(data, batch, params, settings, np.random.default_rng(1), threaded)

    assert len(shards(True)) == count
    for index, param in enumerate(params):
        numerical = nn.eval_numerical_gradient(lambda _: shards(False)[0].loss / rows, param, h=1e-7)
        for part in (slice(2), slice(2, None)):
            assert_allclose(sum(s.gradient(index, part) for s in shards(True)), numerical[part], atol=1e-5)


def test_dropout_drops_its_share_and_keeps_the_expected_output(task):
    settings = NetSettings((3,), dropout=0.3, n_components=None)
    data = examples.prepare(task, np.arange(450), settings)
    # Every hidden unit is 1 and every score 0, so the last layer's gradient is linear in the masks.
    params = [np.zeros((12, 3)), np.ones(3), np.zeros((3, 3)), np.zeros(3)]
    batch = np.tile(np.flatnonzero(task.y == 0), 200)
    (shard,) = backprop(data, batch, params, settings, np.random.default_rng(0), threaded=False)
    assert_allclose(shard.gradient(2, slice(None)), np.tile([-2 / 3, 1 / 3, 1 / 3], (3, 1)), rtol=0.015)

    params[2] = np.eye(3)
    (shard,) = backprop(data, batch, params, settings, np.random.default_rng(0), threaded=False)
    assert np.mean(shard.dout == 0) == pytest.approx(0.3, abs=0.005)


def test_shards_and_tiles_take_the_steps_of_the_whole(task, monkeypatch):
    settings = NetSettings((40, 30), dropout=0.2, batch_size=225, max_iter=3)
    whole = FAMILY.fit(task, settings)
    monkeypatch.setattr(training, "THREADED", 0)
    monkeypatch.setattr(training, "TILE_VALUES", 64)
    assert_allclose(FAMILY.fit(task, settings).scores(task.X), whole.scores(task.X), atol=1e-4)


def test_a_large_net_stops_once_it_fits_unless_its_epochs_were_given(blobs, monkeypatch):
    easy, settings = task_of(*blobs(apart=20.0)), NetSettings((64,), alpha=0)
    epochs = len(FAMILY.fit(easy, settings).loss_curve)
    monkeypatch.setattr(training, "LARGE", 100)
    stopped = FAMILY.fit(easy, settings)
    assert len(stopped.loss_curve) < epochs / 2
    assert_array_equal(stopped.scores(easy.X).argmax(axis=1), easy.y)
    assert len(FAMILY.fit(easy, replace(settings, max_iter=epochs)).loss_curve) == epochs


def test_rows_too_many_to_hold_give_the_same_net(task, monkeypatch):
    held = FAMILY.fit(task, SMALL)
    monkeypatch.setattr(examples, "HELD_VALUES", 0)
    assert_allclose(FAMILY.fit(task, SMALL).scores(task.X), held.scores(task.X), atol=1e-4)


def test_a_long_file_sorted_by_class_is_read_once_an_epoch_in_mixed_batches(monkeypatch):
    monkeypatch.setattr(examples, "WINDOW", 4096)
    y = np.arange(20_011) * 4 // 20_011
    data = examples.prepare(task_of(y[:, None], y), np.arange(len(y)), SMALL)
    order = data.shuffled(np.random.default_rng(0))
    assert_array_equal(np.sort(order), np.arange(len(y)))
    assert all(len(set(y[batch])) == 4 for batch in np.array_split(order, 100))


def test_components_are_the_principal_ones_of_the_scaled_columns():
    random = np.random.default_rng(0)
    X = random.normal(size=(500, 4)) * [8, 4, 2, 1] @ random.normal(size=(4, 30))
    ours = projection_of(X, np.arange(500) % 2, n_components=3)(X)
    correlations = np.corrcoef(ours.T, PCA(3).fit_transform(scale(X)).T)[:3, 3:]
    assert_allclose(np.abs(correlations), np.eye(3), atol=1e-3)
    assert ours.var(axis=0).mean() == pytest.approx(1, rel=1e-3)


def test_wide_rows_are_projected_only_where_little_is_lost():
    random, y = np.random.default_rng(0), np.arange(700) % 2
    noise = random.normal(size=(700, 600))
    assert projection_of(noise, y).axes is None
    assert projection_of(noise[:, :20] @ random.normal(size=(20, 600)), y).width == 20


def test_a_faint_direction_that_separates_the_classes_is_scaled_up():
    random, y = np.random.default_rng(0), np.arange(800) % 2
    X = random.normal(size=(800, 1)) + 1e-3 * random.normal(size=(800, 8))
    X[:, 0] += 0.01 * y
    fitted = FAMILY.fit(task_of(X[:600], y[:600]), NetSettings((16,)))
    assert np.mean(fitted.scores(X[600:]).argmax(axis=1) == y[600:]) > 0.98


@pytest.mark.parametrize("n_components", ["auto", 5, None])
def test_a_folded_projection_scores_as_the_two_in_turn(task, n_components):
    X, random = 30 * task.X + 100, np.random.default_rng(0)
    projection = projection_of(X, task.y, n_components)
    w, b = random.normal(size=(projection.width, 3)), random.normal(size=3)
    assert_allclose(AffineStack((w,), (b,)).after(projection).scores(X), projection(X) @ w + b, atol=1e-4)


def test_a_grid_scores_as_separate_fits_that_never_see_their_test_rows(task):
    changes = [{}, {"n_components": 3}, {"dropout": 0.3, "loss": "svm"}, {"class_weight": "balanced"}]
    grid, splits = [replace(SMALL, **change) for change in changes], halves(task)
    results = dict(FAMILY.score_grid(task, splits, grid))
    for index, settings in enumerate(grid):
        for (train, test), scores in zip(splits, results[index], strict=True):
            alone = FAMILY.fit(task_of(task.X[train], task.y[train]), settings)
            assert_allclose(scores, alone.scores(task.X[test]), atol=1e-4)


def test_an_executor_changes_no_score(task):
    local = dict(FAMILY.score_grid(task, halves(task), [SMALL]))
    with ThreadPoolExecutor(2) as executor:
        sent = replace(task, compute=Compute(executor=executor))
        assert_array_equal(dict(FAMILY.score_grid(sent, halves(task), [SMALL]))[0], local[0])


def test_a_candidate_that_diverges_has_no_score_and_spoils_no_other(task):
    grid = [replace(SMALL, solver="sgd", learning_rate=1e6), SMALL]
    with pytest.warns(RuntimeWarning, match="Candidate 0 has no score"):
        results = dict(FAMILY.score_grid(task, halves(task), grid))
    assert np.isnan(results[0]).all()
    assert np.isfinite(results[1]).all()


def test_the_default_grid_is_seeded_and_shrinks_as_the_data_grows(task):
    large = task_of(np.broadcast_to(np.uint8(0), (10**6, 3072)), np.arange(10**6) % 10)
    many, few = (FAMILY.default_grid(each, halves(each), 7) for each in (task, large))
    assert len(many) > len(few) >= 1
    assert {settings.random_state for settings in many + few} == {7}
