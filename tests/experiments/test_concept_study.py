import numpy as np
import pandas as pd
import pytest

import bnp
from bnp.io.results import to_frame
from experiments.studies.concept_bootstrapping import MODELS, PEOPLE, _gains, observed
from experiments.studies.concept_scores import held_out
from memory.concepts import CURRICULA, RationalRules
from memory.concepts.curricula import to_table
from tests.concept_scoring import scores_at

PUBLISHED = {"AGR-published": -20_602, "RR": -21_380, "AG-published": -21_452}


@pytest.fixture(scope="module")
def trials(published):
    return published("zhao2024")["trials"]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    path = tmp_path_factory.mktemp("curricula") / "mine.csv"
    to_table({"mine": CURRICULA["flip"][:1]}).to_csv(path, index=False)
    settings = {"compared": [*PUBLISHED, "search"], "curricula": str(path)}
    return bnp.run("concept-bootstrapping", settings=settings)


def group(study, name):
    return to_frame(study.tree["results"][name])


def estimates(study, model, guesses, trials):
    """For each person, the parameters that were fitted without their curriculum."""
    own = group(study, "parameters").query("model == @model and guesses == @guesses")
    wide = own.pivot(index="curriculum", columns="parameter", values="estimate")
    return trials.groupby("participant")["curriculum"].first().to_frame().join(wide, "curriculum")


def test_the_loader_undoes_the_swap_and_gives_the_papers_accuracies(trials):
    assert (trials["participant"].nunique(), len(trials)) == (570, 9120)
    assert len(trials[["trial", "stripes", "spots", "segments"]].drop_duplicates()) == 8
    seen = observed(trials).set_index("curriculum").loc[list(PEOPLE), ["accuracy", "rival"]]
    np.testing.assert_allclose(seen, np.concatenate(list(PEOPLE.values())), atol=5.1e-4)


def test_the_order_effect_needs_the_library(study):
    effects = {effect.name: effect for effect in study.effects}
    assert effects["order-effect/AG"].holds and effects["order-effect/AGR"].holds
    assert effects["order-effect/RR"].value == pytest.approx(0, abs=1e-12)
    assert not effects["flip-does-not-reverse/AG"].holds
    assert all(effect.holds or effect.reason for effect in study.effects)
    assert set(group(study, "own_libraries")["formula"]) == {"segments − spots", "3 − spots"}


def test_held_out_totals(trials, study):
    totals = group(study, "scores").groupby(["model", "guesses"])["log_likelihood"].sum()
    for name, total in PUBLISHED.items():
        assert totals[name, "uniform"] == pytest.approx(total, rel=0.01)
    assert totals["search", "fitted"] > -17_800
    # Even with the parameters of the model that ignores earlier answers.
    values = estimates(study, "search", "fitted", trials)
    assert scores_at(MODELS["search-personal"], trials, values).sum() > -16_500


def test_counting_answers_scores_them_as_the_model_does(trials, study):
    each = scores_at(RationalRules(), trials, estimates(study, "RR", "uniform", trials))
    counted = group(study, "scores").query("model == 'RR' and guesses == 'uniform'")
    np.testing.assert_allclose(counted["log_likelihood"], each[counted["participant"]])


def test_a_gain_holds_only_beyond_the_spread_over_people():
    def gain(*differences):
        rival = pd.DataFrame({"participant": list("abcd"), "model": "AGR", "log_likelihood": -30.0})
        ours = rival.assign(model="search", log_likelihood=np.array(differences) - 30.0)
        return _gains(pd.concat([rival, ours]).assign(guesses="fitted"))[0]

    uneven, even = gain(9, -3, 1, 1), gain(3, 1, 2, 2)
    assert uneven.value == even.value == 8 and even.holds and not uneven.holds


def test_a_fold_knows_nothing_of_its_own_answers(trials, float64):
    altered = trials.assign(response=trials["response"].mask(trials["curriculum"] == "flip", 9))
    first, second = (held_out(RationalRules(), t, ["fitted"])["fitted"] for t in (trials, altered))
    same = (first.parameters == second.parameters).all(axis=1)
    assert same[same].index.tolist() == ["flip"]
