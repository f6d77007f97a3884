"""Reading a bandit task as people save it."""

import numpy as np
import pandas as pd
import pytest

import bnp
from bnp.fitting.crossvalidation import scheme_of
from bnp.fitting.people import People
from bnp.fitting.plan import Plan
from bnp.io.tables import read_experiment
from memory.exploration import BMTUCB, GPUCB

RNG = np.random.default_rng(0)
TRIALS = pd.DataFrame(
    {
        "participant": "a",
        "round": np.repeat([1, 2], 20),
        "trial": np.tile(np.arange(20), 2),
        "x": RNG.integers(4, size=40),
        "y": RNG.integers(3, size=40),
        "reward": RNG.integers(10, 60, 40),
    }
)
ARMS = TRIALS.assign(arm=TRIALS["x"]).drop(columns=["x", "y"])
EDGES = pd.DataFrame({"a": [0, 1, 2], "b": [1, 2, 3]})


@bnp.double_precision()
def read(trials, tables=None, model=GPUCB, **settings):
    model = model(**settings)
    return People(model, read_experiment(model.schema, trials, tables), 0)


def assert_same(one, other):
    assert one.rows.keys() == other.rows.keys()
    for name, column in one.rows.items():
        np.testing.assert_allclose(column, other.rows[name], atol=1e-12)
    np.testing.assert_allclose(one.shared["space"].features, other.shared["space"].features)


def test_units_origins_and_row_order_change_nothing(tmp_path):
    plain = read(TRIALS)
    assert plain.answered.sum() == 38
    assert "12 options (x from 0 to 3, y from 0 to 2), with rewards from" in plain.notes[0]
    other = TRIALS.assign(
        x=50 * TRIALS["x"] + 25, y=TRIALS["y"] + 1, reward=TRIALS["reward"] / 8 - 3
    )
    other[::-1].rename(columns=str.upper).to_csv(
        tmp_path / "t.csv", sep=";", decimal=",", index=False
    )
    assert_same(plain, read(tmp_path / "t.csv"))
    listed = pd.DataFrame({"arm": range(12), "feature_1": [0, 3, 6, 9] * 3})
    listed["feature_2"] = np.repeat([0, 3, 6], 4)
    by_name = ARMS.assign(arm=TRIALS["x"] + 4 * TRIALS["y"])
    assert_same(plain, read(by_name, {"options": listed}))


def test_what_is_missing_or_forced_is_not_scored():
    trials = TRIALS.astype({"x": float, "y": float, "reward": float}).assign(forced=0)
    trials.loc[3, ["x", "y", "reward"]], trials.loc[4, "reward"] = np.nan, np.nan
    trials.loc[5, "forced"] = 1
    people = read(trials, x_range=(0, 7))
    assert np.flatnonzero(~people.answered).tolist() == [3, 5]
    assert (people.rows["option"][3], people.rows["n_options"][0]) == (-1, 24)


def test_graphs_of_different_sizes_and_offers_set_the_number_of_options():
    edges = pd.concat([EDGES.assign(graph=1), EDGES.assign(graph=2), EDGES.add(3).assign(graph=2)])
    people = read(ARMS.assign(graph=ARMS["round"]), {"edges": edges})
    assert people.rows["n_options"][[0, -1]].tolist() == [4, 7]
    offered = ARMS.assign(offered_1=ARMS["arm"], offered_2=3)
    assert (read(offered, model=BMTUCB).rows["n_options"] == 1 + (ARMS["arm"] != 3)).all()


def test_a_group_sees_its_other_members_on_the_same_trial():
    second = TRIALS.assign(participant="b", x=3 - TRIALS["x"]).iloc[:30]
    people = read(pd.concat([TRIALS, second], ignore_index=True).assign(group=1), social=True)
    seen, chosen = people.rows["partner_options"][:, 0], people.rows["option"]
    assert seen.tolist() == [*chosen[40:], *[-1] * 10, *chosen[:30]]


def test_skewed_rewards_and_conditions_with_our_own_words_are_taken():
    trials = TRIALS.assign(reward=RNG.lognormal(size=40), noise="loud", context_type="x")
    experiment = read_experiment(GPUCB().schema, trials, extra=["noise", "context_type"])
    assert "no context" in People(GPUCB(), experiment, 0).notes[0]


