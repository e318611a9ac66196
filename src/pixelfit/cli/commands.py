"""The commands. Each hands its options to a Python function and prints what comes back."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Exit, Option, Typer

import pixelfit
from pixelfit.cli import options as o
from pixelfit.runtime.cluster import connect
from pixelfit.runtime.files import check_output_file, check_writable

app = Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"pixelfit {pixelfit.__version__}")
        raise Exit


@app.callback()
def _about(
    version: Annotated[bool, Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Labelled images or embeddings in; a cross-validated classifier, an honest accuracy and a report out."""


@app.command()
def demo(output: o.OutputFolder = Path("pixelfit-demo"), threads: o.Threads = None) -> None:
    """Train on the handwritten digits that scikit-learn ships."""
    from pixelfit.cli.summaries import print_result
    from pixelfit.workflow.demo import digits

    check_writable(output)
    result = pixelfit.train(digits(), features="pixels", threads=threads)
    result.save(output)
    print_result(result, output)


@app.command()
@o.takes(o.SEARCH, o.FEATURES, o.READING, o.LABELS, o.MACHINE)
def train(
    data: Annotated[list[Path], Argument(metavar="DATA...", help="A later label overrides an earlier one.")],
    output: o.OutputFolder,
    test: o.Test = None,
    *,
    threads: int | None,
    scheduler: str | None,
    **options: Any,
) -> None:
    """Cross-validate classifiers, and save the best with a report."""
    from pixelfit.cli.summaries import print_result

    check_writable(output)
    with pixelfit.use_threads(threads), connect(scheduler) as executor:
        result = pixelfit.train(data, test=test, executor=executor, **o.given(options))
        result.save(output)
    print_result(result, output)


@app.command()
@o.takes(o.READING, o.MACHINE)
def predict(
    model: o.ModelPath,
    inputs: o.Inputs,
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Write here.")] = None,
    top: Annotated[int, Option(metavar="K", min=1, help="Give the K most likely classes.")] = 1,
    format: Annotated[
        str | None, Option(metavar="csv|jsonl", help="The default is csv, unless FILE ends in .jsonl.")
    ] = None,
    sort_into: Annotated[
        Path | None, Option(metavar="DIR", help="Copy each photo into its class's folder in DIR.")
    ] = None,
    min_confidence: Annotated[
        float | None,
        Option(
            metavar="P", min=0, max=1, help="Sort less confident photos into _review. The default is 0.7."
        ),
    ] = None,
    weights: o.Weights = None,
    *,
    threads: int | None,
    device: str,
    scheduler: str | None,
    **options: Any,
) -> None:
    """Label new images or rows."""
    from pixelfit.cli.records import check_replaceable, choose_format, prediction_records, write_records
    from pixelfit.cli.remarks import remark, remark_skipped
    from pixelfit.data.layouts.sort_record import REVIEW
    from pixelfit.workflow import sorting

    format = choose_format(format, output)
    if output is not None:
        check_output_file(output, [*inputs, model, model / "model.safetensors"])
        check_replaceable(output)
    if sort_into is not None:
        check_writable(sort_into)
    elif min_confidence is not None:
        raise BadParameter("it applies only with --sort-into.", param_hint="--min-confidence")
    with pixelfit.use_threads(threads), connect(scheduler) as executor:
        loaded = pixelfit.load(model, weights=weights, device=device)
        predictions = loaded.classify(inputs, executor=executor, progress=True, **o.given(options))
    if output is not None:  # a person may have corrected it in the meantime
        check_replaceable(output)
    remark_skipped(predictions.skipped)
    if sort_into is not None:
        least = sorting.MIN_CONFIDENCE if min_confidence is None else min_confidence
        counts = sorting.sort_into(predictions, sort_into, least)
        remark(f"Sorted {len(predictions.items):,} into {sort_into}, {counts[REVIEW]:,} of them for review.")
    write_records(prediction_records(predictions, top), format, output)


