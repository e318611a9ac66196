"""The bean photos, saved in each way that people publish data, are read as the clean folder is."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from pixelfit.data import read_dataset

CLASSES = ("angular_leaf_spot", "bean_rust", "healthy")
LAYOUTS = []


@pytest.fixture(scope="module")
def beans(real_data):
    """(split, class, file) of every tenth photo. No two share a file name."""
    files = sorted((real_data / "beans").glob("*/*/*.jpg"))[::10]
    return [(file.parts[-3], file.parts[-2], file) for file in files]


def layout(function):
    LAYOUTS.append(function)
    return function


def link(beans, pattern):
    for split, label, file in beans:
        path = Path(pattern.format(split=split, label=label, name=file.name))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(file)


def table(path, rows, delimiter=","):
    Path(path).write_text("".join(delimiter.join(map(str, row)) + "\n" for row in rows))
    return path


def one_hot(label):
    return [int(label == name) for name in CLASSES]


@layout
def eval_folder_in_a_wrapper(beans):
    link(beans, "d/data/{split}/{label}/{name}")
    Path("d/data/test").rename("d/data/eval")
    return "d"


@layout
def splits_inside_classes(beans):
    link(beans, "d/{label}/{split}/{name}")
    return "d"


@layout
def images_folder_in_each_class(beans):
    link(beans, "d/{split}/{label}/images/{name}")
    return "d"


@layout
def masks_beside_the_photos(beans):
    link(beans, "d/{split}/{label}/{name}")
    for split, label, file in beans:
        Image.fromarray(np.tri(32, dtype=bool)).save(f"d/{split}/{label}/{file.stem}_mask.png")
    return "d"


@layout
def hugging_face_csv(beans):
    link(beans, "d/{split}/{name}")
    for part in ("train", "test"):
        rows = [(file.name, label) for split, label, file in beans if split == part]
        table(f"d/{part}/metadata.csv", [("file_name", "label"), *rows])
    return "d"


@layout
def hugging_face_jsonl(beans):
    link(beans, "d/{split}/{name}")
    rows = [{"file_name": f"{split}/{file.name}", "label": label} for split, label, file in beans]
    table("d/metadata.jsonl", [[json.dumps(row)] for row in rows])
    return "d"


@layout
def roboflow(beans):
    link(beans, "d/{split}/{name}")
    for part in ("train", "test"):
        rows = [(file.name, *one_hot(label)) for split, label, file in beans if split == part]
        table(f"d/{part}/_classes.csv", [("filename", *CLASSES), *rows], ", ")
    return "d"


@layout
def zipped_roboflow(beans):
    with zipfile.ZipFile("beans.zip", "w") as archive:
        for path in sorted(Path(roboflow(beans)).rglob("*.*")):
            archive.write(path)
    shutil.rmtree("d")
    return "beans.zip"


@layout
def paths_of_another_machine(beans):
    link(beans, "d/upload/{name}")
    rows = [(f"C:\\Users\\ann\\upload\\{file.name}", label, split) for split, label, file in beans]
    return table("d/export.csv", [("image", "label", "data set"), *rows])


@layout
def folder_column_and_name_column(beans):
    link(beans, "d/{label}/card1/{name}")
    rows = [(file.name, f"{label}\\card1", label, split) for split, label, file in beans]
    return table("d/export.csv", [("File", "RelativePath", "label", "split"), *rows])


@layout
def one_hot_columns(beans):
    link(beans, "d/images/{name}")
    rows = [(file.stem, *one_hot(label), split) for split, label, file in beans]
    return table("d/truth.csv", [("image", *CLASSES, "split"), *rows])


@layout
def list_parted_by_spaces(beans):
    link(beans, "d/images/{name}")
    return table("d/list.txt", [(f"images/{file.name}", label, split) for split, label, file in beans], " ")


@layout
def labels_with_a_slip_of_case(beans):
    link(beans, "d/{split}/{label}/{name}")
    rows = [(f"d/{split}/{label}/{file.name}", label.title()) for split, label, file in beans[::7]]
    return ["d", table("fixes.csv", [("image", "label"), *rows])]


@pytest.mark.parametrize("save", LAYOUTS)
def test_the_same_images_labels_and_split(save, beans, here):
    found = [
        (split, label, path.read_bytes())
        for split, part in read_dataset(save(beans), progress=False).parts.items()
        for label, path in zip(part.labels.tolist(), part.inputs, strict=True)
    ]
    same = sorted(found) == sorted((split, label, file.read_bytes()) for split, label, file in beans)
    assert same, sorted({entry[:2] for entry in found})
