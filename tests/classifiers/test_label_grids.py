"""Every family's search, with several labels a row."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

from pixelfit.classifiers.families import FAMILIES
from pixelfit.classifiers.linear import SOFTMAX, passes
from pixelfit.classifiers.task import Split, Task
from pixelfit.targets import LabelSets

X = np.random.default_rng(0).normal(size=(150, 6)).astype(np.float32)
Y = np.c_[X[:, :2] > 0.3, np.arange(150) < 3].astype(np.float32)  # the last is in the first fold alone
TASK = Task(X, LabelSets(Y, 3))
SPLITS = [Split(np.delete(np.arange(150), test), test) for test in np.split(np.arange(150), 3)]


@pytest.mark.parametrize("name", ["softmax", "svm", "net", "knn"])
def test_a_grid_scores_as_separate_fits_even_where_a_fold_lacks_a_label(name):
    family = FAMILIES[name].family
    grid = family.default_grid(TASK, SPLITS, 0)[2:5:2]
    for index, folds in family.score_grid(TASK, SPLITS, grid):
        assert roc_auc_score(Y[:, :2], np.concatenate(folds)[:, :2]) > 0.8
        assert (folds[0][:, 2] < 0).all()
        for (train, test), scores in zip(SPLITS, folds, strict=True):
            alone = family.fit(Task(X[train], TASK.targets.take(train)), grid[index])
            assert np.isfinite(scores).all()
            assert_allclose(scores, alone.scores(X[test]), atol={"softmax": 0.05, "svm": 0.2}.get(name, 1e-4))


def test_all_labels_and_folds_share_each_pass(monkeypatch):
    columns, answer = [], passes.answer

    def counting(tiles, queries):
        columns.append(sum(len(query.x) for query in queries))
        return answer(tiles, queries)

    monkeypatch.setattr(passes, "answer", counting)
    grid = SOFTMAX.default_grid(TASK, SPLITS, 0)
    assert len(dict(SOFTMAX.score_grid(TASK, SPLITS, grid))) == len(grid)
    assert np.median(columns) == 2 + 3 + 3
