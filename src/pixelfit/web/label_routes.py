"""What the labelling page may ask of a `Labeller`. Photos and classes go by their numbers."""

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from pixelfit.data.layouts.sort_record import REVIEW
from pixelfit.labelling import checking, finishing
from pixelfit.labelling.labeller import Labeller
from pixelfit.labelling.labels import Change, Check, Labels, class_name, removal, renaming
from pixelfit.labelling.pictures import LARGE_SIDE, jpeg
from pixelfit.runtime.errors import InputError, check_choice
from pixelfit.runtime.text import printable
from pixelfit.web import boards, photos
from pixelfit.web.jobs import Jobs
from pixelfit.web.server import Reply, describe_error, static_files

T = TypeVar("T")

PAGE = Path(__file__).with_name("page")
MOST_AT_ONCE = 200  # photos in a grid, or clusters
MOST_NAMED = 20  # unreadable files
REPORT_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'none'"


class Message:
    """The JSON object that the page sent, read one checked field at a time."""

    def __init__(self, fields: object) -> None:
        self._fields = fields if isinstance(fields, dict) else {}

    def get(self, name: str, *kinds: type | None) -> Any:
        value = self._fields.get(name)
        if (None if value is None else type(value)) not in kinds:
            raise InputError(f"The request's {name} is missing, or of the wrong kind. Load the page again.")
        return value

    def numbers(self, name: str) -> tuple[int, ...] | None:
        values = self.get(name, list, None)
        return None if values is None else tuple(Message({name: value}).get(name, int) for value in values)

    @property
    def count(self) -> int:
        return int(np.clip(self.get("count", int), 1, MOST_AT_ONCE))

    @property
    def tab(self) -> str:
        """Each tab has its own steps to undo."""
        return f"tab {self.get('tab', str)}"


