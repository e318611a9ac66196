"""The compiled loop that makes the features of `hog`."""

import math
from functools import cache

import numpy as np

from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.jit import kernel

DIRECTIONS = 9
CLIP = 0.2  # the L2-Hys norm of the paper
EPSILON = 1e-5  # scikit-image's, so that a blank block stays zero
# Colour is counted in these many grey levels, which gives it about the spread of a histogram's bin.
BRIGHTNESS_UNIT = 512.0
CHROMA_UNIT = 256.0


@cache
def direction_bins() -> NumpyArray:
    """The bin of every gradient that 8-bit pixels can have, at [down + 255, right + 255]."""
    steps = np.arange(-255, 256)
    degrees = np.rad2deg(np.arctan2(steps[:, None], steps)) % 180
    bins: NumpyArray = (degrees // (180 / DIRECTIONS)).astype(np.uint8)
    return bins


@kernel(error_model="numpy")
def describe(
    images: NumpyArray, tops: NumpyArray, lefts: NumpyArray, bins: NumpyArray, features: NumpyArray
) -> None:
    count, height, width, channels = images.shape
    rows, columns = len(tops) - 1, len(lefts) - 1
    cells = np.empty((rows, columns, DIRECTIONS))
    sums, squares, block = np.empty(3), np.empty(3), np.empty(4 * DIRECTIONS)
    for n in range(count):
        image, out = images[n], features[n]
        at = (rows - 1) * (columns - 1) * len(block)
        for row in range(rows):
            for column in range(columns):
                histogram = cells[row, column]
                histogram[:], sums[:], squares[:] = 0, 0, 0
                area = max(1, (tops[row + 1] - tops[row]) * (lefts[column + 1] - lefts[column]))
                for y in range(tops[row], tops[row + 1]):
                    above, below = (y - 1, y + 1) if 0 < y < height - 1 else (y, y)
                    for x in range(lefts[column], lefts[column + 1]):
                        before, after = (x - 1, x + 1) if 0 < x < width - 1 else (x, x)
                        strongest = down = right = np.int64(0)
                        for c in range(channels):
                            dy = np.int64(image[below, x, c]) - np.int64(image[above, x, c])
                            dx = np.int64(image[y, after, c]) - np.int64(image[y, before, c])
                            if dy * dy + dx * dx > strongest:
                                strongest, down, right = dy * dy + dx * dx, dy, dx
                        histogram[bins[down + 255, right + 255]] += math.sqrt(strongest)
                        red = np.float64(image[y, x, 0])
                        green = np.float64(image[y, x, channels // 2])
                        blue = np.float64(image[y, x, channels - 1])
                        colour = (red + green + blue) * (1 / 3), red - green, (red + green) / 2 - blue
                        for c in range(3):
                            sums[c] += colour[c]
                            squares[c] += colour[c] * colour[c]
                for direction in range(DIRECTIONS):
                    histogram[direction] /= area
                for c in range(channels):
                    mean, unit = sums[c] / area, CHROMA_UNIT if c else BRIGHTNESS_UNIT
                    out[at] = mean / unit
                    out[at + 1] = 2 * math.sqrt(max(0.0, squares[c] / area - mean * mean)) / unit
                    at += 2
        at = 0
        for row in range(rows - 1):
            for column in range(columns - 1):
                for corner in range(4):
                    for direction in range(DIRECTIONS):
                        value = cells[row + corner // 2, column + corner % 2, direction]
                        block[corner * DIRECTIONS + direction] = value
                for ceiling in (CLIP, 1.0):  # to unit length, clipped, and to unit length again
                    energy = EPSILON**2
                    for value in block:
                        energy += value * value
                    scale = 1 / math.sqrt(energy)
                    for i in range(len(block)):
                        block[i] = min(block[i] * scale, ceiling)
                for value in block:
                    out[at] = value
                    at += 1
