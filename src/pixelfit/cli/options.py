"""The arguments and options that several commands share."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeAlias, TypeVar

from typer import Argument, Option

Command = TypeVar("Command", bound=Callable[..., None])
# Options by the keyword that Python takes them as: each one's annotation, and its default.
Group: TypeAlias = dict[str, tuple[Any, Any]]

ModelPath = Annotated[Path, Argument(metavar="MODEL", help="A model file, or the folder that holds it.")]
Inputs = Annotated[list[Path], Argument(metavar="INPUT...", help="Image files, folders or arrays.")]
OutputFolder = Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to write.")]
Test = Annotated[Path | None, Option(metavar="DATA", help="Score on this, in place of DATA's own test part.")]
Seed = Annotated[int, Option(metavar="N", help="The seed of every random choice.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Weights = Annotated[
    Path | None, Option(metavar="PATH", help="Where the model's backbone is, if it has moved.")
]
Threads = Annotated[int | None, Option(metavar="N", help="The default is every core this process may use.")]
Device = Annotated[str, Option(metavar="NAME", help="cpu, cuda or cuda:N.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Spread the work over this Dask cluster.")]


def _option(metavar: str, help: str, kind: Any = str | None, default: Any = None) -> tuple[Any, Any]:
    return Annotated[kind, Option(metavar=metavar, help=help)], default


def _flag(name: str, help: str) -> tuple[Any, Any]:
    return Annotated[bool, Option(name, help=help)], False


READING: Group = {
    "label_column": _option(
        "NAME",
        "The column of a table that holds labels: its heading, or its number from 1; or several columns of "
        "0 and 1, as a,b,c.",
    ),
    "image_column": _option("NAME", "The column that names the images."),
    "group_column": _option(
        "NAME", "The column whose equal values keep rows in one fold, such as a patient; or none."
    ),
    "split_column": _option("NAME", "The column that says which rows train and which are held out; or none."),
    "ignore_columns": _option("LIST", "Columns to leave out."),
    "bands": _option("LIST", "Three bands of images that have many, counted from 1, such as 4,3,2."),
}
LABELS: Group = {
    "multi_label": _flag("--multi-label", "An item may have several labels, which spaces may part."),
    "checked": _flag("--checked", "A person has checked every label, those that a model gave too."),
}
FEATURES: Group = {
    "features": _option(
        "LIST",
        "dinov2-small, dinov2-base, pixels, hog, a folder of DINOv2 weights, or FILE.onnx[:OUTPUT]. "
        "The default, auto, is dinov2-small.",
        list[str] | None,
    ),
    "size": _option("N", "The side in pixels at which DINOv2 sees each image: a multiple of 14.", int | None),
    "precision": _option("int8|float32", "The arithmetic of DINOv2."),
    "crop": _option("whole|center", "What a backbone sees of each image."),
    "pool": _option("cls|mean|cls+mean", "Take only these tokens of a backbone's last block."),
}
SEARCH: Group = {
    "models": _option(
        "LIST", "The families to try, of softmax, svm, net, attention and knn. The default is all."
    ),
    "folds": _option("N", "The folds of the cross-validation.", int, 5),
    "seed": (Seed, 0),
    "limit": _option("N", "Train on a stratified sample of N items.", int | None),
    "metric": _option(
        "accuracy|balanced", "What to choose by. auto gives rare classes more weight.", str, "auto"
    ),
    "group_by": _option(
        "folder|copies", "Keep each subfolder in one fold too; or copies, but not bursts or look-alikes."
    ),
    "recall": _option(
        "CLASS=0.9", "Set the threshold so that this share of a class is found.", list[str] | None
    ),
}
MACHINE: Group = {"threads": (Threads, None), "device": (Device, "cpu"), "scheduler": (Scheduler, None)}


def takes(*groups: Group) -> Callable[[Command], Command]:
    """Give a command the options of `groups` after its own. They reach it as keywords."""

    def add(command: Command) -> Command:
        shared = {name: option for group in groups for name, option in group.items()}
        own = [
            p for p in inspect.signature(command).parameters.values() if p.name not in (*shared, "options")
        ]
        added = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
            for name, (annotation, default) in shared.items()
        ]
        command.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *added)}
        return command

    return add


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Those of a command's `options` that have a value, as Python's functions take them."""
    options = options | {"features": ",".join(options.get("features") or ()) or None}
    return {name: value for name, value in options.items() if value is not None}
