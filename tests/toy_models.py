"""Tiny models that between them use every part of the Model contract."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pandas as pd

import bnp


class Mean(bnp.Model):
    """Normal responses, whose estimates and standard errors have closed forms."""

    schema = bnp.Schema((), bnp.Column("response"))

    def priors(self):
        return {"mean": dist.Normal(0, 2), "sd": dist.HalfNormal(2)}

    def predict(self, params, prepared, key):
        return dist.Normal(params["mean"], params["sd"]).expand(prepared["real"].shape)

    def design(self, n_trials, rng):
        return {"trials": pd.DataFrame(index=range(n_trials))}


class Tracker(bnp.Learner):
    """Predicts an outcome by the delta rule, drawn towards its own last answer."""

    schema = bnp.Schema((bnp.Column("outcome"),), bnp.Column("response"), sequential=True)

    def priors(self):
        return {"rate": dist.Uniform(0, 1), "inertia": dist.Uniform(0, 0.8)}

    def init(self, params, trial):
        return jnp.zeros(2)

    def respond(self, params, state, trial):
        belief, last = state
        return dist.Normal(belief + params["inertia"] * (last - belief), 0.2)

    def step(self, params, state, trial):
        belief, last = state
        belief += params["rate"] * (trial["outcome"] - belief)
        return jnp.array([belief, jnp.where(trial["answered"], trial["response"], last)])

    def design(self, n_trials, rng):
        return {"trials": pd.DataFrame({"outcome": rng.normal(0, 2, n_trials)})}


class Drawing(bnp.Model):
    """Draws a whole curve, with errors that are correlated along it."""

    schema = bnp.Schema(
        (bnp.Column("curve", kind="label"), bnp.Column("x")), bnp.Column("response"), unit="curve"
    )

    def priors(self):
        return {"slope": dist.Normal(0, 1), "lengthscale": dist.LogUniform(0.05, 1)}

    def predict(self, params, prepared, key):
        x = prepared["x"][..., None]
        kernel = bnp.gp.RBF(lengthscale=params["lengthscale"])
        mean = bnp.gp.LinearMean(params["slope"])
        return bnp.gp.GP(kernel, x, noise=0.01, mean=mean, observed=prepared["answered"])

    def design(self, n_trials, rng):
        curve = np.repeat(np.arange(n_trials), rng.integers(5, 12, n_trials))
        return {"trials": pd.DataFrame({"curve": curve, "x": rng.uniform(size=len(curve))})}


class Counter(bnp.Model):
    """Says yes when a noisy sample passes a threshold; the probability is a count of draws."""

    schema = bnp.Schema((bnp.Column("strength"),), bnp.Column.binary("response"))
    without_gradient = ("threshold",)

    def priors(self):
        return {"threshold": dist.Uniform(-2, 2)}

    def predict(self, params, prepared, key):
        samples = prepared["strength"][:, None] + jax.random.normal(key, (2000,))
        passed = (samples > params["threshold"]).sum(axis=1)
        return dist.Bernoulli((passed + 0.5) / 2001)

    def design(self, n_trials, rng):
        return {"trials": pd.DataFrame({"strength": rng.uniform(-3, 3, n_trials)})}
