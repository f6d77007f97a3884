"""`nuts`, `hierarchical` and `svi`, against closed forms, quadrature and their own priors."""

import sys
from pathlib import Path

import arviz_stats
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest
from scipy import stats

import bnp
from bnp.summary import as_data
from experiments.report import write_shown
from tests import sampler_checks as checks
from tests.toy_models import Mean


class Smooth(Mean):
    """A normal mean with the prior N(0, 2), and noise of SD 1."""

    def priors(self):
        return {"mean": dist.Normal(0, 2)}

    def predict(self, params, prepared, key):
        return super().predict(params | {"sd": 1.0}, prepared, key)


class Rough(Smooth):
    """The same, for the sampler that needs no gradient."""

    without_gradient = ("mean",)


def table(responses):
    people, trials = np.shape(responses)
    names = np.repeat([f"p{n}" for n in range(people)], trials)
    return pd.DataFrame({"participant": names, "response": np.ravel(responses)})


@pytest.mark.parametrize(
    ("model", "method", "sampler"),
    [
        (Smooth(), "nuts", "NUTS"),
        (Smooth(), "svi", "variational"),
        (Rough(), "svi", "adaptive Metropolis"),
    ],
)
def test_one_posterior_is_the_conjugate_one(model, method, sampler):
    fit = bnp.fit(model, table([[0.3, np.nan, 1.1]]), method=method)
    assert fit.attrs["sampler"] == sampler
    assert ("no gradient in mean" in bnp.show(fit)) == isinstance(model, Rough)
    row, exact = bnp.estimates(fit).iloc[0], stats.norm(1.4 / 2.25, 2.25**-0.5)
    assert row["flag"] == ""
    assert (row["estimate"], row["standard_error"]) == pytest.approx(
        (exact.mean(), exact.std()), abs=0.07
    )
    assert (row["lower"], row["upper"]) == pytest.approx(exact.interval(0.95), abs=0.25)


@pytest.mark.parametrize("kind", [Mean, type("RoughMean", (Mean,), {"without_gradient": ("sd",)})])
def test_a_bounded_parameter_matches_quadrature(kind):
    y = np.array([0.3, 2.5, 1.1, -0.4])
    mean, sd = np.meshgrid(np.linspace(-8, 8, 400), np.linspace(0.5, 3, 400))
    weights = stats.norm(0, 2).pdf(mean) * stats.gamma(2).pdf(sd) * (sd > 0.5)
    weights *= stats.norm(mean[..., None], sd[..., None]).pdf(y).prod(axis=-1)

    class Bounded(kind):
        def priors(self):
            return super().priors() | {"sd": dist.Uniform(0.5, 3)}

    fit = bnp.fit(Bounded(), table([y]), method="nuts", priors={"sd": "Gamma(2, 1)"}, draws=1000)
    exact = [np.average(values, weights=weights) for values in (mean, sd)]
    assert bnp.estimates(fit)["estimate"].tolist() == pytest.approx(exact, abs=0.07)


def test_two_modes_are_weighed_and_chains_that_cannot_meet_are_flagged():
    class Mirrored(Smooth):
        def predict(self, params, prepared, key):
            return super().predict({"mean": 3 * jnp.abs(params["mean"]) ** 3}, prepared, key)

    fit = bnp.fit(Mirrored(), table([[3.0] * 4, [3e4] * 4]), method="nuts", chains=8)
    assert (fit["posterior"]["mean"][..., 0] > 0).mean() == pytest.approx(0.5, abs=0.08)
    assert bnp.estimates(fit)["flag"].tolist() == ["", "not converged"]
    assert "Not converged" in bnp.show(fit)


@pytest.mark.parametrize(
    "model", [pytest.param(Smooth(), marks=pytest.mark.slow), Rough()], ids=["NUTS", "Metropolis"]
)
def test_a_hierarchy_is_calibrated(model):
    """Simulation-based calibration (Talts et al. 2018), with the priors that the manual states."""
    rng, ranks, group = np.random.default_rng(0), [], np.array([0, 0, 1, 1])
    for seed in range(60):
        median, effect, spread = 2 * rng.normal(size=3)
        means = median + effect * group + abs(spread) * rng.normal(size=4)
        rows = table(rng.normal(means[:, None], 1, (4, 3))).assign(group=group.repeat(3))
        options = {"chains": 2, "draws": 300, "starts": 1, "seed": seed, "resume": False}
        fit = bnp.fit(model, rows, method="hierarchical", effects={"mean": "group"}, **options)
        draws = fit["posterior"]["population"].sel(term=["mean", "mean: group[1]", "sd(mean)"])
        draws = np.c_[draws.values.reshape(-1, 3), fit["posterior"]["mean"][..., 0].values.ravel()]
        ranks.append((draws < [median, effect, abs(spread), means[0]]).mean(axis=0))
    assert min(stats.kstest(column, "uniform").pvalue for column in np.transpose(ranks)) > 0.002
    # Ranks that crowd the ends or the middle show a posterior of the wrong width.
    assert stats.kstest(2 * np.abs(np.ravel(ranks) - 0.5), "uniform").pvalue > 0.002


@pytest.mark.parametrize("model", [Smooth(), Rough()], ids=["NUTS", "Metropolis"])
def test_a_hierarchy_matches_quadrature_over_its_spread(model):
    y, group = np.random.default_rng(1).normal([[-1], [0.5], [2], [2.5]], 1, (4, 3)), [0, 0, 1, 1]
    spreads, design = np.linspace(0.005, 9, 900), np.c_[np.ones(4), group]
    covariances = [4 * design @ design.T + (s**2 + 1 / 3) * np.eye(4) for s in spreads]
    weights = [stats.multivariate_normal.pdf(y.mean(axis=1), cov=c) for c in covariances]
    weights *= stats.halfnorm(0, 2).pdf(spreads)
    effects = [4 * np.dot(group, np.linalg.solve(c, y.mean(axis=1))) for c in covariances]
    rows, options = table(y).assign(group=np.repeat(group, 3)), {"chains": 16, "draws": 300}
    fit = bnp.fit(model, rows, method="hierarchical", effects={"mean": "group"}, **options)
    found = fit["population"]["estimate"].sel(term=["sd(mean)", "mean: group[1]"]).values
    assert found == pytest.approx(np.average([spreads, effects], 1, weights), abs=0.08)


