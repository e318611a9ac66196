"""The attention family, on images in which one patch tells the class and all the others are noise."""

import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from pixelfit import InputError, nn, use_threads
from pixelfit.classifiers.attention import training
from pixelfit.classifiers.attention.coordinates import Coordinates, fit_coordinates
from pixelfit.classifiers.attention.settings import AttentionSettings, plan
from pixelfit.classifiers.families import FAMILIES
from pixelfit.classifiers.task import Split, Task
from pixelfit.runtime.graph import Graph, port
from pixelfit.runtime.jobs import Compute
from pixelfit.runtime.onnx import open_session
from pixelfit.runtime.threads import cancellable
from pixelfit.targets import LabelSets, OneClass

FAMILY, HEAD = FAMILIES["attention"].family, FAMILIES["attention"].classifier
USUAL, SHORT = AttentionSettings(), AttentionSettings(max_iter=2)
PATCHES, WIDTH, CLASSES = 80, 48, 3


def noise(random, count, patches=PATCHES, width=WIDTH):
    return random.normal(20, 12, (count, patches, width)).round().astype(np.int8)


def scenes(count, seed=0, patches=PATCHES):
    """Tokens, classes, and the patch at which each image's object lies."""
    random = np.random.default_rng(seed)
    X, y, places = (
        noise(random, count, patches),
        np.arange(count) % CLASSES,
        random.integers(patches, size=count),
    )
    for tokens, label, place in zip(X, y, places, strict=True):
        tokens[place, 8 * label : 8 * label + 8] = 70
    return X, y, places


@pytest.fixture(scope="module")
def task():
    X, y, _ = scenes(300)
    return Task(X, OneClass(y, CLASSES))


@pytest.fixture(scope="module")
def head(task):
    return FAMILY.fit(task, USUAL)


def halves(task):
    first, second = np.array_split(np.arange(len(task.X)), 2)
    return [Split(first, second), Split(second, first)]


def scores_of(task, splits, settings=SHORT):
    ((_, scores),) = FAMILY.score_grid(task, splits, [settings])
    return scores


def test_it_finds_a_small_object_that_the_mean_of_the_patches_hides(task, head):
    X, y, _ = scenes(300, seed=1)
    assert LogisticRegression().fit(task.X.mean(axis=1) - 20, task.y).score(X.mean(axis=1) - 20, y) < 0.8
    assert np.mean(head.scores(X).argmax(axis=1) == y) > 0.97
    assert head.loss_curve[-1] < head.loss_curve[0] / 2


def test_it_learns_several_labels_of_which_some_are_unknown():
    random = np.random.default_rng(0)
    X, Y = noise(random, 500, patches=30), random.random((500, CLASSES)) < [0.1, 0.5, 0.8]
    for image, label in np.argwhere(Y):
        X[image, label, 8 * label : 8 * label + 8] = 70
    given = np.where(random.random(Y.shape) < 0.2, np.nan, Y).astype(np.float32)
    (scores,) = scores_of(
        Task(X, LabelSets(given, CLASSES)), [Split(np.arange(400), np.arange(400, 500))], USUAL
    )
    assert np.mean((scores > 0) == Y[400:]) > 0.97


@pytest.mark.parametrize("loss", [OneClass.loss, LabelSets.loss])
def test_a_batchs_gradients_equal_finite_differences(loss):
    random = np.random.default_rng(0)
    tokens = random.integers(-2, 3, (5, 6, 4), np.int8)
    coordinates = Coordinates(*(random.normal(size=shape) for shape in [4, 4, (4, 4)]))
    params = [0.3 * random.normal(size=shape) for shape in [(4, 2), (8, 3), 3]]
    mask, criterion = random.choice([0, 2], (5, 8)), partial(loss, matrix=np.eye(3)[[0, 1, 2, 0, 1]])
    run = partial(training.backprop, tokens, mask, criterion, params, coordinates)
    for param, gradient in zip(params, run()[1], strict=True):
        assert_allclose(gradient, nn.eval_numerical_gradient(lambda _: run()[0], param), atol=1e-7)


