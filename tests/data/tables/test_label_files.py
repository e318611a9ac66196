import csv
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pixelfit.data import read_dataset
from pixelfit.runtime.text import quote_cell

CLEAN = {"d/img/a.jpg": "001", "d/img/b.jpg": "NA", "d/img/c.jpg": "None", "d/img/d.jpg": "1.0"}
ROWS = "img/a.jpg,001\nimg/b.jpg,NA\nimg/c.jpg,None\nimg/d.jpg,1.0\n"
FILE = "image,label\n" + ROWS
SAME = {
    "clean": FILE,
    "semicolons": FILE.replace(",", ";"),
    "tabs": FILE.replace(",", "\t"),
    "excel": "\ufeffsep=;\r\n" + FILE.replace(",", ";").replace("\n", "\r\n"),
    "old mac": FILE.replace("\n", "\r"),
    "blank rows": FILE.replace("\n", "\n\n,\n"),
    "title": "Field survey, 2024\nLabels,\n\n" + FILE,
    "remarks": "# made by hand\n" + FILE + "# the end\n",
    "capitals": "File Name,Label\n" + ROWS,
    "other names": "photo_ref,species\n" + ROWS,
    "title and other names": "Survey\nphoto_ref,species\n" + ROWS,
    "no header": ROWS,
    "backslashes": FILE.replace("/", "\\"),
    "no extension": FILE.replace(".jpg", ""),
    "no extension or header": ROWS.replace(".jpg", ""),
    "no folder": FILE.replace("img/", ""),
    "bare ids": "id,breed\n" + ROWS.replace("img/", "").replace(".jpg", ""),
    "other case": FILE.replace(".jpg", ".JPG"),
    "dot slash": FILE.replace("img/", "./img/"),
    "from the working directory": FILE.replace("img/", "d/img/"),
    "padded": FILE.replace(",", " , "),
    "quoted": "".join(f'"{line}"\n' for line in FILE.replace(",", '","').splitlines()),
    "spare columns": FILE.replace("\n", ",,\n"),
    "row index": ",image,label\n" + "".join(f"{n},{line}\n" for n, line in enumerate(ROWS.splitlines())),
    "label first": "".join(",".join(line.split(",")[::-1]) + "\n" for line in FILE.splitlines()),
    "notes": "image,label,notes,width\n" + ROWS.replace("\n", ',"blurred, but\nusable",640\n'),
    "other names and remarks": "image,species,Remarks\n" + ROWS.replace("\n", ",blurred\n"),
    "two files joined": FILE + FILE,
}


@pytest.fixture
def table(photos, here):
    photos(*CLEAN)

    def write(text, name="d/labels.csv", encoding="utf-8"):
        (here / name).write_bytes(text.encode(encoding))
        return name

    return write


@pytest.mark.parametrize("variant", SAME)
def test_a_file_as_people_save_it_gives_the_clean_result(variant, table, labelled):
    part = read_dataset(table(SAME[variant])).train
    assert (labelled(part), part.skipped, part.groups) == (CLEAN, (), None)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_another_encoding_is_named_with_its_fix(encoding, table, refusal):
    assert "CSV UTF-8" in refusal(table("image,label\nimg/a.jpg,café\n", encoding=encoding))


def test_a_blank_label_is_an_unlabelled_image(table):
    part = read_dataset(table("image,label\nimg/a.jpg,cat\nimg/b.jpg,\nimg/c.jpg\n")).train
    assert part.labels.tolist() == ["cat", "", ""]
    assert read_dataset(table("image\nimg/a.jpg\n")).train.labels is None


def test_groups_and_splits_are_kept(table):
    rows = "img/a.jpg,x,p1,train\nimg/b.jpg,y,p2,test\nimg/c.jpg,y,,val\n"
    dataset = read_dataset(table("image,kind,Group,split\n" + rows))
    assert (dataset.train.groups.tolist(), dataset.test.labels.tolist()) == (["p1", ""], ["y"])


