import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from pixelfit import InputError
from pixelfit.data import align_columns, read_dataset, read_inputs
from pixelfit.data.items import Request

FILE = "label,a,b\n001,1.5,-2\nNA,2000.25,3e2\n"
VALUES = [[1.5, -2], [2000.25, 300]]


@pytest.fixture
def table(here):
    def write(text):
        (here / "table.csv").write_text(text, encoding="utf-8")
        return here / "table.csv"

    return write


@pytest.mark.parametrize(
    "text",
    [
        FILE,
        "Measurements, May\n\n" + FILE.replace(",", ";").replace(".", ","),
        FILE.replace("-", "−").replace(",", " ,"),
        FILE + "Total,2001.75,298\n",
        "Id,a,b,species\n1,1.5,-2,001\n2,2000.25,300,NA\n",
        ",a,b,Class,comment\n0,1.5,-2,001,fine\n1,2000.25,300,NA,odd\n",
    ],
    ids=["clean", "decimal commas", "typeset", "totals", "id", "index and text"],
)
def test_a_table_as_people_save_it_gives_the_clean_result(text, table):
    part = read_dataset(table(text), progress=False).train
    assert (part.inputs.tolist(), part.labels.tolist()) == (VALUES, ["001", "NA"])
    assert (list(part.items), part.source.block.headings) == (["0", "1"], ("a", "b"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (FILE.replace("1.5", "<0.1"), 'Line 2 has "<0.1" in column "a"'),
        (FILE.replace("3e2", "inf"), 'Line 3 has "inf" in column "b"'),
        ("label,a,b\nx,1,(2)\ny,2,(3)\n", 'Line 2 has "(2)"'),
        ("label;a\nx;1,234\ny;12\n", "decimals or thousands"),
        ("label;a\nx;1,5\ny;1.200\n", "decimals or thousands"),
        ("a,b,c\n1,2,3\n", "--label-column"),
        ("1,5,3\n4,5,6\n", "--label-column"),
    ],
    ids=range(7),
)
def test_a_refusal_names_its_cause(text, cause, table, refusal):
    assert cause in refusal(table(text))


def test_a_table_without_a_header_keeps_its_first_row(table):
    part = read_dataset(table("7,0,255\n2,1,3\n"), label_column="1").train
    assert (part.labels.tolist(), part.inputs.tolist()) == (["7", "2"], [[0, 255], [1, 3]])


def test_columns_that_pandas_numbered_are_a_header(table):
    part = read_dataset(table("0,1,2,label\n0.5,1,2,7\n")).train
    assert (part.labels.tolist(), part.inputs.tolist()) == (["7"], [[0.5, 1, 2]])


@pytest.mark.parametrize(
    ("names", "shape"),
    [
        ([f"pixel{n}" for n in range(16)], (4, 4)),
        ([f"{r}x{c}" for r in (1, 2) for c in range(1, 13)], (2, 12)),
    ],
)
def test_pixel_columns_become_images_in_any_order(names, shape, table):
    rng = np.random.default_rng(0)
    X, order = rng.integers(0, 256, (5, len(names))), rng.permutation(len(names))
    lines = [["digit", *np.array(names)[order]], *([row, *X[row, order]] for row in range(5))]
    part = read_dataset(table("\n".join(",".join(map(str, line)) for line in lines))).train
    assert part.inputs.dtype == np.uint8
    assert np.array_equal(part.inputs, X.reshape(5, *shape))
    assert part.labels.tolist() == list("01234")


def test_an_unlabelled_table_is_input_whose_columns_can_be_put_in_order(table):
    part = read_inputs(table("b,id,a\n-2,1,1.5\n300,2,2000.25\n"), Request(label_column="species"))
    assert part.labels is None
    assert align_columns(part, ("a", "b")).inputs.tolist() == VALUES
    with pytest.raises(InputError, match='lacks the columns "c"'):
        align_columns(part, ("a", "c"))


