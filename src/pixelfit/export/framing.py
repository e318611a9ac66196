"""`Framing.frame` as ONNX operators, equal to Pillow's result bit for bit.

ONNX's own `Resize` comes within a grey level. That is not enough: an int8 backbone turns any change in
its input into fresh rounding noise, which now and then changes a label.
"""

from dataclasses import replace

import numpy as np

from pixelfit.data.images.decoding import BOX_SIDES
from pixelfit.data.images.levels import Levels
from pixelfit.export.branches import either
from pixelfit.features.framing import Framing
from pixelfit.runtime.graph import Graph

ONE = 1 << 22  # Pillow's filter weights are integers, in this unit
REACH = {"bilinear": 1.0, "bicubic": 2.0}  # how far each filter's weights go, in pixels
LONGEST_RUN = 16  # pixels made by one product: fewer copy more of the image, and more multiply more zeros
GREY = (19595, 38470, 7471)  # ITU-R 601 luma, in units of 2⁻¹⁶


def brightened(g: Graph, image: str, levels: Levels) -> str:
    """A uint8 image as `levels` show it: a model of digits from 0 to 16, or of masks, stretches such ones."""
    white, levels = int(np.clip(levels.white, 0, 255)), replace(levels, bands=None)
    faint = np.arange(white + 1, dtype=np.uint8).reshape(1, 1, -1)
    shown = levels.pictures(faint, levels.ranges(faint)).ravel()
    if np.array_equal(shown, faint.ravel()):
        return image
    values = g.cast(image, np.int32)
    is_faint = g("LessOrEqual", g("ReduceMax", values), np.int32(white))
    return g("Where", is_faint, g("Gather", np.pad(shown, (0, 255 - white)), values), image)


