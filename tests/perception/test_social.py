"""The social observers against brute force, closed forms and the authors' own output."""

import math
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bnp
from perception.latent_groups import infer_groups
from tests.sampler_checks import crp_probability, partitions

GRID = np.linspace(1e-5, 10, 6)
CHOICES = np.array([[1, 2, 3, np.nan], [1, 2, 2, 3], [3, np.nan, 2, 1], [1, 2, np.nan, np.nan]])


def joint(choices, options, alphas=GRID, smoothing=1.0):
    """P(α, partition, choices), drawing the choices from Pólya urns one at a time."""
    table = []
    for labels in partitions(len(choices)):
        urns, likelihood = {}, 1.0
        for (person, issue), choice in np.ndenumerate(choices):
            if not np.isnan(choice):
                urn = urns.setdefault((labels[person], issue), [])
                likelihood *= (smoothing + urn.count(choice)) / (options * smoothing + len(urn))
                urn.append(choice)
        table.append([likelihood * crp_probability(labels, a) / len(alphas) for a in alphas])
    return np.array(table).T


def predicted(choices, person, issue, options, **settings):
    weights = []
    for option in range(1, options + 1):
        filled = choices.copy()
        filled[person, issue] = option
        weights.append(joint(filled, options, **settings).sum())
    return np.array(weights) / sum(weights)


def table_of(choices, response, **columns):
    agents = {f"agent_{n}": row for n, row in enumerate(choices[1:], start=1)}
    responses = [np.nan] * (choices.shape[1] - 1) + [response]
    own = {"own": choices[0], **agents, "response": responses}
    return pd.DataFrame({"participant": "a", **columns, **own})


def chances(model, design, fix=(), **settings):
    """With two options, the probability of the second on each row."""
    fix = {"beta": 1, "lapse": 0, **dict(fix)}
    return bnp.simulate(model, design=design, settings=settings, fix=fix).expected.to_numpy()


def test_the_observer_matches_brute_force():
    found, table = infer_groups(CHOICES, 3, smoothing=0.7), joint(CHOICES, 3, smoothing=0.7)
    posterior, labels = table.sum(axis=0) / table.sum(), np.array(partitions(4))
    np.testing.assert_array_equal(found["labels"], labels)
    np.testing.assert_allclose(found["posterior"], posterior)
    np.testing.assert_allclose(found["concentration_posterior"], table.sum(axis=1) / table.sum())
    together = labels[:, :, None] == labels[:, None]
    np.testing.assert_allclose(found["co_clustering"], np.tensordot(posterior, together, 1))
    assert found["log_evidence"] == pytest.approx(math.log(table.sum()))
    for place in np.ndindex(CHOICES.shape):
        expected = predicted(CHOICES, *place, 3, smoothing=0.7)
        np.testing.assert_allclose(found["prediction"][place], expected)


def test_a_seen_choice_predicts_itself_only_under_published_conventions():
    alone = pd.DataFrame([[1, np.nan]] + [[np.nan] * 2] * 3, [*"wxyz"], ["tea", "jam"])
    correct, old = (infer_groups(alone, conventions=c) for c in ("correct", "published"))
    place = {"person": "w", "issue": "tea", "option": 1}
    assert correct["prediction"].sel(place) == pytest.approx(1 / 2)
    assert correct["next_choice"].sel(place) == pytest.approx(2 / 3)
    assert old["prediction"].sel(place) == pytest.approx(2 / 3)


def test_the_observer_matches_the_authors_code():
    folder = Path(os.environ.get("BNP_DATA", ""), "lgm_reference")
    if not folder.is_dir():
        pytest.skip("lgm_reference is not in the folder that BNP_DATA names")
    designs, predictions, posteriors = (
        pd.read_csv(folder / f"{name}.csv", dtype={"alpha": str})
        for name in ("choices", "predictions", "partition_posterior")
    )
    posteriors = posteriors.set_index(["design", "alpha", "labels"])["posterior"].sort_index()
    cases = predictions.groupby(["version", "design", "alpha"])["p_agent1_last_trial"]
    assert len(cases) == 68
    for (version, design, alpha), expected in cases:
        rows, fixed = designs[designs["design"] == design], version == "2019_fixed"
        found = infer_groups(
            rows.pivot(index="agent", columns="trial", values="choice"),
            int(rows["n_options"].iloc[0]),
            concentration=GRID if alpha == "grid6" else float(alpha),
            conventions="correct" if fixed else "published",
        )
        np.testing.assert_allclose(found["prediction"][0, -1], expected, rtol=0, atol=1e-8)
        if fixed:
            names = ["-".join(map(str, labels + 1)) for labels in found["labels"].values]
            theirs = posteriors[design, alpha][names]
            np.testing.assert_allclose(found["posterior"], theirs, rtol=0, atol=1e-8)


