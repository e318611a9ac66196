import numpy as np

from pixelfit.data import Dataset, Part, read_dataset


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
    first = Part(["p/a.jpg", "p/b.jpg"], np.eye(2), np.array(["x", "x"]))
    second = Part(["/home/p/a.jpg", "p/b.jpg"], np.array([[1.0, 0], [5, 5]]), np.array(["y", "z"]))
    assert read_dataset([Dataset(first), Dataset(second)]).train.labels.tolist() == ["y", "x", "z"]


def test_unlike_sources_are_refused(photos, refusal):
    photos("p/a/1.jpg")
    assert "image files and another holds vectors of 2 values" in refusal(["p", (np.eye(2), [0, 1])])
    assert "vectors of 3 values" in refusal([np.eye(2), np.eye(3)])
    assert "float arrays" in refusal([np.zeros((1, 5, 5, 3), np.uint8), np.zeros((1, 5, 5, 3))])
    made = [Dataset(Part(["a"], np.eye(1), extractor={"name": name})) for name in ("hog", "pixels")]
    assert "pixels" in refusal(made)
