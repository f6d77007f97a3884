"""The slow and smooth observer, against closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bnp
from bnp.gp import RBF, Constant
from bnp.runtime import quickly_compiled
from experiments.studies import flow_stimuli as stimuli
from experiments.studies.slow_and_smooth import SlowAndSmooth
from perception.motion.flow import measure, perceived_flow

pytestmark = pytest.mark.usefixtures("float64")


def flow(kernel, *arguments):
    return quickly_compiled(perceived_flow)(kernel, *arguments)


def test_a_constant_kernel_gives_the_closed_form_for_one_translation():
    rng = np.random.default_rng(0)
    places, gradients, changes = *rng.normal(size=(2, 7, 2)), rng.normal(size=7)
    mean, covariance = flow(Constant(4.0), places, gradients, changes, 0.3)
    inverse = np.linalg.inv(gradients.T @ gradients + 0.3 / 4.0 * np.eye(2))
    assert_allclose(mean, np.tile(-inverse @ gradients.T @ changes, (7, 1)))
    assert_allclose(covariance, np.tile(0.3 * inverse, (7, 1, 1)))


def test_a_smooth_field_matches_the_joint_gaussian_of_all_velocities():
    rng = np.random.default_rng(1)
    places, gradients, changes = rng.normal(size=(8, 2)), rng.normal(size=(5, 2)), rng.random(5)
    noise = rng.uniform(0.1, 1, 5)
    mean, covariance = flow(RBF(2.0, 0.8), places[:5], gradients, changes, noise, places[5:])
    distances = np.sum((places[:, None] - places) ** 2, axis=-1)
    prior = np.kron(2 * np.exp(-distances / (2 * 0.8**2)), np.eye(2))
    projection = (np.eye(5, 8)[..., None] * gradients[:, None]).reshape(5, 16)
    joint = np.linalg.inv(np.linalg.inv(prior) + projection.T / noise @ projection)
    assert_allclose(mean, (joint @ projection.T @ (-changes / noise)).reshape(8, 2)[5:])
    assert_allclose(covariance, [joint[i : i + 2, i : i + 2] for i in (10, 12, 14)])


def test_patches_keep_what_their_pixels_say():
    before, after = np.random.default_rng(2).random((2, 8, 13))
    seen = measure(before, after, patch=4)
    dy, dx = np.gradient((before + after) / 2)
    pixels = np.stack([dx, dy, after - before], axis=-1)[:4, 4:8].reshape(16, 3)
    own = np.column_stack([seen.gradients, seen.changes])[2:4]
    assert_allclose((own.T @ own)[:2], (pixels.T @ pixels)[:2] / 16)
    assert seen.places[2:4].tolist() == [[5.5, 1.5]] * 2


def test_mismatched_shapes_are_refused():
    with pytest.raises(bnp.InputError, match="one shape"):
        measure(np.ones((9, 9)), np.ones((9, 8)))
    with pytest.raises(bnp.InputError, match=r"changes \(point,\)"):
        perceived_flow(RBF(), np.ones((3, 2)), np.ones((3, 2)), np.ones((3, 1)), 0.1)


def test_the_effects_hold_and_come_from_the_prior():
    study = SlowAndSmooth()
    results = study.run(0)
    assert [effect.name for effect in study.effects(results) if not effect.holds] == []
    assert results["speed"].sel(display="plaid", contrast=1) == pytest.approx(1, abs=0.02)
    assert (results["speed"].sel(display="circle").diff("contrast") > 0).all()
    assert stimuli.vector_average((-30, 30)) == pytest.approx(0)

    sharp = SlowAndSmooth(noise=1e-4)
    failing = {effect.name for effect in sharp.effects(sharp.run(0)) if not effect.holds}
    assert failing == {"faint-plaid", "thin-rhombus", "contrast"}