@pytest.mark.parametrize("patches", [1, 200])
def test_scores_follow_the_formula_for_any_number_of_patches(head, patches):
    X = scenes(70, patches=patches)[0]
    shares = np.einsum("npm,npd,mdc->npc", softmax(X @ head.queries, axis=1), X, head.weights, optimize=True)
    assert_allclose(head.patch_scores(X), shares, atol=1e-4)
    assert_allclose(head.scores(X), shares.sum(axis=1) + head.bias, atol=1e-3)


def test_the_patch_that_speaks_most_for_the_class_is_the_object(head):
    X, y, places = scenes(100, seed=1)
    assert np.mean(head.patch_scores(X)[np.arange(100), :, y].argmax(axis=1) == places) > 0.95


def test_a_restored_head_gives_the_same_scores_and_other_sizes_are_refused(task, head):
    assert_array_equal(HEAD.restore(head.stored(), WIDTH, CLASSES).scores(task.X), head.scores(task.X))
    for sizes in [(WIDTH + 1, CLASSES), (WIDTH, CLASSES + 1)]:
        with pytest.raises(ValueError, match="belongs"):
            HEAD.restore(head.stored(), *sizes)


def test_onnx_runtime_gives_the_same_scores(task, head):
    g = Graph("head/")
    outputs = {head.graph(g, "tokens"): port("scores", np.float64, [CLASSES])}
    session = open_session(g.finish(port("tokens", np.int8, [1, "P", WIDTH]), outputs).SerializeToString())
    found = [session.run(None, {"tokens": tokens[None]})[0] for tokens in task.X[:20]]
    assert_allclose(found, head.scores(task.X[:20]), atol=1e-3)


def test_loading_the_head_loads_no_compiler():
    program = (
        "import sys; from pixelfit.classifiers.families import FAMILIES as F; F['attention'].classifier; "
    )
    program += "assert not {'numba', 'torch', 'sklearn', 'onnx'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_fold_learns_from_its_own_training_images_alone(task):
    train, test = halves(task)[0]
    alone = FAMILY.fit(Task(task.X[train], task.targets.take(train)), SHORT)
    assert_array_equal(scores_of(task, [Split(train, test)])[0], alone.scores(task.X[test]))


def test_threads_and_an_executor_change_no_score(task):
    splits = halves(task)
    with use_threads(1):
        expected = scores_of(task, splits)
    with use_threads(2), ThreadPoolExecutor(2) as executor:
        assert_array_equal(scores_of(task, splits), expected)
        assert_array_equal(scores_of(replace(task, compute=Compute(executor=executor)), splits), expected)


def test_a_torch_device_trains_the_same_head(task):
    pytest.importorskip("torch")
    found = scores_of(replace(task, compute=Compute("torch:cpu")), halves(task))
    assert_allclose(found, scores_of(task, halves(task)), atol=2e-3)


def test_a_class_that_a_fold_lacks_is_never_predicted_and_harms_no_other(task):
    train, test = np.flatnonzero(task.y[:200] != 1), np.arange(200, 300)
    (scores,) = scores_of(task, [Split(train, test)], replace(USUAL, class_weight="balanced"))
    predicted, met = scores.argmax(axis=1), task.y[test] != 1
    assert np.isfinite(scores).all()
    assert 1 not in predicted
    assert np.mean(predicted[met] == task.y[test][met]) > 0.97


