"""Other people's files, against a PNG decoder written here, against tifffile, and against their own twins."""

import struct
import zlib

import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageOps

from pixelfit import read_image
from pixelfit.data.images.decoding import inspect

ADAM7 = [(0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2)]


def unfilter(kind, line, above, step):
    for i in range(len(line)):
        left, up, corner = (line[i - step], above[i], above[i - step]) if i >= step else (0, above[i], 0)
        paeth = min((left, up, corner), key=lambda value: abs(left + up - corner - value))
        line[i] = (line[i] + (0, left, up, (left + up) // 2, paeth)[kind]) % 256
    return line


def reference_png(contents):
    """The image over white, from the PNG specification."""
    chunks, at = {}, 8
    while at < len(contents):
        size, name = struct.unpack(">I4s", contents[at : at + 8])
        chunks[name] = chunks.get(name, b"") + contents[at + 8 : at + 8 + size]
        at += size + 12
    width, height, depth, colour, _, _, interlaced = struct.unpack(">IIBBBBB", chunks[b"IHDR"])
    channels = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}[colour]
    stream, at = zlib.decompress(chunks[b"IDAT"]), 0
    samples = np.zeros((height, width, channels), int)
    for x, y, dx, dy in ADAM7 if interlaced else [(0, 0, 1, 1)]:
        count = len(range(x, width, dx)) * channels
        size = -(-count * depth // 8)
        line = bytearray(size)
        for row in range(y, height, dy) if count else ():
            line = unfilter(
                stream[at], bytearray(stream[at + 1 : at + 1 + size]), line, max(1, channels * depth // 8)
            )
            at += size + 1
            bits = np.unpackbits(np.frombuffer(line, np.uint8))[: count * depth].reshape(-1, channels, depth)
            samples[row, x::dx] = bits @ (1 << np.arange(depth))[::-1]
    top = 2**depth - 1
    if colour == 3:
        rgb = np.frombuffer(chunks[b"PLTE"], np.uint8).reshape(-1, 3)[samples[..., 0]] / 255
        alpha = np.frombuffer(chunks.get(b"tRNS", b"").ljust(256, b"\xff"), np.uint8)[samples] / 255
    elif colour in (4, 6):
        rgb, alpha = samples[..., :-1] / top, samples[..., -1:] / top
    else:
        key = np.frombuffer(chunks[b"tRNS"], ">u2") if b"tRNS" in chunks else -1
        rgb, alpha = samples / top, (samples != key).any(axis=2, keepdims=True)
    return 255 * (rgb * alpha + 1 - alpha) * np.ones(3)


def over_white(samples):
    samples = np.atleast_3d(samples).astype(float)
    return 255 - (255 - samples[..., :3]) * (samples[..., 3:] / 255 if samples.shape[2] == 4 else np.ones(3))


def distance(image, expected):
    assert image.shape == expected.shape
    return np.abs(image - expected.astype(float)).mean()


@pytest.fixture
def formats(real_data):
    return real_data / "formats"


def test_every_png_of_the_suite_matches_the_specification(formats):
    files = sorted((formats / "pngsuite").glob("*.png"))
    assert len(files) == 161
    errors = {file.name: np.abs(read_image(file) - reference_png(file.read_bytes())).max() for file in files}
    assert {name for name, error in errors.items() if error > 2} == set()  # two roundings where alpha is deep


def test_all_eight_orientations_show_one_scene(formats):
    def scene(pixels):  # averaged, since each file has JPEG noise of its own
        return np.asarray(Image.fromarray(pixels).reduce(8))

    upright = scene(np.asarray(Image.open(formats / "exif/Landscape_1.jpg")))
    for orientation in range(1, 9):
        path = formats / f"exif/Landscape_{orientation}.jpg"
        assert np.array_equal(pixels := read_image(path), ImageOps.exif_transpose(Image.open(path)))
        assert distance(scene(pixels), upright) < 3
        assert inspect(path) == (1800, 1200, False, False)


def test_every_file_of_pillows_suite_shows_what_it_should(formats):
    folder = formats / "pillow"

    def by_png(name):
        return reference_png((folder / name).read_bytes())

    def by_tifffile(name, top=255):
        return over_white(tifffile.imread(folder / name, key=0) / top * 255)

    def by_pillow(name):  # where Pillow's plain conversion is right, and no other decoder is at hand
        return over_white(np.asarray(Image.open(folder / name).convert("RGBA")))

    hopper, clear = by_tifffile("hopper.tif"), by_png("transparent.png")
    ppm = (folder / "hopper.ppm").read_bytes()  # not the same pixels as the others
    grey = over_white(hopper @ [0.299, 0.587, 0.114])
    deep = by_tifffile("16bit.cropped.tif", 65535)
    ink = np.asarray(Image.open(folder / "pil_sample_cmyk.jpg")) / 255
    printed = 255 * (1 - ink[..., :3]) * (1 - ink[..., 3:])
    # Each file's reference, and the mean difference that its compression allows.
    expected = {
        **{f"hopper.{kind}": (hopper, 0) for kind in ("tif", "png", "bmp")},
        "hopper.ppm": (np.frombuffer(ppm[-hopper.size :], np.uint8).reshape(hopper.shape), 0),
        **{f"hopper.{kind}": (hopper, 7) for kind in ("jpg", "webp", "avif", "gif", "Lab.tif")},
        **{f"hopper_orientation_{n}.webp": (hopper, 7) for n in range(2, 9)},
        **{f"hopper_{kind}": (grey, 8) for kind in ("gray.jpg", "gray_4bpp.tif", "16bit.pgm")},
        **{
            f"16bit.{kind}": (deep, 0.5)
            for kind in ("cropped.tif", "MM.cropped.tif", "deflate.tif", "cropped.jp2")
        },
        **{f"transparent.{kind}": (clear, 4) for kind in ("png", "webp")},
        **{
            f"tiff_16bit_RGB{kind}": (by_png("tiff_16bit_RGB_target.png"), 1)
            for kind in (".tiff", "_target.png")
        },
        **dict.fromkeys(("pil_sample_cmyk.jpg", "tiff_strip_cmyk_jpeg.tif"), (printed, 1)),
        "12in16bit.tif": (by_tifffile("12in16bit.tif", 65535), 0.5),
        **{
            name: (by_pillow(name), 0)
            for name in ("hopper_g4.tif", "hopper_rle8_grayscale.bmp", "iss634.gif", "multipage.tiff")
        },
        **{name: (by_pillow(name), 0) for name in ("sugarshack.mpo", "transparent.gif")},
    }
    assert set(expected) == {file.name for file in folder.iterdir()} - {"LICENSE.txt"}
    errors = {
        name: distance(read_image(folder / name), image) - slack for name, (image, slack) in expected.items()
    }
    assert {name: error for name, error in errors.items() if error > 1e-9} == {}


def test_a_microscope_image_is_not_black_at_its_own_white_level(formats):
    path = formats / "pillow/16bit.deflate.tif"
    assert np.array_equal(read_image(path, 1023)[..., 0], np.rint(tifffile.imread(path) / 1023 * 255))


def test_every_heif_matches_libheifs_own_pixels(formats):
    files = sorted((formats / "heif").glob("*.hei?"))
    assert len(files) == 6
    for file in files:
        heif = pillow_heif.open_heif(file)
        slack = 4 if heif.info.get("icc_profile") else 0.5  # a phone's Display P3 becomes sRGB
        assert distance(read_image(file)[::4, ::4], over_white(np.asarray(heif)[::4, ::4])) <= slack
