import csv
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

import pixelfit
from pixelfit.model.heat_maps import overlay
from pixelfit.runtime.errors import InputError
from pixelfit.targets.thresholds import Thresholds
from pixelfit.workflow.explain import write_heat_maps

RELEASED = Path(__file__).parent / "version-1"
SIDE, MARK = 112, 42  # pixels: a quarter of the usual frame keeps these tests quick
FAMILIES = ["softmax", "svm", "net", "knn", "attention"]


def stamp(image, kind, left, top, side=MARK):
    draw, box = ImageDraw.Draw(image), (left, top, left + side, top + side)
    draw.rectangle(box, fill=["white", "black"][kind])
    draw.text(
        (left + side / 2, top + side / 2), "©X"[kind], ["red", "yellow"][kind], anchor="mm", font_size=side
    )


def peaks(maps, width=SIDE, height=SIDE):
    """(N, 2) pixels across and down, at the middle of each map's hottest cell."""
    rows, columns = np.unravel_index(maps.reshape(len(maps), -1).argmax(axis=1), maps.shape[1:])
    return np.column_stack([(columns + 0.5) * width / maps.shape[2], (rows + 0.5) * height / maps.shape[1]])


def share_on(points, corners, side=MARK):
    return ((corners <= points) & (points <= np.add(corners, side))).all(axis=1).mean()


@pytest.fixture(scope="module")
def leaves(real_data, pinned_weights):
    images = []
    for file in sorted((real_data / "beans/test").rglob("*.jpg"))[:120]:
        with Image.open(file) as image:
            images.append(image.resize((SIDE, SIDE)))
    return [images[row] for row in np.random.default_rng(0).permutation(120)]


@pytest.fixture(scope="module")
def stamped(leaves):
    """Leaves with one of two marks each, their labels, and the marks' corners."""
    images, y = [leaf.copy() for leaf in leaves], np.arange(120) % 2
    corners = np.random.default_rng(0).integers(0, SIDE - MARK, (120, 2))
    for image, kind, corner in zip(images, y, corners, strict=True):
        stamp(image, kind, *corner)
    return np.stack(images), y, corners


@pytest.fixture(scope="module")
def models(stamped):
    X, y, _ = stamped
    options = {"size": SIDE, "folds": 2, "group_by": "copies", "progress": False}
    found = {name: pixelfit.train((X[:100], y[:100]), models=name, **options).model for name in FAMILIES}
    members = tuple(member for name in ("softmax", "knn", "attention") for member in found[name].members)
    return found | {"average": replace(found["softmax"], members=members)}


@pytest.mark.parametrize("family", [*FAMILIES, "average"])
def test_the_peak_lies_on_a_mark_that_was_pasted_on_a_new_photo(family, models, stamped):
    X, _, corners = stamped
    maps = models[family].explain(X[100:])
    assert maps.shape == (20, 8, 8)
    assert share_on(peaks(maps), corners[100:]) >= 0.9


def test_each_label_has_its_own_map_and_its_own_picture(models, leaves, tmp_path):
    both = [leaf.copy() for leaf in leaves[100:110]]
    for image in both:
        stamp(image, 0, 0, 70)
        stamp(image, 1, 70, 0)
    model = replace(models["softmax"], rule=Thresholds(np.ones(2), np.array([0, 20.0]), np.full(2, -1e3)))
    assert share_on(peaks(model.explain(both, label=0)), (0, 70)) >= 0.9
    assert share_on(peaks(model.explain(both, label="1")), (70, 0)) >= 0.9
    np.testing.assert_array_equal(model.explain(both[:2]), model.explain(both[:2], label=1))
    pictures = write_heat_maps(model, pixelfit.data.read_inputs(both[:1]), tmp_path)
    assert [picture.file.name for picture in pictures] == ["0--1.jpg", "0--0.jpg"]
    with pytest.raises(InputError, match='no label "owl"'):
        model.explain(both, label="owl")


def test_the_map_of_a_centre_crop_covers_the_whole_image_and_is_cold_outside_the_crop(models, leaves):
    framing = models["attention"].features["framing"] | {"shorter": 128}
    model = replace(models["attention"], features=models["attention"].features | {"framing": framing})
    wide = leaves[110].resize((256, 128))
    stamp(wide, 0, 138, 66)
    maps = model.explain([wide], label=0)
    assert share_on(peaks(maps, 256, 128), (138, 66)) == 1
    assert not maps[0][:, [0, 1, 6, 7]].any()


@pytest.mark.parametrize("size", [(300, 60), (50, 200)])
def test_an_overlay_is_brightest_over_the_hottest_cell(size):
    heat = np.full((4, 8), -1.0)
    heat[1, 6] = 2
    shown = np.asarray(overlay(Image.new("L", size, 128), heat)).sum(axis=2)
    assert shown.shape == size[::-1]
    down, across = np.argwhere(shown == shown.max()).mean(axis=0)
    assert (int(4 * down / size[1]), int(8 * across / size[0])) == (1, 6)
    assert len(overlay(Image.new("RGB", size), 0 * heat).getcolors()) == 1


def test_what_has_no_heat_map_says_why(models, tmp_path):
    plain = pixelfit.load(RELEASED / "softmax.safetensors")
    assert not plain.can_explain
    with pytest.raises(InputError, match="need a backbone"):
        plain.explain(RELEASED / "photos")
    with pytest.raises(InputError, match="holds vectors"):
        models["svm"].explain(np.zeros((3, 4608), np.float32))
    (broken := tmp_path / "broken.jpg").write_bytes(b"no image")
    with pytest.raises(InputError, match=r"Cannot read .*broken\.jpg"):
        models["svm"].explain([broken, RELEASED / "photos/cat/0.png"])


def test_the_command_pictures_each_image_and_replaces_no_file(command, pinned_weights, tmp_path):
    photos = shutil.copytree(RELEASED / "photos", tmp_path / "photos")
    (photos / "cat/broken.jpg").write_bytes(b"no image")
    Image.open(photos / "cat/0.png").resize((2000, 1000)).save(photos / "cat/wide.jpg")
    (maps := tmp_path / "maps").mkdir()
    own = [maps / f"0--{name}.jpg" for name in ("cat", "dog", "owl")]
    for file in own:
        file.write_bytes(b"mine")

    done = command("explain", RELEASED / "backbone", photos, "-o", maps)
    rows = list(csv.DictReader(done.stdout.splitlines()))
    assert "broken.jpg" in done.stderr
    assert len({row["picture"] for row in rows}) == 7
    assert [file.read_bytes() for file in own] == [b"mine"] * 3
    model = pixelfit.load(RELEASED / "backbone")
    assert [row["label"] for row in rows] == model.predict([row["item"] for row in rows]).tolist()
    sizes = {Path(row["item"]).name: Image.open(row["picture"]).size for row in rows}
    assert sizes["wide.jpg"] == (768, 384)

    list(write_heat_maps(model, pixelfit.data.read_inputs(photos), maps))
    assert len(list(maps.iterdir())) == 10  # the same pictures are not written twice
