"""The chart in docs/performance.md."""


def draw_chart(bars, file):
    """`bars` holds (work, times the fastest peer, goal)."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    works, ratios, goals = zip(*bars, strict=True)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "pixelfit", "font.size": 9}):
        figure = Figure((9, 0.7 + 0.3 * len(bars)), layout="constrained")
        axes = figure.subplots()
        axes.barh(works, [ratio - 1 for ratio in ratios], 0.6, left=1, color="#3b6fb6")
        axes.plot(goals, works, "k|", markersize=14, label="goal")
        for work, ratio, goal in bars:
            near = ratio < goal < 1.8 * ratio or ratio < 1  # the label would cross the goal's mark
            axes.text(1.07 * (goal if near else ratio), work, f"{ratio:.1f}×", va="center")
        axes.set(xscale="log", xlim=(0.8 * min(1, *ratios), 2 * max(ratios)), xlabel="times the fastest peer")
        axes.xaxis.set_major_formatter("{x:g}×")
        axes.invert_yaxis()
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False)
        figure.savefig(file, metadata={"Date": None})
