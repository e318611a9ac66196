import os
import shutil
import unicodedata
from collections import Counter
from pathlib import Path

import pytest

from pixelfit.data import read_dataset, read_inputs


def test_each_subfolder_is_a_class_at_any_depth(photos, labelled):
    photos("p/dog/b.JPG", "p/dog/a.png", "p/cat/indoors/2024/c.webp", "p/loose.jpg", "p/cat/download")
    dataset = read_dataset("p")
    assert list(labelled(dataset.train).items()) == [
        ("p/cat/download", "cat"),
        ("p/cat/indoors/2024/c.webp", "cat"),
        ("p/dog/a.png", "dog"),
        ("p/dog/b.JPG", "dog"),
        ("p/loose.jpg", ""),
    ]
    assert dataset.train.inputs == [Path(item) for item in dataset.train.items]
    assert dataset.test is None


def test_litter_is_neither_a_class_nor_an_image(photos, here, labelled):
    photos("p/a/1.jpg", "p/a/._1.jpg", "p/__MACOSX/a/1.jpg", "p/a/.ipynb_checkpoints/1.jpg", "p/.cache/1.jpg")
    for name in ("p/.DS_Store", "p/a/Thumbs.db", "p/LICENSE.txt", "p/a/README"):
        (here / name).write_text("not an image")
    (here / "p/empty").mkdir()
    part = read_dataset("p").train
    assert (labelled(part), part.skipped) == ({"p/a/1.jpg": "a"}, ())


@pytest.mark.parametrize(
    "names", [["1", "10", "2"], ["cat", "test", "train"], ["invalid", "valid"], ["train"], ["=1+1", "猫"]]
)
def test_class_names_come_back_as_they_are(names, photos):
    photos(*(f"p/{name}/a.jpg" for name in names))
    dataset = read_dataset("p")
    assert (dataset.train.labels.tolist(), dataset.test) == (names, None)


def test_a_class_named_train_may_have_subfolders(photos):
    photos("p/train/steam/a.jpg", "p/train/diesel/a.jpg", "p/car/a.jpg")
    assert read_dataset("p").train.labels.tolist() == ["car", "train", "train"]


def test_accents_are_spelled_one_way_on_every_system(photos):
    photos(f"p/{unicodedata.normalize('NFD', 'café')}/a.jpg")
    assert read_dataset("p").train.labels.tolist() == ["café"]


@pytest.mark.parametrize("held_out", ["test", "val", "valid", "Testing", "test_set"])
def test_classes_of_a_test_folder_match_by_name(held_out, photos):
    photos("p/train/a/1.jpg", "p/train/b/1.jpg", f"p/{held_out}/b/1.jpg", f"p/{held_out}/new/1.jpg")
    dataset = read_dataset("p")
    assert (dataset.train.labels.tolist(), dataset.test.labels.tolist()) == (["a", "b"], ["b", "new"])


def test_validation_joins_training_where_there_is_a_test_part(photos, labelled):
    photos("p/train/train/a/1.jpg", "p/valid/b/1.jpg", "p/test/1.jpg")
    dataset = read_dataset("p")
    assert labelled(dataset.train) == {"p/train/train/a/1.jpg": "a", "p/valid/b/1.jpg": "b"}
    assert (len(dataset.test), dataset.test.labels) == (1, None)


def test_loose_images_are_an_unlabelled_set(photos):
    photos("p/1.jpg", "q/train/1.jpg", "q/test/1.jpg")
    assert read_dataset("p").train.labels is None
    assert read_dataset("q").train.labels is None


def test_what_is_left_out_is_named(photos):
    photos("p/train/a/1.jpg", "p/test/a/1.jpg", "p/test/a/2.nef", "p/plots/1.png")
    dataset = read_dataset("p")
    assert [Path(entry.item) for entry in dataset.train.skipped] == [Path("p/plots")]
    assert [Path(entry.item) for entry in dataset.test.skipped] == [Path("p/test/a/2.nef")]


def test_folders_that_could_be_splits_or_classes_get_a_message_naming_both(photos, refusal):
    photos("p/train/day/1.jpg", "p/test/day/1.jpg", "p/car/day/1.jpg")
    assert "splits or classes" in refusal("p")


