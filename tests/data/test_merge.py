import shutil

import numpy as np
import pytest

from pixelfit.data import Dataset, Items, read_dataset
from pixelfit.data.feature_table import Block, FeatureTable
from pixelfit.data.items import ColumnRole, Origin
from pixelfit.data.splits import assemble

PERSON, PICKED, MODEL = Origin
NAN = np.nan


def vectors(names, rows, labels=None, extractor=None, **others):
    labels = None if labels is None else np.array(labels)
    return Items(names, FeatureTable.of(Block(np.array(rows, float), extractor)), labels, **others)


def test_a_later_label_overrides_however_the_path_is_spelled(photos, here, labelled):
    photos("p/train/a/1.jpg", "p/train/a/2.jpg", "p/train/3/3.jpg", "p/test/a/4.jpg", "new/5.jpg")
    (here / "link").symlink_to(here / "p")
    rows = [
        f"{here}/p/train/a/1.jpg,much longer",
        "new/../p/train/a/2.jpg,",
        "link/test/a/4.jpg,b",
        "new/5.jpg,c",
    ]
    (here / "fixes.csv").write_text("\n".join(["item,label", *rows]))
    first = read_dataset("p")
    dataset = read_dataset([first, "fixes.csv"])
    assert labelled(dataset.train) == {
        "p/train/3/3.jpg": "3",
        "p/train/a/1.jpg": "much longer",
        "p/train/a/2.jpg": "a",
        "new/5.jpg": "c",
    }
    assert labelled(dataset.test) == {"p/test/a/4.jpg": "b"}
    assert first.test.labels.tolist() == ["a"]


def test_an_item_held_out_by_any_source_never_trains(photos, labelled):
    photos("p/train/a/1.jpg", "p/test/a/2.jpg")
    dataset = read_dataset(["p/test", "p"])
    assert (labelled(dataset.train), labelled(dataset.test)) == (
        {"p/train/a/1.jpg": "a"},
        {"p/test/a/2.jpg": "a"},
    )


def test_arrays_are_joined_and_renumbered():
    part = read_dataset([(np.eye(2), [1, 2]), (np.ones((1, 2)), [2.0])]).train
    assert (list(part.items), part.labels.astype(str).tolist()) == (["0", "1", "2"], ["1", "2", "2"])
    assert read_dataset([(np.eye(2), [1, 2]), np.ones((1, 2))]).train.labels.tolist() == ["1", "2", ""]


def test_tables_are_joined_by_column_name(here):
    (here / "1.csv").write_text("label,a,b\nx,1,2\n")
    (here / "2.csv").write_text("b,a,label\n4,3,y\n")
    assert read_dataset(["1.csv", "2.csv"]).train.inputs.tolist() == [[1, 2], [3, 4]]


def test_embedded_files_are_the_same_only_if_their_features_are():
    first = vectors(["p/a.jpg", "p/b.jpg"], np.eye(2), np.array(["x", "x"]))
    second = vectors(["/home/p/a.jpg", "p/b.jpg"], np.array([[1.0, 0], [5, 5]]), np.array(["y", "z"]))
    assert read_dataset([Dataset(first), Dataset(second)]).train.labels.tolist() == ["y", "x", "z"]


def test_unlike_sources_are_refused(photos, refusal):
    photos("p/a/1.jpg")
    assert "image files and another holds vectors of 2 values" in refusal(["p", (np.eye(2), [0, 1])])
    assert "vectors of 3 values" in refusal([np.eye(2), np.eye(3)])
    assert "float arrays" in refusal([np.zeros((1, 5, 5, 3), np.uint8), np.zeros((1, 5, 5, 3))])
    made = [Dataset(vectors(["a"], np.eye(1), extractor={"name": name})) for name in ("hog", "pixels")]
    assert "pixels" in refusal(made)


def test_a_copy_of_a_photo_is_that_photo_but_another_of_its_size_is_not(photos, here, labelled):
    photos("p/a/1.jpg", "p/a/2.jpg", "q/b/3.jpg")
    shutil.copy("p/a/1.jpg", "q/b/renamed.jpg")
    assert len({path.stat().st_size for path in here.rglob("*.jpg")}) == 1
    part = read_dataset(["p", "q"]).train
    assert labelled(part) == {"p/a/1.jpg": "b", "p/a/2.jpg": "a", "q/b/3.jpg": "b"}
    assert "changed the label of 1" in part.notes[-1]