def frame(g: Graph, image: str, framing: Framing) -> str:
    """The (height, width, channels) uint8 frame of an (H, W, 3) uint8 image."""
    if framing.exact and framing.at_least:
        image = _boxed(g, image, framing.at_least)
    sides = [g("Gather", g("Shape", image), axis) for axis in (0, 1)]

    def resized_along(lines: str, side: str, kept: int) -> str:
        if framing.shorter and not framing.stretch:
            resized = g("Div", g("Mul", side, framing.shorter), g("Min", *sides))
        else:
            least = min(framing.height, framing.width)
            resized = g.constant(kept * (framing.shorter or least) // least)
        return _resample(g, lines, *_windows(g, side, resized, kept, framing.resample))

    # Across, then down. Only plain matrices are transposed, which is many times as fast.
    by_column = g("Concat", g("Unsqueeze", sides[1], [0]), [-1], axis=0)
    columns = g("Reshape", g("Transpose", g("Flatten", image)), by_column)  # (W, 3·H)
    narrow = g("Reshape", resized_along(columns, sides[1], framing.width), [framing.width * 3, -1])
    rows = resized_along(g("Transpose", narrow), sides[0], framing.height)
    colour = g("Reshape", rows, [framing.height, framing.width, 3])
    if framing.channels == 3:
        return colour
    luma = g("ReduceSum", g("Mul", g.cast(colour, np.int64), GREY), [2])
    return g.cast(g("Div", g("Add", luma, 1 << 15), 1 << 16), np.uint8)


def _boxed(g: Graph, image: str, at_least: int) -> str:
    """`decoding.boxed`."""
    choices = np.array(BOX_SIDES)
    sides = [g("Gather", g("Shape", image), [axis]) for axis in (0, 1)]
    down, across = (
        g("ReduceMax", g("Where", g("LessOrEqual", choices * at_least, side), choices, 1)) for side in sides
    )
    is_small, large = g("Equal", g("Mul", down, across), 1), g.branch()
    means = _box_means(large, image, sides, down, across)
    return either(g, is_small, (g.branch(), [image]), (large, [means]), [np.uint8])[0]


def _box_means(g: Graph, image: str, sides: list[str], down: str, across: str) -> str:
    """The rows are summed by a product, so that a large photo is never widened."""
    height, width = g("Div", sides[0], down), g("Div", sides[1], across)
    whole = g("Slice", image, [0, 0], g("Concat", g("Mul", height, down), g("Mul", width, across), axis=0))
    strips = g("Reshape", whole, g("Concat", height, down, [-1], axis=0))
    rows = g("MatMulInteger", g("Expand", np.uint8(1), g("Concat", [1], down, axis=0)), strips)
    sums = g(
        "ReduceSum", g("Reshape", rows, g("Concat", height, width, across, [3], axis=0)), [2], keepdims=0
    )
    area = g.cast(g("Mul", down, across), np.int32)
    return g.cast(g("Div", g("Add", sums, g("Div", area, np.int32(2))), area), np.uint8)


def _windows(g: Graph, length: str, resized: str, kept: int, resample: str) -> tuple[str, str]:
    """What resizes a line of `length` pixels to `resized`, and keeps those in the middle.

    The kept pixels come in R runs of G, and each run reads one window of T pixels. Returns the (R, T)
    indices of those, and the (R, G, T) int32 weights.
    """
    run = max(size for size in range(1, LONGEST_RUN + 1) if kept % size == 0)
    pixels = g.cast(length, np.float64)
    scale = g("Div", pixels, g.cast(resized, np.float64))
    stretch = g("Max", scale, 1.0)
    reach = g("Mul", stretch, REACH[resample])
    first = g.cast(g("Div", g("Sub", resized, kept), 2), np.float64)
    centres = g("Mul", g("Add", first, np.arange(kept).reshape(-1, run, 1) + 0.5), scale)
    starts = g.cast(g("Sub", g("Slice", centres, [0], [1], [1]), reach), np.int64)
    span = g("Add", g("Add", g("Mul", scale, run - 1.0), g("Mul", reach, 2.0)), 2.0)
    places = g("Add", g("Max", starts, 0), g("Range", 0, g.cast(span, np.int64), 1))
    gaps = g("Sub", g("Add", g.cast(places, np.float64), 0.5), centres)
    weights = _filter(g, g("Abs", g("Div", gaps, stretch)), resample)
    weights = g("Mul", weights, g.cast(g("Less", places, length), np.float64))
    weights = g("Mul", g("Div", weights, g("ReduceSum", weights, [2])), float(ONE))
    rounded = g.cast(g("Add", weights, g("Mul", g("Sign", weights), 0.5)), np.int32)
    return g("Squeeze", g("Min", places, g("Sub", length, 1)), [1]), rounded


def _filter(g: Graph, x: str, resample: str) -> str:
    """The weight of a pixel at the distance `x`."""
    if resample == "bilinear":
        return g("Max", g("Sub", 1.0, x), 0.0)
    # Keys' cubic, with a = −0.5
    near, far = _polynomial(g, x, 1.5, -2.5, 0, 1), _polynomial(g, g("Min", x, 2.0), -0.5, 2.5, -4, 2)
    return g("Where", g("Less", x, 1.0), near, far)


def _resample(g: Graph, lines: str, indices: str, weights: str) -> str:
    """(R, G, M) uint8 of (length, M) uint8 lines, by each byte of the weights, so that none is widened."""
    biased = g("Add", weights, np.int32(0x808080))
    digits = [g("Mod", g("Div", biased, np.int32(256**place)), np.int32(256)) for place in (2, 1, 0)]
    stacked = g.cast(g("Concat", *digits, axis=1), np.uint8)
    products = g("MatMulInteger", stacked, g("Gather", lines, indices), np.uint8(0x80))
    total, *lower = g.several(3, "Split", products, axis=1, num_outputs=3)
    for product in lower:
        total = g("Add", g("Mul", total, np.int32(256)), product)
    total = g("Clip", g("Add", total, np.int32(ONE // 2)), np.int32(0), np.int32(255 * ONE))
    return g.cast(g("Div", total, np.int32(ONE)), np.uint8)


def _polynomial(g: Graph, x: str, leading: float, *coefficients: float) -> str:
    value = g.constant(leading)
    for coefficient in coefficients:
        value = g("Add", g("Mul", value, x), float(coefficient))
    return value
