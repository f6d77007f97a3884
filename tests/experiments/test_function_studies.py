"""Comparisons with people. `tests/function_effects.py` holds what the studies find offline."""

import pytest

import bnp
from experiments.studies.extrapolation import measures


def test_people_in_the_delosh_means_extrapolate_linearly(published):
    people = measures(published("delosh1997")["trials"].assign(test=True))
    assert people["extrapolates"] == pytest.approx(1, abs=0.1)
    assert people["underestimates-the-line"] == pytest.approx(10.7, abs=0.05)
    assert 20.6 < people["overestimates-the-quadratic"] < 46


def test_every_one_of_predas_people_is_classified(published):
    published("preda2017")
    people = bnp.run("data-availability", settings={"patterns": 3}).tree["results/people"]
    assert people["recovered"][people["source"] == "people"].notnull().sum() == 106
