import errno
import json
import os
import shutil
from dataclasses import asdict, replace
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pixelfit import InputError
from pixelfit.data import Dataset, Items, read_dataset
from pixelfit.data.feature_table import Block, FeatureTable
from pixelfit.data.items import ColumnRole, Origin, Skipped
from pixelfit.data.layouts.embeddings import write_embeddings
from pixelfit.linalg.rows import is_mapped

VERSION_1 = Path(__file__).parents[2] / "model/version-1/embedded"


def example(seed=0, **changes):
    rng = np.random.default_rng(seed)
    tokens = rng.integers(-128, 128, (5, 4, 6), dtype=np.int8)
    block = Block(rng.normal(size=(5, 3)).astype(np.float16), {"name": "hog", "size": [64]}, tokens=tokens)
    thumbnails = rng.integers(0, 256, (5, 16, 16, 3), dtype=np.uint8)
    whole = Items(
        names=[f"run {seed}/{row}.jpg" for row in range(5)],
        source=FeatureTable.of(block, thumbnails, np.array([np.nan, 1, 2, 3, seed])),
        labels=np.array(["=1+1", "001", "", f"run {seed}", "NA"]),
        groups=np.array(["a", "", "a", "b", "b"]),
        origins=np.uint8([Origin.PERSON, Origin.MODEL, Origin.MODEL, Origin.PICKED, Origin.PERSON]),
        roles=(ColumnRole("t.csv", "groups", ("site",)),),
        notes=("A note.",),
    )
    whole = replace(whole, **changes)
    train = replace(whole.take(np.arange(3)), skipped=(Skipped("bad.jpg", "the file is empty"),))
    return Dataset(train, whole.take(np.arange(3, 5)))


def assert_equal(read, written):
    assert list(read.parts) == list(written.parts)
    for one, other in zip(read.parts.values(), written.parts.values(), strict=True):
        np.testing.assert_equal(asdict(one), asdict(other))


def edit(folder, old, new):
    text = (folder / "items.csv").read_text()
    assert old in text
    (folder / "items.csv").write_text(text.replace(old, new))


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
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "features.npy",
        "items.csv",
        "meta.json",
        "original.csv",
    ]


def test_any_text_comes_back(tmp_path_factory):
    text = st.text(st.sampled_from("a1 ,;\t|\"'=-#\r\né\u0301\udce9"), min_size=1, max_size=6)

    @given(st.lists(st.tuples(text, text, text), min_size=1, max_size=4))
    def check(rows):
        items, labels, groups = map(list, zip(*rows, strict=True))
        written = Dataset(
            Items(items, FeatureTable.of(Block(np.ones((len(rows), 2)))), np.array(labels), np.array(groups))
        )
        write_embeddings(folder := tmp_path_factory.mktemp("text"), written)
        assert_equal(read_dataset(folder, progress=False), written)

    check()


@pytest.mark.parametrize("call", ["fsync", "replace"])
def test_a_failure_at_any_step_leaves_the_earlier_folder_whole(call, tmp_path, monkeypatch):
    real = getattr(os, call)
    write_embeddings(tmp_path, example(0))
    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    for failing in count():
        calls = count()

        def faulty(*arguments, calls=calls, failing=failing):
            if next(calls) == failing:  # as Windows refuses a file that is open
                raise OSError(errno.EACCES, "Access is denied")
            return real(*arguments)

        with monkeypatch.context() as patch:
            patch.setattr(os, call, faulty)
            try:
                write_embeddings(tmp_path, example(1))
                break
            except InputError:
                assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before
    assert failing >= len(before)
    assert_equal(read_dataset(tmp_path), example(1))


def test_several_labels_and_gaps_come_back(tmp_path):
    labels = np.float32([[1, 0], [1, 1], [np.nan, np.nan], [0, 0], [np.nan, 1]])
    block = Block(np.where(np.eye(5, 2), np.nan, 1), headings=("u", "v"), gaps=True)
    written = example(labels=labels, label_names=("a|b", "=c"), source=FeatureTable.of(block))
    write_embeddings(tmp_path, written)
    assert_equal(read_dataset(tmp_path), written)


