"""The page shows the right items, from the best picture that is left of each."""

import base64
import io
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from pixelfit.classifiers.stack import AffineStack
from pixelfit.data.images.containers import has_image_suffix
from pixelfit.data.images.decoding import inspect
from pixelfit.data.items import Images, Items, Skipped
from pixelfit.report.pictures import ItemPictures, data_uri

Y = np.arange(20) % 2
FIRST_WRONG = np.r_[1, Y[1:]]


def pictures(element):
    uris = [image.get("src") for image in element.iter("img")]
    return [np.asarray(Image.open(io.BytesIO(base64.b64decode(uri.split(",")[1])))) for uri in uris]


def items(element):
    return [figure.get("title") for figure in element.iter("figure")]


def nearest_to(image, images):
    distances = ((images.astype(int) - image) ** 2).sum(axis=(1, 2, 3))
    return np.argsort(distances, kind="stable")


@pytest.fixture
def photos(tmp_path, build):
    paths = [tmp_path / f"{row}.jpg" for row in range(len(Y))]
    for path, pixels in zip(paths, build.noise(len(Y), side=4), strict=True):
        Image.fromarray(pixels).resize((400, 200)).save(path, comment=b"a private remark")
    return paths


def test_mistakes_are_the_surest_first_each_beside_its_nearest_others(build, parse):
    images, predicted, confidence = build.noise(20), Y.copy(), np.full(20, 0.7)
    predicted[[3, 8]], confidence[8] = 1 - Y[[3, 8]], 0.9
    page = parse(build.report(build.scored(Y, predicted, inputs=images, confidence=confidence)))
    cases = list(page["mistakes"].iter("article"))
    for case, row in zip(cases, (8, 3), strict=True):
        np.testing.assert_array_equal(pictures(case), images[nearest_to(images[row], images)[:4]])
    assert page.text(cases[0]).startswith("Labelled class 0, taken for class 1 (90.0% sure)")


def test_with_a_test_part_its_mistakes_stand_beside_training_images(build, parse):
    images, tested = build.noise(20), build.noise(20, seed=1)
    scored = build.scored(Y, np.r_[Y[:-1], 0], inputs=images)
    page = parse(build.report(scored, test=build.scored(Y, FIRST_WRONG, inputs=tested)))
    expected = [tested[0], *images[nearest_to(tested[0], images)[:3]]]
    np.testing.assert_array_equal(pictures(page["mistakes"]), expected)
    np.testing.assert_array_equal(pictures(page["suspects"])[0], images[-1])


def test_an_evaluation_shows_training_images_only_if_the_model_holds_them(build, parse):
    images, tested = build.noise(20), build.noise(20, seed=1)
    report = build.report(build.scored(Y, FIRST_WRONG, inputs=tested), trained=False)
    page = parse(report)
    assert page["candidates"] is None
    assert "other images of this test set" in page.text("mistakes")
    np.testing.assert_array_equal(pictures(page["mistakes"]), tested[nearest_to(tested[0], tested)[:4]])

    page = parse(
        replace(report, model=build.report(build.scored(Y, Y, inputs=images), classifier="knn").model)
    )
    assert "nearest training images" in page.text("mistakes")
    np.testing.assert_array_equal(pictures(page["mistakes"])[1:], images[nearest_to(tested[0], images)[:3]])


@pytest.mark.parametrize(
    "convert",
    [lambda x: x / 255, lambda x: (x / 127.5 - 1).astype(np.float32), lambda x: x.astype(np.uint16) * 257],
    ids=["0..1", "-1..1", "16-bit"],
)
@pytest.mark.parametrize("channels", [slice(None), 0], ids=["colour", "grey"])
def test_arrays_of_any_dtype_look_as_their_bytes_do(build, parse, convert, channels):
    images = build.noise(20, side=20)[..., channels]
    page = parse(build.report(build.scored(Y, FIRST_WRONG, inputs=convert(images), features="hog")))
    np.testing.assert_array_equal(pictures(page["mistakes"])[0], Image.fromarray(images[0]).convert("RGB"))


def test_files_keep_their_shape_and_lose_their_metadata(build, parse, photos):
    page = parse(build.report(build.scored(Y, FIRST_WRONG, inputs=photos, features="hog")))
    expected = np.asarray(Image.open(photos[0]).resize((144, 72)), int)
    assert np.abs(pictures(page["mistakes"])[0] - expected).mean() < 3
    assert b"private" not in base64.b64decode(page["mistakes"].find(".//img").get("src").split(",")[1])


@pytest.mark.parametrize("mishap", ["gone", "replaced"])
def test_a_file_that_is_no_longer_the_same_falls_to_its_thumbnail(build, parse, photos, mishap):
    scored = build.scored(Y, FIRST_WRONG, inputs=photos, features="hog")
    photos[0].unlink()
    if mishap == "replaced":
        photos[0].write_bytes(photos[1].read_bytes())
    shown = pictures(parse(build.report(scored))["mistakes"])
    np.testing.assert_array_equal(shown[0], scored.table.thumbnails[0])
    assert shown[1].shape == (72, 144, 3)


