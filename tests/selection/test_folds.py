import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pixelfit
from pixelfit import InputError
from pixelfit.selection.folds import make_folds, stratified_sample

sizes = st.lists(st.integers(1, 40), min_size=2, max_size=6)


@given(sizes, st.integers(2, 7), st.integers(0, 99))
def test_folds_share_out_each_class_and_the_whole_evenly(sizes, count, seed):
    y = np.repeat(np.arange(len(sizes)), sizes)
    folds = make_folds(y, np.arange(len(y)), count, seed)
    held = np.array([np.bincount(y[test], minlength=len(sizes)) for _, test in folds])
    assert len(folds) == min(count, len(y))
    assert np.ptp(held, axis=0).max() <= 1
    assert np.ptp(held.sum(axis=1)) <= 1


@given(sizes, st.integers(2, 7), st.integers(2, 60), st.integers(0, 99))
def test_folds_are_a_partition_that_never_splits_a_group(sizes, count, n_groups, seed):
    y = np.repeat(np.arange(len(sizes)), sizes)
    groups = np.random.default_rng(seed).permutation(np.arange(len(y)) % n_groups)
    folds = make_folds(y, groups, count, seed)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(len(y)))
    for train, test in folds:
        assert len(test)
        assert len(train) + len(test) == len(y)
        assert not set(groups[train]) & set(groups[test])


def test_groups_of_one_class_each_are_stratified_too():
    groups = np.repeat(np.arange(30), 3)
    y = (groups >= 25).astype(int)
    assert [np.bincount(y[test]).tolist() for _, test in make_folds(y, groups, 5, 0)] == [[15, 3]] * 5


def test_the_seed_alone_decides_the_folds():
    y, groups = np.arange(60) % 3, np.arange(60)
    first, again, other = (make_folds(y, groups, 5, seed)[0].test.tolist() for seed in (0, 0, 1))
    assert first == again != other


def test_one_group_cannot_be_cross_validated():
    with pytest.raises(InputError, match="one group"):
        make_folds(np.array([0, 1, 0]), np.zeros(3, int), 5, 0)


def test_a_sample_keeps_the_proportions_and_every_class():
    y = np.repeat([0, 1, 2], [600, 300, 1])
    assert np.bincount(y[stratified_sample(y, 31, 0)]).tolist() == [20, 10, 1]


def test_two_items_a_class_are_not_held_out_against_a_lopsided_training_set(blobs):
    result = pixelfit.train(blobs([2] * 5, width=200, apart=14), models="softmax", progress=False)
    y = result.choice.targets.y
    assert [np.bincount(y[split.train]).tolist() for split in result.choice.folds.splits] == [[1] * 5] * 2
    assert result.best.accuracy == 1
