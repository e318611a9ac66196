"""Shortlists from float32 tensors on a torch device. Only the lists come back, to be measured on the CPU."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock
from typing import Any

import numpy as np

from pixelfit.neighbors.distances import MANHATTAN
from pixelfit.neighbors.frame import Frame
from pixelfit.neighbors.products import FloatSketch
from pixelfit.neighbors.shortlists import ShortlistScreen
from pixelfit.neighbors.subset import Subset
from pixelfit.runtime.arrays import Array, Indices, NumpyArray, to_device, to_numpy

_precision_lock = Lock()  # torch has one setting for the whole process


def device_screen(frame: Frame, device: str, rows: Subset) -> ShortlistScreen:
    import torch

    def place(rows: Subset) -> list[Array]:
        points, terms = FloatSketch(frame).encode(rows)
        slack = frame.slack(np.abs(points).sum(axis=1)) if frame.metric == MANHATTAN else terms.slack
        return [to_device(array, device) for array in (points, terms.squares, slack)]

    points, squares, slack = place(rows)

    def shortlist(queries: Subset, length: int) -> tuple[Indices, NumpyArray]:
        query_points, query_squares, query_slack = place(queries)
        if frame.metric == MANHATTAN:
            distances = torch.cdist(query_points, points, p=1).mul_(1 - rows.width * 2.0**-23)
        else:
            with _full_precision(torch):
                distances = torch.addmm(squares, query_points, points.T, alpha=-2)
            distances.add_(query_squares[:, None]).clamp_(min=0).sqrt_()
        bounds, listed = distances.sub_(slack).topk(length, largest=False)
        return to_numpy(listed), to_numpy(bounds[:, -1] - query_slack)

    return ShortlistScreen(frame, shortlist, len(rows))


@contextmanager
def _full_precision(torch: Any) -> Iterator[None]:
    """Products in TF32 or bfloat16 would be off by more than the slack allows."""
    backends = (torch.backends.cuda.matmul, torch.backends.mkldnn.matmul)
    with _precision_lock, torch.autocast("cuda", enabled=False), torch.autocast("cpu", enabled=False):
        before = [backend.fp32_precision for backend in backends]
        try:
            for backend in backends:
                backend.fp32_precision = "ieee"
            yield
        finally:
            for backend, precision in zip(backends, before, strict=True):
                backend.fp32_precision = precision
