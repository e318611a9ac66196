import errno
import json
import os
from dataclasses import fields, replace
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pixelfit import InputError
from pixelfit.data import Dataset, Part, read_dataset
from pixelfit.data.items import Skipped
from pixelfit.data.layouts.embeddings import write_embeddings


def example(seed=0):
    rng = np.random.default_rng(seed)
    whole = Part(
        items=[f"run {seed}/{row}.jpg" for row in range(5)],
        inputs=rng.normal(size=(5, 3)).astype(np.float16),
        labels=np.array(["=1+1", "001", "", f"run {seed}", "NA"]),
        groups=np.array(["a", "", "a", "b", "b"]),
        extractor={"name": "hog", "size": [64, seed]},
        thumbnails=rng.integers(0, 256, (5, 16, 16, 3), dtype=np.uint8),
        taken=np.array([np.nan, 1, 2, 3, seed]),
    )
    train = replace(whole.take(np.arange(3)), skipped=(Skipped("bad.jpg", "the file is empty"),))
    return Dataset(train, whole.take(np.arange(3, 5)))


def assert_equal(read, written):
    assert (read.test is None) == (written.test is None)
    for one, other in ((read.train, written.train), (read.test, written.test))[: 1 + bool(written.test)]:
        for field in fields(Part):
            np.testing.assert_equal(getattr(one, field.name), getattr(other, field.name))


def test_a_folder_reads_back_equal_and_mapped(tmp_path):
    write_embeddings(tmp_path, example())
    dataset = read_dataset(tmp_path)
    assert_equal(dataset, example())
    assert all(isinstance(part.inputs, np.memmap) for part in (dataset.train, dataset.test))
    assert np.load(tmp_path / "features.npy").dtype == np.float16
    lines = (tmp_path / "items.csv").read_text().splitlines()
    assert lines[:2] == ["item,label,group,part", "run 0/0.jpg,'=1+1,a,train"]


@pytest.mark.parametrize("labels", [np.int8([10, -2]), np.float32([1, 0]), np.array([True, False]), None])
def test_an_arrays_labels_keep_their_dtype(labels, tmp_path):
    write_embeddings(tmp_path, example())
    write_embeddings(tmp_path, written := read_dataset((np.eye(2), labels)))
    assert_equal(read := read_dataset(tmp_path), written)
    assert labels is None or read.train.labels.dtype == labels.dtype
    assert sorted(path.name for path in tmp_path.iterdir()) == ["features.npy", "items.csv", "meta.json"]


def test_any_text_comes_back(tmp_path_factory):
    text = st.text(st.sampled_from("a1 ,;\t|\"'=-#\r\né\u0301\udce9"), min_size=1, max_size=6)

    @given(st.lists(st.tuples(text, text, text), min_size=1, max_size=4))
    def check(rows):
        items, labels, groups = map(list, zip(*rows, strict=True))
        written = Dataset(Part(items, np.ones((len(rows), 2)), np.array(labels), np.array(groups)))
        write_embeddings(folder := tmp_path_factory.mktemp("text"), written)
        assert_equal(read_dataset(folder, progress=False), written)

    check()


@pytest.mark.parametrize("call", ["fsync", "replace"])
def test_a_failure_at_any_step_leaves_one_whole_run_or_a_refusal(call, tmp_path, monkeypatch):
    real, outcomes = getattr(os, call), []
    for failing in count():
        write_embeddings(tmp_path, example(0))
        calls = count()

        def faulty(*arguments, calls=calls, failing=failing):
            if next(calls) >= failing:
                raise OSError(errno.ENOSPC, "No space left on device")
            return real(*arguments)

        with monkeypatch.context() as patch:
            patch.setattr(os, call, faulty)
            try:
                write_embeddings(tmp_path, example(1))
                break
            except InputError:
                pass
        try:
            assert_equal(read_dataset(tmp_path), example(0))
            outcomes.append("earlier")
        except InputError as error:
            outcomes.append("refused" if "did not finish" in str(error) else str(error))
    assert set(outcomes) == {"earlier", "refused"}
    assert_equal(read_dataset(tmp_path), example(1))


def test_a_later_version_says_so(tmp_path, refusal):
    write_embeddings(tmp_path, example())
    meta = json.loads((tmp_path / "meta.json").read_text())
    (tmp_path / "meta.json").write_text(json.dumps(meta | {"version": 2}))
    assert "later pixelfit" in refusal(tmp_path)


def test_labels_may_be_edited_in_a_spreadsheet_but_rows_may_not_be_sorted(tmp_path, refusal):
    write_embeddings(tmp_path, example())
    header, *lines = (
        (tmp_path / "items.csv").read_text().replace(",", ";").replace("001", "dog ").splitlines()
    )
    (tmp_path / "items.csv").write_text("\n".join([header, *lines]), encoding="utf-8-sig")
    assert read_dataset(tmp_path).train.labels.tolist() == ["=1+1", "dog", ""]
    (tmp_path / "items.csv").write_text("\n".join([header, *lines[::-1]]))
    assert "no longer line up" in refusal(tmp_path)


def test_a_folder_made_by_hand(tmp_path, refusal):
    np.save(tmp_path / "features.npy", np.eye(3))
    assert "no items.csv" in refusal(tmp_path)
    (tmp_path / "meta.json").write_text('{"version": "1.0", "model": "mine"}')
    (tmp_path / "items.csv").write_text("label,part\na,train\nb,test\nc,train\n")
    dataset = read_dataset(tmp_path)
    assert (dataset.train.labels.tolist(), dataset.test.inputs.tolist()) == (["a", "c"], [[0, 1, 0]])
    (tmp_path / "items.csv").write_text("item,label\nx,a\n")
    assert "features.npy has 3" in refusal(tmp_path)


def test_embeddings_written_among_photos_do_not_hide_them(photos):
    photos("p/a/1.jpg", "p/b/1.jpg")
    write_embeddings("p", example())
    assert read_dataset("p").train.inputs == [Path("p/a/1.jpg"), Path("p/b/1.jpg")]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # NumPy parses a header as Python
@pytest.mark.parametrize("name", ["meta.json", "items.csv", "features.npy", "thumbnails.npy"])
def test_damage_is_only_ever_an_input_error(name, tmp_path, damage):
    write_embeddings(tmp_path, example())
    assert damage(tmp_path / name, lambda: read_dataset(tmp_path, progress=False)) >= 15
