import numpy as np
import pytest

PART = np.array([0] * 12 + [1] * 3 + [2] * 5)
ROWS = {"v": np.random.default_rng(0).normal(size=20), "label": list("ab") * 10}


def spelled(*names):
    return np.array(names)[PART]


@pytest.mark.parametrize(
    "columns",
    [
        {"Usage": spelled("Training", "Training", "PublicTest")},
        {"phase": spelled("TRAIN", "dev", "holdout")},
        {"x1": spelled("train_1", "train_2", "held out")},
        {"stage": spelled("tr", "va", "te")},
        {"use": spelled("train", "train", "final")},
        {"kind": spelled("", "", "test")},
        {"is_test": spelled(0, 0, 1)},
        {"isTrainingImage": spelled("TRUE", "TRUE", "FALSE")},
        {"is_valid": spelled("no", "no", "yes")},
        {"train": spelled(1, 0, 0), "val": spelled(0, 1, 0), "test": spelled(0, 0, 1)},
        {"partition": PART},
        {"data_split": PART + 1},
        {"Teil": spelled("Lernen", "Lernen", "Test")},
        {"cohort": spelled("calibration", "calibration", "validation")},
        {"split": spelled("train", "val", "test"), "holdout": spelled(0, 0, 1)},
    ],
    ids=lambda columns: " ".join(columns),
)
@pytest.mark.parametrize("images", [False, True])
def test_a_split_is_found_whatever_its_heading_and_spelling(columns, images, read, shots, role):
    dataset = read(ROWS | columns | ({"image": shots(20)} if images else {}))
    assert role(dataset.train, "split") == list(columns)
    assert len(dataset.train) == 15
    if not images:
        assert np.array_equal(dataset.test.inputs, ROWS["v"][15:, None])


def test_a_train_that_is_a_vehicle_is_no_split(read, shots):
    images = {"image": shots(20)}
    for kinds in (["train", "bus"] * 10, ["train", "bus", "car", "van"] * 5):
        assert read(images | {"vehicle": kinds}).train.labels.tolist() == kinds
    dataset = read(images | {"bus": PART % 2, "train": (PART > 0) * 1, "car": (PART < 1) * 1})
    assert (dataset.test, dataset.train.label_names) == (None, ("bus", "car", "train"))


def test_the_result_of_a_test_is_a_feature(read):
    assert read(ROWS | {"blood_test": PART % 2}).train.source.block.headings == ("v", "blood_test")


def test_doubt_about_the_split_names_the_option(read, refusal):
    columns = ROWS | {"first": spelled("train", "test", "test"), "second": spelled("train", "train", "test")}
    assert len(read(columns, split_column="first").test) == 8
    assert "--split-column" in refusal("table.csv")
    assert len(read(ROWS | {"site": spelled("A", "A", "B")}, split_column="site").test) == 5
    read(ROWS | {"split": spelled("train", "spare", "test")}, ignore_columns="split")
    assert 'line 14 is in the part "spare"' in refusal("table.csv")


def test_a_remark_or_a_means_of_travel_is_no_split(read, shots):
    assert (
        read(ROWS | {"seen": spelled("", "", "test shot"), "by": spelled("car", "train", "train")}).test
        is None
    )
    kinds = spelled("train", "bus", "bus").tolist()
    assert read({"image": shots(20), "vehicle": kinds, "width": PART}).train.labels.tolist() == kinds


def test_a_column_of_folders_gives_way_to_a_column_of_parts(read, role):
    columns = {"dir": spelled("train\\a", "test\\a", "test\\b"), "use": spelled("train", "train", "test")}
    assert role(read(ROWS | columns).train, "split") == ["use"]


def test_features_that_only_sound_like_a_split_stay_features(read):
    columns = ROWS | {"split_level": PART // 2, "arm": spelled("control", "control", "test")}
    assert read(columns).test is None
    part = read(ROWS | {"training": PART // 2}, split_column="none").train
    assert (len(part), part.source.block.headings) == (20, ("v", "training"))
