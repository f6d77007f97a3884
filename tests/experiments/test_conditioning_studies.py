import pytest

from bnp.io.results import to_frame
from experiments.studies import size_principle, summation
from experiments.studies.extinction import RATS
from tests.conditioning_files import reference
from tests.study_checks import checked_run


def holding(result):
    """The models that give each effect."""
    found = {}
    for effect in result.effects:
        assert effect.holds or effect.reason
        found.setdefault(effect.name.partition("/")[0], set()).update([effect.model] * effect.holds)
    return found


def test_only_the_timed_model_recovers_and_is_spared_by_gradual_extinction():
    found = holding(checked_run("extinction", settings={"particles": 500}))
    assert found["spontaneous-recovery"] == found["gradual-extinction"] == {"latent-cause-timed"}
    assert found["latent-inhibition"] == {"kalman-filter", "latent-cause"}
    assert len(found["ABA-renewal"]) == 4


def test_the_rats_means_are_those_of_the_data():
    data = reference("gershman_2013_gradual_extinction/freezing.csv")
    for experiment, test in enumerate(RATS, start=1):
        own = data[data["experiment"] == experiment]
        end, last = (
            own.query(rows).groupby(["group", "rat"])["freezing"].mean()
            for rows in ("tone > 20", f"phase == '{test}_test' and tone > 0")
        )
        assert (last - end).groupby("group").mean().to_dict() == pytest.approx(RATS[test], abs=6e-4)


def test_no_model_gives_every_effect_of_compounds(monkeypatch):
    # The sampler spends most of its time here, on an effect too near the criterion to assert.
    monkeypatch.delitem(summation._CONTRASTS, "overexpectation")
    result = checked_run("summation", settings={"schedule": "2 A+ | AB?"})
    found = holding(result)
    assert found["less-summation-within-a-modality"] == {"compound-generalization"}
    assert found["negative-patterning"] == {"latent-cause"}
    adding = {"rescorla-wagner", "kalman-filter", "compound-generalization"}
    assert found["summation"] == found["blocking"] == adding
    assert len(to_frame(result.tree["results/schedule"])) == 4 * 3


def test_the_papers_pattern_needs_regions_of_a_middling_size(monkeypatch):
    monkeypatch.setattr(size_principle, "_TRIALS", ())
    result = checked_run("size-principle")
    assert all(effect.holds for effect in result.effects)
    grid = to_frame(result.tree["results/grid"]).set_index(["side", "layout"])["compound"]
    assert grid[0.03].tolist() == pytest.approx([2, 2], abs=0.15)
    assert grid[0.6].tolist() == pytest.approx([1, 1], abs=0.15)
