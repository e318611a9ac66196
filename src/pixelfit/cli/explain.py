"""The command that draws heat maps."""

from typing import Annotated, Any

from typer import Option

import pixelfit
from pixelfit.cli import options as o
from pixelfit.cli.commands import app
from pixelfit.runtime.files import check_writable


@app.command()
@o.takes(o.READING)
def explain(
    model: o.ModelPath,
    inputs: o.Inputs,
    output: o.OutputFolder,
    label: Annotated[
        str | None, Option(metavar="NAME", help="Show what speaks for this label, whatever the answer.")
    ] = None,
    weights: o.Weights = None,
    threads: o.Threads = None,
    device: o.Device = "cpu",
    **options: Any,
) -> None:
    """Show which parts of each image made the answer."""
    from pixelfit.cli.records import write_records
    from pixelfit.cli.remarks import remark, remark_skipped
    from pixelfit.data import read_inputs
    from pixelfit.data.items import Request, Skipped
    from pixelfit.runtime.progress import show_progress
    from pixelfit.runtime.text import counted
    from pixelfit.workflow.explain import Picture, write_heat_maps

    check_writable(output)
    pictures: list[Picture] = []
    with pixelfit.use_threads(threads), show_progress(True):
        loaded = pixelfit.load(model, weights=weights, device=device)
        items = read_inputs(inputs, Request(**o.given(options)))
        for outcome in write_heat_maps(loaded, items, output, label):
            if isinstance(outcome, Skipped):
                remark_skipped([outcome])
            else:
                pictures.append(outcome)
    records = (
        {"item": item, "label": name, "probability": round(probability, 6), "picture": str(file)}
        for item, name, probability, file in pictures
    )
    write_records(records, "csv", None)
    remark(f"{counted(len(pictures), 'heat map')} in {output}. The brightest parts speak most for the label.")
