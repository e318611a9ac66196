import numpy as np
import pandas as pd
import pytest

from pixelfit import InputError
from pixelfit.data import align_columns, read_dataset, read_inputs
from pixelfit.data.arrays.memory import read_in_memory
from pixelfit.data.items import Request

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "n": np.arange(40),
        "cow": np.repeat([f"C{n}" for n in range(10)], 4),
        "milk": np.where(np.arange(40) == 3, np.nan, RNG.normal(size=40)),
        "calves": pd.array([None, *RNG.integers(0, 4, 39)], "Int64"),
        "born": pd.Timestamp("2020-01-01"),
        "is_test": np.arange(40) >= 32,
        "breed": RNG.integers(1, 4, 40),
    }
)


@pytest.mark.parametrize("kind", ["frame", "csv", "jsonl", "parquet"])
def test_every_kind_of_table_gets_the_same_roles(kind, here):
    if kind == "frame":
        dataset = read_in_memory(Request(label_column="breed"), FRAME)
    else:
        FRAME.to_csv("t.csv", index=False), FRAME.to_parquet("t.parquet")
        FRAME.to_json("t.jsonl", orient="records", lines=True, date_format="iso", double_precision=15)
        dataset = read_dataset(f"t.{kind}", label_column="breed", progress=False)
    block = dataset.train.source.block
    assert (block.headings, block.gaps, len(dataset.test)) == (("milk", "calves"), True, 8)
    np.testing.assert_allclose(block.rows, FRAME[["milk", "calves"]][:32].astype(float))
    assert dataset.train.groups.tolist() == FRAME["cow"][:32].tolist()
    assert dataset.train.labels.astype(int).tolist() == FRAME["breed"][:32].tolist()


def test_a_frame_beside_its_labels_loses_its_leaks_and_keeps_its_dtype():
    X = pd.DataFrame(RNG.normal(size=(40, 3)), columns=list("abc"), dtype=np.float32)
    part = read_dataset((X.assign(n=np.arange(40, dtype=np.float32)), FRAME["breed"])).train
    np.testing.assert_array_equal(part.inputs, X.to_numpy(), strict=True)
    np.testing.assert_array_equal(part.labels, FRAME["breed"].to_numpy(), strict=True)


def test_a_column_that_new_rows_would_leave_out_is_there_for_a_model_that_needs_it():
    part = read_inputs(FRAME[["n", "milk"]])
    assert part.source.block.headings == ("milk",)
    assert align_columns(part.take(np.array([5, 2])), ["n"]).inputs.tolist() == [[5], [2]]


def test_a_frame_of_paths_is_a_label_file(shots, sets):
    frame = pd.DataFrame({"path": shots(2), "tags": [["a", "b"], ["b"]]})
    assert sets(read_in_memory(Request(), frame).train) == [{"a", "b"}, {"b"}]


def test_infinity_is_named():
    with pytest.raises(InputError, match=r'Row 1 \(counting from 0\) has "inf" in column "a"'):
        read_dataset((pd.DataFrame({"a": [0.5, np.inf]}), [0, 1]))
