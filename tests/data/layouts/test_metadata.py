import json
from pathlib import Path

import pytest

from pixelfit.data import read_dataset


def write(path, rows):
    if path.endswith(".jsonl"):
        lines = [json.dumps(dict(zip(rows[0], row, strict=True))) for row in rows[1:]]
    else:
        lines = [",".join(row) for row in rows]
    Path(path).write_text("\n".join(lines) + "\n")


@pytest.mark.parametrize("name", ["metadata.csv", "metadata.jsonl"])
def test_each_split_is_labelled_by_its_own_table(name, photos, labelled):
    photos("p/train/1.jpg", "p/train/2.jpg", "p/train/3.jpg", "p/validation/1.jpg", "p/banner.png")
    write(f"p/train/{name}", [("file_name", "breed"), ("2.jpg", "pug"), ("1.jpg", "husky"), ("9.jpg", "pug")])
    write(f"p/validation/{name}", [("file_name", "breed"), ("1.jpg", "pug")])
    dataset = read_dataset("p")
    assert labelled(dataset.train) == {"p/train/1.jpg": "husky", "p/train/2.jpg": "pug", "p/train/3.jpg": ""}
    assert labelled(dataset.test) == {"p/validation/1.jpg": "pug"}
    assert [Path(entry.item).name for entry in dataset.train.skipped] == ["9.jpg", "banner.png"]


def test_one_table_may_serve_all_splits_or_give_the_split_itself(photos, labelled):
    photos("p/train/1.jpg", "p/test/2.jpg", "q/batch1/1.jpg", "q/batch2/2.jpg")
    write("p/metadata.csv", [("file_name", "label"), ("train/1.jpg", "a"), ("test/2.jpg", "b")])
    rows = [("file_name", "label", "split"), ("batch1/1.jpg", "a", "train"), ("batch2/2.jpg", "b", "test")]
    write("q/metadata.csv", rows)
    for folder in "pq":
        assert [part.labels.tolist() for part in read_dataset(folder).parts.values()] == [["a"], ["b"]]


def test_captions_do_not_overrule_class_folders_unless_asked_to(photos):
    photos("p/a/1.jpg", "p/b/2.jpg")
    write("p/metadata.csv", [("file_name", "text", "group"), ("a/1.jpg", "x", "g"), ("b/2.jpg", "y", "h")])
    part = read_dataset("p").train
    assert (part.labels.tolist(), part.groups.tolist()) == (["a", "b"], ["g", "h"])
    assert "--label-column" in part.notes[-1]
    assert read_dataset("p", label_column="text").train.labels.tolist() == ["x", "y"]


def test_roboflows_columns_give_one_class_or_several(photos):
    photos(*(f"p/{split}/{n}.jpg" for split in ("train", "valid") for n in (1, 2)))
    rows = [("filename", " oak", " elm"), ("1.jpg", " 0", " 1"), ("2.jpg", " 1", " 0")]
    for split in ("train", "valid"):
        write(f"p/{split}/_classes.csv", rows)
    assert [part.labels.tolist() for part in read_dataset("p").parts.values()] == [["elm", "oak"]] * 2
    write("p/train/_classes.csv", [*rows[:2], ("2.jpg", " 1", " 1")])
    train, test = read_dataset("p").parts.values()
    oak, elm = map(train.label_names.index, ("oak", "elm"))
    assert train.labels[:, [oak, elm]].tolist() == [[0, 1], [1, 1]]
    assert test.labels[:, [oak, elm]].tolist() == [[0, 1], [1, 0]]


def test_another_table_is_named_but_not_read(photos):
    photos("p/a/1.jpg", "p/b/2.jpg")
    write("p/answers.csv", [("image", "label"), ("a/1.jpg", "x"), ("b/2.jpg", "y")])
    part = read_dataset("p").train
    assert part.labels.tolist() == ["a", "b"]
    assert '"answers.csv"' in part.notes[0]


def test_a_table_in_doubt_gives_way_to_class_folders_but_not_to_numbered_ones(photos, refusal):
    for root, folders in (("p", ("cat", "dog")), ("q", ("part_1", "part_2"))):
        names = [f"{folder}/{number}.jpg" for folder in folders for number in range(4)]
        photos(*(f"{root}/{name}" for name in names))
        rows = [(name, "xy"[n % 2], "uv"[n // 2 % 2]) for n, name in enumerate(names)]
        write(f"{root}/metadata.csv", [("file_name", "dx", "stain"), *rows])
    assert set(read_dataset("p").train.labels) == {"cat", "dog"}
    assert "--label-column" in refusal("q")
    assert "--label-column" in refusal("q", ignore_columns="stain")
    assert set(read_dataset("q", label_column="dx").train.labels) == {"x", "y"}
