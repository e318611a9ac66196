"""Runs the benchmarks, and writes their tables and chart into docs/.

`make bench` runs all of them. `make bench ROWS="softmax sweep"` runs the rows or sections that it names. The
latest figures of each are kept in .bench/, and a table is written once it has them all.
"""

import json
import re
import sys
from dataclasses import asdict
from pathlib import Path

import commands
import features
import inputs
import knn
import labels
import linear
import net
import scale
import sweep
from chart import draw_chart
from timing import Timing, measure

DOCS = Path(__file__).parents[1] / "docs"
ROWS = [*knn.ROWS[:3], *linear.ROWS[:2], *net.ROWS, knn.ROWS[3], linear.ROWS[2], *labels.ROWS, *features.ROWS]
SECTIONS = {
    **{row.name: lambda row=row: {name: asdict(t) for name, t in measure(row).items()} for row in ROWS},
    "commands": lambda: list(commands.timings()),
    "sweep": lambda: list(sweep.sweep()),
    "disk": lambda: list(scale.beyond_memory()),
    "dask": lambda: [scale.embedding_seconds(workers) for workers in (1, 2)],
}


def table(header, rows):
    return "".join(f"| {' | '.join(cells)} |\n" for cells in [header, ["---"] * len(header), *rows])


def duration(seconds):
    return f"{1000 * seconds:.2g} ms" if seconds < 0.0995 else f"{seconds:.{3 if seconds >= 1 else 2}g} s"


def peer_tables(results):
    summary, details, bars = [], [], []
    for row in ROWS:
        timings = {name: Timing(**timing) for name, timing in results[row.name].items()}
        ours = timings["pixelfit"]
        peers = {name: t.seconds for name, t in timings.items() if t.counts and name != "pixelfit"}
        if peers and ours.counts:
            for peer, goal in ({min(peers, key=peers.get): row.goal} | row.goals_by_peer).items():
                ratio = peers[peer] / ours.seconds
                times = duration(ours.seconds), f"{duration(peers[peer])}, {peer}"
                summary.append(
                    [row.work, *times, f"**{ratio:.1f}×**", f"{goal:g}×" + ", missed" * (ratio < goal)]
                )
            bars.append((row.work, min(peers.values()) / ours.seconds, row.goal))
        else:
            summary.append([row.work, "", "", "no result at equal quality", f"{row.goal:g}×"])
        for name, t in timings.items():
            figures = ["", ""] if t.seconds is None else [duration(t.seconds), f"{t.megabytes:,.0f} MB"]
            details.append(
                [row.name * (t is ours), name, *figures, t.quality + ": not counted" * (not t.counts)]
            )
    draw_chart(bars, DOCS / "speed.svg")
    return {
        "ratios": table(["work", "pixelfit", "fastest peer", "ratio", "goal"], summary),
        "contenders": table(["row", "contender", "time", "peak memory", "quality"], details),
    }


def sweep_table(lines):
    cells = {}
    for name, family, ours, theirs, *_ in lines:
        cells.setdefault(name, {})[family] = f"{duration(ours)} ({theirs / ours:.1f}×)"
    families = list(next(iter(cells.values())))
    return table(
        ["input", *families], [[name, *(of.get(f, "") for f in families)] for name, of in cells.items()]
    )


def tables(results):
    """Each table that there are figures for, by the name of its place in the docs."""
    if all(row.name in results for row in ROWS):
        yield from peer_tables(results).items()
    if "commands" in results:
        rows = [
            [name, duration(s), f"{peak:,.0f} MB", remark] for name, s, peak, remark in results["commands"]
        ]
        yield "commands", table(["command", "time", "peak memory", "result"], rows)
    if "sweep" in results:
        yield "sweep", sweep_table(results["sweep"])
    if "disk" in results:
        rows = [
            [
                f"`{name}`",
                duration(small),
                duration(large),
                f"{large / small:.1f}×",
                f"{held:,.0f} MB",
                f"{right:.0%}",
            ]
            for name, small, large, held, right in results["disk"]
        ]
        yield (
            "disk",
            table(
                ["", *(f"{n:,} rows" for n in scale.SIZES), "ratio", "memory beyond the file", "accuracy"],
                rows,
            ),
        )
    if "dask" in results:
        one, two = results["dask"]
        yield (
            "dask",
            table(
                ["one worker", "two workers", "ratio"], [[*map(duration, (one, two)), f"{one / two:.2f}×"]]
            ),
        )


def main(names):
    if unknown := set(names) - set(SECTIONS):
        sys.exit(f"There is no benchmark {unknown.pop()}. Choose from: {', '.join(SECTIONS)}.")
    inputs.prepare()
    for name in names or SECTIONS:
        (inputs.FOLDER / f"{name}.json").write_text(json.dumps(SECTIONS[name]()))
    results = {file.stem: json.loads(file.read_text()) for file in inputs.FOLDER.glob("*.json")}
    for name, text in tables(results):
        print(f"Writing the table of {name}.")
        for page in (DOCS / "performance.md", DOCS / "scale.md"):
            before, *place = re.split(
                f"(<!-- {name} -->\n).*?(<!-- end -->)", page.read_text("utf-8"), flags=re.S
            )
            if place:
                page.write_text(f"{before}{place[0]}{text}{place[1]}{place[2]}", "utf-8")


if __name__ == "__main__":
    main(sys.argv[1:])
