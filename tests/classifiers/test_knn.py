"""What the estimator does not show: graded scores, their ONNX graph, and what a file holds."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score

from pixelfit.classifiers.knn import FAMILY, KNNSettings, StoredNeighbors
from pixelfit.classifiers.knn.votes import vote_of
from pixelfit.classifiers.task import Split, Task
from pixelfit.runtime.graph import Graph, port
from pixelfit.runtime.onnx import open_session
from pixelfit.targets import LabelSets, OneClass

random = np.random.default_rng(0)
ROWS = random.integers(0, 4, (200, 4)).astype(np.float32)  # with ties and copies
QUERIES = np.vstack([ROWS[:10], random.integers(0, 6, (30, 4))]).astype(np.float32)
CLASSES = OneClass((ROWS[:, 0] + random.integers(0, 2, 200)).astype(int), 5)
LABELS = LabelSets(np.where(random.random((200, 4)) < 0.2, np.nan, ROWS > [0, 1, 2, 3]).astype(np.float32), 4)
both_kinds = pytest.mark.parametrize("targets", [CLASSES, LABELS], ids=["classes", "labels"])


def fit(targets, settings, rows=200):
    return FAMILY.fit(Task(ROWS[:rows], targets.take(slice(rows))), settings)


def lead(distances, agree, disagree):
    own, other = (min(distances[mask], default=distances[-1]) for mask in (agree, disagree))
    return (other - own) / (own + other) if other > own else 0


@both_kinds
@pytest.mark.parametrize(("k", "rows"), [(1, 200), (4, 200), (30, 200), (2, 9)])
def test_grading_adds_the_winners_lead_in_distance_and_changes_no_answer(targets, k, rows):
    plain, graded = (fit(targets, KNNSettings(k, graded=on), rows).scores(QUERIES) for on in (False, True))
    answers = targets.decide(plain)
    expected = np.log(plain + 1 / (2 * k)) if targets is CLASSES else plain.copy()
    assert_array_equal(targets.decide(graded), answers)
    for i, everyone in enumerate(cdist(QUERIES, ROWS[:rows])):
        nearest = np.argsort(everyone, kind="stable")[: max(k, 20)]
        distances, y = everyone[nearest], targets.y[nearest]
        if targets is CLASSES:
            expected[i, answers[i]] += lead(distances, y == answers[i], y != answers[i])
        else:
            for j, answer in enumerate(answers[i].astype(int)):
                expected[i, j] += (2 * answer - 1) * lead(distances, y[:, j] == answer, y[:, j] == 1 - answer)
    assert_allclose(graded, expected)


def test_the_searched_single_neighbour_tells_right_answers_from_wrong_ones(blobs):
    X, y = blobs((200, 200, 200), width=3, apart=2.0)
    task, splits = Task(X, OneClass(y, 3)), [Split(np.arange(300), np.arange(300, 600))]
    grid = FAMILY.default_grid(task, splits, 0)
    assert all(settings.graded for settings in grid)
    ((_, (scores,)),) = FAMILY.score_grid(task, splits, grid[:1])
    assert grid[0].n_neighbors == 1
    assert roc_auc_score(scores.argmax(axis=1) == y[300:], scores.max(axis=1)) > 0.75


@both_kinds
@pytest.mark.parametrize("weights", ["uniform", "distance", "softmax"])
@pytest.mark.parametrize("graded", [False, True])
def test_the_graph_and_a_restored_copy_give_the_same_scores(targets, weights, graded):
    stored = fit(targets, KNNSettings(3, "manhattan", weights, 0.3, "balanced", graded))
    expected, g = stored.scores(QUERIES), Graph("test/")
    outputs = {stored.graph(g, "x"): port("scores", np.float64, [targets.n_classes])}
    session = open_session(g.finish(port("x", np.float32, [1, 4]), outputs).SerializeToString())
    assert_allclose([session.run(None, {"x": row[None]})[0] for row in QUERIES], expected, atol=1e-12)
    assert_array_equal(
        StoredNeighbors.restore(stored.stored(), 4, targets.n_classes).scores(QUERIES), expected
    )


@pytest.mark.parametrize("shape", [(500,), (500, 300)], ids=["classes", "labels"])
def test_a_vote_takes_little_memory_beyond_its_scores(shape):
    labels = random.integers(0, 2, shape)
    targets = OneClass(labels, 300) if len(shape) == 1 else LabelSets(labels.astype(np.float32), 300)
    vote = vote_of(targets, np.ones(300), KNNSettings(graded=True))
    distances, indices = np.sort(random.random((10_000, 20))), random.integers(0, 500, (10_000, 20))
    tracemalloc.start()
    try:
        size = vote.scores(distances, indices).nbytes
        assert tracemalloc.get_traced_memory()[1] < 1.5 * size
    finally:
        tracemalloc.stop()
