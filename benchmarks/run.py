"""Runs the benchmarks, and writes their tables and chart into docs/.

`make bench` runs all of them, and `make bench ROWS="softmax train-beans"` the rows that it names. The latest
figures of every row are kept in figures.json. The pages are written from that file after each row.
"""

import json
import sys
from dataclasses import asdict
from functools import partial
from pathlib import Path

import backbone
import commands
import finetune
import hog
import knn
import labelling
import labels
import linear
import net
import scale
import serving
import sweep
from pages import write_pages
from timing import measure

FIGURES = Path(__file__).with_name("figures.json")
ROWS = [
    *backbone.ROWS,
    *hog.ROWS,
    *knn.ROWS,
    *linear.ROWS,
    *labels.ROWS,
    *net.ROWS,
]
SECTIONS = {
    **{name: partial(commands.default_train, name) for name in commands.DATA},
    **{
        row.name: lambda row=row: {name: asdict(timing) for name, timing in measure(row).items()}
        for row in [finetune.ROW, *ROWS]
    },
    "other-commands": lambda: list(commands.other_commands()),
    "labelling": lambda: list(labelling.timings()),
    "serving": serving.serving,
    "sweep": lambda: [line[:4] for line in sweep.sweep()],
    "many-classes": scale.many_classes,
    "disk": lambda: list(scale.beyond_memory()),
    "dask": lambda: [scale.embedding_seconds(workers) for workers in (1, 2)],
}
GROUPS = {"commands": list(commands.DATA)}


def main(asked):
    names = [name for word in asked for name in GROUPS.get(word, [word])] or list(SECTIONS)
    if unknown := set(names) - set(SECTIONS):
        sys.exit(f"There is no benchmark {unknown.pop()}. Choose from: {', '.join([*GROUPS, *SECTIONS])}.")
    figures = json.loads(FIGURES.read_text("utf-8"))
    for name in names:
        figures[name] = SECTIONS[name]()
        print(f"{name}: {figures[name]}")
        FIGURES.write_text(json.dumps(figures, indent=1, ensure_ascii=False) + "\n", "utf-8")
        write_pages(figures, ROWS)


if __name__ == "__main__":
    main(sys.argv[1:])
