import io
import math
import pickle
import struct
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps, PngImagePlugin

from pixelfit import InputError, read_image
from pixelfit.data.images.containers import UnreadableImage
from pixelfit.data.images.decoding import decode, inspect
from pixelfit.data.images.nominal import NominalLevels, Version1Levels

SCENE = np.random.default_rng(0).integers(0, 256, (6, 8, 3), dtype=np.uint8)
# How a camera stores the upright scene under each EXIF orientation.
STORED = {
    1: SCENE,
    2: SCENE[:, ::-1],
    3: SCENE[::-1, ::-1],
    4: SCENE[::-1],
    5: SCENE.swapaxes(0, 1),
    6: np.rot90(SCENE),
    7: SCENE[::-1, ::-1].swapaxes(0, 1),
    8: np.rot90(SCENE, -1),
}


def encoded(image, kind, **options):
    buffer = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(buffer, kind, **options)
    return buffer.getvalue()


def tiff(samples, **options):
    buffer = io.BytesIO()
    tifffile.imwrite(buffer, samples, **options)
    return buffer.getvalue()


def png(width, height, depth, colour, rows, **chunks):
    parts = {"IHDR": struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, 0), **chunks}
    parts |= {"IDAT": zlib.compress(b"".join(b"\0" + row for row in rows), 1), "IEND": b""}
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(body))
        + name.encode()
        + body
        + struct.pack(">I", zlib.crc32(name.encode() + body))
        for name, body in parts.items()
    )


def pixels(source, at_least=None, **levels):
    return np.asarray(decode(source, at_least, NominalLevels(**levels)).image)


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", STORED)
def test_every_orientation_reads_upright(kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    source = encoded(STORED[orientation], kind, exif=exif, lossless=True)
    assert np.array_equal(pixels(source), SCENE)
    assert inspect(source) == (8, 6, False, False)


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "BMP", "PPM", "JPEG2000"])
def test_the_contents_decide_the_format_not_the_name(kind, tmp_path):
    (tmp_path / "photo.JPG").write_bytes(contents := encoded(SCENE, kind))
    image = read_image(str(tmp_path / "photo.JPG"))
    assert image.dtype == np.uint8
    assert image.flags.writeable
    assert np.array_equal(image, SCENE)
    assert (tmp_path / "photo.JPG").read_bytes() == contents


def test_a_16_bit_png_is_scaled_not_clipped():
    source = encoded(np.array([[0, 257, 32896, 65535]], np.uint16), "PNG")
    assert pixels(source)[0, :, 0].tolist() == [0, 1, 128, 255]


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("order", "<>")
def test_12_bit_colour_keeps_its_low_bits(order, compression):
    samples = np.rint(SCENE / 255 * 4095).astype(np.uint16)
    source = tiff(samples, photometric="rgb", byteorder=order, compression=compression)
    assert inspect(source).deep
    assert np.array_equal(pixels(source, white_level=4095), SCENE)


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_16_bit_colour_stored_plane_by_plane(compression):
    planes = np.moveaxis(SCENE, 2, 0).astype(np.uint16) * 257
    source = tiff(planes, photometric="rgb", planarconfig="separate", compression=compression)
    assert np.array_equal(pixels(source), SCENE)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("layout", [{}, {"rowsperstrip": 4}, {"tile": (16, 16)}], ids=str)
@pytest.mark.parametrize("compression", [None, "lzw"])
def test_12_bit_colour_in_planes_keeps_its_low_bits(order, layout, compression):
    planes = np.rint(np.moveaxis(SCENE, 2, 0) / 255 * 4095).astype(np.uint16)
    options = {"photometric": "rgb", "planarconfig": "separate", "byteorder": order, **layout}
    source = tiff(planes, compression=compression, **options)
    assert np.array_equal(pixels(source, white_level=4095), SCENE)


