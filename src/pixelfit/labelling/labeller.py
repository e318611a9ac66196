"""`pixelfit.Labeller`: photos by their paths, and classes by their names."""

import weakref
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from pixelfit.data import Source
from pixelfit.data.items import Request, as_list
from pixelfit.features import FeatureOptions
from pixelfit.labelling import checking, choosing, finding
from pixelfit.labelling.labels import Change, Check, Labels, class_name, removal, renaming
from pixelfit.labelling.outputs import Outputs, check_folder
from pixelfit.labelling.project import Project
from pixelfit.labelling.snapshot import Snapshot
from pixelfit.model import Predictions
from pixelfit.runtime.arrays import Indices
from pixelfit.runtime.errors import InputError, check_at_least
from pixelfit.runtime.files import PathLike
from pixelfit.runtime.progress import note, progress_bar, show_progress
from pixelfit.runtime.text import label_names, quoted
from pixelfit.runtime.threads import use_threads
from pixelfit.selection.settings import SearchOptions, Settings
from pixelfit.targets.assessment import LABEL_JOINT
from pixelfit.workflow.outcomes import Result

BEGIN_SECONDS = 1  # long enough to refuse a mistaken option at once. A download is not waited for.

_open: "weakref.WeakValueDictionary[Path, Labeller]" = weakref.WeakValueDictionary()


