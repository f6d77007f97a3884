import numpy as np
import pytest

import bnp
from experiments.stimuli import matched_patterns, spectral_entropy
from experiments.studies.redrawing import held_out_lengths
from tests.study_checks import checked_effects as effects


def test_spectral_entropy_runs_from_a_sine_to_an_impulse():
    sine, impulse = np.sin(2 * np.pi * 3 * np.arange(101) / 101), np.eye(101)[0]
    np.testing.assert_allclose(spectral_entropy(np.stack([sine, impulse])), [0, 1], atol=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_generated_kinds_are_matched_in_spectral_entropy(seed):
    compositional, spectral = spectral_entropy(matched_patterns(50, np.random.default_rng(seed)))
    assert np.abs(compositional - spectral).mean() < 0.05 * compositional.std()


def test_a_held_out_code_length_does_not_see_its_own_error():
    rng = np.random.default_rng(0)
    lengths, errors = rng.normal(size=(5, 12)), rng.normal(size=12)
    assert (
        held_out_lengths(lengths, errors)[0] == held_out_lengths(lengths, np.r_[99, errors[1:]])[0]
    )


@pytest.mark.slow
def test_numerosity_effects_come_from_w():
    assert effects("numerosity", patterns=10)["structure-looks-fewer"].holds
    blind = effects("numerosity", patterns=10, w=0)
    assert all(
        abs(effect.value) < 1e-12 and not effect.holds
        for name, effect in blind.items()
        if "fewer" in name
    )


@pytest.mark.slow
def test_memory_study_on_the_published_patterns(published):
    published("schulz2020")
    found = effects("short-term-memory", patterns=20)
    assert found["redrawing/compositional"].value >= 0.65
    assert found["set-size"].holds
    assert found["recency"].holds
    assert "compositional-advantage/compositional-prior-published" in found


@pytest.mark.slow
def test_change_detection_study_on_the_published_data(published):
    published("schulz2020")
    published("rouder2008")
    found = effects("change-detection", patterns=6)
    assert found["set-size"].human == pytest.approx(0.945 - 0.708, abs=0.005)
    assert sum("published" in name for name in found) == 6


@pytest.mark.slow
def test_the_automatic_statistician_reports_the_four_components():
    found = effects("automatic-statistician")
    assert len(found) == 5 * (1 + bnp.data.is_present("lloyd2014"))
    assert [name for name, effect in found.items() if not effect.holds] == []
    assert found["rising-trend-generated"].value == pytest.approx(370, rel=0.15)


def test_a_search_without_cycles_reports_the_missing_cycle(monkeypatch):
    monkeypatch.delenv("BNP_DATA", raising=False)
    found = effects("automatic-statistician", years=4, bases=["linear"])
    assert not found["yearly-cycle-generated"].holds
