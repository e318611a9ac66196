import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import pixelfit
from pixelfit import InputError
from pixelfit.selection.folds import places_in_class
from pixelfit.workflow import protocols


@pytest.fixture(scope="module")
def data(blobs):
    return blobs([60] * 8, width=24, apart=2), blobs([150] * 8, width=24, apart=2, seed=1)


def probe(train, test, **options):
    return pixelfit.probe(train, test=test, progress=False, **options).results


def logistic(C, X, y):
    return LogisticRegression(C=C, tol=1e-8, max_iter=2000).fit(X.astype(float), y)


def test_dino_knn_is_exactly_the_published_vote(data):
    (X, y), (Q, truth) = data
    similarity = np.inner(
        *(A / np.linalg.norm(A, axis=1, keepdims=True) for A in (np.float64(Q), np.float64(X)))
    )
    for k, row in zip([10, 20, 100, 200], probe(*data), strict=True):
        votes = np.zeros((len(Q), 8))
        for query, nearest in enumerate(np.argsort(-similarity, axis=1)[:, :k]):
            np.add.at(votes[query], y[nearest], np.exp(similarity[query, nearest] / 0.07))
        hits = np.argsort(-votes, axis=1, kind="stable") == truth[:, None]
        assert (row.params, row.top1, row.top5) == (
            {"k": k},
            hits[:, 0].mean(),
            hits[:, :5].any(axis=1).mean(),
        )
        assert row.balanced == pytest.approx(row.top1)


@pytest.mark.parametrize("classes", [2, 8])
def test_clip_logreg_is_scikit_learns_fit(data, classes):
    train, test = ((X[y < classes], y[y < classes]) for X, y in data)
    (row,) = probe(train, test, protocol="clip-logreg")
    assert row.top1 == pytest.approx(logistic(0.316, *train).score(*test), abs=0.003)


def test_dinov2_logreg_is_scikit_learns_search(data):
    (X, y), test = data
    tenth = places_in_class(y, 0) < 6
    values = 10 ** np.linspace(-6, 5, 45)
    best = values[np.argmax([logistic(C, X[~tenth], y[~tenth]).score(X[tenth], y[tenth]) for C in values])]
    (row,) = probe(*data, protocol="dinov2-logreg")
    assert row.top1 == pytest.approx(logistic(best, X, y).score(*test), abs=0.003)


def test_a_few_shot_run_sees_exactly_its_shots(data, monkeypatch):
    seen = []

    def watched(task, queries, seed):
        seen.append(task)
        return protocols.dinov2_logreg(task, queries, seed)

    monkeypatch.setitem(protocols.PROTOCOLS, "dinov2-logreg", watched)
    rows = probe(*data, protocol="dinov2-logreg", shots=[1, 5], seeds=3)
    assert [np.bincount(task.y).tolist() for task in seen] == [[1] * 8] * 3 + [[5] * 8] * 3
    assert len({task.X.tobytes() for task in seen}) == 6
    alone = [probe(*data, protocol="dinov2-logreg", shots=5, seeds=1, seed=seed)[0].top1 for seed in range(3)]
    assert (rows[1].shots, rows[1].top1, rows[1].top1_std) == pytest.approx(
        (5, np.mean(alone), np.std(alone))
    )


def test_a_class_with_too_few_items_is_named(blobs):
    X, y = blobs((20, 3))
    with pytest.raises(InputError, match="owl has 3"):
        probe((X, np.array(["cat", "owl"])[y]), None, shots=5)


def test_half_precision_gives_the_answer_of_its_single_precision_copy(data):
    half = [((100 * X).astype(np.float16), y) for X, y in data]
    assert probe(*half) == probe(*((X.astype(np.float32), y) for X, y in half))


def test_several_data_and_features_make_one_table(tmp_path, write_photos):
    folders = [write_photos(tmp_path / name) for name in "ab"]
    rows = probe(folders, None, features=["pixels", "hog"], protocol="clip-logreg")
    assert [(row.data, row.features) for row in rows] == [
        (str(f), k) for f in folders for k in ("pixels", "hog")
    ]