def test_links_are_followed_but_never_in_a_loop(photos, here, labelled):
    photos("p/a/1.jpg", "p/z/1.jpg", "store/b/1.jpg", "outside.jpg")
    links = {
        "p/b": "store/b",
        "p/a/up": "p",
        "p/a/out": ".",
        "p/a/z": "p/z",
        "p/a/me": "p/a/me",
        "p/a/2.jpg": "x",
    }
    for link, target in links.items():
        (here / link).symlink_to(here / target)
    os.mkfifo(here / "p/a/pipe.jpg")
    part = read_dataset("p").train
    assert labelled(part) == {"p/a/1.jpg": "a", "p/b/1.jpg": "b", "p/z/1.jpg": "z"}
    assert {Path(entry.item).name for entry in part.skipped} == {"up", "out", "z", "2.jpg", "pipe.jpg"}


def test_a_wrong_path_says_what_is_there(photos, refusal):
    photos("photos/a/1.jpg")
    assert "photo does not exist" in refusal("photo")
    assert "holds: photos" in refusal("photo")
    assert "empty" in refusal("")


def test_a_folder_without_images_says_what_it_holds(here, refusal):
    (here / "p").mkdir()
    assert "has no images" in refusal("p")
    (here / "p/train.csv").touch()
    assert str(Path("p/train.csv")) in refusal("p")


@pytest.mark.parametrize(
    ("name", "advice"), [("a.tar", "unpack"), ("a.xlsx", "CSV UTF-8"), ("a.doc", "Expected")]
)
def test_a_file_in_another_format_gets_advice(name, advice, here, refusal):
    (here / name).write_bytes(b"PK")
    assert advice in refusal(name)


def layout(data, **options):
    """For each part, how many images have each label."""
    parts = read_dataset(data, **options).parts.values()
    return [dict(Counter([""] * len(p) if p.labels is None else p.labels.tolist())) for p in parts]


def classes_in(*folders, count=2):
    return [f"{folder}/{name}/{number}.jpg" for folder in folders for name in "ab" for number in range(count)]


BOTH = {"a": 2, "b": 2}


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("train", "eval"),
        ("Training", "Evaluation"),
        ("train", "hold-out"),
        ("train", "unseen"),
        ("cars_train", "cars_test"),
        ("train2017", "val2017"),
        ("TrainingImages", "Final_Test"),
        ("data/train", "data/test"),
        ("archive/v2/train", "archive/v2/valid"),
        ("train/images", "test/images"),
        ("signs_train/signs_train", "signs_test/signs_test"),
        (".", "test"),
    ],
)
def test_a_split_is_never_a_class(train, test, photos):
    photos(*classes_in(f"p/{train}", f"p/{test}"))
    dataset = read_dataset("p")
    assert layout(dataset) == [BOTH, BOTH]
    assert all(Path(name).is_relative_to(f"p/{test}") for name in dataset.test.names)
    assert list(read_inputs("p").names) == list(dataset.test.names)


@pytest.mark.parametrize("inside", ["test", "test/images", "test/unknown", "test1/test1", "val/JPEGImages"])
def test_a_held_out_folder_without_the_classes_is_unlabelled(inside, photos):
    photos(*classes_in("p/train"), f"p/{inside}/1.jpg")
    assert layout("p") == [BOTH, {"": 1}]
    assert "gives no labels" in read_dataset("p").train.notes[0]


def test_tiny_imagenet_has_no_class_called_images(photos):
    photos("p/train/n1/images/1.jpg", "p/train/n2/images/1.jpg", "p/val/images/1.jpg", "p/test/images/1.jpg")
    assert layout("p") == [{"n1": 1, "n2": 1, "": 1}, {"": 1}]


@pytest.mark.parametrize(
    ("data", "other"),
    [
        (["p/data/train", "p/data/test"], "p/docs"),
        (["p/train"], "p/to_score"),
        (["p/train", "p/test"], "p/pred"),
    ],
)
def test_other_folders_beside_a_data_set_are_left_out_and_named(data, other, photos):
    photos(*classes_in(*data), f"{other}/1.jpg")
    assert layout("p") == [BOTH] * len(data)
    assert [Path(entry.item) for entry in read_dataset("p").train.skipped] == [Path(other)]
    assert len(read_inputs("p")) == (5 if len(data) == 1 else 4)