class Labeller:
    """Label a collection with the help of a model that learns from every answer.

    `data` is anything that `train` takes, labelled or not. `project` is a folder, which is made or resumed.
    `options` say how to read the data and what to make of images, as for `embed`. The photos are embedded in
    the background, and a method that needs them all waits for that.
    """

    def __init__(
        self,
        data: Source,
        project: PathLike,
        *,
        classes: str | Iterable[str] | None = None,
        seed: int = 0,
        threads: int | None = None,
        progress: bool = True,
        **options: Any,
    ) -> None:
        settings = replace(Settings.of(Request, FeatureOptions, **options), search=SearchOptions(seed=seed))
        names = [
            class_name(name) for name in as_list(classes if isinstance(classes, str | None) else [*classes])
        ]
        self.folder = Path(project).expanduser().resolve()
        check_folder(self.folder, data)
        if earlier := _open.get(self.folder):  # as when a notebook's cell is run again
            earlier.close()
        self._progress = progress
        with use_threads(threads), show_progress(progress):
            self.project = Project(data, self.folder, settings, threads)
            for sentence in self.project.snapshot().collection.items.notes:
                note(sentence)
        self.outputs = Outputs(self.project, seed)
        self._closer = weakref.finalize(self, _close, self.project, self.outputs)  # at exit, at the latest
        _open[self.folder] = self
        if self.project.embedding.begun.wait(BEGIN_SECONDS) and (error := self.project.embedding.error):
            self.close()
            raise error
        self.project.change(lambda labels: Change(labels.numbered(names)[1]), author="the options")

    def __repr__(self) -> str:
        state = self.project.snapshot()
        return (
            f"Labeller({state.labelled.sum():,} of {state.usable.sum():,} labelled, classes={self.classes})"
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Bring labels.csv up to date, and let another process open the project."""
        self._closer()

    @property
    def items(self) -> list[str]:
        """The paths of the photos."""
        return list(self.project.snapshot().collection.items.names)

    @property
    def classes(self) -> list[str]:
        """In the order in which they were made."""
        return list(self.project.labels.classes.values())

    @property
    def labels(self) -> dict[str, str]:
        """By path, each label that a person gave. Several are joined by `|`."""
        state = self.project.snapshot()
        photos = np.flatnonzero(state.labelled).tolist()
        return {state.collection.name(p): state.labels.text(state.labels[p].classes or ()) for p in photos}

    def suggest(self, count: int = 20) -> list[str]:
        """The unlabelled photos that are most worth labelling next."""
        check_at_least("count", count, 1)
        return self._paths(choosing.suggest(self.wait(), count))

    def sample(self, count: int = 100) -> list[str]:
        """Photos drawn at random, whose labels will measure the accuracy. Label or skip every one.

        They are drawn from all photos alike, so some may have a label already: give it again.
        """
        check_at_least("count", count, 1)
        self.wait()
        return self._paths(self.project.draw(count))

    def label(self, items: Any, labels: Any) -> None:
        """Give each item its label, or all of them one. It is on the disk before this returns.

        With several labels a photo, each is a list of names or a string such as "cat|dog". A new name makes
        a new class, and None takes a label away.
        """
        photos = self._numbers(items)
        given = [labels] if _is_one(items) else [labels] * len(photos) if _is_one(labels) else list(labels)
        if len(given) != len(photos):
            raise InputError(f"There are {len(photos):,} items and {len(given):,} labels. Give one for each.")

        def change(now: Labels) -> Change:
            named = [None if label is None else _names(label, now) for label in given]
            numbers, new = now.numbered(name for names in named for name in names or ())
            then, entries = now.after(Change(new)), {}
            for photo, names in zip(photos, named, strict=True):
                label = None if names is None else then.checked(numbers[name] for name in names)
                entries[photo] = now[photo].labelled(label, blind=self._awaits_answer(photo))
            return Change(new, entries)

        self._change(change)

    def skip(self, items: Any) -> None:
        """Never suggest these again. One that `sample` drew then widens the check's interval."""
        photos = self._numbers(items)
        self._change(lambda now: Change({}, {p: now[p].passed_over(self._awaits_answer(p)) for p in photos}))

    def rename_class(self, name: str, new_name: str) -> None:
        self._change(lambda now: renaming(now, _class(now, name), new_name))

    def merge_classes(self, name: str, into: str) -> None:
        self._change(lambda now: removal(now, _class(now, name), _class(now, into)))

    def delete_class(self, name: str) -> None:
        """Its photos lose that label."""
        self._change(lambda now: removal(now, _class(now, name)))

    def undo(self) -> bool:
        """Take back the last change. False if there is none."""
        return self._step_back(redo=False)

    def redo(self) -> bool:
        return self._step_back(redo=True)

    def clusters(self, count: int = 12) -> list[list[str]]:
        """The unlabelled photos in sets that are alike, each with its most typical photo first."""
        check_at_least("count", count, 1)
        state = self.wait()
        return list(map(self._paths, choosing.clusters(state.embedded.X, state.open, count, state.seed)))

    def least_sure(self, name: str) -> list[str]:
        """The unlabelled photos that the model puts in a class, the least sure first."""
        state = self.wait()
        return self._paths(finding.in_class(state, _class(state.labels, name))[0])

    def suspects(self) -> list[str]:
        """The photos whose labels look wrong, the most doubtful first."""
        return self._paths(finding.suspects(self.wait())[0])

    def similar(self, items: Any, count: int = 20) -> list[str]:
        """The photos that are most like these."""
        return self._paths(finding.similar(self.wait(), np.array(self._numbers(items), np.intp), count))

    def unlike_any(self) -> list[list[str]]:
        """Sets of photos that are like nothing labelled so far. One may be a new class."""
        return list(map(self._paths, finding.unlike_any(self.wait())))

    def lookalikes(self) -> list[list[str]]:
        """Sets of copies, and of shots of one scene."""
        return list(map(self._paths, finding.lookalikes(self.wait())))

    def check(self) -> checking.Checked:
        """The accuracy, and how many photos are still wrong, by the labels of what `sample` drew."""
        return checking.measure(self.wait())

    def predictions(self) -> Predictions:
        """As `Model.classify`, for every photo. A person's label wins.

        The answers are those of `finish`'s model until a label changes, and otherwise the live model's.
        """
        with show_progress(self._progress):
            return self.outputs.predictions(self.wait())

    def finish(self, **options: Any) -> Result:
        """Train on a person's labels, and save the model and its report in the project.

        `options` are those of `train`'s search, such as `models`.
        """
        with show_progress(self._progress):
            return self.outputs.train(self.wait(), options)

    def rescan(self) -> None:
        """Take in photos that were added to the data since it was opened."""
        self.project.rescan()

    def wait(self) -> Snapshot:
        """Return once every photo is embedded."""
        embedding, shown = self.project.embedding, 0
        if not embedding.finished.is_set():
            total = len(embedding.pictures.collection)
            with show_progress(self._progress), progress_bar("Looking at the photos", total) as advance:
                while not embedding.finished.wait(0.2):
                    advance(-shown + (shown := embedding.done))
        if embedding.error:
            raise embedding.error
        return self.project.snapshot()

    def _change(self, make: Callable[[Labels], Change]) -> None:
        self.project.change(make)
        self.outputs.write_table_soon()

    def _step_back(self, redo: bool) -> bool:
        stepped = self.project.step_back(redo=redo)
        self.outputs.write_table_soon()
        return stepped is not None

    def _awaits_answer(self, photo: int) -> bool:
        state = self.project.snapshot()
        return photo in state.drawn and state.labels[photo].check in (Check.NOT_ASKED, Check.SKIPPED)

    def _paths(self, photos: Indices) -> list[str]:
        return list(map(self.project.snapshot().collection.name, photos.tolist()))

    def _numbers(self, items: Any) -> list[int]:
        return list(map(self.project.snapshot().collection.number_of, [items] if _is_one(items) else items))


def _is_one(value: object) -> bool:
    return isinstance(value, str) or not isinstance(value, Iterable)


def _names(label: Any, labels: Labels) -> list[str]:
    if isinstance(label, str) and labels.multi_label:
        label = filter(None, label.split(LABEL_JOINT))
    names = [label_names(np.array([one]))[0] for one in ([label] if _is_one(label) else label)]
    return [name if name in labels.names.values() else class_name(name) for name in names]


def _class(labels: Labels, name: str) -> int:
    if (number := labels.find(str(name))) is None:
        raise InputError(
            f"There is no class {quoted([name])}. There are: {quoted([*labels.classes.values()])}."
        )
    return number


def _close(project: Project, outputs: Outputs) -> None:
    try:
        outputs.write_table()
    finally:
        project.close()