def test_merged_folders_keep_their_tokens_on_disk(tmp_path):
    for seed in (0, 1):
        write_embeddings(tmp_path / str(seed), Dataset(example(seed).train))
    tokens = read_dataset([tmp_path / "0", tmp_path / "1"]).train.source.block.tokens
    assert is_mapped(tokens)
    np.testing.assert_equal(tokens, np.concatenate([example(s).train.source.block.tokens for s in (0, 1)]))


def test_edits_outlast_any_number_of_runs_and_the_rest_follows_the_source(tmp_path):
    write_embeddings(tmp_path, example())
    edit(tmp_path, "1.jpg,001,,train", "1.jpg,dog,site 9,test")
    for last in ("owl", "elk"):
        dataset, notes = write_embeddings(tmp_path, example(labels=np.array(["x", "001", "", "y", last])))
        assert notes == ("Kept your edits to 1 item in items.csv.",)
        assert_equal(read_dataset(tmp_path), dataset)
        assert (dataset.train.labels.tolist(), dataset.test.labels.tolist()) == (
            ["x", ""],
            ["dog", "y", last],
        )
        assert (dataset.test.groups[0], dataset.test.origins[0]) == ("site 9", Origin.PICKED)


def test_a_spreadsheet_dropping_zeros_corrects_no_model(tmp_path):
    write_embeddings(tmp_path, example())
    edit(tmp_path, ",001,", ",1,")
    assert read_dataset(tmp_path).train.origins[1] == Origin.MODEL


def test_an_edit_in_another_spelling_makes_no_new_class(tmp_path):
    write_embeddings(tmp_path, example())
    edit(tmp_path, "2.jpg,,", "2.jpg,1,")
    for dataset in (read_dataset(tmp_path), write_embeddings(tmp_path, example())[0]):
        assert dataset.train.labels.tolist() == ["=1+1", "001", "001"]
        assert '"001"' in dataset.train.notes[-1]


def test_edits_follow_photos_that_moved_and_rows_that_were_sorted(tmp_path):
    write_embeddings(tmp_path, example())
    header, *lines = (tmp_path / "items.csv").read_text().replace("001", "dog").splitlines()
    (tmp_path / "items.csv").write_text("\n".join([header, *lines[::-1]]))
    dataset, _ = write_embeddings(tmp_path, example(names=[f"moved/{row}.jpg" for row in range(5)]))
    assert dataset.train.labels.tolist() == ["=1+1", "dog", ""]


def test_edits_that_fit_no_item_are_set_aside(tmp_path):
    write_embeddings(tmp_path, example(0))
    edit(tmp_path, "001", "dog")
    edited = (tmp_path / "items.csv").read_bytes()
    dataset, (note,) = write_embeddings(tmp_path, example(1))
    assert_equal(dataset, example(1))
    assert "items-earlier-1.csv" in note
    assert (tmp_path / "items-earlier-1.csv").read_bytes() == edited


@pytest.mark.parametrize("name", ["items.csv", "meta.json", "features.npy"])
def test_an_unrelated_file_is_never_replaced(name, tmp_path):
    (tmp_path / name).write_text("{}")
    with pytest.raises(InputError, match="did not write"):
        write_embeddings(tmp_path, example())
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "{}")]


def test_version_1_opens_and_keeps_its_edits_when_embedded_again(tmp_path):
    first = read_dataset(VERSION_1)
    np.testing.assert_equal(first.train.inputs, np.load(VERSION_1 / "features.npy"))
    assert first.train.labels.tolist() == [Path(name).parent.name for name in first.train.names]
    folder = shutil.copytree(VERSION_1, tmp_path / "copy")
    edit(folder, "cat/0.png,cat", "cat/0.png,lynx")
    assert write_embeddings(folder, first)[0].train.labels.tolist() == ["lynx", *first.train.labels[1:]]


def test_a_later_version_says_so(tmp_path, refusal):
    write_embeddings(tmp_path, example())
    meta = json.loads((tmp_path / "meta.json").read_text())
    (tmp_path / "meta.json").write_text(json.dumps(meta | {"version": 3}))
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
