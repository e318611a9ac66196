import numpy as np
import pytest

from pixelfit.data import read_dataset

X, Y = np.arange(12.0).reshape(4, 3), np.array([0, 1, 1, 2])


def save(here, **arrays):
    for name, array in arrays.items():
        np.save(here / f"{name}.npy", array)
    return [f"{name}.npy" for name in arrays]


@pytest.mark.parametrize(
    "arrays",
    [
        {"features": X, "labels": Y},
        {"species": Y, "clip": X},
        {"X": X, "Y": np.eye(3)[Y]},
        {"embeddings": X, "targets": Y[:, None], "filenames": np.array(list("abcd"))},
    ],
)
def test_rows_and_labels_are_paired_as_two_data_or_in_a_folder(arrays, here):
    for data in (save(here, **arrays), "."):
        part = read_dataset(data).train
        assert (part.inputs.tolist(), part.labels.tolist()) == (X.tolist(), Y.tolist())


def test_each_split_has_its_own_files(here):
    files = save(here, x_train=X[:3], testFeatures=X[3:], y_test=Y[3:], y_train=Y[:3], groups_train=Y[:3])
    for data in (files, "."):
        dataset = read_dataset(data)
        assert (dataset.train.labels.tolist(), dataset.train.groups.tolist()) == ([0, 1, 1], ["0", "1", "1"])
        assert (dataset.test.inputs.tolist(), dataset.test.labels.tolist()) == ([[9, 10, 11]], [2])


def test_files_that_do_not_pair_up_are_refused(here, refusal):
    assert "4 rows" in refusal(save(here, features=X, labels=Y[:3]))
    assert "cannot be paired" in refusal(save(here, clip=X, dino=X, labels=Y))


def test_two_files_of_rows_are_still_two_sources(here):
    part = read_dataset(save(here, one=X, two=X + 1)).train
    assert (len(part), part.labels) == (8, None)


def test_one_hot_rows_are_several_labels_if_the_caller_says_so(here):
    part = read_dataset(save(here, X=X, y=np.eye(3)[Y]), multi_label=True).train
    assert (part.label_names, part.labels.tolist()) == (("0", "1", "2"), np.eye(3)[Y].tolist())