def test_files_of_every_format_are_recognised_as_unchanged(build, real_data):
    paths = sorted(path for path in (real_data / "formats").rglob("*.*") if has_image_suffix(path.name))
    y = np.arange(len(paths)) % 2
    scored = build.scored(y, y, inputs=paths, features="hog")
    found = ItemPictures(scored.items, scored.table, scored.table.block.extractor)
    thumbnails = [data_uri(Image.fromarray(thumbnail)) for thumbnail in scored.table.thumbnails]
    fallen = [path for row, path in enumerate(paths) if found.picture(row).uri == thumbnails[row]]
    assert len(paths) > 150
    assert [path.name for path in fallen if inspect(path)[:2] != (16, 16)] == []


def test_embedded_rows_find_their_files_by_name(build, parse, photos):
    scored = build.scored(Y, FIRST_WRONG, inputs=photos, items=list(map(str, photos)), features="hog")
    page = parse(build.report(replace(scored, items=Items(scored.items.names, scored.table))))
    assert pictures(page["mistakes"])[0].shape == (72, 144, 3)


def test_vectors_have_neighbours_but_no_pictures(build, parse):
    X = np.arange(20.0)[:, None] ** [1, 2]
    page = parse(build.report(build.scored(Y, FIRST_WRONG, inputs=X, features="auto")))
    assert items(page["mistakes"]) == ["0", "1", "2", "3"]
    assert not pictures(page.root)
    assert "thumbnails" not in page.text("sharing")


def test_copies_whose_labels_disagree_come_first_and_are_marked(build, parse):
    y, copies = np.r_[np.zeros(12, int), np.ones(8, int)], np.arange(20)
    copies[:7], copies[7:13] = 0, 7
    scored = build.scored(y, y, copies=copies)
    page = parse(build.report(scored, test=build.tested(build.scored(Y, Y), {2: 3, 4: 15})))
    cards = [
        (items(card), "labels disagree" in page.text(card))
        for name in ("duplicates", "overlap")
        for card in page[name].iter("article")
    ]
    assert cards == [
        (["7", "12", "8", "9"], True),
        (["0", "1", "2", "3"], False),
        (["4", "15"], True),
        (["2", "3"], False),
    ]
    assert page.text("grouping") == str(scored.grouping)


def test_look_alikes_are_shown_the_largest_group_first(build, parse):
    images, scored = build.noise(20), build.scored(Y, Y)
    grouping = replace(scored.grouping, lookalikes=[np.array([1, 3]), np.array([4, 6, 8])])
    page = parse(build.report(replace(scored, grouping=grouping)))
    np.testing.assert_array_equal(pictures(page["lookalikes"]), images[[4, 6, 8, 1, 3]])


def test_a_test_item_that_looks_like_training_stands_beside_its_nearest(build, parse):
    images = build.noise(20)
    test = build.tested(build.scored(Y, Y, inputs=images[::-1] ^ 1), related=[2], without_shared=1)
    assert items(parse(build.report(build.scored(Y, Y), test=test))["overlap"]) == ["2", "17"]


def test_weights_are_drawn_where_their_pixels_lie(build, parse):
    weights = np.zeros((6, 10, 3, 2))
    weights[:2, :, 0, 0] = 1  # red along the top counts for the first class
    scored = build.scored(Y, Y, inputs=build.noise(20, side=10)[:, :6])
    classifier = AffineStack((weights.reshape(-1, 2) + 5,), (np.zeros(2),))
    first, second = pictures(parse(build.report(scored, classifier=classifier))["weights"])
    np.testing.assert_allclose(first, 127.5 + 127.5 * weights[..., 0], atol=0.5)
    np.testing.assert_allclose(second, 127.5 - 127.5 * weights[..., 0], atol=0.5)

    net = AffineStack((np.ones((180, 4)), np.ones((4, 2))), (np.zeros(4), np.zeros(2)))
    assert parse(build.report(scored, classifier=net))["weights"] is None
    assert parse(build.report(build.scored(Y, Y, features="hog")))["weights"] is None


def test_the_worst_case_of_thousands_of_classes_is_under_3_mb(build, parse):
    """Noise that does not compress, names that swell when escaped, and every list past its cap."""
    rows, long = np.arange(5000), '"' * 300
    y, names = rows % 2000, [f"{long}{i}" for i in range(2000)]
    paths = [f"{long}{row}" for row in rows]
    scored = build.scored(y, (y + 1) % 2000, classes=names, items=paths, copies=rows // 5 * 5)
    large = build.noise(1, side=144)[0]
    images = Images(np.broadcast_to(large, (len(rows), *large.shape)))
    grouping = replace(scored.grouping, lookalikes=list(rows.reshape(-1, 10)))
    scored = replace(scored, items=Items(paths, images), grouping=grouping)
    report = build.report(
        scored,
        test=build.tested(replace(scored), {row: row for row in range(2000)}, range(2000, 3000), 0.5),
        skipped=tuple(Skipped(path, long) for path in paths),
        notes=(long * 100,) * 100,
    )
    page = parse(report)
    assert len(page.html.encode()) < 3_000_000
    assert pictures(page["mistakes"])[0].shape == large.shape
    assert "1,000 images found more than once" in page.text("duplicates")
    assert "5,000 items could not be used" in page.text("skipped")
