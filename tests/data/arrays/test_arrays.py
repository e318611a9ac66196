import pickle

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from pixelfit.data import read_dataset, read_inputs
from pixelfit.data.images.decoding import decode

IMAGES = np.random.default_rng(0).integers(0, 256, (4, 6, 5, 3), dtype=np.uint8)
X = IMAGES.reshape(4, -1)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (IMAGES, IMAGES),
        (IMAGES.transpose(0, 3, 1, 2), IMAGES),
        (IMAGES[..., :1], IMAGES[..., 0]),
        (IMAGES[:, None, ..., 0], IMAGES[..., 0]),
        (np.ones((4, 13, 20, 16)), np.ones((4, 20, 16, 13))),
        (list(IMAGES), IMAGES),
        (X[..., None, None], X),
        (X.tolist(), X),
        (X.astype(">f4"), X),
    ],
)
def test_arrays_come_to_one_layout(given, expected):
    inputs = read_dataset((given, [0, 1, 0, 1])).train.inputs
    assert np.array_equal(inputs, expected)
    assert inputs.dtype.isnative


@pytest.mark.parametrize(
    ("y", "expected"),
    [
        (np.array([[3], [1], [3], [-1]], np.int8), np.array([3, 1, 3, -1], np.int8)),
        ([1, 2, 10, 2], np.array([1, 2, 10, 2])),
        (np.array([0.0, 1, 2, 1]), np.array([0.0, 1, 2, 1])),
        (np.eye(3)[[2, 0, 1, 1]], np.array([2, 0, 1, 1])),
        (["a", None, float("nan"), "None"], np.array(["a", "", "", "None"])),
        (np.array([b"a", b"b", b"a", b"b"]), np.array(list("abab"))),
    ],
)
def test_labels_keep_their_type(y, expected):
    np.testing.assert_array_equal(read_dataset((X, y)).train.labels, expected, strict=True)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ((X, [0, 1, 0]), "4 rows"),
        ((X, [0, 1, np.nan, 1]), "row 2"),
        ((X, [0, 0.37, 1, 1]), "0.37"),
        ((X, np.full((4, 3), 0.3)), "one-hot"),
        ((X, [{"a": 1}, 1, 0, 1]), "One label is"),
        ((np.array([[1, 2], [3, np.inf]]), [0, 1]), "Row 1"),
        ((X[:0], []), "at least one row"),
        ((X[0], X[0]), "shape (90,)"),
        ((X.astype(complex), X[:, 0]), "real numbers"),
        (([[1, 2], [3]], [0, 1]), "not a dense array"),
        ([X, X[:, 0]], "tuple"),
        ({"X": X}, "dict"),
        (None, "NoneType"),
        ([], "at least one row"),
    ],
    ids=range(14),
)
def test_a_refusal_names_its_cause(data, cause, refusal):
    assert cause in refusal(data)


def test_a_million_mapped_rows_are_neither_copied_nor_named_in_advance(tmp_path):
    mapped = np.lib.format.open_memmap(tmp_path / "x.npy", "w+", np.float32, (1_000_000, 2))
    part = read_dataset((mapped, np.zeros(len(mapped), int))).train
    assert np.shares_memory(part.take(np.arange(5, 900)).inputs, mapped)
    assert not isinstance(part.items, list)
    assert (part.items[-1], part.take(np.array([7, 3])).items) == ("999999", ["7", "3"])
    assert pickle.loads(pickle.dumps(part.items[:2])) == ["0", "1"]


def test_a_data_frame_keeps_its_column_names():
    class Frame:
        columns = ("a", "b")

        def __array__(self, dtype=None, copy=None):
            return np.array([[1, 2.5]], dtype=object)

    part = read_dataset((Frame(), ["x"], ["site"])).train
    assert (part.source.block.headings, part.inputs.tolist(), part.groups.tolist()) == (
        ("a", "b"),
        [[1, 2.5]],
        ["site"],
    )


def test_paths_with_labels(photos, labelled):
    photos("a.jpg", "b.jpg")
    for paths in (["a.jpg", "b.jpg"], np.array(["a.jpg", "b.jpg"])):
        assert labelled(read_dataset((paths, [5, 6])).train) == {"a.jpg": 5, "b.jpg": 6}


def test_the_pair_of_pairs_that_keras_gives():
    dataset = read_dataset(((X[:3], [0, 1, 0]), (X[3:], [1.0])))
    assert (len(dataset.train), dataset.test.labels.astype(str).tolist()) == (3, ["1"])


@pytest.mark.parametrize("image", [IMAGES[0], Image.fromarray(IMAGES[0])])
def test_one_image_is_one_input(image):
    (source,) = read_inputs(image).inputs
    assert np.array_equal(decode(source).image, IMAGES[0])


def test_one_vector_is_one_input():
    assert read_inputs(X[0]).inputs.shape == read_inputs(X[0].tolist()).inputs.shape == (1, 90)


def test_images_of_mixed_sizes_and_kinds_are_inputs():
    clear = Image.new("RGBA", (2, 2))
    part = read_inputs([IMAGES[0], IMAGES[1, :2, :, 0], clear])
    assert part.items == ["0", "1", "2"]
    assert [decode(source).image.size for source in part.inputs] == [(5, 6), (5, 2), (2, 2)]
    assert part.inputs[2].min() == 255


def test_inputs_keep_their_order_and_their_repeats(photos, here):
    photos("b.jpg", "new/x/1.jpg", "new/2.jpg", "set/train/a/1.jpg", "set/test/a/1.jpg")
    items = [item.replace("\\", "/") for item in read_inputs(["b.jpg", "new", "set", "b.jpg"]).items]
    assert items == ["b.jpg", "new/2.jpg", "new/x/1.jpg", "set/test/a/1.jpg", "b.jpg"]
    assert len(read_inputs(here.rglob("1.jpg"))) == 3


@pytest.mark.parametrize(
    ("y", "names"),
    [
        ([[1, 1], [0, 0], [None, None], [0, 1]], ("0", "1")),
        (np.array([[1, 1], [-1, -1], [np.nan, np.nan], [-1, 1]]), ("0", "1")),
        (pd.DataFrame({"sea": [1, 0, None, 1], "car": [1, 0, None, 0]}), ("car", "sea")),
        ([{"sea", "car"}, [], None, ("sea",)], ("car", "sea")),
    ],
)
def test_several_labels_an_item(y, names):
    part = read_dataset((X, y)).train
    np.testing.assert_array_equal(
        part.labels, np.float32([[1, 1], [0, 0], [np.nan] * 2, [0, 1]]), strict=True
    )
    assert part.label_names == names


def test_one_hot_rows_are_several_labels_only_when_asked_and_keep_their_order(here):
    y = np.eye(12)[[2, 0, 11, 1]]
    np.savez("a.npz", X=X, y=y)
    assert read_dataset("a.npz").train.labels.tolist() == [2, 0, 11, 1]
    part = read_dataset("a.npz", multi_label=True).train
    assert (part.labels.tolist(), part.label_names) == (y.tolist(), tuple(map(str, range(12))))