@pytest.fixture(scope="module")
def study():
    rng = np.random.default_rng(2)
    age, load = rng.uniform(20, 70, 30).round(), np.tile([0, 1], 10)
    means = 0.05 * (age[:, None] - 45) + rng.normal(0, 0.3, (30, 1)) + 0.8 * load
    rows = table(rng.normal(means, 1)).assign(load=np.tile(np.array(["easy", "hard"])[load], 30))
    return rows, pd.DataFrame({"participant": rows["participant"].unique(), "Age": age})


@pytest.mark.slow
def test_effects_are_recovered_alike_by_nuts_and_svi_and_open_in_arviz(study, tmp_path):
    options = {"effects": {"mean": "load + age"}, "tables": {"participants": study[1]}}
    fits = [bnp.fit(Smooth(), study[0], method=m, **options) for m in ("hierarchical", "svi")]
    for fit in fits:
        terms = fit["population"].to_dataset().sel(term=["mean: load[hard]", "mean: age"])
        assert (np.abs(terms["estimate"] - [0.8, 0.05]) < 3 * terms["sd"]).all()
        assert terms["sd"].values == pytest.approx([0.085, 0.005], rel=0.35)
        assert as_data(fit)["converged"]
    bnp.save(fits[0], tmp_path / "fit.nc")
    loaded = bnp.load(tmp_path / "fit.nc")
    summary = arviz_stats.summary(
        loaded, var_names="population", ci_prob=0.95, ci_kind="eti", round_to=5
    )
    np.testing.assert_allclose(summary["r_hat"], loaded["population"]["r_hat"], atol=1e-4)
    assert "divergences, R-hat at most" in bnp.show(loaded)
    write_shown(loaded, tmp_path, ["load"])
    assert (tmp_path / "index.html").read_text(encoding="utf-8").count("data:image/png") == 4
    assert len(pd.read_csv(tmp_path / "estimates.csv")) == 60
    assert pd.read_csv(tmp_path / "population.csv")["kind"].tolist().count("effect") == 2
    lines = bnp.plot_predictive(loaded, "load").axes[0].lines
    observed = study[0].groupby("load")["response"].mean()
    np.testing.assert_allclose(lines[1].get_ydata(), observed)
    np.testing.assert_allclose(lines[0].get_ydata(), observed, atol=0.05)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.assign(a="x", b=t["load"]), "'a' does not vary"),
        (lambda t: t.assign(a=t["load"], b=t["load"]), "cannot be told from"),
        (lambda t: t.assign(a=t["load"].mask(t.index == 5), b=t["load"]), "row 5, column 'a'"),
        (lambda t: t.assign(a=t["load"].mask(t.index == 5, "Hard"), b=t["load"]), "letter case"),
    ],
)
def test_effects_that_cannot_be_estimated_are_refused(study, change, message):
    with pytest.raises(bnp.InputError, match=message):
        bnp.fit(Smooth(), change(study[0]), method="hierarchical", effects={"mean": "a + b"})


def test_a_discrete_latent_is_refused_and_its_sum_over_203_partitions_is_sampled():
    y = np.array([-1.2, -0.8, -1.0, 2.1, 1.7, 0.4])

    class Latent(Smooth):
        def predict(self, params, prepared, key):
            return dist.Normal(1.0 * numpyro.sample("z", bnp.CRP(1.0, 6)))

    with pytest.raises(bnp.InputError, match=r"latent site 'z'.*StructureGibbs"):
        bnp.fit(Latent(), table([y]), method="nuts")

    class Summed(Smooth):
        schema = bnp.Schema(
            (bnp.Column("list", kind="label"),), bnp.Column("response"), unit="list"
        )

        def predict(self, params, prepared, key):
            z = np.array(bnp.partitions.all_partitions(6))
            weights = dist.CategoricalLogits(bnp.CRP(1.0, 6).log_prob(z))
            covariances = (z[:, None] == z[..., None]) + 0.2 * np.eye(6)
            each = dist.MultivariateNormal(params["mean"] * np.ones(z.shape), covariances)
            return dist.MixtureSameFamily(weights, each)

    means, weights = np.linspace(-5, 5, 201), 0
    for z in checks.partitions(6):
        own = stats.multivariate_normal(y, np.equal.outer(z, z) + 0.2 * np.eye(6))
        weights += checks.crp_probability(z, 1.0) * own.pdf(means[:, None] * np.ones(6))
    fit = bnp.fit(Summed(), table([y]).assign(list="a"), method="svi")
    exact = np.average(means, weights=weights * stats.norm(0, 2).pdf(means))
    assert bnp.estimates(fit)["estimate"].item() == pytest.approx(exact, abs=0.06)


def test_a_posterior_is_summarised_without_arviz(monkeypatch):
    for name in [name for name in sys.modules if name.startswith("arviz")]:
        monkeypatch.setitem(sys.modules, name, None)
    saved = bnp.load(Path(__file__).parents[1] / "io/format-1-posterior.nc")
    assert as_data(saved)["interval"] == "95% equal-tailed"
    assert saved["posterior"].sizes["chain"] == 2
    assert bnp.plot_predictive(saved).axes
