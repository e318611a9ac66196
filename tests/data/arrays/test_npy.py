import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from safetensors.numpy import save_file

from pixelfit.data import read_dataset, read_inputs

X, Y = np.arange(12, dtype=np.float16).reshape(4, 3), np.array([3, 1, 3, 1])
WRITERS = {
    "plain.npz": lambda path, named: np.savez(path, **named),
    "zipped.npz": lambda path, named: np.savez_compressed(path, **named),
    "a.safetensors": lambda path, named: save_file(named, path),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize(
    "keys", ["x_train y_train x_test y_test", "train_images train_labels val_images val_labels"]
)
def test_named_parts(name, keys, tmp_path):
    WRITERS[name](tmp_path / name, dict(zip(keys.split(), (X, Y, X[:1] + 1, Y[:1]), strict=True)))
    dataset = read_dataset(tmp_path / name)
    np.testing.assert_array_equal(dataset.train.inputs, X, strict=True)
    np.testing.assert_array_equal(dataset.train.labels, Y, strict=True)
    assert read_inputs(tmp_path / name).inputs.tolist() == [[1, 2, 3]]


def test_any_array_that_numpy_saves_comes_back(tmp_path_factory):
    dtypes = st.sampled_from(["u1", "<i2", ">i4", "f2", ">f4", "f8"])
    shapes = array_shapes(min_dims=2, max_dims=3, min_side=2)

    @given(arrays(dtypes, shapes, elements=st.integers(0, 100)), st.sampled_from("CF"))
    def check(array, order):
        folder, stored = tmp_path_factory.mktemp("arrays"), np.asarray(array, order=order)
        np.save(folder / "a.npy", stored)
        np.savez_compressed(folder / "a.npz", X=stored, y=np.array(["é"] * len(array)))
        for name in ("a.npy", "a.npz"):
            assert np.array_equal(read_dataset(folder / name, progress=False).train.inputs, array)

    check()


def test_npy_and_safetensors_stay_on_disk(here):
    np.save("a.npy", X)
    save_file({"X": X, "y": Y}, "a.safetensors")
    assert read_dataset("a.npy").train.labels is None
    assert all(isinstance(read_dataset(name).train.inputs, np.memmap) for name in ("a.npy", "a.safetensors"))


def test_bfloat16_becomes_float32(here):
    header = json.dumps({"X": {"dtype": "BF16", "shape": [1, 2], "data_offsets": [0, 4]}}).encode()
    (here / "a.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + b"\x80\x3f\x20\xc0")
    np.testing.assert_array_equal(read_inputs("a.safetensors").inputs, np.float32([[1, -2.5]]), strict=True)


@pytest.mark.parametrize(
    ("named", "cause"),
    [
        ({"a": X, "b": Y}, "named a, b. Expected X and y"),
        ({"X": X, "features": X}, "Both X and features"),
        ({"X": X, "y": Y.astype(object)}, "never loaded"),
        ({"X": np.array(["a.jpg"]), "y": Y[:1]}, "shape (1,)"),
        ({"x_train": X, "x_test": X * np.nan}, "a.npz: x_test: Row 0"),
        ({"x_train": X, "x_test": X[:, :2]}, "vectors of 2 values"),
    ],
)
def test_a_refusal_names_its_cause(named, cause, here, refusal):
    np.savez("a.npz", **named)
    assert cause in refusal("a.npz")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # NumPy parses a header as Python
@pytest.mark.parametrize("name", [*WRITERS, "a.npy"])
def test_damage_is_only_ever_an_input_error(name, tmp_path, damage):
    WRITERS.get(name, lambda path, _: np.save(path, X))(tmp_path / name, {"X": X, "y": Y})
    assert damage(tmp_path / name, count=150) >= 50
