"""Runs `pixelfit train ...`, then prints the seconds spent on all that makes its answer one to trust."""

import time
from importlib import import_module

from pixelfit.cli import main

# By the module that calls them. None of these calls another.
STEPS = {
    "selection.select": ["group_items", "learning_curve", "fit_rule", "estimate"],
    "selection.fitter": ["fit_familiarity"],
    "workflow.assess": ["group_items", "find_overlap", "estimate", "training_cautions", "explain_mismatch"],
    "workflow.outcomes": ["_page"],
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
    for home, names in STEPS.items():
        module = import_module(f"pixelfit.{home}")
        for name in names:
            setattr(module, name, metered(getattr(module, name)))
    try:
        main()
    finally:
        print(sum(spent))
