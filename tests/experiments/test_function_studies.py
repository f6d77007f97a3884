"""Each study once, at reduced settings."""

import pytest

import bnp


def effects(study, **settings):
    return {effect.name: effect for effect in bnp.run(study, settings=settings).effects}


def holding(found, *names):
    return [found[name].holds for name in names]


def test_exam_extrapolates_where_alm_flattens():
    found = effects("extrapolation", learners=["alm", "exam"], patterns=6)
    assert found["extrapolates/alm"].value < 0.15 < 0.6 < found["extrapolates/exam"].value
    if bnp.data.is_present("delosh1997"):
        assert found["underestimates-the-line/exam"].human == pytest.approx(10.7, abs=0.05)


def test_only_peaked_kernels_follow_shepards_law():
    found = effects("generalization-gradients", patterns=20)
    assert [name for name, effect in found.items() if not effect.holds] == ["shepards-law/rbf"]


def test_each_learner_prefers_its_own_completions():
    found = effects("pattern-completion", patterns=6)
    for kind in ("compositional", "spectral"):
        own, rival = (
            found[f"choice/{kind}-truth/{p}"] for p in ("compositional", "spectral-mixture")
        )
        assert own.value > 0 > rival.value


def test_smoothness_matters_more_than_noise():
    found = effects("predictability", patterns=6)
    assert all(holding(found, "smoothness", "noise", "examples", "smoothness-over-noise"))


def test_chains_recover_posteriors_and_lines():
    found = effects("mcmc-with-people", patterns=3, choices=600)
    assert all(holding(found, "posterior/generated", "direction", "variability"))


def test_every_start_ends_at_the_prior():
    assert all(effect.holds for effect in effects("iterated-learning", chains=100).values())


def test_memory_is_recovered_from_extrapolations():
    found = effects("data-availability")
    assert all(holding(found, "availability", "memory-recovered", "condition/linear-simulated"))


def test_type_and_slope_carry_over():
    found = effects("function-transfer", patterns=6)
    assert all(holding(found, "more-than-without-training", "type-recovered", "slope-recovered"))


def test_only_the_rule_observer_composes_new_parents(monkeypatch):
    monkeypatch.delenv("BNP_DATA", raising=False)
    found = effects("one-shot-composition", trials=200)
    assert holding(found, "experiment-3/rule", "experiment-3/resemblance") == [True, False]


def test_the_roughest_kernel_wins_only_with_white_noise():
    found = effects("composition-transfer", patterns=12)
    assert all(holding(found, "rough-kernel/white-noise", "rough-kernel/human-noise"))
    assert not found["no-gain-for-a-repeated-whole/wholes"].holds
