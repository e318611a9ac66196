"""On real photos, suggested labels are worth more than random ones, and the check tells the truth."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

import pixelfit

POOL, SEEDS = 1800, 3


@pytest.fixture(scope="module")
def runs(real_data, pinned_weights, tmp_path_factory):
    """For each seed on EuroSAT: the share of unseen tiles that is right after each way of labelling."""
    tiles = pixelfit.read_dataset(real_data / "eurosat" / "train")
    tiles = pixelfit.embed(tiles.train.take(np.random.default_rng(0).permutation(3000)[: POOL + 600])).train
    truth, unseen = dict(zip(tiles.names, tiles.labels, strict=True)), tiles.names[POOL:]

    unlabelled = replace(tiles, labels=None)
    with pixelfit.Labeller(unlabelled, tmp_path_factory.mktemp("project")) as first:
        first.wait()

    def run(seed):
        folder = tmp_path_factory.mktemp("project")
        shutil.copy(first.folder / "cache.sqlite", folder)  # the axes are the same for every seed
        labeller = pixelfit.Labeller(unlabelled, folder, seed=seed, threads=1)
        labeller.skip(unseen)

        def accuracy_after(items):
            labeller.label(items, [truth[item] for item in items])
            return np.mean(labeller.predictions().labels[POOL:] == tiles.labels[POOL:])

        def suggested():
            for _ in range(4):
                labeller.label(items := labeller.suggest(20), [truth[item] for item in items])
            return accuracy_after(labeller.suggest(20))

        found = {"100": suggested(), "200": suggested()}
        labeller.label(drawn := labeller.sample(100), [truth[item] for item in drawn])
        found |= {"check": labeller.check(), "wrong": np.sum(labeller.predictions().labels != tiles.labels)}
        labeller.label(list(labeller.labels), None)
        order = np.random.default_rng(seed).permutation(tiles.names[:POOL])
        return found | {"250 random": accuracy_after(order[:250]), "500 random": accuracy_after(order[:500])}

    return [run(seed) for seed in range(SEEDS)]


@pytest.mark.parametrize(("suggested", "random"), [("100", "250 random"), ("200", "500 random")])
def test_a_suggested_label_is_worth_two_and_a_half_random_ones(runs, suggested, random):
    assert np.mean([run[suggested] for run in runs]) >= np.mean([run[random] for run in runs])


def test_the_check_covers_the_number_that_are_wrong(runs):
    assert sum(run["check"].wrong.low <= run["wrong"] <= run["check"].wrong.high for run in runs) >= SEEDS - 1
