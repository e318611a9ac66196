"""The chart in docs/performance.md."""


def draw_chart(ratios, file):
    """`ratios` holds, for each row's name, how many times as fast as its fastest peer pixelfit is."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    names, values = list(ratios), list(ratios.values())
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "pixelfit", "font.size": 9}):
        figure = Figure((7, 0.7 + 0.3 * len(names)), layout="constrained")
        axes = figure.subplots()
        axes.barh(names, [ratio - 1 for ratio in values], 0.6, left=1, color="#3b6fb6")
        axes.axvline(1, color="black", linewidth=0.8)
        for name, ratio in ratios.items():
            axes.text(1.05 * max(ratio, 1), name, f"{ratio:.1f}×", va="center")
        axes.set(xscale="log", xlim=(0.8 * min(1, *values), 1.5 * max(values)))
        axes.set_xlabel("times as fast as the fastest peer")
        axes.set_xticks(
            [tick for tick in (0.5, 1, 2, 5, 10, 20, 50) if axes.get_xlim()[0] <= tick <= max(values)]
        )
        axes.xaxis.set_major_formatter("{x:g}×")
        axes.invert_yaxis()
        axes.spines[["top", "right"]].set_visible(False)
        figure.savefig(file, metadata={"Date": None})
