"""Against the authors' own cross-validated fits."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bnp
from memory.exploration import GPUCB
from tests.search_helpers import scores_at

NAMES = {"lam": "lengthscale", "alpha": "lengthscale", "tau": "temperature", "omega": "stickiness"}


def published_folds(dataset, model):
    folder = bnp.registry.datasets.get(dataset).folder
    path = Path(os.environ.get("BNP_DATA", ""), folder, "published_folds.csv")
    if not path.is_file():
        pytest.skip(f"{path} is absent")
    folds = pd.read_csv(path, dtype={"id": str})
    return folds[folds["model"] == model].dropna(axis=1).rename(columns=NAMES)


def held_out_and_training(model, tables, folds):
    trials, side = tables["trials"], {k: v for k, v in tables.items() if k != "trials"}
    by_person, rounds = dict(list(folds.groupby("id"))), trials.groupby("participant")["round"]
    scores = scores_at(model, trials, lambda name: by_person.get(name, ()), side)
    for name, own in scores.items():
        left_out = rounds.get_group(name).to_numpy() == by_person[name][["round"]].to_numpy()
        both = {"held_out": (own * left_out).sum(axis=1), "training": (own * ~left_out).sum(axis=1)}
        yield by_person[name].assign(**both)


@pytest.mark.parametrize(
    ("dataset", "name", "settings"),
    [
        ("schulz2019", "GP-UCB", {}),
        ("schulz2019", "BMT-UCB", {"learner": "tracker"}),
        ("schulz2019", "BMT-GM", {"learner": "tracker", "value": "mean"}),
        ("wu2018", "GP-UCB", {}),
        ("wu2018", "localBMT-UCB", {"learner": "tracker", "biases": ("locality",)}),
        ("wu2021", "DF-UCB", {"biases": ("stickiness",)}),
        ("wu2021", "BMT-UCB", {"learner": "tracker", "biases": ("stickiness",)}),
    ],
)
def test_held_out_likelihoods_at_the_published_parameters(published, dataset, name, settings):
    model, folds = GPUCB(conventions="published", **settings), published_folds(dataset, name)
    found = pd.concat(held_out_and_training(model, published(dataset), folds))
    assert len(found) == len(folds)
    np.testing.assert_allclose(-found["held_out"], found["nll"], rtol=0, atol=1e-4)


@pytest.mark.slow
def test_folds_reach_the_training_likelihood_of_the_published_fits(published):
    tables, theirs = published("schulz2019"), published_folds("schulz2019", "GP-UCB")
    model = GPUCB(conventions="published")
    fit = bnp.fit(model, tables["trials"], method="cv")
    ours = fit["folds"]["estimate"].to_series().unstack().reset_index()
    ours = ours.assign(id=ours["participant"], round=ours["fold"] + 1)
    ours, theirs = (pd.concat(held_out_and_training(model, tables, own)) for own in (ours, theirs))
    assert np.mean(ours["training"].to_numpy() > theirs["training"].to_numpy() - 0.05) >= 0.95
    assert fit["estimates"]["converged"].all()
    assert 1 + ours["held_out"].mean() / (25 * np.log(64)) == pytest.approx(0.27, abs=0.01)
    assert float(fit["estimates"]["log_likelihood"].sum()) == pytest.approx(ours["held_out"].sum())