def test_a_missing_image_is_skipped_and_all_missing_is_an_error(table, refusal, labelled):
    part = read_dataset(table(FILE + "img/gone.jpg,cat\n")).train
    assert labelled(part) == CLEAN
    assert [(entry.item, entry.reason[:6]) for entry in part.skipped] == [("img/gone.jpg", "line 6")]
    assert "gone.jpg" in refusal(table("image,label,width,height\ngone.jpg,cat,3,4\n"))


def test_label_column_settles_two_readings(table, refusal):
    path = table("image,species,stage\nimg/a.jpg,cat,young\n")
    assert '"species", "stage"' in refusal(path)
    assert 'no column "sex"' in refusal(path, label_column="sex")
    for choice in ("stage", "Stage", "3"):
        assert read_dataset(path, label_column=choice).train.labels.tolist() == ["young"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("image,label\n", "no rows"),
        (FILE + "img/a.jpg,dog\n", '"001" on line 2 and "dog" on line 6'),
        (FILE.replace("NA", "cat, black"), "Line 3 has 3 cells"),
        (FILE.replace("NA", '"cat'), "Line 3 is not valid CSV"),
        (FILE.replace("NA", "x" * 2000), "limit is 1,000"),
        (
            "before,after,label\nimg/a.jpg,img/b.jpg,x\n",
            '"before", "after". Choose one, by name or by number from 1, with --image-column',
        ),
        ("image,label,class\nimg/a.jpg,x,y\n", '"label", "class"'),
    ],
    ids=range(8),
)
def test_a_refusal_names_its_cause(text, cause, table, refusal):
    message = refusal(table(text))
    assert cause in message
    assert message.startswith(str(Path("d/labels.csv")))


def test_a_name_that_fits_two_files_is_not_guessed(table, photos, refusal):
    photos("d/img/a.png", "d/thumbs/b.jpg")
    assert "a.jpg or" in refusal(table("image,label\nimg/a,x\n"))
    assert "thumbs" in refusal(table("image,label\nb.jpg,x\n"))


def test_the_tables_name_chooses_between_train_and_test_folders(table, photos, labelled):
    photos("d/train/1.png", "d/test/1.png", "d/test/2.png")
    part = read_dataset(table("id,label\n1,cat\n2,dog\n", "d/trainLabels.csv")).train
    assert (labelled(part), len(part.skipped)) == ({"d/train/1.png": "cat"}, 1)


def test_images_may_be_spread_over_several_subfolders(table, photos, labelled):
    photos("d/part_2/e.jpg")
    part = read_dataset(table("image_id,dx\na,x\ne,y\n")).train
    assert labelled(part) == {"d/img/a.jpg": "x", "d/part_2/e.jpg": "y"}


def test_row_numbers_that_happen_to_name_images_are_not_guessed(table, photos, refusal):
    photos("d/img/1.jpg", "d/img/2.jpg")
    assert "could number the rows" in refusal(table("id,width,label\n1,3.5,a\n2,4.5,b\n"))


def test_corrected_predictions_are_a_label_file(table, photos, labelled, refusal):
    header = "item,label,confidence,unfamiliar,label_2,confidence_2\n"
    path = table(header + "d/img/a.jpg,'=1+1,0.9,false,dog,0.1\n", "d/predictions.csv")
    assert labelled(read_dataset(path, label_column="species").train) == {"d/img/a.jpg": "=1+1"}
    photos("d/d/img/a.jpg")
    assert "could be" in refusal(path)


def test_any_labels_that_a_csv_writer_saves_come_back(table, here):
    alphabet = st.sampled_from("ab1 ,;\t|\"'=+-#\né猫")
    label = st.text(alphabet, min_size=1, max_size=8).filter(lambda text: text == text.strip())

    @given(st.lists(label, min_size=4, max_size=4), st.sampled_from(",;\t"))
    def check(labels, delimiter):
        with (here / "d/labels.csv").open("w", encoding="utf-8", newline="") as file:
            rows = zip(CLEAN, map(quote_cell, labels), strict=True)
            csv.writer(file, delimiter=delimiter).writerows([("item", "label"), *rows])
        assert read_dataset("d/labels.csv", progress=False).train.labels.tolist() == labels

    check()


def test_damage_is_only_ever_an_input_error(table, here, damage):
    assert damage(here / table(FILE), count=150) > 0