@pytest.mark.parametrize(
    ("values", "dtype", "expected"),
    [
        ([0, 0.2, 1, np.nan], "f4", [0, 51, 255, 0]),
        ([0, 51, 255, np.inf], "f4", [0, 51, 255, 255]),
        ([-5, 819, 4095, 0], "i4", [0, 51, 255, 0]),
        ([0, (2**32 - 1) // 5, 2**32 - 1, 0], "u4", [0, 51, 255, 0]),
    ],
)
def test_float_and_32_bit_tiffs_take_the_range_that_fits(values, dtype, expected):
    assert pixels(tiff(np.array([values], dtype)))[0, :, 0].tolist() == expected


@pytest.mark.parametrize(
    ("options", "axes"),
    [
        ({"photometric": "minisblack", "planarconfig": "contig", "compression": "lzw"}, (0, 1, 2)),
        ({"photometric": "minisblack", "planarconfig": "separate"}, (2, 0, 1)),
        ({"photometric": "rgb", "planarconfig": "contig"}, (0, 1, 2)),
        ({}, (0, 1, 2)),
    ],
    ids=["interleaved", "planes", "marked rgb", "as scikit-image saves it"],
)
def test_bands_are_chosen_from_many_and_never_guessed(options, axes, tmp_path):
    cube = np.random.default_rng(0).integers(0, 256, (20, 24, 7))
    (path := tmp_path / "tile.tif").write_bytes(
        tiff((1000 + 4 * cube).astype("u2").transpose(axes), **options)
    )
    assert np.array_equal(read_image(path, 2020, (7, 1, 4), black_level=1000), cube[..., [6, 0, 3]])
    assert np.array_equal(read_image(path, 2020, [2], black_level=1000), cube[..., [1, 1, 1]])
    with pytest.raises(InputError, match=r"7 bands.*--bands"):
        read_image(path)
    with pytest.raises(InputError, match=r"7 bands.*needs 8"):
        read_image(path, bands=(8, 2, 1))


def test_pages_are_bands_only_when_bands_are_chosen():
    source = tiff(np.moveaxis(SCENE, 2, 0), imagej=True, metadata={"axes": "CYX"})
    assert np.array_equal(pixels(source), SCENE[..., [0, 0, 0]])
    assert np.array_equal(pixels(source, bands=(1, 2, 3)), SCENE)


def test_bands_of_an_ordinary_photo_are_its_channels():
    assert np.array_equal(pixels(encoded(SCENE, "PNG"), bands=(3, 2, 1)), SCENE[..., ::-1])


@pytest.mark.parametrize("bands", [(1, 2), (0, 1, 2), "red", (1.5,)], ids=str)
def test_bands_are_one_or_three_numbers_from_1(bands):
    with pytest.raises(InputError, match="three numbers from 1 up"):
        read_image("unread.tif", bands=bands)


@pytest.mark.parametrize("mark", ["unassalpha", "assocalpha"])
@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257)], ids=["8-bit", "16-bit"])
@pytest.mark.parametrize("values", [(0, 1), (0, 30), (40, 220), (0, 256)], ids=str)
def test_infrared_marked_as_alpha_does_not_wash_the_picture_out(values, scale, mark):
    infrared = np.random.default_rng(1).integers(*values, (6, 8), np.uint8)
    source = tiff(np.dstack([SCENE, infrared]) * scale, photometric="rgb", extrasamples=[mark])
    assert np.array_equal(pixels(source), SCENE)
    assert np.array_equal(pixels(source, bands=(4,))[..., 0], infrared)


