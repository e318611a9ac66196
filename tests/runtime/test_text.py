import pytest
from hypothesis import given
from hypothesis import strategies as st

from pixelfit.runtime.text import printable, quote_cell, unquote_cell


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "'=1"])
def test_a_formula_is_quoted(text):
    assert quote_cell(text) == "'" + text


@pytest.mark.parametrize("text", ["cat", "-1", "+2.5", "'tis", "猫", ""])
def test_other_text_is_left_alone(text):
    assert quote_cell(text) == text


@given(st.text("'=+-@1.a\t", max_size=5))
def test_quoting_can_be_undone(text):
    assert unquote_cell(quote_cell(text)) == text


def test_control_characters_are_spelled_out():
    assert printable("é猫\x1b[2J\n\u202e\udcff") == r"é猫\x1b[2J\n\u202e\udcff"
