from types import SimpleNamespace

import numpy as np
import pytest

from pixelfit import InputError
from pixelfit.cli.records import check_replaceable, prediction_records, write_records


def records(chosen, top=1):
    classes = np.array(["=cat", "dög", "owl"])
    answers = SimpleNamespace(
        items=["a;1.jpg", "b.jpg"],
        classes=classes,
        probabilities=np.array([[0.6, 0.3, 0.1], [0.1, 0.7, 0.2]]),
        confidence=np.array([0.3, 0.7]),
        unfamiliar=np.array([False, True]),
        chosen=chosen,
        label_texts=["|".join(classes[indices]) for indices in chosen],
    )
    return list(prediction_records(answers, top))


def test_the_answer_comes_first_even_if_another_class_is_more_probable():
    first = records([[1], [1]], top=2)[0]
    assert list(first) == [
        "item",
        "label",
        "confidence",
        "unfamiliar",
        "label_2",
        "confidence_2",
        "model_label",
    ]
    assert list(first.values()) == ["a;1.jpg", "dög", 0.3, False, "=cat", 0.6, "dög"]


def test_rows_with_several_labels_or_none_have_the_same_columns():
    several, none = records([[0, 1], []], top=3)
    assert list(several) == list(none)
    assert [several[key] for key in ("label", "label_2", "label_3")] == ["=cat|dög", "owl", ""]
    assert [none[key] for key in ("label", "label_2", "label_3")] == ["", "dög", "owl"]


@pytest.mark.parametrize("format", ["csv", "jsonl"])
@pytest.mark.parametrize("top", [1, 3])
def test_untouched_predictions_may_be_replaced_but_corrected_ones_may_not(format, top, tmp_path):
    check_replaceable(file := tmp_path / "answers")
    write_records(records([[0], [1]], top), format, file)
    check_replaceable(file)
    file.write_bytes(file.read_bytes().replace(b"=cat", b"fox", 1))
    with pytest.raises(InputError, match="corrected label"):
        check_replaceable(file)


@pytest.mark.parametrize(
    "contents",
    [
        b"image,label\n1.jpg,cat\n",
        b"item,label,confidence,unfamiliar\n1.jpg,cat,0.9,false\n",
        b"item,label,confidence,unfamiliar,model_label,remark\n1.jpg,cat,0.9,false,cat,blurred\n",
        b"item,label,confidence,unfamiliar,model_label\n1.jpg,cat,0.9,false,cat,blurred\n",
        b"item,label,confidence,unfamiliar,model_label\r\n1.jpg,cat,0.9,FALSE,cat\r\n",
        b'{"item": 1}\n',
        b"\xff\xd8\xff\xe0",
    ],
)
def test_any_other_file_is_not_replaced(contents, tmp_path):
    (file := tmp_path / "answers.csv").write_bytes(contents)
    with pytest.raises(InputError, match="is not replaced"):
        check_replaceable(file)
