import json

import numpy as np
import pytest

from pixelfit import InputError
from pixelfit.data import read_dataset

SETS = [{"car"}, {"car", "sea"}, {"sea"}, {"road"}, {"road", "car"}]
FLAGS = {name: np.array([name in labels for labels in SETS]) for name in ("sea", "car", "road")}


@pytest.mark.parametrize(
    "spell",
    ["|".join, ";".join, ", ".join, json.dumps, repr, lambda labels: str(np.array(labels))],
    ids=["bars", "semicolons", "commas", "JSON", "Python", "NumPy"],
)
def test_labels_joined_in_a_cell_need_no_option(spell, read, shots, sets):
    part = read({"pic": shots(7), "tags": [*(spell(sorted(labels)) for labels in SETS), "", "[]"]}).train
    assert (sets(part), part.label_names) == ([*SETS, None, set()], ("car", "road", "sea"))


@pytest.mark.parametrize(("no", "yes"), [(0, 1), (-1, 1), ("0.0", "1.0"), ("FALSE", "TRUE"), ("", "x")])
def test_columns_of_flags_need_no_option(no, yes, read, shots, sets):
    columns = {name: np.where(flags, yes, no) for name, flags in FLAGS.items()}
    assert sets(read({"Id": [name[5:-4] for name in shots(5)]} | columns).train) == SETS


def test_a_blank_flag_is_unknown_and_zeros_are_no_label(read, shots):
    part = read({"image": shots(4), "a": [1, 0, "", 1], "b": [1, 0, "", ""]}).train
    np.testing.assert_array_equal(part.labels, [[1, 1], [0, 0], [np.nan, np.nan], [1, np.nan]])
    assert part.has_label.tolist() == [True, True, False, True]


def test_one_hot_columns_are_one_class_unless_asked(read, shots, sets):
    columns = {"image": shots(5), "MEL": [1, 0, 0, 1, 0], "NV": [0, 1, 1, 0, 0], "UNK": [0] * 5}
    part = read(columns).train
    assert (part.labels.tolist(), "--multi-label" in part.notes[0]) == (["MEL", "NV", "NV", "MEL", ""], True)
    assert sets(read(columns, multi_label=True).train)[3:] == [{"MEL"}, set()]


def test_spaces_are_ambiguous(read, shots, sets, refusal):
    columns = {"image": shots(5), "tags": [" ".join(sorted(labels)) for labels in SETS]}
    assert sets(read(columns, multi_label=True).train) == SETS
    assert "--multi-label" in refusal("table.csv")
    assert read(columns, label_column="tags").train.labels[1] == "car sea"


@pytest.mark.parametrize(
    "names",
    [["oak", "red oak", "pin oak", "red maple"], ["fig, well", "fig, rust", "pea, well", "pea, rust"]],
)
def test_a_name_of_several_words_is_one_class(names, read, shots):
    assert read({"image": shots(4), "label": names}).train.labels.tolist() == names


def test_a_row_or_a_column_for_each_label(read, shots, sets, refusal):
    a, b = shots(2)
    expected = [{"wet soil", "dry soil"}, {"wet soil"}]
    rows = {"image": [a, b, a], "label": ["wet soil", "wet soil", "dry soil"]}
    assert sets(read(rows, multi_label=True).train) == expected
    assert "--multi-label" in refusal("table.csv")
    columns = {"image": [a, b], "tag1": ["wet soil", "wet soil"], "tag2": ["dry soil", ""]}
    assert sets(read(columns, label_column="tag1,tag2").train) == expected


def test_a_table_of_numbers_may_have_several_labels(read, sets):
    columns = {"v": [0.1, 0.7, 0.3, 0.9, 0.2]} | {name: flags * 1 for name, flags in FLAGS.items()}
    for options in ({"multi_label": True}, {"label_column": "sea,car,road"}):
        part = read(columns, **options).train
        assert (sets(part), part.inputs.shape) == (SETS, (5, 1))


def test_lists_in_json_lines(here, shots, sets, refusal):
    lists = [["b", "a"], [], None, ["a"]]
    lines = [
        {"file_name": name, "tags": tags, "meta": {"patient": 7}}
        for name, tags in zip(shots(4), lists, strict=True)
    ]
    (here / "a.jsonl").write_text("\n".join(map(json.dumps, lines)))
    part = read_dataset("a.jsonl", group_column="meta.patient").train
    assert (sets(part), set(part.groups)) == ([{"a", "b"}, set(), None, {"a"}], {"7"})
    (here / "a.jsonl").write_text('{"image": "a.jpg"}\n[1]\n')
    assert "Line 2 is not a JSON object" in refusal("a.jsonl")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["Rust", "rust", "rust", "leaf  spot", "leaf spot"], ["rust"] * 3 + ["leaf  spot"] * 2),
        (["fig", "fig.", "ｆｉｇ", "fig"], ["fig"] * 4),
        (["07", "7", "7", "10"], ["07", "07", "07", "10"]),
        (["2", "2.0", "2", "TRUE", "true"], ["2", "2", "2", "TRUE", "TRUE"]),
        (["A", "a", "1.1", "1.10", "002", "2.0"], ["A", "a", "1.1", "1.10", "002", "2.0"]),
    ],
)
def test_spellings_of_one_class_are_joined_and_never_in_silence(cells, expected, read, shots):
    part = read({"image": shots(len(cells)), "label": cells}).train
    assert part.labels.tolist() == expected
    assert f'"{cells[1]}"' in part.notes[0]


def test_a_number_that_could_be_either_of_two_classes_is_refused(read, shots):
    with pytest.raises(InputError, match='"01", "001", "1"'):
        read({"image": shots(3), "label": ["01", "001", "1"]})


def test_a_stray_word_among_flags_is_named(read, shots):
    with pytest.raises(InputError, match='"b" holds 0 and 1, but also "maybe"'):
        read({"image": shots(8), "a": [0, 1] * 4, "b": ["maybe", *"0101010"], "c": [0, 0, 1, 1] * 2})


def test_class_numbers_joined_by_commas_are_not_fractions(read, shots, sets):
    part = read({"image": shots(6), "tags": ["1,2", "1", "2"] * 2}).train
    assert sets(part) == [{"1", "2"}, {"1"}, {"2"}] * 2