def test_a_long_table_may_turn_from_bytes_to_floats(table):
    header = "label,group," + ",".join(f"f{n}" for n in range(1000)) + "\n"
    part = read_dataset(table(header + ("a,7" + ",1" * 1000 + "\n") * 600 + "b,8" + ",0.5" * 1000)).train
    assert (part.inputs.shape, part.inputs.sum(), part.groups[-1]) == ((601, 1000), 600_500, "8")


def test_any_finite_numbers_come_back_exactly(table):
    shapes = st.tuples(st.integers(1, 5), st.integers(1, 4))

    @given(arrays(np.float64, shapes, elements=st.floats(allow_nan=False, allow_infinity=False)))
    def check(X):
        lines = [["label", *"abcd"[: X.shape[1]]], *(["x", *map(repr, row)] for row in X.tolist())]
        assert np.array_equal(read_dataset(table("\n".join(map(",".join, lines)))).train.inputs, X)

    check()


def test_damage_is_only_ever_an_input_error(table, damage):
    assert damage(table(FILE), count=150) > 0


@pytest.mark.parametrize("gap", ["", " ", "NA", "?", "n/a", "NaN", "#N/A", "null"])
def test_a_blank_cell_is_a_gap_and_a_code_is_left_alone(gap, table):
    part = read_dataset(table(f"a,b,label\n{gap},-9999,x\n2.5,{gap},y\n1,3,x\n")).train
    np.testing.assert_array_equal(part.inputs, [[np.nan, -9999], [2.5, np.nan], [1, 3]])
    assert part.source.block.gaps
    assert not read_dataset(table(FILE)).train.source.block.gaps


@pytest.mark.parametrize("first", ["class", "mineral", ""])
@pytest.mark.parametrize("headings", [np.arange(900, 400, -50), np.geomspace(1, 90, 10).round(2)])
def test_headings_may_be_numbers(first, headings, table):
    X = np.random.default_rng(0).normal(size=(6, 10))
    lines = [[first, *headings], *([label, *row] for label, row in zip("ababab", X, strict=True))]
    text = "\n".join(",".join(map(str, line)) for line in lines)
    part = read_dataset(table(text), label_column=None if first else 1).train
    assert (part.inputs.tolist(), part.labels.tolist()) == (X.tolist(), list("ababab"))


def test_a_class_named_like_a_heading_does_not_make_a_header(table):
    part = read_dataset(table("0.5 1.5 target\n0.1 0.2 other\n0.3 0.9 target\n")).train
    assert part.labels.tolist() == ["target", "other", "target"]


def test_words_are_not_taken_for_the_label_where_the_last_column_could_be(table, refusal):
    assert '"sex", "died"' in refusal(table("sex,bp,bmi,died\nm,1.5,2,0\nf,2.5,3,0\nm,3.5,1,1\n"))


@pytest.mark.parametrize("units", [",cm,kg", "-,[cm],-"])
def test_a_row_of_units_is_skipped(units, table):
    part = read_dataset(table(f"label,a,b\n{units}\nx,1,2\ny,3,４．５\nx,5,6\ny,7,8\n")).train
    assert (part.inputs.tolist(), part.skipped[0].item) == ([[1, 2], [3, 4.5], [5, 6], [7, 8]], "line 2")


@pytest.mark.parametrize(("heading", "spelling", "shape"), [("pixels", "{}", (4, 4)), ("vec", "[{}]", (16,))])
def test_a_cell_may_hold_a_whole_vector(heading, spelling, shape, read):
    X = np.random.default_rng(0).integers(0, 256, (3, 16))
    cells = [spelling.format(" ".join(map(str, row))) for row in X]
    assert np.array_equal(read({"label": list("aba"), heading: cells}).train.inputs, X.reshape(3, *shape))


def test_a_faulty_column_of_input_matters_only_if_the_model_needs_it(table):
    part = read_inputs(table("a,ticket\n1.5,17\n2.5,PC 9\n3.5,21\n"))
    assert align_columns(part, ["a"]).inputs.tolist() == [[1.5], [2.5], [3.5]]
    with pytest.raises(InputError, match='Line 3 has "PC 9"'):
        align_columns(part, ["a", "ticket"])
