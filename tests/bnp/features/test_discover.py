import numpy as np
import pytest

import bnp
from benchmarks.images import PATTERNS, has_patterns, images
from bnp.features import Features, LinearGaussian, NoisyOr, discover
from bnp.features.sampler import FeatureRunner


def test_the_four_patterns_of_the_image_demonstration_are_recovered(tmp_path):
    owners, rows = images(np.random.default_rng(0))
    hidden = np.random.default_rng(1).random(rows.shape) < 0.1
    found = discover(np.where(hidden, np.nan, 3 * rows))
    assert found.converged
    assert has_patterns(found.loadings.to_numpy() / 3)
    errors = found.reconstruction().to_numpy() / 3 - owners @ PATTERNS
    assert np.sqrt(np.mean(errors[hidden] ** 2)) < 0.2
    assert found.posterior["noise_sd"].mean() == pytest.approx(1.5, rel=0.05)
    bnp.save(found, tmp_path / "found.nc")
    assert Features.restore(tmp_path / "found.nc").as_data() == found.as_data()


def test_binary_rows_get_the_noisy_or_and_noise_gets_no_features():
    rng = np.random.default_rng(0)
    owners, _ = images(rng, 450)
    found = discover((owners @ PATTERNS > 0) ^ (rng.random((450, 36)) < 0.04), chains=2, draws=20)
    assert has_patterns(found.loadings.to_numpy())
    order = (PATTERNS @ found.loadings.to_numpy().T).argmax(axis=1)
    assert (found.owners[:, order] == owners).mean() > 0.99
    assert found.posterior["leak"].mean() == pytest.approx(0.04, abs=0.01)
    noise = discover(rng.normal(size=(100, 36)))
    assert noise.n_features == 0
    assert noise.to_tree()["figures/1"]["png"].size


@pytest.mark.parametrize("model", [LinearGaussian(), NoisyOr()])
def test_the_search_escapes_merged_features(model, float64):
    rng = np.random.default_rng(0)
    owners, rows = images(rng)
    runner = FeatureRunner(
        model, rows if isinstance(model, LinearGaussian) else owners @ PATTERNS, rng
    )
    both = owners[:, :1] & owners[:, 1:2]
    merged = np.c_[owners[:, :2] & ~both, both, owners[:, 2:]]
    runner.chain = runner.with_features(
        merged, np.r_[PATTERNS[:2], [PATTERNS[:2].sum(0)], PATTERNS[2:]]
    )
    runner.search(30)
    draw = runner.draw()
    assert has_patterns(draw.loadings[draw.owners.sum(axis=0) > 5])


def test_settings_that_do_not_suit_the_table_are_refused():
    rows = images(np.random.default_rng(0))[1]
    for settings, message in (({"likelihood": "noisy-or"}, "two values"), ({"leak": 0.1}, "alone")):
        with pytest.raises(bnp.InputError, match=message):
            discover(rows, **settings)