@app.command()
@o.takes(o.READING, o.LABELS, o.MACHINE)
def evaluate(
    model: o.ModelPath,
    data: Annotated[Path, Argument(metavar="DATA", help="Its test part, or all of it where it has none.")],
    json: o.Json = False,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="DIR", help="Write a report here.")
    ] = None,
    weights: o.Weights = None,
    *,
    threads: int | None,
    device: str,
    scheduler: str | None,
    **options: Any,
) -> None:
    """Score a saved model on labelled data."""
    from pixelfit.cli.summaries import print_evaluation

    if output is not None:
        check_writable(output)
    with pixelfit.use_threads(threads), connect(scheduler) as executor:
        loaded = pixelfit.load(model, weights=weights, device=device)
        evaluation = pixelfit.evaluate(loaded, data, executor=executor, **o.given(options))
        if output is not None:
            evaluation.save(output)
    print_evaluation(evaluation, json)


@app.command()
@o.takes(o.FEATURES, o.READING, o.LABELS, o.MACHINE)
def embed(
    data: Annotated[Path, Argument(metavar="DATA", help="Labelled or unlabelled images.")],
    output: o.OutputFolder,
    *,
    scheduler: str | None,
    **options: Any,
) -> None:
    """Write images' features to a folder that the other commands take as DATA."""
    from pixelfit.cli.summaries import print_embedded

    with connect(scheduler) as executor:
        embedded = pixelfit.embed(data, output, executor=executor, **o.given(options))
    print_embedded(embedded, output)


@app.command()
@o.takes(o.FEATURES, o.READING, o.MACHINE)
def probe(
    data: Annotated[
        list[Path], Argument(metavar="DATA...", help="Images or embeddings, each probed in turn.")
    ],
    test: o.Test = None,
    protocol: Annotated[
        str, Option(metavar="NAME", help="dino-knn, dinov2-logreg or clip-logreg.")
    ] = "dino-knn",
    shots: Annotated[str, Option(metavar="LIST", help="Training items of each class, such as 1,5,10.")] = "",
    seeds: Annotated[int, Option(metavar="N", help="The draws that a few-shot figure averages.")] = 5,
    seed: o.Seed = 0,
    json: o.Json = False,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE.csv", help="Write the rows.")
    ] = None,
    *,
    scheduler: str | None,
    **options: Any,
) -> None:
    """Judge features by a published kNN or linear protocol."""
    from pixelfit.cli.records import choose_format, write_records
    from pixelfit.cli.summaries import print_probe

    try:
        counts = [int(count) for count in shots.split(",") if count]
    except ValueError:
        raise BadParameter("give whole numbers, as in 1,5,10.", param_hint="--shots") from None
    format = choose_format(None, output)
    if output is not None:
        check_output_file(output, [*data, *filter(None, [test])])
    with connect(scheduler) as executor:
        options |= {"protocol": protocol, "shots": counts, "seeds": seeds, "seed": seed, "executor": executor}
        table = pixelfit.probe(data, test=test, **o.given(options))
    if output is not None:
        write_records(table.to_dict()["results"], format, output)
    print_probe(table, json)


@app.command()
def export(
    model: o.ModelPath,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE.onnx", help="The file to write.")],
    weights: o.Weights = None,
    threads: o.Threads = None,
) -> None:
    """Write a model as one ONNX file that needs only ONNX Runtime."""
    from pixelfit.cli.remarks import remark
    from pixelfit.runtime.progress import show_progress

    check_output_file(output, [model, model / "model.safetensors"])
    with pixelfit.use_threads(threads), show_progress(True):
        pixelfit.export_model(pixelfit.load(model, weights=weights), output)
    remark(f"Wrote {output}.")


@app.command()
def cache(
    clear: Annotated[bool, Option("--clear", help="Delete them. They are made again as needed.")] = False,
) -> None:
    """Show how much room the features that are kept between runs take."""
    from pixelfit.features.cache import cache_usage, clear_cache
    from pixelfit.runtime.text import counted, printable

    usage = clear_cache() if clear else cache_usage()
    size = f"{counted(usage.records, 'record')}, {usage.size / 1e6:,.1f} MB"
    held = f"Deleted {size}, from" if clear else f"{size} of at most {usage.limit / 1e9:g} GB, in"
    print(printable(f"{held} {usage.folder}"))