@pytest.mark.parametrize(
    ("class_weight", "own_weights", "expected"),
    [(None, (1, 1), 0.1), ("balanced", (1, 1), 0.5), ((1, 3), (1, 1), 0.25), (None, (1, 36), 0.8)],
)
def test_on_blank_images_a_probability_is_the_classs_share_of_the_weight(class_weight, own_weights, expected):
    X, y = np.full((200, 4, 8), 7, np.int8), (np.arange(200) < 20).astype(int)
    task = Task(X, OneClass(y, 2), np.array(own_weights, float)[y])
    head = FAMILY.fit(task, AttentionSettings(max_iter=20, class_weight=class_weight))
    assert softmax(head.scores(X[:1])[0])[1] == pytest.approx(expected, abs=0.03)


def test_images_of_no_weight_have_no_say(task):
    kept = np.arange(len(task.X)) < 100
    expected = FAMILY.fit(Task(task.X[kept], task.targets.take(kept)), SHORT)
    assert_array_equal(FAMILY.fit(replace(task, sample_weight=1.0 * kept), SHORT).weights, expected.weights)
    with pytest.raises(InputError, match="weight of zero"):
        FAMILY.fit(replace(task, sample_weight=0.0 * kept), SHORT)


def test_an_epoch_draws_each_image_as_often_as_its_weight_asks():
    random = np.random.default_rng(0)
    for weights in (np.ones(50), random.exponential(size=50)):
        counts = np.bincount(training.draw_images(weights, random), minlength=50)
        assert np.abs(counts - weights / weights.mean()).max() < 1


def test_a_few_images_get_enough_steps_and_many_do_not_get_steps_in_proportion():
    plans = [plan(USUAL, count) for count in (6, 1000, 20_000)]
    few, some, many = (each.epochs * each.batches for each in plans)
    assert 200 <= few < some < many < 6 * some


def test_a_candidate_that_diverges_scores_nan_and_the_others_go_on(task):
    with pytest.warns(RuntimeWarning, match="Candidate 0 has no score"):
        scores = dict(FAMILY.score_grid(task, halves(task), [replace(SHORT, learning_rate=1e30), SHORT]))
    assert np.isnan(scores[0]).all()
    assert np.isfinite(scores[1]).all()


def test_training_stops_soon_after_it_is_cancelled(task):
    event, shares = threading.Event(), []
    with cancellable(event), pytest.raises(CancelledError):
        training.train(task, np.arange(300), USUAL, lambda share: (shares.append(share), event.set()))
    assert len(shares) == 1


def test_a_mapped_file_is_never_copied_whole(tmp_path):
    X = np.lib.format.open_memmap(tmp_path / "tokens.npy", "w+", np.int8, (2000, 1024, 32))
    X[:] = noise(np.random.default_rng(0), 1, 1024, 32)
    task = Task(X, OneClass(np.arange(2000) % 2, 2))
    scores_of(task, [Split(np.arange(4), np.arange(4))])  # the compiler's memory is not counted
    tracemalloc.start()
    try:
        with use_threads(2):
            scores_of(task, halves(task))
        assert tracemalloc.get_traced_memory()[1] < X.nbytes / 4
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("count", "patches", "width"), [(2, 1, 1), (3, 5, 48)])
def test_one_image_a_class_is_learnt(count, patches, width):
    X, y = noise(np.random.default_rng(0), count, patches, width), np.arange(count)
    assert_array_equal(FAMILY.fit(Task(X, OneClass(y, count)), USUAL).scores(X).argmax(axis=1), y)


def test_a_direction_that_varies_within_classes_is_shrunk_and_one_between_them_is_not():
    random = np.random.default_rng(0)
    X, y = noise(random, 200, width=4), np.arange(200) % 2
    X[..., 0] += random.choice(np.int8([-30, 30]), (200, 1))  # the light: it differs from photo to photo
    X[..., 1] += np.int8([-30, 30])[y, None]  # as large a difference, but between the classes
    coordinates = fit_coordinates(Task(X, OneClass(y, 2)), np.arange(200), random)
    light, kind = np.linalg.norm(coordinates.whitening[:2], axis=1)
    assert coordinates.gain[0] == pytest.approx(coordinates.gain[1], rel=0.05)
    assert light < kind / 3