def test_a_faint_fourth_band_of_a_png_or_an_array_is_no_alpha_except_in_version_1():
    rgbn = np.dstack([SCENE, SCENE[..., 0] // 16])
    for source in (encoded(rgbn, "PNG"), rgbn):
        assert np.array_equal(pixels(source), SCENE)
        assert np.min(decode(source, levels=Version1Levels()).image) >= 240


@pytest.mark.parametrize("mark", ["unassalpha", "assocalpha"])
def test_a_cut_out_in_a_tiff_lies_on_white(mark):
    alpha = np.tile(np.array([0, 0, 0, 51, 255, 255, 255, 255], np.uint8), (6, 1))[..., None]
    faded = np.rint(SCENE * (alpha / 255)).astype(np.uint8)
    source = tiff(np.dstack([faded if mark == "assocalpha" else SCENE, alpha]), extrasamples=[mark])
    assert np.abs(pixels(source) - (faded + (255.0 - alpha))).max() <= 1


def test_a_deep_tiff_whose_zero_is_white():
    source = tiff(np.array([[0, 65535]], np.uint16), photometric="miniswhite")
    assert pixels(source)[0, :, 0].tolist() == [255, 0]


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_a_drawing_on_a_transparent_background_is_black_on_white(mode):
    drawing = Image.fromarray(np.array([[[0, 0, 0, 0], [0, 0, 0, 255]]], np.uint8))
    assert pixels(encoded(drawing.convert(mode), "PNG")).tolist() == [[[255] * 3, [0] * 3]]


def test_a_transparent_16_bit_colour_is_matched_in_all_its_bits():
    row = np.array([[256, 256, 256], [257, 256, 256]], ">u2").tobytes()
    assert pixels(png(2, 1, 16, 2, [row], tRNS=row[:6])).tolist() == [[[255] * 3, [1] * 3]]


def test_a_transparent_grey_of_4_bits():
    assert pixels(png(2, 1, 4, 0, [b"\x31"], tRNS=b"\0\3"))[0, :, 0].tolist() == [255, 17]


def test_an_icc_profile_is_applied_and_a_broken_one_ignored():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
    swapped = swapped.replace("sRGB".encode("utf-16-be"), "xBGR".encode("utf-16-be"))
    assert (
        np.abs(pixels(encoded(SCENE, "PNG", icc_profile=swapped)) - SCENE[..., ::-1].astype(int)).max() <= 1
    )
    assert np.array_equal(pixels(encoded(SCENE, "PNG", icc_profile=b"nonsense")), SCENE)


def test_a_jpeg_is_decoded_at_reduced_size_but_never_below_the_size_asked_for():
    source = encoded(Image.new("RGB", (1000, 500), "green"), "JPEG")
    assert decode(source, at_least=100).image.size == (250, 125)
    assert decode(source, at_least=251).image.size == (1000, 500)


@pytest.mark.parametrize("size", [(96, 40), (99, 43)], ids=["whole boxes", "a remainder"])
@pytest.mark.parametrize("orientation", STORED)
def test_exact_reduction_averages_boxes_of_the_upright_image(orientation, size):
    exif = Image.Exif()
    exif[0x0112] = orientation
    source = encoded(Image.fromarray(SCENE).resize(size), "JPEG", exif=exif)
    whole = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(source))))
    down, across = (4, 8) if orientation < 5 else (8, 4)
    height, width = whole.shape[0] // down, whole.shape[1] // across
    means = whole[: height * down, : width * across].reshape(height, down, width, across, 3).mean(axis=(1, 3))
    assert np.array_equal(decode(source, 10, exact=True).image, np.floor(means + 0.5))


def test_the_time_of_taking_comes_from_exif():
    exif = Image.Exif()
    exif.get_ifd(0x8769)[0x9003] = "2021:03:04 05:06:07"
    expected = datetime(2021, 3, 4, 5, 6, 7, tzinfo=UTC).timestamp()
    assert decode(encoded(SCENE, "JPEG", exif=exif)).taken == expected
    assert math.isnan(decode(encoded(SCENE, "JPEG")).taken)


def test_broken_exif_does_not_lose_the_picture():
    assert np.array_equal(pixels(encoded(SCENE, "PNG", exif=b"Exif\0\0nonsense")), SCENE)


