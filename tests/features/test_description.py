import json
from contextlib import suppress

import numpy as np
import pytest

from pixelfit.features import restore_extractor
from pixelfit.runtime.errors import InputError

ODD_VALUES = [None, True, -1, 0, 10**400, 2.5, float("nan"), "", "x\0", [], [0, 0], [0, 0, 0], {}, [[1]]]


@pytest.fixture
def extractors(pictures, fitted, tiny_dinov2, tiny_encoder):
    names = ["pixels", "hog", tiny_dinov2(), f"{tiny_encoder()[0]}:image"]
    return [*(fitted(name, pictures()) for name in names), fitted("auto", pictures().reshape(6, -1))]


def test_a_description_survives_json(extractors):
    for extractor in extractors:
        assert restore_extractor(json.loads(json.dumps(extractor.describe()))) == extractor


def test_any_damaged_field_is_refused_or_harmless(extractors, pictures, rows):
    images = pictures(1)
    for extractor in extractors:
        good = extractor.describe()
        damaged = [good | {key: value} for key in good for value in ODD_VALUES]
        for key in good.get("framing", ()):
            damaged += [good | {"framing": good["framing"] | {key: value}} for value in ODD_VALUES]
        for description in damaged:
            with suppress(InputError):
                assert np.isfinite(rows(restore_extractor(description), images, cache=False)).all()
    with pytest.raises(InputError, match="version is missing"):
        restore_extractor([])


def test_a_later_version_is_named(extractors):
    with pytest.raises(InputError, match="version 99, from a later pixelfit"):
        restore_extractor(extractors[0].describe() | {"version": 99})


def test_a_network_path_in_a_model_is_not_followed(extractors):
    from pixelfit.features.restore import parse_description

    assert parse_description(extractors[2].describe() | {"path": r"\\host\share"}).path is None


def test_moved_weights_are_missed_only_by_images_and_found_again(pictures, fitted, rows, tiny_dinov2, cache):
    folder = tiny_dinov2()
    extractor = fitted(folder, pictures())
    moved = folder.rename(folder.with_name("moved"))
    lost = restore_extractor(extractor.describe())
    assert rows(lost, np.ones((2, 192))).shape == (2, 192)
    with pytest.raises(InputError, match=r"is not there.*--weights"):
        rows(lost, pictures())
    found = restore_extractor(extractor.describe(), moved)
    np.testing.assert_array_equal(rows(found, pictures()), rows(fitted(moved, pictures()), pictures()))


def test_other_weights_are_refused(extractors, tiny_dinov2, tiny_encoder):
    _, _, dinov2, encoder, _ = (extractor.describe() for extractor in extractors)
    for description, other in ((dinov2, tiny_dinov2("other", 1)), (encoder, tiny_encoder("other", 1)[0])):
        with pytest.raises(InputError, match="holds other weights"):
            restore_extractor(description, other)
    tiny_dinov2(seed=1), tiny_encoder(seed=1)  # written over the first ones
    for description in (dinov2, encoder):
        with pytest.raises(InputError, match="holds other weights"):
            restore_extractor(description)


def test_weights_for_features_that_have_none_are_refused(extractors, tmp_path):
    with pytest.raises(InputError, match="has none"):
        restore_extractor(extractors[0].describe(), tmp_path)
