import os
import pickle
import struct

import numpy as np
import pytest

from pixelfit.data import read_dataset

IMAGES = np.random.default_rng(0).integers(0, 256, (3, 32, 32, 3), dtype=np.uint8)
ROWS = IMAGES.transpose(0, 3, 1, 2).reshape(3, -1)


def python2_batch(rows, labels):
    """What Python 2's cPickle writes, opcode by opcode."""
    dtype = b"cnumpy\ndtype\nU\x02u1K\x00K\x01\x87R(K\x03U\x01|NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb"
    array = (
        b"cnumpy.core.multiarray\n_reconstruct\nq\x02cnumpy\nndarray\nK\x00\x85U\x01b\x87R(K\x01"
        + struct.pack("<cHcH", b"M", len(rows), b"M", 3072)
        + (b"\x86" + dtype + b"\x89T" + struct.pack("<I", rows.size) + rows.tobytes() + b"tb")
    )
    return (
        b"\x80\x02}q\x01(U\x04data" + array + b"U\x06labels](" + b"".join(b"K%c" % n for n in labels) + b"eu."
    )


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_python_2s_pickles(tmp_path):
    contents = python2_batch(ROWS, [1, 0, 1])
    assert np.array_equal(pickle.loads(contents, encoding="bytes")[b"data"], ROWS)
    (tmp_path / "data_batch_1").write_bytes(contents)
    (tmp_path / "batches.meta").write_bytes(b"\x80\x02}U\x0blabel_names](U\x03catU\x03doges.")
    part = read_dataset(tmp_path).train
    assert np.array_equal(part.inputs, IMAGES)
    assert part.labels.tolist() == ["dog", "cat", "dog"]


@pytest.mark.parametrize("protocol", range(6))
def test_todays_pickles(protocol, tmp_path):
    batch = {"data": ROWS, "labels": list(np.array([4, 5, 6]))}
    (tmp_path / "test_batch").write_bytes(pickle.dumps(batch, protocol))
    part = read_dataset(tmp_path / "test_batch").train
    assert np.array_equal(part.inputs, IMAGES)
    assert part.labels.tolist() == [4, 5, 6]


@pytest.mark.parametrize("layout", ["binary", "pickle"])
def test_cifar_100_has_fine_and_coarse_labels(layout, tmp_path):
    coarse, fine = [0, 0, 1], [2, 1, 0]
    names = {"fine_label_names": ["oak", "bee", "ant"], "coarse_label_names": ["insect", "tree"]}
    for split in ("train", "test"):
        if layout == "binary":
            np.column_stack([coarse, fine, ROWS]).astype(np.uint8).tofile(tmp_path / f"{split}.bin")
        else:
            (tmp_path / split).write_bytes(
                pickle.dumps({b"data": ROWS, b"fine_labels": fine, b"coarse_labels": coarse})
            )
    if layout == "binary":
        for name, classes in names.items():
            (tmp_path / f"{name}.txt").write_text("\n".join(classes) + "\n\n")
    else:
        (tmp_path / "meta").write_bytes(pickle.dumps(names))
    dataset = read_dataset(tmp_path)
    assert np.array_equal(dataset.test.inputs, IMAGES)
    assert dataset.train.labels.tolist() == ["ant", "bee", "oak"]
    assert read_dataset(tmp_path, label_column="coarse_label").test.labels.tolist() == [
        "insect",
        "insect",
        "tree",
    ]


def test_a_pickle_cannot_run_code(tmp_path, refusal):
    class Call:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    for data, cause in ((Call(), "mkdir, which could run code"), (np.array([1], object), "Only numbers")):
        (tmp_path / "data_batch_1").write_bytes(pickle.dumps({"data": data}))
        assert cause in refusal(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_a_label_without_a_name_and_a_cut_record_are_refused(tmp_path, refusal):
    records = np.column_stack([[0, 1, 9], ROWS]).astype(np.uint8).tobytes()
    (tmp_path / "batches.meta.txt").write_text("cat\ndog\n")
    (tmp_path / "data_batch_1.bin").write_bytes(records)
    assert "label 9" in refusal(tmp_path)
    (tmp_path / "data_batch_1.bin").write_bytes(records[:-5])
    assert "cut off" in refusal(tmp_path)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # an escape in a damaged string
def test_damage_is_only_ever_an_input_error(tmp_path, damage):
    (tmp_path / "data_batch_1").write_bytes(python2_batch(ROWS[:1], [1]))
    assert damage(tmp_path / "data_batch_1", count=150) >= 50


@pytest.mark.parametrize("layout", ["bin", "py"])
def test_the_real_batches_hold_the_pixels_of_the_npz(layout, cifar_folder, cifar):
    dataset = read_dataset(cifar_folder / f"cifar-10-batches-{layout}")
    names = np.array(
        ["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"]
    )
    for part, split in ((dataset.train, "train"), (dataset.test, "test")):
        assert np.array_equal(part.inputs, cifar[f"x_{split}"])
        assert np.array_equal(part.labels, names[cifar[f"y_{split}"]])