def test_arrays_decode_as_they_are():
    assert np.array_equal(pixels(SCENE), SCENE)
    assert np.array_equal(pixels(SCENE / 255), SCENE)
    assert np.array_equal(pixels(SCENE[..., 0]), SCENE[..., [0, 0, 0]])


@pytest.mark.parametrize(
    ("contents", "reason"),
    [
        (b"", "empty"),
        (b"<!DOCTYPE html><p>Not found", "web page"),
        (encoded(np.tile(SCENE, (20, 20, 1)), "JPEG")[:6000], "cut off"),
        (encoded(SCENE, "EPS"), "not a JPEG"),
        (encoded(SCENE, "PCX"), "not a JPEG"),
        (png(30_000, 30_000, 1, 0, [b""]), "limit is 300,000,000"),
        (b"GIF89a\1\0\1\0\0\0\0,\0\0\0\0\xff\xff\xff\xff\0\2", "limit is 300,000,000"),
    ],
    ids=["empty", "html", "half", "eps", "pcx", "huge", "huge frame"],
)
def test_a_refusal_names_the_file_and_the_reason(contents, reason, tmp_path):
    (tmp_path / "bad.jpg").write_bytes(contents)
    with pytest.raises(InputError, match=rf"bad\.jpg.*{reason}"):
        read_image(tmp_path / "bad.jpg")


def test_a_refusal_survives_the_trip_from_a_worker(tmp_path):
    with pytest.raises(UnreadableImage) as caught:
        decode(tmp_path / "absent.png")
    assert pickle.loads(pickle.dumps(caught.value)).reason == "no such file or directory"


def test_200_megapixels_open_and_pillow_keeps_its_own_limit(tmp_path, under_caps):
    Image.new("L", (16_320, 12_240), 90).save(tmp_path / "phone.jpg")
    Image.new("1", (16_320, 12_240), 1).save(tmp_path / "scan.tif", compression="packbits")
    script = """
from pathlib import Path
from PIL import Image
limit = Image.MAX_IMAGE_PIXELS
from pixelfit.data.images.containers import opened
from pixelfit.data.images.decoding import decode
print(decode(Path(sys.argv[1]), 224).image.getpixel((0, 0)))
with opened(Path(sys.argv[2])) as scan:
    corner = scan.image.getpixel((16_000, 12_000))
print(corner, Image.MAX_IMAGE_PIXELS == limit)
"""
    assert under_caps(script, tmp_path / "phone.jpg", tmp_path / "scan.tif") == ["(90, 90, 90)", "255 True"]


def test_a_colour_photo_of_200_megapixels_is_read_whole(tmp_path, under_caps):
    Image.new("RGB", (16_320, 12_240), (255, 255, 255)).save(tmp_path / "phone.jpg")
    script = "image = read_image(sys.argv[1]); print(image.shape, image[-1, -1])"
    assert under_caps(script, tmp_path / "phone.jpg", megabytes=2500) == ["(12240, 16320, 3) [255 255 255]"]


def test_too_many_pixels_are_refused_without_the_memory_or_the_time(tmp_path, under_caps):
    side = 60_000
    jpeg, bmp, gif = (bytearray(encoded(SCENE, kind)) for kind in ("JPEG", "BMP", "GIF"))
    struct.pack_into(">HH", jpeg, jpeg.index(b"\xff\xc0") + 5, side, side)
    struct.pack_into("<II", bmp, 18, side, side)
    struct.pack_into("<HH", gif, 6, side, side)
    scan = tiff(SCENE)
    for tag, length in ((256, 8), (257, 6)):
        scan = scan.replace(*(struct.pack("<HHII", tag, 4, 1, value) for value in (length, side)))
    files = [png(side, side, 8, 2, [b""]), b"P6 %d %d 255 " % (side, side), jpeg, bmp, gif, scan]
    for number, contents in enumerate(files):
        (tmp_path / str(number)).write_bytes(contents)
    script = """
for path in sys.argv[1:]:
    try:
        read_image(path)
    except InputError as error:
        print(str(error).endswith(" pixels, and the limit is 300,000,000."))
"""
    assert under_caps(script, *tmp_path.iterdir(), megabytes=100) == ["True"] * len(files)


