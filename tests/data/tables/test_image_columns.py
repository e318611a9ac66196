from pathlib import Path

import numpy as np
import pytest

from pixelfit import InputError
from pixelfit.data import read_dataset

LABELS = ["fox", "owl"] * 3


@pytest.mark.parametrize(
    "spelling",
    [
        "/home/ana/survey/roll 1/{}.jpg",
        "D:\\Survey\\roll 1\\{}.JPG",
        "s3://bucket/raw/{}.jpg",
        "https://example.org/roll%201/{}.jpg?size=large",
        "/data/local-files/?d=roll%201/{}.jpg",
        "../input/survey/roll 1/{}.jpg",
    ],
)
def test_images_are_found_by_the_ends_of_another_machines_paths(spelling, read, shots):
    files = shots(6, "media/roll 1/{}.jpg")
    part = read({"ref": [spelling.format(n) for n in range(6)], "label": LABELS}).train
    assert list(part.inputs) == list(map(Path, files))


def test_the_end_of_a_path_never_leads_to_another_folders_image(read, shots):
    shots(6, "test/{}.jpg")
    with pytest.raises(InputError, match="None of the images"):
        read({"image": [f"/old/train/{n}.jpg" for n in range(6)], "label": LABELS})
    shots(3, "fox/f{}.jpg"), shots(1, "owl/other{}.jpg")
    part = read(
        {
            "image": [f"/old/{kind}/f{n}.jpg" for kind in ("fox", "owl") for n in range(3)],
            "label": sorted(LABELS),
        }
    ).train
    assert (part.labels.tolist(), len(part.skipped)) == (["fox"] * 3, 3)


def test_folder_columns_are_joined_to_the_name(read, shots, role):
    files = [name for site in ("north", "south") for name in shots(3, f"cams/{site}/sd/{{}}.jpg")]
    columns = {"name": ["0.jpg", "1.jpg", "2.jpg"] * 2, "label": LABELS}
    part = read(columns | {"dir": ["north\\sd"] * 3 + ["south\\sd"] * 3}).train
    assert (list(part.inputs), role(part, "folders of the images")) == (list(map(Path, files)), ["dir"])
    part = read(columns | {"card": ["sd"] * 6, "site": ["north"] * 3 + ["south"] * 3}).train
    assert list(part.inputs) == list(map(Path, files))


def test_the_folder_may_be_the_class(read, shots):
    files = shots(2, "fox/{}.jpg") + shots(2, "owl/{}.jpg")
    part = read({"file": ["0.jpg", "1.jpg"] * 2, "animal": ["fox", "fox", "owl", "owl"]}).train
    assert (list(part.inputs), part.labels.tolist()) == (list(map(Path, files)), ["fox", "fox", "owl", "owl"])


@pytest.mark.parametrize(("heading", "spelling"), [("pic", "{}.png"), ("Photo ID", "p{}"), ("key", "p{}")])
def test_a_table_whose_images_are_missing_never_learns_from_its_other_labels(heading, spelling, read):
    flags = {
        f"trait {n}": cells for n, cells in enumerate(np.random.default_rng(0).choice([-1, 1], (30, 20)))
    }
    with pytest.raises(InputError, match="None of the images"):
        read({heading: [spelling.format(n) for n in range(20)]} | flags, label_column="trait 0")


@pytest.mark.parametrize("width", [8, 40])
def test_embeddings_beside_their_files_names_are_read_alike_with_and_without_the_files(width, read, shots):
    X, names = np.random.default_rng(0).normal(size=(6, width)), [f"pics/{n}.jpg" for n in range(6)]
    columns = {"path": names, "class": LABELS} | {f"dim{n}": cells for n, cells in enumerate(X.T)}
    far, _, near = read(columns).train, shots(6), read(columns).train
    for part in (far, near):
        assert (part.inputs.tolist(), list(part.names)) == (X.tolist(), names)
    assert list(read(columns, image_column="path").train.inputs) == list(map(Path, names))


def test_the_option_chooses_between_two_columns_of_images_and_a_mask_is_not_one(read, shots):
    left, right = shots(6, "l/{}.png"), shots(6, "r/{}.png")
    assert read({"left": left, "right": right, "label": LABELS}, image_column="right").train.inputs[
        0
    ] == Path(right[0])
    assert read({"scan": left, "mask_file": right, "label": LABELS}).train.inputs[0] == Path(left[0])


@pytest.mark.parametrize(
    ("name", "head", "line"),
    [
        ("list.txt", "", "my pics/{n}.jpg {label}"),
        ("list.txt", "# name, class\n#\n", "{n}.jpg   {label}  "),
        ("list.txt", "6\nanimal\n", "{n}.jpg {label}"),
        ("Annotations/trainval.txt", "", "{n} {label} 1"),
    ],
)
def test_a_list_parted_by_spaces(name, head, line, shots, here):
    files = shots(6, "my pics/{}.jpg")
    shots(6, "Annotations/outlines/{}.png" if "/" in name else "other/x{}.png")
    (here / name).write_text(head + "".join(line.format(n=n, label=c) + "\n" for n, c in enumerate(LABELS)))
    part = read_dataset(name, **({"image_column": 1, "label_column": 2} if "/" in name else {})).train
    assert (list(part.inputs), part.labels.tolist()) == (list(map(Path, files)), LABELS)


def test_numbered_photos_nearby_do_not_stop_a_table_of_numbers(read, shots):
    shots(12, "holiday/{}.jpg"), shots(12, "garden/{}.jpg")
    measures = {name: [n * 7 % 12 + 0.5 for n in range(12)] for name in ("mass", "span", "girth")}
    part = read({"id": range(12)} | measures | {"label": ["a", "b"] * 6}).train
    assert part.source.block.headings == tuple(measures)
