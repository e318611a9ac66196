"""Runs `pixelfit train ...`, then prints the seconds spent on all that makes its answer one to trust."""

import time

from pixelfit.cli import main
from pixelfit.workflow import evaluate, outcomes, train

STEPS = {
    train: ["group_items", "copies_in", "estimate_accuracy", "assess", "fit_calibration", "fit_familiarity"],
    evaluate: ["group_items", "estimate_accuracy", "assess"],
    outcomes: ["_page"],
}
spent = []


def metered(function):
    def call(*arguments, **options):
        start = time.perf_counter()
        result = function(*arguments, **options)
        spent.append(time.perf_counter() - start)
        return result

    return call


if __name__ == "__main__":
    for module, names in STEPS.items():
        for name in names:
            setattr(module, name, metered(getattr(module, name)))
    try:
        main()
    finally:
        print(sum(spent))
