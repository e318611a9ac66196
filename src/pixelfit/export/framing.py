"""`Framing.frame` as ONNX operators, equal to Pillow's result bit for bit.

ONNX's own `Resize` comes within a grey level. That is not enough: an int8 backbone turns any change in
its input into fresh rounding noise, which now and then changes a label.
"""

from dataclasses import replace

import numpy as np

from pixelfit.data.images.decoding import BOX_SIDES
from pixelfit.data.images.levels import Levels
from pixelfit.features.framing import Framing
from pixelfit.runtime.graph import Graph

ONE = 1 << 22  # Pillow's filter weights are integers, in this unit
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
    planes = g("Transpose", image, perm=[2, 0, 1])
    for side, kept in ((sides[1], framing.width), (sides[0], framing.height)):
        if framing.shorter and not framing.stretch:
            resized = g("Div", g("Mul", side, framing.shorter), g("Min", *sides))
        else:
            least = min(framing.height, framing.width)
            resized = g.constant(kept * (framing.shorter or least) // least)
        weights = _weights(g, side, resized, kept, framing.resample)
        planes = g("Transpose", _resample(g, planes, weights), perm=[0, 2, 1])
    colour = g("Transpose", planes, perm=[1, 2, 0])
    if framing.channels == 3:
        return colour
    luma = g("ReduceSum", g("Mul", g.cast(colour, np.int64), GREY), [2])
    return g.cast(g("Div", g("Add", luma, 1 << 15), 1 << 16), np.uint8)


def _boxed(g: Graph, image: str, at_least: int) -> str:
    """`decoding.boxed`. The rows are summed by a product, so that a large photo is never widened."""
    choices = np.array(BOX_SIDES)
    sides = [g("Gather", g("Shape", image), [axis]) for axis in (0, 1)]
    down, across = (
        g("ReduceMax", g("Where", g("LessOrEqual", choices * at_least, side), choices, 1)) for side in sides
    )
    height, width = g("Div", sides[0], down), g("Div", sides[1], across)
    whole = g("Slice", image, [0, 0], g("Concat", g("Mul", height, down), g("Mul", width, across), axis=0))
    strips = g("Reshape", whole, g("Concat", height, down, [-1], axis=0))
    rows = g("MatMulInteger", g("Expand", np.uint8(1), g("Concat", [1], down, axis=0)), strips)
    sums = g(
        "ReduceSum", g("Reshape", rows, g("Concat", height, width, across, [3], axis=0)), [2], keepdims=0
    )
    area = g.cast(g("Mul", down, across), np.int32)
    return g.cast(g("Div", g("Add", sums, g("Div", area, np.int32(2))), area), np.uint8)


def _weights(g: Graph, length: str, resized: str, kept: int, resample: str) -> str:
    """(length, kept) int64 weights that resize a line to `resized` pixels and keep those in the middle."""
    scale = g("Div", g.cast(length, np.float64), g.cast(resized, np.float64))
    first = g.cast(g("Div", g("Sub", resized, kept), 2), np.float64)
    centres = g("Mul", g("Add", first, np.arange(kept) + 0.5), scale)
    pixels = g("Unsqueeze", g("Add", g.cast(g("Range", 0, length, 1), np.float64), 0.5), [1])
    x = g("Abs", g("Div", g("Sub", pixels, centres), g("Max", scale, 1.0)))
    if resample == "bilinear":
        weights = g("Max", g("Sub", 1.0, x), 0.0)
    else:  # Keys' cubic, with a = −0.5
        near, far = _polynomial(g, x, 1.5, -2.5, 0, 1), _polynomial(g, g("Min", x, 2.0), -0.5, 2.5, -4, 2)
        weights = g("Where", g("Less", x, 1.0), near, far)
    weights = g("Mul", g("Div", weights, g("ReduceSum", weights, [0])), float(ONE))
    return g.cast(g("Add", weights, g("Mul", g("Sign", weights), 0.5)), np.int64)


def _resample(g: Graph, planes: str, weights: str) -> str:
    """uint8 `planes @ weights`, a byte of the weights at a time, so that a large photo is never widened."""
    total, biased = g.constant(ONE // 2), g("Add", weights, 0x808080)
    for place in (1, 1 << 8, 1 << 16):
        digits = g.cast(g("Mod", g("Div", biased, place), 256), np.uint8)
        product = g("MatMulInteger", planes, digits, "", np.uint8(0x80))
        total = g("Add", total, g("Mul", g.cast(product, np.int64), place))
    return g.cast(g("Clip", g("Div", total, ONE), 0, 255), np.uint8)


def _polynomial(g: Graph, x: str, leading: float, *coefficients: float) -> str:
    value = g.constant(leading)
    for coefficient in coefficients:
        value = g("Add", g("Mul", value, x), float(coefficient))
    return value
