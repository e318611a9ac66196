"""The files that a project gives: labels.csv, the model and its report, sorted folders, an ONNX file."""

import hashlib
import os
import threading
from pathlib import Path
from typing import Any

from pixelfit.data import Source
from pixelfit.data.layouts.walk import content_hash, is_litter
from pixelfit.labelling import finishing, store
from pixelfit.labelling.project import Project
from pixelfit.labelling.snapshot import Snapshot
from pixelfit.model import Model, Predictions, load
from pixelfit.model.file import FILE_NAME as MODEL_FILE
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.files import check_writable, replacing
from pixelfit.runtime.threads import use_threads
from pixelfit.workflow.outcomes import Result
from pixelfit.workflow.sorting import sort_into
from pixelfit.workflow.train import train

TABLE, EXPORT = "labels.csv", "model.onnx"
# The table of a larger collection takes over a twentieth of a second, so it follows later: by a second for
# each this many photos, which keeps the writing to a small share of the time.
AT_ONCE = 5000


def check_folder(folder: Path, data: Source) -> None:
    """Refuse a project folder in which pixelfit would overwrite a table, or take its own files for data."""
    check_writable(folder)
    if (folder / TABLE).exists() and not (folder / store.FILE_NAME).exists():
        raise InputError(
            f"{folder} already has a {TABLE}, and a project writes its own. Choose another folder. "
            "To start from those labels, give that file as the data."
        )
    for source in data if isinstance(data, list | tuple) else [data]:
        if isinstance(source, str | os.PathLike) and os.fspath(source):
            photos = Path(source).expanduser().resolve()
            if folder.is_relative_to(photos) and not any(map(is_litter, folder.relative_to(photos).parts)):
                raise InputError(
                    f"The project {folder} would lie among the photos, and its sorted copies would be taken "
                    f"for new ones. Choose a folder beside them, such as {photos}-project."
                )


class Outputs:
    """Writes a project's files. labels.sqlite is the record, and all of these can be made again from it."""

    def __init__(self, project: Project, seed: int) -> None:
        self._project, self._seed = project, seed
        self._writing = threading.Lock()
        self._timer: threading.Timer | None = None
        self._final: tuple[Snapshot, Predictions] | None = None  # the trained model's, and of which state
        self.table_fault: str | None = None  # why labels.csv is out of date

    @property
    def has_model(self) -> bool:
        return (self._project.folder / MODEL_FILE).is_file()

    def is_trained_on(self, state: Snapshot) -> bool:
        """Whether the saved model has learnt from the labels as they are."""
        return self.has_model and self._project.settings.get("trained") == state.digest

    def train(self, state: Snapshot, options: dict[str, Any]) -> Result:
        project = self._project
        options = {"seed": self._seed, **project.features, **finishing.search_options(state), **options}
        with use_threads(project.threads):
            result = train(finishing.training_data(state), **options)
            result.save(project.folder)
            project.remember(trained=state.digest)
            self._final = state, finishing.predictions(state, result.model)
        self.write_table(again=True)
        return result

    def predictions(self, state: Snapshot) -> Predictions:
        with use_threads(self._project.threads):
            if not self.is_trained_on(state):
                return finishing.predictions(state, None)
            if not (
                self._final
                and self._final[0].digest == state.digest
                and self._final[0].collection is state.collection
            ):
                self._final = state, finishing.predictions(state, self._saved_model())
                self.write_table(again=True)
            return self._final[1]

    def sort(self, state: Snapshot) -> tuple[Path, dict[str, int]]:
        """Copy the photos into a new folder, since in an earlier one a person may have moved some."""
        folder = finishing.unused_name(self._project.folder, "sorted")
        return folder, dict(sort_into(self.predictions(state), folder))

    def export(self) -> Path:
        from pixelfit.export import export_model  # imports onnx

        export_model(self._saved_model(), self._project.folder / EXPORT)
        return self._project.folder / EXPORT

    def write_table_soon(self, at_once: int = AT_ONCE) -> None:
        """Write labels.csv now if there are no more photos than `at_once`, and otherwise shortly."""
        if (count := len(self._project.snapshot().collection)) <= at_once:
            self.write_table()
        elif self._timer is None:
            self._timer = threading.Timer(1 + count / AT_ONCE, self.write_table)
            self._timer.daemon = True
            self._timer.start()

    def write_table(self, again: bool = False) -> None:
        """Bring labels.csv up to date. A failure loses no label, so it is only noted, in `table_fault`."""
        with self._writing:
            if timer := self._timer:
                timer.cancel()
                self._timer = None
            project, state = self._project, self._project.snapshot()
            path, last = project.folder / TABLE, project.settings.get("table", {})
            now = {"revision": state.labels.revision, "ready": int(state.embedded.ready.sum())}
            is_current = last.get("revision") == now["revision"] and last["ready"] >= now["ready"]
            if is_current and path.exists() and not again:
                return
            final = self._final[1] if self._final and self._final[0].digest == state.digest else None
            contents = finishing.table(state, final)
            try:
                self._replace_table(path, contents, now, last.get("hashes", []))
                self.table_fault = None
            except OSError as error:
                self.table_fault = error.strerror or str(error)

    def _replace_table(self, path: Path, contents: bytes, now: dict[str, int], ours: list[str]) -> None:
        """A table that somebody has edited is moved aside, not overwritten."""
        with replacing(path) as draft:
            draft.write_bytes(contents)
            if path.exists() and content_hash(path) not in ours:
                path.rename(finishing.unused_name(path.parent, "labels-edited", ".csv"))
            # Both count as ours until the new one is in place, wherever a kill may fall.
            hashes = [hashlib.sha256(contents).hexdigest()]
            self._project.remember(table={"hashes": hashes + ([content_hash(path)] if path.exists() else [])})
        self._project.remember(table=now | {"hashes": hashes})

    def _saved_model(self) -> Model:
        if not self.has_model:
            raise InputError("There is no trained model yet. Train one first.")
        return load(self._project.folder)