def test_heic_support_is_loaded_only_for_heic(tmp_path):
    (tmp_path / "a.png").write_bytes(encoded(SCENE, "PNG"))
    script = "import sys, pixelfit; pixelfit.read_image(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script, tmp_path / "a.png"], text=True).split()
    assert not {"pillow_heif", "tifffile", "imagecodecs", "pyarrow", "sklearn", "scipy", "numba"} & set(
        modules
    )


def test_heic_reads_without_changing_what_pillow_opens():
    buffer = io.BytesIO()
    pillow_heif.from_pillow(Image.new("RGB", (64, 32), (200, 40, 40))).save(buffer)
    assert np.abs(pixels(buffer.getvalue()) - np.array([200, 40, 40])).max() <= 4
    with pytest.raises(Image.UnidentifiedImageError):
        Image.open(buffer)


def heic(image, **options):
    buffer = io.BytesIO()
    pillow_heif.from_pillow(image).save(buffer, quality=95, **options)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("primaries", "transfer", "stored", "shown"),
    [
        (1, 13, (200, 100, 50), (200, 100, 50)),
        (12, 13, (200, 100, 50), (215, 93, 31)),  # by the matrix from Display P3 in CSS Color 4
        (1, 8, (55, 55, 55), (128, 128, 128)),
        (9, 16, (97, 97, 97), (100, 100, 100)),  # ITU-R BT.2408: 38% of PQ or HLG is 26 nits, and white 203
        (9, 18, (97, 97, 97), (100, 100, 100)),
    ],
    ids=["sRGB", "P3", "linear", "PQ", "HLG"],
)
def test_a_heics_nclx_colour_is_honoured(primaries, transfer, stored, shown):
    box = {"color_primaries": primaries, "transfer_characteristics": transfer}
    box |= {"matrix_coefficients": 6, "full_range_flag": 1}
    source = heic(Image.new("RGB", (64, 64), stored), save_nclx_profile=True, **box)
    assert np.abs(pixels(source) - np.array(shown)).max() <= 4


def test_a_heic_is_never_replaced_by_its_thumbnail():
    source = heic(Image.fromarray(SCENE).resize((256, 192)), thumbnails=[128])
    assert np.array_equal(pixels(source, at_least=32), pixels(source))


def test_a_png_with_megabytes_of_text_is_read_and_pillow_keeps_its_own_limit():
    text = PngImagePlugin.PngInfo()
    text.add_text("workflow", "node " * 600_000, zip=True)
    source = encoded(SCENE, "PNG", pnginfo=text)
    assert np.array_equal(pixels(source), SCENE)
    with pytest.raises(ValueError, match="MAX_TEXT_CHUNK"):
        Image.open(io.BytesIO(source))


@pytest.mark.parametrize("orientation", STORED)
def test_a_deep_tiff_reads_upright(orientation):
    tag = (0x0112, "H", 1, orientation)
    source = tiff(STORED[orientation].astype(np.uint16) * 257, photometric="rgb", extratags=[tag])
    assert np.array_equal(pixels(source), SCENE)
    assert inspect(source)[:2] == (8, 6)


def test_threads_agree():
    sources = [encoded(np.roll(SCENE, shift), "PNG") for shift in range(100)]
    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(
            list(pool.map(pixels, sources)), [np.roll(SCENE, shift) for shift in range(100)]
        )


@pytest.mark.filterwarnings("ignore:::PIL")
@pytest.mark.parametrize("kind", ["PNG", "JPEG", "TIFF", "WEBP", "BMP", "PPM", "AVIF"])
def test_damage_is_only_ever_an_input_error(kind, tmp_path, damage):
    (path := tmp_path / "image").write_bytes(encoded(SCENE, kind))
    assert damage(path, lambda: read_image(path), 30) > 0
