"""The exported suite passes every built-in model, and catches each kind of fault."""

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
import pytest

import bnp
from tests.toy_models import Counter, Drawing, Mean, Tracker

LONG = ("change-detection-precision", "compound-generalization")


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.slow] * (name in LONG))
        for name in bnp.registry.models.names()
    ],
)
def test_every_built_in_model_keeps_the_contract(name):
    settings = bnp.registry.models.get(name)().settings()
    quick = {"prior": "rbf"} if "prior" in settings else {}
    quick |= {"particles": 10} if name == "latent-cause-timed" else {}
    bnp.testing.check_model(
        name, settings=quick, trials=12 if settings.keys() & {"tolerance", "variant"} else 36
    )


@pytest.mark.parametrize("kind", [Tracker, Drawing, Counter])
def test_learners_curves_and_staircases_keep_it(kind):
    bnp.testing.check_model(kind())


class Unnormalised(dist.Normal):
    def log_prob(self, value):
        return -0.5 * ((value - self.loc) / self.scale) ** 2


FAULTS = {
    "simulates_what_it_scores": lambda p, rows: Unnormalised(p["mean"] + 0 * rows["real"], p["sd"]),
    "has_its_gradients": lambda p, rows: dist.Normal(
        jax.lax.stop_gradient(p["mean"]) + 0 * rows["real"], p["sd"]
    ),
    "never_looks_ahead": lambda p, rows: dist.Normal(
        p["mean"] * jnp.roll(rows["response"], -1), p["sd"]
    ),
    "ignores_missing_responses": lambda p, rows: dist.Normal(
        jnp.roll(rows["response"], 1), p["sd"]
    ),
}


@pytest.mark.parametrize("check", FAULTS)
def test_a_fault_is_caught_by_its_check(check):
    class Faulty(Mean):
        """With one fault."""

        def predict(self, params, prepared, key):
            return FAULTS[check](params, prepared)

    with pytest.raises(AssertionError, match=check):
        bnp.testing.check_model(Faulty())
