import gzip
import struct

import numpy as np
import pytest

from pixelfit.data import read_dataset

IMAGES = np.random.default_rng(0).integers(0, 256, (5, 6, 7), dtype=np.uint8)
LABELS = np.array([7, 2, 1, 0, 4], np.uint8)


def write(path, array, code=0x08):
    contents = struct.pack(f">HBB{array.ndim}I", 0, code, array.ndim, *array.shape) + array.tobytes()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(contents, mtime=0) if path.suffix == ".gz" else contents)
    return path


@pytest.mark.parametrize("endings", [["-idx{}-ubyte"], [".idx{}-ubyte"], ["-idx{}-ubyte.gz", "-idx{}-ubyte"]])
def test_a_folder_of_mnists_four_files(endings, tmp_path):
    for ending in endings:
        for split, rows in (("train", slice(3)), ("t10k", slice(3, 5))):
            write(tmp_path / f"MNIST/raw/{split}-images{ending.format(3)}", IMAGES[rows])
            write(tmp_path / f"MNIST/raw/{split}-labels{ending.format(1)}", LABELS[rows])
    dataset = read_dataset(tmp_path)
    assert np.array_equal(np.concatenate([dataset.train.inputs, dataset.test.inputs]), IMAGES)
    assert (dataset.train.labels.tolist(), dataset.test.labels.tolist()) == ([7, 2, 1], [0, 4])


def test_one_file_of_images_finds_its_labels(tmp_path, refusal):
    images = write(tmp_path / "t10k-images-idx3-ubyte.gz", IMAGES)
    assert read_dataset(images).train.labels is None
    labels = write(tmp_path / "t10k-labels-idx1-ubyte", LABELS)
    assert read_dataset(images).train.labels.tolist() == LABELS.tolist()
    assert "holds labels" in refusal(labels)
    write(labels, LABELS[:4])
    assert "5 rows" in refusal(images)


def test_wider_types_are_big_endian(tmp_path):
    path = write(tmp_path / "a.idx", (IMAGES / 4).astype(">f4"), 0x0D)
    assert np.array_equal(read_dataset(path).train.inputs, IMAGES / 4)


def test_several_data_sets_in_one_folder_are_not_mixed(tmp_path, refusal):
    for name in ("digits", "letters"):
        write(tmp_path / f"emnist-{name}-train-images-idx3-ubyte", IMAGES)
    assert "several data sets" in refusal(tmp_path)


@pytest.mark.parametrize("name", ["a.idx", "a.idx.gz"])
def test_damage_is_only_ever_an_input_error(name, tmp_path, damage):
    assert damage(write(tmp_path / name, IMAGES), count=90) >= 30
