import csv
import io
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import pixelfit


def table(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_the_demo_learns_the_digits(command, tmp_path):
    done = command("demo", cwd=tmp_path)
    results = json.loads((tmp_path / "pixelfit-demo/results.json").read_text())
    assert results["accuracy"]["estimate"] > 0.97
    assert f"Test accuracy: {results['test_accuracy']:.1%}" in done.stdout
    assert all(family in done.stdout for family in ("knn", "svm", "softmax", "net"))


def test_evaluate_repeats_the_test_accuracy_that_train_printed(command, tmp_path, cifar_folder):
    options = ["--features", "pixels", "--models", "softmax", "--limit", 1000]
    printed = command("train", cifar_folder / "cifar-10-batches-bin", *options, "-o", tmp_path).stdout
    page = (tmp_path / "report.html").read_bytes()
    data = cifar_folder / "cifar-10-batches-py"
    scored = json.loads(command("evaluate", tmp_path, data, "--json", "-o", tmp_path).stdout)
    assert f"Test accuracy: {scored['accuracy']:.1%} on 1,000 items" in printed
    assert np.trace(scored["confusion"]) / scored["n_samples"] == scored["accuracy"] > 0.25
    assert (tmp_path / "report.html").read_bytes() == page


def test_predict_writes_the_promised_columns_in_both_formats(command, trained, tmp_path):
    rows = table(command("predict", "out", "photos", cwd=trained).stdout)
    assert list(rows[0]) == ["item", "label", "confidence", "unfamiliar", "model_label"]
    assert [row["label"] for row in rows] == [Path(row["item"]).parent.name for row in rows]
    assert {row["unfamiliar"] for row in rows} <= {"true", "false"}
    command("predict", "out", "photos", "--top", 2, "-o", tmp_path / "p.jsonl", cwd=trained)
    records = [json.loads(line) for line in (tmp_path / "p.jsonl").read_text().splitlines()]
    assert [record["confidence"] for record in records] == [float(row["confidence"]) for row in rows]
    assert all(r["label_2"] != r["label"] and r["confidence_2"] < r["confidence"] for r in records)


def test_names_stay_text_and_a_corrected_table_adds_to_the_labels(command, tmp_path, write_photos):
    classes = ["=1+1", "[red]猫\x1b[2J", "a;=b"]
    write_photos(tmp_path / "photos", classes)
    write_photos(tmp_path / "new", ["x"], count=3, seed=1)
    train = ["--features", "pixels", "--models", "softmax", "-o", "out"]
    command("train", "photos", *train, cwd=tmp_path)
    shown = command("evaluate", "out", "photos", cwd=tmp_path).stdout
    assert r"[red]猫\x1b[2J" in shown
    assert "\x1b" not in shown
    command("predict", "out", "new", "photos", "-o", "p.csv", "--sort-into", "sorted", cwd=tmp_path)
    text = (tmp_path / "p.csv").read_text(encoding="utf-8-sig")
    assert {row["label"] for row in table(text)} == {"'=1+1", *classes[1:]}
    assert '"a;=b"' in text
    assert len(list((tmp_path / "sorted").rglob("*.png"))) == 33
    (tmp_path / "p.csv").write_text(re.sub(r"(x.0-0\.png),'=1\+1", r"\1,a;=b", text), encoding="utf-8")
    command("train", "photos", "p.csv", "--checked", *train, cwd=tmp_path)
    counts = json.loads((tmp_path / "out/results.json").read_text())["per_class"]
    assert {name: of["support"] for name, of in counts.items()} == dict(
        zip(classes, [12, 10, 11], strict=True)
    )


def test_embed_then_probe(command, trained, tmp_path):
    command("embed", trained / "photos", "--features", "hog", "-o", tmp_path / "e")
    done = command("probe", tmp_path / "e", "--shots", "1,3", "--json", "-o", tmp_path / "p.csv")
    printed, written = json.loads(done.stdout), table((tmp_path / "p.csv").read_text())
    expected = pixelfit.probe(trained / "photos", features="hog", shots=[1, 3], progress=False).results
    assert printed["protocol"] == "dino-knn"
    assert [row["top1"] for row in printed["results"]] == [row.top1 for row in expected]
    assert [float(row["top1"]) for row in written] == [row.top1 for row in expected]
    assert list(written[0])[:7] == ["data", "features", "params", "shots", "top1", "top5", "balanced"]


def test_export_writes_a_file_that_names_the_classes(command, trained, tmp_path):
    from pixelfit.runtime.onnx import open_session

    command("export", trained / "out", "-o", tmp_path / "model.onnx")
    metadata = open_session(tmp_path / "model.onnx").get_modelmeta().custom_metadata_map
    assert json.loads(metadata["classes"]) == ["cat", "dog", "owl"]


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], ["numpy", "rich"]),
        (["predict", "out", "photos/cat/0-0.png"], ["sklearn", "scipy", "numba", "onnxruntime", "jinja2"]),
    ],
)
def test_quick_commands_import_nothing_heavy(trained, arguments, unwanted):
    line = [sys.executable, "-X", "importtime", "-m", "pixelfit", *arguments]
    log = subprocess.run(line, cwd=trained, capture_output=True, text=True, check=True).stderr
    imported = {entry.split("|")[-1].strip() for entry in log.splitlines()}
    assert "typer" in imported
    assert not imported & set(unwanted)


def test_onnx_runtime_is_told_to_send_no_telemetry_before_it_loads():
    script = (
        "import os, sys; os.environ.pop('ORT_DISABLE_TELEMETRY')\n"
        "sys.addaudithook(lambda event, args: event == 'import' and args[0] == 'onnxruntime'"
        " and print(os.environ['ORT_DISABLE_TELEMETRY']))\n"
        "import pixelfit.runtime.onnx"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "1\n"


def test_cache_shows_and_clears_what_was_kept(command, trained, tmp_path):
    environment = os.environ | {"PIXELFIT_CACHE": str(tmp_path)}
    Image.effect_noise((200, 200), 60).save(tmp_path / "large.png")
    command("predict", trained / "out", tmp_path / "large.png", env=environment)
    assert command("cache", env=environment).stdout.startswith("1 record, 0.0 MB of at most 5 GB")
    assert command("cache", "--clear", env=environment).stdout.startswith("Deleted 1 record")
    assert command("cache", env=environment).stdout.startswith("0 records")
    assert (tmp_path / "large.png").exists()