@pytest.mark.parametrize(
    ("earlier", "later", "result"),
    [
        (("x", PERSON), ("y", MODEL), ("x", PERSON)),
        (("x", PERSON), ("x", MODEL), ("x", PERSON)),
        (("x", PICKED), ("y", MODEL), ("x", PICKED)),
        (("x", PERSON), ("x", PICKED), ("x", PERSON)),
        (("x", PERSON), ("y", PICKED), ("y", PICKED)),
        (("x", MODEL), ("y", PERSON), ("y", PERSON)),
        (("x", MODEL), ("y", MODEL), ("y", MODEL)),
        (("", PERSON), ("y", MODEL), ("y", MODEL)),
        (("x", MODEL), ("", PERSON), ("x", MODEL)),
    ],
)
def test_a_models_label_never_overrides_or_demotes_a_persons(earlier, later, result):
    sources = [
        vectors(["a.jpg"], [[1]], [label], origins=np.uint8([origin])) for label, origin in (earlier, later)
    ]
    part = read_dataset(sources).train
    assert (part.labels.tolist(), part.origins.tolist()) == ([result[0]], [result[1]])
    checked = read_dataset(sources, checked=True).train
    assert (checked.labels.tolist(), checked.origins) == ([later[0] or earlier[0]], None)


def test_what_each_source_says_of_itself_is_kept():
    role = ColumnRole("t.csv", "labels", ("kind",))
    first = vectors(["a"], [[1]], ["x"], roles=(role,), notes=("One.",))
    second = vectors(["b"], [[2]], ["y"], origins=np.uint8([MODEL]), notes=("One.", "Two."))
    part = read_dataset([first, second]).train
    assert (part.roles, part.notes, part.origins.tolist()) == ((role,), ("One.", "Two."), [PERSON, MODEL])


def test_several_labels_are_joined_by_name():
    first = vectors(["a"], [[1]], np.float32([[1, 0]]), label_names=("car", "road"))
    second = vectors(["b"], [[2]], np.float32([[1, 1]]), label_names=("tree", "car"))
    single = vectors(["c", "d", "e"], [[3], [4], [5]], ["boat", "", "car|tree"])
    part = read_dataset([first, second, single]).train
    assert part.label_names == ("car", "road", "tree", "boat")
    expected = [[1, 0, NAN, NAN], [1, NAN, 1, NAN], [0, 0, 0, 1], [NAN] * 4, [1, 0, 1, 0]]
    np.testing.assert_equal(part.labels, expected)
    splits = assemble({"train": first, "test": second})
    assert (splits.train.labels.tolist(), splits.test.labels.tolist()) == ([[1, 0, 0]], [[1, 0, 1]])
    again = vectors(["a"], [[1]], np.float32([[0, 1]]), label_names=("tree", "road"))
    assert read_dataset([first, again]).train.labels.tolist() == [[1, 1, 0]]


def test_labels_that_a_spreadsheet_or_a_slip_respelled_join_their_class(photos, here):
    photos("p/007/1.jpg", "p/Oak/2.jpg", "p/Oak/3.jpg", "4.jpg", "5.jpg")
    (here / "more.csv").write_text("image,label\n4.jpg,7\n5.jpg,oak\n")
    part = read_dataset(["p", "more.csv"]).train
    assert part.labels.tolist() == ["007", "Oak", "Oak", "007", "Oak"]
    assert any('"7", "oak"' in note for note in part.notes)


def test_splits_agree_on_spelling_too_but_a_source_keeps_its_own_classes_apart():
    train, test = vectors(["a", "b"], [[1], [2]], ["Oak", "Oak"]), vectors(["c"], [[3]], ["oak"])
    assert assemble({"train": train, "test": test}).test.labels.tolist() == ["Oak"]
    both = vectors(["a", "b"], [[1], [2]], ["Polish", "polish"])
    assert read_dataset([both, test]).train.labels.tolist() == ["Polish", "polish", "oak"]
    several = vectors(["d"], [[4]], np.float32([[1, 0]]), label_names=("oak", "elm"))
    assert read_dataset([train, several]).train.labels.tolist() == [[1, 0]] * 3