class LabelRoutes:
    """Each call takes a `Message` and returns JSON. They run on several threads at once."""

    def __init__(self, labeller: Labeller) -> None:
        self._labeller, self._project, self._outputs = labeller, labeller.project, labeller.outputs
        self._jobs = Jobs()

    def routes(self) -> list[Route]:
        calls = (
            self.status,
            self.estimate,
            self.board,
            self.details,
            self.label,
            self.classes,
            self.undo,
            self.job,
        )
        return [
            *(Route(f"/api/{call.__name__}", _taking_json(call), methods=["POST"]) for call in calls),
            Route("/photo/{photo:int}/heat/{number:int}", self._picture),
            Route("/photo/{photo:int}/{size}", self._picture),
            Route("/report", self._report),
            *static_files(PAGE),
        ]

    def status(self, message: Message) -> dict[str, Any]:
        """All that is quick to work out. The page asks for it every second or two."""
        embedding = self._project.embedding
        finished, state = embedding.finished.is_set(), self._project.snapshot()
        if finished:
            self._outputs.write_table_soon(at_once=0)
        labels = (state.labels[photo].classes or () for photo in np.flatnonzero(state.labelled).tolist())
        counts, unreadable = (
            Counter(number for label in labels for number in label),
            finishing.unreadable(state),
        )
        return {
            "folder": printable(str(self._project.folder)),
            "revision": state.labels.revision,
            "multiLabel": state.labels.multi_label,
            "classes": [
                {"number": number, "name": printable(name), "count": counts[number]}
                for number, name in state.labels.classes.items()
            ],
            "total": int(state.usable.sum()),
            "labelled": int(state.labelled.sum()),
            "ready": int(state.embedded.ready.sum()),
            "embedding": not finished,
            "embeddingError": embedding.error and describe_error(embedding.error),
            "unreadable": len(unreadable),
            "unreadableFiles": [printable(f"{item}: {reason}") for item, reason in unreadable[:MOST_NAMED]],
            "notes": list(map(printable, state.collection.items.notes)),
            "steps": self._project.steps(message.tab),
            "jobs": self._jobs.states,
            "hasModel": self._outputs.has_model,
            "isTrained": self._outputs.is_trained_on(state),
            "tableFault": self._outputs.table_fault,
        }

    def estimate(self, message: Message) -> dict[str, Any]:
        state = self._project.snapshot()
        expected = checking.expected_wrong(state)
        return asdict(checking.measure(state)) | {"expectedWrong": expected, "canGuess": bool(state.model)}

    def board(self, message: Message) -> list[boards.Section]:
        state = self._project.snapshot()
        makers: dict[str, Callable[[], list[boards.Section]]] = {
            "clusters": lambda: boards.clusters(state, message.count),
            "suggestions": lambda: boards.suggestions(state, message.count),
            "check": lambda: boards.blind(self._project.draw(message.count)),
            "all": lambda: boards.everything(state),
            "class": lambda: boards.in_class(state, message.get("number", int)),
            "suspects": lambda: boards.suspects(state),
            "similar": lambda: boards.similar(
                state, np.array(list(map(self._photo, message.numbers("photos") or ())), np.intp)
            ),
            "unlike": lambda: boards.unlike_any(state),
            "lookalikes": lambda: boards.lookalikes(state),
            "skipped": lambda: boards.skipped(state),
        }
        return _chosen(makers, message.get("kind", str))()

    def details(self, message: Message) -> dict[str, Any]:
        return photos.details(self._project.snapshot(), self._photo(message.get("photo", int)))

    def label(self, message: Message) -> dict[str, Any]:
        """Save answers. Each names the label that the page saw, and gives way if another tab changed it."""
        blind, answers = message.get("blind", bool), list(map(Message, message.get("answers", list)))
        kept = {}

        def change(now: Labels) -> Change:
            entries, drawn = {}, self._project.snapshot().drawn
            for answer in answers:
                photo, classes = self._photo(answer.get("photo", int)), answer.numbers("classes")
                entry, label = now[photo], None if classes is None else now.checked(classes)
                if blind and photo not in drawn:
                    raise InputError("That photo was not drawn for the check. Load the page again.")
                if (
                    entry.check != Check.NOT_ASKED
                    if blind
                    else entry.classes not in (answer.numbers("was"), label)
                ):
                    kept[photo] = entry.classes
                elif answer.get("skip", bool, None):
                    entries[photo] = entry.passed_over(blind)
                else:
                    entries[photo] = entry.labelled(label, blind)
            return Change({}, {photo: entry for photo, entry in entries.items() if entry != now[photo]})

        saved = self._project.change(change, message.tab)
        return {"kept": kept, "changed": bool(saved), "status": self.status(message)}

    def classes(self, message: Message) -> dict[str, Any]:
        name, number = message.get("name", str, None), message.get("number", int, None)
        changes: dict[str, Callable[[Labels], Change]] = {
            "add": lambda now: Change(now.numbered([class_name(name or "")])[1]),
            "rename": lambda now: renaming(now, number, name or ""),
            "merge": lambda now: removal(now, number, message.get("into", int)),
            "delete": lambda now: removal(now, number),
        }
        self._project.change(_chosen(changes, message.get("action", str)), message.tab)
        return {
            "number": self._project.labels.find(class_name(name)) if name else None,
            "status": self.status(message),
        }

    def undo(self, message: Message) -> dict[str, Any]:
        change, whole = self._project.step_back(message.tab, message.get("redo", bool)) or (Change(), True)
        labels = {photo: entry.classes for photo, entry in change.entries.items()}
        return {"labels": labels, "whole": whole, "status": self.status(message)}

    def job(self, message: Message) -> dict[str, Any]:
        def train() -> dict[str, Any]:
            result = self._labeller.finish()
            return {"accuracy": result.accuracy and asdict(result.accuracy)}

        def sort() -> dict[str, Any]:
            folder, counts = self._outputs.sort(self._labeller.wait())
            return {"folder": printable(str(folder)), "review": counts.get(REVIEW, 0)}

        def export() -> dict[str, Any]:
            return {"file": printable(str(self._outputs.export()))}

        name = message.get("name", str)
        jobs: dict[str, Callable[[], object]] = {
            "train": train,
            "sort": sort,
            "export": export,
            "rescan": self._labeller.rescan,
        }
        self._jobs.start(name, _chosen(jobs, name))
        return {"status": self.status(message)}

    def _picture(self, request: Request) -> Response:
        state, pictures, asked = (
            self._project.snapshot(),
            self._project.embedding.pictures,
            request.path_params,
        )
        photo = self._photo(asked["photo"])
        if asked.get("size") == "thumbnail":
            contents = pictures.thumbnail(photo)
        elif "number" in asked:
            contents = (
                jpeg(image) if (image := photos.with_heat(state, pictures, photo, asked["number"])) else None
            )
        else:
            contents = jpeg(image) if (image := pictures.image(photo, LARGE_SIDE)) else None
        if contents is None:
            raise HTTPException(404, "This photo cannot be shown.")
        # Until the extractor is chosen, the black and white of an image with many bits may yet change.
        is_final = "size" in asked and state.embedded.extractor is not None
        return Response(
            contents,
            headers={"Cache-Control": "private, max-age=600"} if is_final else {},
            media_type="image/jpeg",
        )

    def _report(self, request: Request) -> Response:
        if not (report := self._project.folder / "report.html").is_file():
            raise HTTPException(404, "There is no report yet. Train a model first.")
        return Response(
            report.read_bytes(), headers={"Content-Security-Policy": REPORT_POLICY}, media_type="text/html"
        )

    def _photo(self, number: int) -> int:
        if number not in self._project.embedding.pictures.collection:
            raise HTTPException(404, f"There is no photo {number}. It may have been moved away.")
        return number


def _chosen(choices: dict[str, T], name: str) -> T:
    check_choice("The request", name, choices)
    return choices[name]


def _taking_json(call: Callable[[Message], object]) -> Callable[[Request], Any]:
    async def endpoint(request: Request) -> Response:
        try:
            message = Message(json.loads(await request.body()))
        except ValueError:
            raise InputError("The request is not JSON.") from None
        return await run_in_threadpool(lambda: Reply(call(message)))

    return endpoint
