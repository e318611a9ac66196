"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

ModelPath = Annotated[Path, Argument(metavar="MODEL", help="A model file, or the folder that holds it.")]
OutputFolder = Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to write.")]
Test = Annotated[Path | None, Option(metavar="DATA", help="Score on this, in place of DATA's own test part.")]
LabelColumn = Annotated[str | None, Option(metavar="NAME", help="The column of a table that holds labels.")]
Seed = Annotated[int, Option(metavar="N", help="The seed of every random choice.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]

Features = Annotated[
    list[str] | None,
    Option(
        metavar="LIST",
        help="pixels, hog, dinov2-small, a folder of its weights, or FILE.onnx[:OUTPUT]. The default, auto, "
        "is pixels,hog for images of up to 64 pixels a side and dinov2-small for larger ones.",
    ),
]
Precision = Annotated[str | None, Option(metavar="int8|float32", help="The arithmetic of DINOv2.")]
Crop = Annotated[str | None, Option(metavar="whole|center", help="What a backbone sees of each image.")]
Pool = Annotated[str | None, Option(metavar="cls|mean|cls+mean", help="The tokens that DINOv2 gives.")]
Weights = Annotated[
    Path | None, Option(metavar="PATH", help="Where the model's backbone is, if it has moved.")
]

Threads = Annotated[int | None, Option(metavar="N", help="The default is every core this process may use.")]
Device = Annotated[str, Option(metavar="NAME", help="cpu, cuda or cuda:N.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Spread the work over this Dask cluster.")]
