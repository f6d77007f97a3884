import numpy as np
import pytest
from scipy import special, stats

import bnp
from experiments.studies.hill_climbing import climb
from tests.study_checks import checked_effects

CASES = {
    "spatial-bandit": (
        {"worlds": 100},
        ["learning/grid", "learning/line", "learning/conceptual", "lesion/lambda", "lesion/tau"],
    ),
    "exploration-development": (
        {"lattice": 6, "rounds": 30, "people": 0},
        ["adults-earn-more", "climb/lengthscale"],
    ),
    "graph-bandit": ({"graphs": 3}, ["learning/gp", "judgments", "confidence"]),
    "contextual-bandit": (
        {"worlds": 10, "trials": 40},
        ["context/tracker-discrete", "context/kalman-linear"],
    ),
    "safe-exploration": ({"worlds": 40}, ["survived/safe", "step/safe", "survived/safety"]),
    "social-exploration": ({"worlds": 20}, ["learning", "salt-for-strangers"]),
    "forgetful-exploration": ({"worlds": 30}, ["good-news-matters-more"]),
    "undergeneralization": ({"lengthscales": 4, "worlds": 10}, []),
}


@pytest.mark.parametrize("name", CASES)
def test_the_large_effects_hold_with_and_without_published_data(name, monkeypatch):
    settings, holding = CASES[name]
    found = checked_effects(name, **settings)
    assert [effect for effect in holding if not found[effect].holds] == []
    if name == "graph-bandit" and bnp.data.is_present("wu2021"):
        assert found["learning/gp"].value == pytest.approx(found["learning/gp"].human, abs=0.05)
    monkeypatch.delenv("BNP_DATA", raising=False)
    study = bnp.registry.studies.get(name)(**settings)
    with bnp.double_precision():
        results = study.run(0)
    assert [effect.name for effect in study.effects(results)] == list(found)
    assert study.panels(results)


@pytest.mark.parametrize("algorithm", ["hill climbing", "annealing"])
def test_a_climbers_first_step_follows_its_rule(algorithm):
    heights = np.array([0.0, 0.4, 1.0, 0.2])
    # The first step of the fast schedule has a temperature of a half.
    exact = special.softmax(2 * heights[:3])
    if algorithm == "annealing":
        exact = np.array([np.exp(-0.8), 2 - np.exp(-0.8), 1]) / 3
    path = climb(heights, np.ones((2000, 1), int), algorithm, "fast", np.random.default_rng(0))
    assert stats.chisquare(np.bincount(path[1, :, 0]), 2000 * exact).pvalue > 1e-3
    assert (path[-1] == 2).all()
