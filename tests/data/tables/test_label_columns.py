import numpy as np
import pytest

from pixelfit.data import read_dataset
from pixelfit.runtime.errors import InputError

N = 60
KIND = np.arange(N) % 3
MEASURED = dict(zip("uv", np.random.default_rng(0).normal(size=(2, N)), strict=True))


def one_hot(*headings):
    return {heading: (place == KIND) * 1 for place, heading in enumerate(headings)}


@pytest.mark.parametrize(
    ("heading", "cells"), [("whale_id", np.arange(N) % 20), ("valid", KIND // 2), ("patient", KIND // 2)]
)
def test_the_only_column_beside_the_images_holds_the_labels(heading, cells, read, shots):
    dataset = read({"image": shots(N), heading: cells})
    assert (dataset.train.labels.tolist(), dataset.test) == (list(map(str, cells)), None)


def test_a_running_number_beside_the_images_is_no_label(read, shots):
    assert read({"n": np.arange(N), "image": shots(N)}).train.labels is None


@pytest.mark.parametrize("classes", [("first class", "second class", "other"), ("cap", "label", "bottle")])
def test_one_hot_classes_may_be_named_like_headings(classes, read, shots):
    part = read({"image": shots(N)} | one_hot(*classes)).train
    assert part.labels.tolist() == [classes[kind] for kind in KIND]


@pytest.mark.parametrize(("stem", "label"), [("category", "target"), ("class", "y"), ("category", "grade")])
def test_the_dummies_of_a_category_are_features(stem, label, read):
    dummies = one_hot(*(f"{stem}_{letter}" for letter in "abc"))
    cells = np.array(["good", "bad"] if label == "grade" else [0, 1])[np.arange(N) // 7 % 2]
    part = read(MEASURED | dummies | {label: cells}).train
    assert (part.labels.tolist(), part.source.block.headings) == (list(map(str, cells)), ("u", "v", *dummies))


def test_words_amid_the_numbers_are_not_taken_for_the_labels_unasked(read):
    with pytest.raises(InputError, match=r'"sex", "severity".*--label-column'):
        read({"u": MEASURED["u"], "sex": ["m", "f"] * 30, "v": MEASURED["v"], "severity": KIND})


def test_a_label_in_a_list_may_have_several_words(here, shots):
    labels = ["Boeing 737"] * 70 + ["A320", "Fokker 50 Mk2"]
    lines = [f"{name} {label}" for name, label in zip(shots(72), labels, strict=True)]
    (here / "list.txt").write_text("\n".join(lines))
    assert read_dataset("list.txt").train.labels.tolist() == labels


def test_a_bare_list_of_paths_is_labelled_by_their_folders(here, shots):
    names = shots(3, "images/pie/{}.jpg") + shots(3, "images/ribs/{}.jpg")
    (here / "list.txt").write_text("\n".join(name[7:-4] for name in names))
    assert read_dataset("list.txt").train.labels.tolist() == ["pie"] * 3 + ["ribs"] * 3


def test_label_studios_uploads_and_choices(read, shots, sets):
    shots(3)
    uploads = [f"/data/upload/4/0a1b2c3{n}-{n}.jpg" for n in range(3)]
    part = read({"image": uploads, "choice": ["cat", "dog", '{"choices": ["cat", "dog"]}']}).train
    assert [path.name for path in part.inputs] == ["0.jpg", "1.jpg", "2.jpg"]
    assert sets(part) == [{"cat"}, {"dog"}, {"cat", "dog"}]


def test_labels_joined_by_a_plus_are_named_and_can_be_parted(read, shots, sets):
    columns = {"image": shots(3), "label": ["salt", "pepper", "salt+pepper"]}
    assert "--multi-label" in read(columns).train.notes[0]
    assert sets(read(columns, multi_label=True).train)[2] == {"salt", "pepper"}
