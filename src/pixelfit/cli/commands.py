"""The seven commands. Each hands its options to a Python function and prints what comes back."""

from pathlib import Path
from typing import Annotated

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
def train(
    data: Annotated[list[Path], Argument(metavar="DATA...", help="A later label overrides an earlier one.")],
    output: o.OutputFolder,
    test: o.Test = None,
    features: o.Features = None,
    models: Annotated[str, Option(metavar="LIST", help="The families to try.")] = "knn,svm,softmax,net",
    folds: Annotated[int, Option(metavar="N", help="The folds of the cross-validation.")] = 5,
    seed: o.Seed = 0,
    limit: Annotated[int | None, Option(metavar="N", help="Train on a stratified sample of N items.")] = None,
    metric: Annotated[
        str,
        Option(
            metavar="accuracy|balanced",
            help="What to choose by. auto is balanced where one class is over ten times another.",
        ),
    ] = "auto",
    group_by: Annotated[
        str | None,
        Option(
            metavar="folder|copies", help="Keep each subfolder in one fold too; or copies, but not bursts."
        ),
    ] = None,
    label_column: o.LabelColumn = None,
    precision: o.Precision = None,
    crop: o.Crop = None,
    pool: o.Pool = None,
    threads: o.Threads = None,
    device: o.Device = "cpu",
    scheduler: o.Scheduler = None,
) -> None:
    """Cross-validate classifiers, and save the best with a report."""
    from pixelfit.cli.summaries import print_result

    check_writable(output)
    with connect(scheduler) as executor:
        result = pixelfit.train(
            data,
            test=test,
            features=_joined(features),
            models=models,
            folds=folds,
            seed=seed,
            limit=limit,
            metric=metric,
            group_by=group_by,
            label_column=label_column,
            precision=precision,
            crop=crop,
            pool=pool,
            device=device,
            threads=threads,
            executor=executor,
        )
    with pixelfit.use_threads(threads):
        result.save(output)
    print_result(result, output)


@app.command()
def predict(
    model: o.ModelPath,
    inputs: Annotated[list[Path], Argument(metavar="INPUT...", help="Image files, folders or arrays.")],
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
    label_column: o.LabelColumn = None,
    weights: o.Weights = None,
    threads: o.Threads = None,
    device: o.Device = "cpu",
    scheduler: o.Scheduler = None,
) -> None:
    """Label new images or rows."""
    from pixelfit.cli.records import choose_format, prediction_records, write_records
    from pixelfit.cli.remarks import remark, remark_skipped
    from pixelfit.data.layouts.folders import REVIEW
    from pixelfit.workflow import sorting

    format = choose_format(format, output)
    if output is not None:
        check_output_file(output, [*inputs, model, model / "model.safetensors"])
    if sort_into is not None:
        check_writable(sort_into)
    elif min_confidence is not None:
        raise BadParameter("it applies only with --sort-into.", param_hint="--min-confidence")
    with pixelfit.use_threads(threads), connect(scheduler) as executor:
        loaded = pixelfit.load(model, weights=weights, device=device)
        predictions = loaded.classify(inputs, label_column=label_column, executor=executor, progress=True)
    if output is not None:  # only now are the files inside the folders known
        check_output_file(output, [*(predictions.paths or ()), *(Path(s.item) for s in predictions.skipped)])
    remark_skipped(predictions.skipped)
    if sort_into is not None:
        least = sorting.MIN_CONFIDENCE if min_confidence is None else min_confidence
        counts = sorting.sort_into(predictions, sort_into, least)
        remark(f"Sorted {counts.total():,} into {sort_into}, {counts[REVIEW]:,} of them for review.")
    write_records(prediction_records(predictions, top), format, output)


@app.command()
def evaluate(
    model: o.ModelPath,
    data: Annotated[Path, Argument(metavar="DATA", help="Its test part, or all of it where it has none.")],
    json: o.Json = False,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="DIR", help="Write a report here.")
    ] = None,
    label_column: o.LabelColumn = None,
    weights: o.Weights = None,
    threads: o.Threads = None,
    device: o.Device = "cpu",
    scheduler: o.Scheduler = None,
) -> None:
    """Score a saved model on labelled data."""
    from pixelfit.cli.summaries import print_evaluation

    if output is not None:
        check_writable(output)
    with pixelfit.use_threads(threads), connect(scheduler) as executor:
        loaded = pixelfit.load(model, weights=weights, device=device)
        evaluation = pixelfit.evaluate(loaded, data, label_column=label_column, executor=executor)
        if output is not None:
            evaluation.save(output)
    print_evaluation(evaluation, json)


@app.command()
def embed(
    data: Annotated[Path, Argument(metavar="DATA", help="Labelled or unlabelled images.")],
    output: o.OutputFolder,
    features: o.Features = None,
    label_column: o.LabelColumn = None,
    precision: o.Precision = None,
    crop: o.Crop = None,
    pool: o.Pool = None,
    threads: o.Threads = None,
    device: o.Device = "cpu",
    scheduler: o.Scheduler = None,
) -> None:
    """Write images' features to a folder that the other commands take as DATA."""
    from pixelfit.cli.summaries import print_embedded

    with connect(scheduler) as executor:
        embedded = pixelfit.embed(
            data,
            output,
            features=_joined(features),
            label_column=label_column,
            precision=precision,
            crop=crop,
            pool=pool,
            device=device,
            threads=threads,
            executor=executor,
        )
    print_embedded(embedded, output)


@app.command()
def probe(
    data: Annotated[
        list[Path], Argument(metavar="DATA...", help="Images or embeddings, each probed in turn.")
    ],
    test: o.Test = None,
    features: o.Features = None,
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
    label_column: o.LabelColumn = None,
    precision: o.Precision = None,
    crop: o.Crop = None,
    pool: o.Pool = None,
    threads: o.Threads = None,
    device: o.Device = "cpu",
    scheduler: o.Scheduler = None,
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
        table = pixelfit.probe(
            data,
            test=test,
            features=_joined(features),
            protocol=protocol,
            shots=counts,
            seeds=seeds,
            seed=seed,
            label_column=label_column,
            precision=precision,
            crop=crop,
            pool=pool,
            device=device,
            threads=threads,
            executor=executor,
        )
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
    from pixelfit.runtime.resources import resources

    check_output_file(output, [model, model / "model.safetensors"])
    with resources(threads=threads):
        pixelfit.export_model(pixelfit.load(model, weights=weights), output)
    remark(f"Wrote {output}.")


def _joined(features: list[str] | None) -> str:
    return ",".join(features or ["auto"])
