from types import SimpleNamespace

import pytest

from pixelfit.workflow import mismatch


@pytest.mark.parametrize(
    ("figure", "side"), [(0.9704, "below"), (0.9716, None), (0.9899, None), (0.9912, "above")]
)
def test_a_figure_that_prints_as_the_intervals_end_is_inside_it(figure, side, monkeypatch):
    monkeypatch.setattr(mismatch, "_likely_cause", lambda *_: "")
    headline = SimpleNamespace(title="Accuracy", interval=SimpleNamespace(low=0.9721, high=0.9896))
    report = SimpleNamespace(scored=SimpleNamespace(estimate=SimpleNamespace(headline=headline)))
    said = mismatch.explain_mismatch(report, SimpleNamespace(figure=figure))
    assert f"is {side} what" in said if side else said is None
