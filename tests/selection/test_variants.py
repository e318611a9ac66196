import pytest

from pixelfit.selection.variants import originals_by_name

OTHERS = [f"data/cat/other_{n}.jpg" for n in range(6)]


@pytest.mark.parametrize(
    "variant",
    [
        "IMG_1_jpg.rf.27a3f1a3d555387ab7bf589ca716c295.jpg",
        "cat_original_IMG_1.jpg_0f8fad5b-d9cb-469f-a165-70867728950e.jpg",
        "aug_IMG_1.jpg",
        "aug_2_IMG_1.png",
        "flipped_IMG_1.jpg",
        "IMG_1_flip.jpg",
        "IMG_1_flipLR.JPG",
        "IMG_1_aug_3.jpg",
        "IMG_1_rot90_hflip.jpg",
        "IMG_1_180deg.jpg",
    ],
)
def test_a_variant_goes_with_its_original_in_a_folder_of_the_same_name(variant):
    names = ["train/cat/IMG_1.jpg", f"test/cat/{variant}", "train/dog/IMG_1.jpg", "train/cat/IMG_11.jpg"]
    assert originals_by_name(names + OTHERS).tolist() == ["cat/img_1"] * 2 + [""] * 8


@pytest.mark.parametrize(
    "pattern", ["black_rot{}", "apple_rot_{}", "mirror_{}", "aug_{}", "trip_aug_{}", "carrot{}"]
)
def test_a_numbered_series_is_not_one_image(pattern):
    originals = originals_by_name([f"data/cat/{pattern.format(n)}.jpg" for n in range(20)] + OTHERS)
    named = originals[originals != ""].tolist()
    assert len(set(named)) == len(named)