@pytest.mark.parametrize(
    ("choices", "settings", "message"),
    [
        ([[1, 0], [2, 1]], {}, "Person 0, issue 1: 0 is not an option"),
        ([1, 2], {}, "a row a person"),
        ([["x"]], {}, "must be numbers"),
        (np.ones((11, 2)), {}, "limit is 10"),
        ([[1]], {"concentration": 0}, "above 0"),
        ([[1]], {"weights": [1, 2]}, "2 weights for 6"),
        ([[1]], {"conventions": "old"}, "Unknown conventions"),
    ],
)
def test_the_observer_names_a_mistake(choices, settings, message):
    with pytest.raises(bnp.InputError, match=message):
        infer_groups(choices, **settings)


def test_a_table_is_scored_by_its_own_block_so_far():
    early = CHOICES[:, [0, 3]]
    first = pd.concat([table_of(early, 3), table_of(CHOICES[:, 1:3], np.nan)])
    trials = pd.concat([first.assign(block=1), table_of(CHOICES, 1, block=2)])
    trials = trials.assign(trial=np.arange(8) % 4).sample(frac=1, random_state=0)
    fit = bnp.fit(
        "social-groups",
        trials,
        settings={"options": 3, "concentration": "fitted"},
        fix={"alpha": 0.6, "beta": 2.5, "lapse": 0.1},
    )
    expected = 0
    for choices, response in ((early, 3), (CHOICES, 1)):
        powers = predicted(choices, 0, -1, 3, alphas=[0.6]) ** 2.5
        expected += math.log(0.9 * powers[response - 1] / powers.sum() + 0.1 / 3)
    assert fit["estimates"]["log_likelihood"].item() == pytest.approx(expected)
    assert fit["estimates"]["n_trials"].item() == 2


@pytest.mark.parametrize("conventions", ["correct", "published"])
def test_a_table_agrees_with_the_observer_whatever_columns_are_unused(conventions):
    choices = np.minimum(CHOICES, 2)
    design = table_of(choices, 1).assign(agent_4=np.nan)
    expected = [
        infer_groups(choices[:, :end], conventions=conventions)["next_choice"][0, -1, 1]
        for end in range(1, 5)
    ]
    np.testing.assert_allclose(chances("social-groups", design, conventions=conventions), expected)


def test_dyadic_votes_are_weighted_by_agreement():
    choices = np.array([[1, 1, 1, np.nan], [1, 2, np.nan, 1], [1, 1, 1, 2]])
    first, second = 1 + (1 + 1) / (2 + 2), 1 + (3 + 1) / (3 + 2)
    found = chances("social-dyadic", table_of(choices, 1), {"beta": 3})
    assert found[-1] == pytest.approx(second**3 / (first**3 + second**3))


def test_the_power_is_recovered_and_the_true_model_fits_best():
    truth = pd.DataFrame({"beta": [2.0, 6.0]}, ["p01", "p02"])
    trials = bnp.simulate("social-groups", participants=2, trials=2000, parameters=truth).trials
    own, rival = (bnp.fit(model, trials) for model in ("social-groups", "social-dyadic"))
    found = bnp.estimates(own).query("parameter == 'beta'").set_index("participant")
    assert ((found["estimate"] - truth["beta"]).abs() < 4 * found["standard_error"]).all()
    assert (found["standard_error"] < 0.15 * truth["beta"]).all()
    assert own["estimates"]["log_likelihood"].sum() > rival["estimates"]["log_likelihood"].sum()


def test_a_table_with_too_many_options_or_agents_is_refused():
    with pytest.raises(bnp.InputError, match=r"row 2, column 'own'.*--set options"):
        bnp.fit("social-dyadic", table_of(CHOICES, 1))
    with pytest.raises(bnp.InputError, match="10 agent columns"):
        bnp.fit("social-groups", table_of(np.ones((11, 2)), 1))
