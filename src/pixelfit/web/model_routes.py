"""What a program, or the page, may ask of a served model."""

import asyncio
import base64
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from contextlib import suppress
from contextvars import copy_context
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from PIL import Image
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from pixelfit.data.images.decoding import decode, inspect
from pixelfit.data.images.stored import UnreadableImage
from pixelfit.data.items import Images, Items
from pixelfit.features.extractor import ImageExtractor
from pixelfit.labelling.pictures import jpeg
from pixelfit.model import Model, Predictions
from pixelfit.model.heat_maps import class_index, heat_maps, overlay
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.version import VERSION
from pixelfit.web.openapi import describe_api
from pixelfit.web.server import Reply, static_files
from pixelfit.web.uploads import Upload, Uploads

PAGE = Path(__file__).with_name("page")
SHARED_FILES = ("/dom.js", "/icon.svg")  # of the labelling page
PICTURE_SIDE = 800  # pixels: the longer side of what the page shows

Record: TypeAlias = dict[str, Any]


class ModelRoutes:
    """The model runs on `workers`, a request on each. `records` gives the fields that `predict` writes."""

    def __init__(
        self, model: Model, workers: Executor, records: Callable[[Predictions, int], Iterable[Record]]
    ) -> None:
        if not isinstance(model.extractor, ImageExtractor):
            raise InputError(
                "The model was trained on vectors, and serve takes images. "
                "Use pixelfit predict, or Model.classify in a server of your own."
            )
        self._model, self._extractor, self._workers, self._records = model, model.extractor, workers, records
        self._uploads = Uploads()
        self._extractor.prepare()
        self._health = {
            "status": "ok",
            "version": VERSION,
            "features": self._extractor.name,
            "classes": model.class_names,
            "heat_maps": model.can_explain,
        }
        with suppress(InputError):  # so that no request waits for loops to be compiled
            model.classify([np.zeros(self._extractor.framing.shape, np.uint8)])

    def routes(self) -> list[Route]:
        return [
            Route("/predict", self.predict, methods=["POST"]),
            Route("/explain", self.explain, methods=["POST"]),
            Route("/health", self.health),
            Route("/openapi.json", self.openapi),
            *static_files(PAGE / "serve"),
            *(route for route in static_files(PAGE) if route.path in SHARED_FILES),
        ]

    async def health(self, request: Request) -> Response:
        return Reply(self._health)

    async def openapi(self, request: Request) -> Response:
        return Reply(describe_api())

    async def predict(self, request: Request) -> Response:
        top = request.query_params.get("top", "1")
        if not (top.isdecimal() and len(top) < 10 and int(top)):
            raise InputError("top is not a whole number from 1 up. Give one, as in /predict?top=3.")
        async with self._uploads.of(request) as uploads:
            items = await run_in_threadpool(self._as_items, uploads)
            return Reply({"predictions": await self._on_worker(self._answers, items, int(top))})

    async def explain(self, request: Request) -> Response:
        label = request.query_params.get("label")
        index = None if label is None else class_index(self._model, label)
        async with self._uploads.of(request) as uploads:
            if len(uploads) > 1:
                raise InputError(f"The request holds {len(uploads)} files. Send one image at a time.")
            items = await run_in_threadpool(self._as_items, uploads)
            return Reply(await self._on_worker(self._explained, items, index))

    async def _on_worker(self, work: Callable[..., Any], *arguments: Any) -> Any:
        return await asyncio.wrap_future(self._workers.submit(copy_context().run, work, *arguments))

    def _as_items(self, uploads: list[Upload]) -> Items:
        """Each header is read at once, so that a refusal does not wait behind other requests' work."""
        for name, contents in uploads:
            try:
                inspect(contents, self._extractor.levels)
            except UnreadableImage as error:
                raise HTTPException(415, f"Cannot read {_called(name)}: {error.reason}.") from error
        return Items([upload.name for upload in uploads], Images([upload.contents for upload in uploads]))

    def _answers(self, items: Items, top: int) -> list[Record]:
        """A record for every image, or none: a missing one would shift the rest onto the wrong files."""
        try:
            found = self._model.answer(*self._model.embed(items, cache=False))
        except InputError as error:
            raise HTTPException(415, str(error)) from error
        for name, reason in found.skipped:
            raise HTTPException(415, f"Cannot read {_called(name)}: {reason}.")
        names, shares = self._model.class_names, found.probabilities.astype(float).round(6).tolist()
        return [
            record
            | {
                "labels": [names[index] for index in chosen],
                "probabilities": dict(zip(names, row, strict=True)),
            }
            for record, chosen, row in zip(self._records(found, top), found.chosen, shares, strict=True)
        ]

    def _explained(self, items: Items, index: int | None) -> Record:
        (answer,) = self._answers(items, 1)
        picture = self._picture(items.inputs[0])
        reply = {"prediction": answer, "picture": _data_url(picture), "heat_map": None, "heat_label": None}
        if not self._model.can_explain:
            return reply
        if index is None:
            shares = answer["probabilities"]
            index = self._model.class_names.index(max(answer["labels"] or shares, key=shares.get))
        (heat,) = heat_maps(self._model, items, [index])
        return reply | {
            "heat_map": _data_url(overlay(picture, heat)),
            "heat_label": self._model.class_names[index],
        }

    def _picture(self, contents: Any) -> Image.Image:
        """The image as the model reads it, which a browser may not be able to."""
        image = decode(contents, PICTURE_SIDE, self._extractor.levels).image
        scale = PICTURE_SIDE / max(image.size)
        return image.resize((max(1, round(image.width * scale)), max(1, round(image.height * scale))))


def _called(name: str) -> str:
    return f"image {name} (counting from 0)" if name.isdecimal() else name


def _data_url(image: Image.Image) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg(image)).decode()}"