def test_rounds_are_left_out_whatever_they_are_called():
    for trials, scheme in (
        (TRIALS.rename(columns={"round": "block"}), "block"),
        (TRIALS.assign(session=TRIALS["round"], round=1), "round"),
        (TRIALS.assign(round=1), "next"),
    ):
        assert scheme_of(GPUCB(), Plan("cv"), trials) == scheme


def test_a_design_follows_the_ranges_that_are_set():
    tables = GPUCB(value="safe", x_range=(1, 4), reward_range=(0, 1)).design(20, RNG)
    assert tables["options"].agg(["min", "max"]).values.tolist() == [[1, 0], [4, 10]]
    assert (tables["trials"]["threshold"] == 0.5).all()
    assert "novelty" in bnp.list("gp-ucb", {"biases": "novelty"})["models"]["parameters"]


def changed(table, row, **cells):
    return table.assign(
        **{name: table[name].mask(table.index == row, v) for name, v in cells.items()}
    )


@pytest.mark.parametrize(
    ("trials", "tables", "settings", "message"),
    [
        (TRIALS.drop(columns="reward"), None, {}, "no column 'reward'"),
        (TRIALS.drop(columns="x"), None, {}, "No column says which option"),
        (TRIALS.drop(columns="round"), None, {}, "add a column that says where"),
        (changed(TRIALS, 7, x=33), None, {}, "row 7, column 'x': no x lies between 3 and 33"),
        (changed(TRIALS, 7, y=np.nan), None, {}, "row 7, column 'y'.*not one of the options"),
        (changed(TRIALS, 7, reward=-999), None, {}, "row 7, column 'reward': -999 is far"),
        (
            changed(TRIALS, 7, reward=-999),
            None,
            {"reward_range": (0, 60)},
            "row 7.*far from the range",
        ),
        (changed(TRIALS, 7, x=-1, y=-1), None, {}, "row 7, column 'x': only .-1, -1. was chosen"),
        (changed(TRIALS, 7, x=4), None, {}, "Too few trials show whether x ends at 4"),
        (
            ARMS.assign(graph=ARMS["round"]),
            {"edges": EDGES},
            {},
            "edges table needs a graph column",
        ),
        (
            ARMS.assign(graph=ARMS["round"]),
            {"edges": EDGES.assign(graph=1)},
            {},
            "'2' is not in the",
        ),
        (ARMS, {"edges": changed(EDGES.astype(str), 1, a="NA")}, {}, "row 1: an edge needs a node"),
        (TRIALS.assign(reward=1), None, {}, "do not vary"),
        (TRIALS, None, {"x_range": (1, 3)}, "column 'x'.*not one of the options"),
        (TRIALS, None, {"x_range": (0, 10**9)}, "2 to 2,500 options"),
        (TRIALS, None, {"reward_range": (5, 5)}, "the lower first"),
        (TRIALS.assign(reward=TRIALS["reward"] / 3), None, {"conventions": "published"}, "50 or"),
        (TRIALS, None, {"kernel": "diffusion"}, "needs a graph"),
        (TRIALS, None, {"kernel": "wiggly"}, "wiggly"),
        (TRIALS, None, {"value": "safe"}, "threshold column"),
        (TRIALS, None, {"social": True}, "group column"),
        (TRIALS, None, {"biases": ("stickyness",)}, "Did you mean 'stickiness'"),
        (TRIALS, None, {"learner": "attention", "value": "thompson"}, "no uncertainty"),
        (ARMS, None, {}, "For independent arms, use bmt-ucb"),
        (changed(ARMS, 7, arm=9), {"edges": EDGES}, {}, "row 7, column 'arm': arm 9 is not"),
        (ARMS, {"edges": EDGES}, {"biases": ("momentum",)}, "Momentum must know"),
        (ARMS, {"edges": EDGES.assign(graph=[1, 1, 2])}, {}, "need a graph column"),
        (ARMS.assign(offered_1=0), {"edges": EDGES}, {}, "not among those offered"),
        (pd.concat([TRIALS] * 300, ignore_index=True).iloc[:, [0, 3, 4, 5]], None, {}, "too long"),
    ],
)
def test_a_mistake_is_named(trials, tables, settings, message):
    with pytest.raises(bnp.InputError, match=message):
        read(trials, tables, **settings)