def test_a_wrapper_above_the_classes_is_not_one(photos):
    photos(*classes_in("p/download/PetImages"), "p/banner.png")
    assert layout("p") == [BOTH]
    assert '"download/PetImages"' in read_dataset("p").train.notes[0]


def test_a_stray_picture_beside_a_wrapper_is_no_class_but_a_rare_class_is(photos):
    photos(
        *classes_in("p/dataset", "q/normal", count=20), "p/docs/1.png", *(f"q/rare/{n}.png" for n in "123")
    )
    assert (layout("p"), layout("q")) == ([{"a": 20, "b": 20}], [{"normal": 40, "rare": 3}])


def test_splits_may_lie_inside_the_classes(photos):
    photos(*(f"p/{name}/{split}/{n}.jpg" for name in "ab" for split in ("Train", "Test") for n in range(2)))
    assert layout("p") == [BOTH, BOTH]


def test_several_data_sets_in_one_folder_are_refused(photos, refusal):
    photos(*classes_in("p/v1/train", "p/v1/test", "p/v2/train", "p/v2/test"))
    assert "several data sets" in refusal("p")
    assert len(read_inputs("p")) == 16


@pytest.mark.parametrize("names", [["bullet_train", "freight_train"], ["test_tube", "train_station"]])
def test_a_splits_word_in_a_class_name_means_nothing(names, photos):
    photos(*(f"p/{name}/1.jpg" for name in names))
    assert layout("p") == [dict.fromkeys(names, 1)]


def test_the_same_subfolders_in_every_class_are_pointed_out(photos):
    photos(*classes_in("p/left", "p/right"), "q/a/ann/1.jpg", "q/a/bo/1.jpg", "q/b/cy/1.jpg")
    (note,) = read_dataset("p").train.notes
    assert 'same subfolders: "a", "b"' in note
    assert read_dataset("q").train.notes == ()


def test_a_folder_called_unlabelled_is_no_class(photos):
    photos(*classes_in("p"), "p/Unlabeled/1.jpg")
    assert layout("p") == [{"": 1} | BOTH]


def test_copies_in_several_folders_are_several_labels_on_request(photos):
    photos("p/car/1.jpg", "p/road/2.jpg")
    shutil.copy("p/car/1.jpg", "p/road/1.jpg")
    part = read_dataset("p", multi_label=True).train
    assert (part.label_names, part.labels.tolist()) == (("car", "road"), [[1, 1], [0, 1]])


def test_the_bean_photos(real_data):
    dataset = read_dataset(real_data / "beans")
    assert (len(dataset.train), len(dataset.test)) == (1167, 128)
    assert set(dataset.test.labels) == {"angular_leaf_spot", "bean_rust", "healthy"}


@pytest.mark.parametrize("name", ["trainval", "Lernen", "data/train"])
def test_the_folder_that_mirrors_a_test_folder_is_the_training_part(name, photos):
    photos(*(f"p/{part}/{kind}/1.jpg" for part in (name, "test") for kind in ("oak", "ash")))
    dataset = read_dataset("p")
    assert dataset.train.labels.tolist() == dataset.test.labels.tolist() == ["ash", "oak"]
    assert all(name in Path(item).as_posix() for item in dataset.train.items)


def test_a_second_copy_of_the_class_folders_is_no_class(photos):
    photos(*(f"p/{above}{kind}/1.jpg" for above in ("", "trees/") for kind in ("oak", "ash")))
    part = read_dataset("p").train
    assert part.labels.tolist() == ["ash", "oak"]
    assert '"trees"' in part.notes[0]


def test_class_folders_that_differ_as_a_spreadsheet_would_are_one_class(photos):
    photos("p/01/a.jpg", "p/1/b.jpg", "p/02/c.jpg")
    assert read_dataset("p").train.labels.tolist() == ["01", "02", "01"]
