"""From the benchmarks' figures to the tables in docs/. A row that has no figures is left out."""

from pathlib import Path

import commands
import scale
from chart import draw_chart
from timing import Timing

DOCS = Path(__file__).parents[1] / "docs"


def write_pages(figures, rows):
    """Put each table between `<!-- its name -->` and `<!-- end -->`, and draw the chart."""
    measured = {row.name: (row.work, timings(figures[row.name])) for row in rows if row.name in figures}
    tables = {
        "commands": training_table(figures),
        "finetune": finetune_table(timings(figures.get("finetune", {}))),
        "ratios": ratio_table(measured),
        "contenders": contender_table(measured),
        "other-commands": command_table(figures.get("other-commands", [])),
        "labelling": labelling_table(figures.get("labelling", [])),
        "serving": serving_table(figures.get("serving")),
        "sweep": sweep_table(figures.get("sweep", [])),
        "many-classes": classes_table(figures.get("many-classes", [])),
        "disk": disk_table(figures.get("disk", [])),
        "dask": dask_table(figures.get("dask")),
    }
    for page in (DOCS / "performance.md", DOCS / "scale.md"):
        text = page.read_text("utf-8")
        for name, lines in tables.items():
            before, opening, rest = text.partition(f"<!-- {name} -->\n")
            if opening:
                text = before + opening + lines + rest[rest.index("<!-- end -->") :]
        page.write_text(text, "utf-8")
    leads = {name: lead(contenders) for name, (_, contenders) in measured.items()}
    draw_chart({name: found[1] for name, found in leads.items() if found}, DOCS / "speed.svg")


def timings(figures):
    return {name: Timing(**timing) for name, timing in figures.items()}


def lead(contenders):
    """The fastest peer that counts, and its time over ours. None if there is nothing to compare."""
    counted = {name: timing.seconds for name, timing in contenders.items() if timing.counts}
    ours = counted.pop("pixelfit", None)
    if ours is None or not counted:
        return None
    peer = min(counted, key=counted.get)
    return peer, counted[peer] / ours


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows] if rows else []
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def duration(seconds):
    return f"{1000 * seconds:.2g} ms" if seconds < 0.0995 else f"{seconds:.{3 if seconds >= 1 else 2}g} s"


def cost(seconds, megabytes):
    return ["", ""] if seconds is None else [duration(seconds), f"{megabytes:,.0f} MB"]


def training_table(figures):
    def cells(name, seconds, megabytes, images, model, estimate, test):
        expected = "{estimate:.1%} ({low:.1%} to {high:.1%})".format(**estimate)
        tested = "no test part" if test is None else f"{test:.1%}"
        return [f"`{name}`", f"{images:,}", *cost(seconds, megabytes), model, expected, tested]

    header = ["row", "training images", "time", "peak memory", "chosen", "estimate", "test part"]
    return table(header, [cells(name, **figures[name]) for name in commands.DATA if name in figures])


def finetune_table(contenders):
    rows = [[name, *cost(t.seconds, t.megabytes), t.quality] for name, t in contenders.items()]
    return table(["contender", "time", "peak memory", "test part"], rows)


def ratio_table(measured):
    rows = []
    for name, (work, contenders) in measured.items():
        cells = ["", "", "no result at equal quality"]
        if found := lead(contenders):
            peer, ratio = found
            ours, theirs = (duration(contenders[who].seconds) for who in ("pixelfit", peer))
            cells = [ours, f"{theirs}, {peer}", f"**{ratio:.1f}×**"]
        rows.append([f"`{name}`", work, *cells])
    return table(["row", "work", "pixelfit", "fastest peer", "ratio"], rows)


def contender_table(measured):
    rows = [
        [
            f"`{row}`" * (name == "pixelfit"),
            name,
            *cost(t.seconds, t.megabytes),
            t.quality + ": not counted" * (not t.counts),
        ]
        for row, (_, contenders) in measured.items()
        for name, t in contenders.items()
    ]
    return table(["row", "contender", "time", "peak memory", "quality"], rows)


def command_table(lines):
    rows = [[name, *cost(seconds, peak), remark] for name, seconds, peak, remark in lines]
    return table(["command", "time", "peak memory", "remark"], rows)


def labelling_table(lines):
    rows = [[name, *map(duration, seconds)] for name, *seconds in lines]
    return table(
        ["collection", "first photos", "on resuming", "next grid", "a slow frame in scrolling"], rows
    )


def serving_table(found):
    if not found:
        return ""
    rates = [f"{found[name]:.0f} images a second" for name in ("predict", "serve")]
    memory = " and ".join(f"{megabytes:,.0f} MB" for megabytes in found["megabytes"])
    return table(
        ["`predict`", "`serve`", "share", "memory after 10 and 60 s"],
        [[*rates, f"{found['share']:.0%}", memory]],
    )


def sweep_table(lines):
    cells = {}
    for name, family, ours, theirs in lines:
        cells.setdefault(name, {})[family] = f"{duration(ours)} ({theirs / ours:.1f}×)"
    families = list(next(iter(cells.values()), []))
    return table(
        ["input", *families], [[name, *(of.get(f, "") for f in families)] for name, of in cells.items()]
    )


def classes_table(runs):
    def cell(seconds, megabytes, estimate):
        return ", ".join([*cost(seconds, megabytes), f"{estimate:.1%}"])

    rows = [
        ["{:,} × {}".format(*shape), cell(*default), cell(*alone), f"{default[0] / alone[0]:.1f}×"]
        for shape, (default, alone) in zip(scale.MANY_SHAPES, runs, strict=False)
    ]
    return table(["rows × columns", "every family", "`--models softmax`", "time over softmax's"], rows)


def disk_table(lines):
    rows = [
        [f"`{name}`", duration(small), *cost(large, held), f"{right:.0%}"]
        for name, small, large, held, right in lines
    ]
    return table(["", *(f"{n:,} rows" for n in scale.SIZES), "memory beyond the file", "accuracy"], rows)


def dask_table(seconds):
    rows = [[*map(duration, seconds), f"{seconds[0] / seconds[1]:.2f}×"]] if seconds else []
    return table(["one worker", "two workers", "ratio"], rows)
