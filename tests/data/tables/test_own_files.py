import json

import pytest

from pixelfit.data import read_dataset
from pixelfit.data.items import Origin

PERSON, PICKED, MODEL = Origin


@pytest.fixture
def predictions(shots):
    return {
        "item": shots(4),
        "label": ["01", "02", "02", ""],
        "confidence": [0.9, 0.8, 0.4, 0.5],
        "unfamiliar": ["false"] * 4,
        "label_2": ["02", "01", "02", "02"],
        "confidence_2": [0.1, 0.2, 0.3, 0.4],
        "model_label": ["01", "02", "01", "01"],
    }


@pytest.mark.parametrize("kept", [slice(None), slice(None, None, -1), [6, 1, 0]])
def test_a_changed_prediction_is_a_persons_label(kept, predictions, read):
    headings = list(predictions)
    headings = headings[kept] if isinstance(kept, slice) else [headings[n] for n in kept]
    part = read({heading: predictions[heading] for heading in headings}).train
    assert (part.labels.tolist(), part.groups) == (["01", "02", "02", ""], None)
    assert part.origins.tolist()[:3] == [MODEL, MODEL, PICKED]


def test_a_spreadsheets_own_changes_are_not_a_persons(predictions, read):
    part = read(predictions | {"label": ["1", "2", "2", "1"]}).train
    assert part.origins.tolist() == [MODEL, MODEL, PICKED, MODEL]


def test_without_the_models_column_every_label_is_the_models(predictions, read):
    del predictions["model_label"]
    assert set(read(predictions).train.origins) == {MODEL}


def test_predictions_as_json_lines(predictions, here):
    rows = (dict(zip(predictions, row, strict=True)) for row in zip(*predictions.values(), strict=True))
    (here / "p.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert read_dataset("p.jsonl").train.origins.tolist()[:3] == [MODEL, MODEL, PICKED]


def test_several_predicted_labels(shots, read, sets):
    columns = {"item": shots(4), "label": ["b|a", "", "", "a"], "model_label": ["a|b", "", "a", "a|b"]}
    part = read(columns).train
    assert sets(part) == [{"a", "b"}, set(), set(), {"a"}]
    assert part.origins.tolist() == [MODEL, MODEL, PICKED, PICKED]


def test_a_labelling_projects_file(shots, read, sets):
    columns = {"item": shots(4), "label": ["a", "b", "a", ""], "source": ["checked", "person", "model", ""]}
    dataset = read(columns | {"group": list("xxyz"), "part": ["test", "train", "train", "train"]})
    assert (dataset.test.origins.tolist(), dataset.train.origins.tolist()[:2]) == ([PERSON], [PICKED, MODEL])
    assert (dataset.train.labels.tolist(), dataset.train.groups.tolist()) == (["b", "a", ""], list("xyz"))
    assert sets(read(columns | {"label": ["a|b", "", "b", ""]}).train) == [{"a", "b"}, set(), {"b"}, None]


def test_a_source_that_is_a_web_site_says_nothing_of_origins(shots, read):
    assert read({"item": shots(2), "label": ["a", "b"], "source": ["person", "flickr"]}).train.origins is None


def test_out_of_fold_predictions_are_a_plain_label_file(shots, read):
    columns = {"item": shots(3), "label": ["test", "c1", "c2"], "fold": [0, 1, 2], "group": [0, 0, 1]}
    columns |= {"predicted": ["c1"] * 3, "confidence": [0.5] * 3, "test": [1, 0, 0]}
    dataset = read(columns | {f"c{n}": [0.01, 0.02, 0.03] for n in range(20)})
    assert (dataset.train.labels.tolist(), dataset.train.origins) == (["test", "c1", "c2"], None)
    assert (dataset.train.groups.tolist(), dataset.test) == (["0", "0", "1"], None)
    assert [path.name for path in dataset.train.inputs] == ["0.jpg", "1.jpg", "2.jpg"]


def test_an_added_row_without_a_label_is_unlabelled(shots, read):
    columns = {"item": shots(3), "label": ["a", "b", ""], "confidence": [0.9, 0.8, ""]}
    assert read(columns | {"model_label": ["a", "b", ""]}).train.labels.tolist() == ["a", "b", ""]
