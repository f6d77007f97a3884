"""Each part against a textbook version that keeps no state."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, special, stats

from bnp.fitting.responses import UNAVAILABLE, Choice
from bnp.gp import Diffusion
from memory.exploration import GPUCB, Options, replayed_weights
from memory.exploration.values import VALUES, Outlook
from tests.search_helpers import posterior, rbf

pytestmark = pytest.mark.usefixtures("float64")

GRID = Options.grid(4, 3)
CHOSEN = np.array([5, 6, 6, -1, 2, 11, 0, 5])
REWARDS = np.array([0.1, 0.3, 0.25, np.nan, np.nan, -0.4, 0.2, 0.0])
PARAMS = {"lengthscale": 1.3, "error_sd": 0.1, "prior_mean": 0.0}


def views(space=None, params=(), trials=(), **settings):
    given = {"option": CHOSEN, "reward": REWARDS, **dict(trials)}
    space = jax.tree.map(jnp.asarray, space or GRID.space(distances=True))
    return GPUCB(**settings).agent.run(PARAMS | dict(params), space, given)[0]


def known(trial):
    return np.flatnonzero(~np.isnan(REWARDS[:trial]))


def assert_follows(outlook, beliefs):
    means, variances = zip(*map(beliefs, range(len(CHOSEN))), strict=True)
    assert_allclose(outlook.mean, means, atol=1e-9)
    assert_allclose(outlook.sd**2, variances, atol=1e-9)


def gp(prior, noise=0.01):
    def beliefs(trial):
        mean, covariance = posterior(prior, CHOSEN[known(trial)], REWARDS[known(trial)], noise)
        return mean, covariance.diagonal()

    return beliefs


def test_a_gp_with_any_kernel_is_the_textbook_posterior():
    assert_follows(views().outlook, gp(rbf(GRID.points, 1.3)))
    apart = np.linalg.norm(GRID.points[:, None] - GRID.points, axis=-1)
    along = rbf(GRID.points[:, 1:], 0.5)
    own = {"lengthscale_1": 2.0, "variance_2": 0.3, "lengthscale_2": 0.5}
    found = views(params=own, kernel="OrnsteinUhlenbeck + RBF[1]")
    assert_follows(found.outlook, gp(np.exp(-apart / 2) + 0.3 * along))


def test_the_diffusion_kernel_is_the_matrix_exponential():
    graph = Options.graph([(n, (n + 1) % 12) for n in range(12)] + [(0, 5)])
    (adjacency,) = graph.adjacency
    exact = linalg.expm(-1.3 * (np.diag(adjacency.sum(axis=1)) - adjacency))
    assert_allclose(Diffusion.on(adjacency, 1.3)(np.arange(12)), exact, atol=1e-12)
    assert_follows(views(jax.tree.map(lambda each: each[0], graph.space())).outlook, gp(exact))


def test_linear_regression_is_the_posterior_over_weights():
    design = np.c_[np.ones(12), 2 * GRID.points / [3, 2] - 1]

    def beliefs(trial):
        rows = design[CHOSEN[known(trial)]]
        covariance = np.linalg.inv(np.eye(3) + rows.T @ rows / 0.01)
        weights = covariance @ rows.T @ REWARDS[known(trial)] / 0.01
        return design @ weights, np.einsum("ai,ij,aj->a", design, covariance, design)

    assert_follows(views(learner="linear").outlook, beliefs)


def test_trackers_are_gps_over_independent_options_that_may_wander():
    assert_follows(views(learner="tracker").outlook, gp(5 * np.eye(12)))
    steps = np.arange(len(CHOSEN))
    walks = np.kron(5 + 0.3**2 * np.minimum.outer(steps, steps), np.eye(12))

    def beliefs(trial):
        seen, now = known(trial), slice(12 * trial, 12 * trial + 12)
        mean, covariance = posterior(walks, 12 * seen + CHOSEN[seen], REWARDS[seen], 0.01)
        return mean[now], covariance.diagonal()[now]

    assert_follows(views(params={"drift_sd": 0.3}, learner="kalman").outlook, beliefs)


def test_a_forgetful_gp_blurs_old_and_surprising_rewards():
    means = []

    def beliefs(trial):
        seen = known(trial)
        errors = np.array([REWARDS[t] - means[t][CHOSEN[t]] for t in seen])
        blur = 0.5 * (trial - 1 - seen) + 3 * np.maximum(errors, 0) + 7 * np.maximum(-errors, 0)
        mean, variance = gp(rbf(GRID.points, 1.3), 0.01 * np.exp(blur))(trial)
        means.append(mean)
        return mean, variance

    own = {"forgetting": 0.5, "good_surprise": 3.0, "bad_surprise": 7.0}
    assert_follows(views(params=own, learner="forgetful").outlook, beliefs)


def test_partners_rewards_count_with_more_noise_and_only_from_the_next_trial():
    rng = np.random.default_rng(0)
    theirs, paid = rng.integers(12, size=(8, 2)), rng.normal(size=(8, 2))

    def beliefs(trial):
        seen = known(trial)
        noise = 0.01 + np.r_[np.zeros(len(seen)), np.full(2 * trial, 0.7)]
        pooled = np.r_[CHOSEN[seen], theirs[:trial].flat], np.r_[REWARDS[seen], paid[:trial].flat]
        mean, covariance = posterior(rbf(GRID.points, 1.3), *pooled, noise)
        return mean, covariance.diagonal()

    partners = {"partner_options": theirs, "partner_rewards": paid}
    found = views(params={"social_noise": 0.7}, trials=partners, social=True, biases=("imitation",))
    assert_follows(found.outlook, beliefs)
    assert_allclose(found.cues["imitation"][1:], np.eye(12)[theirs[:-1]].mean(axis=1))


def test_each_option_has_its_own_function_of_the_context():
    contexts = np.random.default_rng(0).uniform(-1, 1, (8, 2))
    joint = np.kron(rbf(contexts, 1.3), np.eye(12))

    def beliefs(trial):
        seen, now = known(trial), slice(12 * trial, 12 * trial + 12)
        mean, covariance = posterior(joint, 12 * seen + CHOSEN[seen], REWARDS[seen], 0.01)
        return mean[now], covariance.diagonal()[now]

    assert_follows(views(Options.arms(12).space()._replace(contexts=contexts)).outlook, beliefs)


def test_episodic_values_are_weighted_by_similarity_and_replay_makes_them_the_gp_mean():
    similar, seen = rbf(GRID.points, 1.3), known(8)

    def beliefs(trial):
        weights = similar[CHOSEN[known(trial)]]
        total = 0.01 + weights.sum(axis=0)
        return REWARDS[known(trial)] @ weights / total, 0.01 / total

    assert_follows(views(learner="episodic").outlook, beliefs)
    among = similar[np.ix_(CHOSEN[seen], CHOSEN[seen])]
    values = replayed_weights(among, REWARDS[seen], 0.1, 500) @ similar[CHOSEN[seen]]
    assert_allclose(values, gp(similar, 0.1)(8)[0], atol=1e-9)


@pytest.mark.parametrize("learner", ["feature-rl", "attention"])
def test_feature_weights_follow_the_delta_rule(learner):
    weights, features, means = [np.zeros(4), np.zeros(3)], GRID.points.astype(int), []
    for option, reward in zip(CHOSEN, REWARDS, strict=True):
        attention = special.softmax([4 * np.ptp(own) for own in weights])
        attention = attention if learner == "attention" else [1, 1]
        means.append(sum(attention[d] * weights[d][features[:, d]] for d in (0, 1)))
        for d in (0, 1) if np.isfinite(reward) else ():
            new = weights[d][features[option, d]] + 0.3 * attention[d] * (
                reward - means[-1][option]
            )
            weights[d] *= 0.9
            weights[d][features[option, d]] = new
    own = {"learning_rate": 0.3, "decay": 0.1, "focus": 4.0}
    assert_allclose(views(params=own, learner=learner).outlook.mean, means, atol=1e-12)


def test_cues_of_the_biases():
    names = ("stickiness", "locality", "anchoring", "novelty", "momentum")
    cues = views(learner="tracker", biases=names).cues
    assert not any(np.ptp(1.0 * cue[0]) for cue in cues.values())
    assert np.flatnonzero(cues["stickiness"][4]).tolist() == [6]
    assert np.flatnonzero(~cues["novelty"][5]).tolist() == [2, 5, 6]
    assert np.argwhere(cues["momentum"]).tolist() == [[2, 7]]
    assert_allclose(np.exp(-cues["locality"][7, [0, 1, 5, 11]]), [1, 1, 2, 5])
    assert_allclose(np.exp(-cues["anchoring"][7, [6, 0]]), [1, 3])


def test_values_agree_with_simulation():
    mean, sd = np.array([0.3, 0.295, 0.0, 0.2, 0.9]), np.array([0.01, 0.005, 1.0, 0.2, 1.0])
    outlook = Outlook(jnp.array(mean), jnp.array(sd), jnp.arange(5) < 4, 0.1)
    draws = np.random.default_rng(0).normal(mean, sd, (400_000, 5))[:, :4]
    simulated = {
        "probability-of-improvement": (draws > 0.3).mean(axis=0),
        "expected-improvement": np.maximum(draws - 0.3, 0).mean(axis=0),
        "probability-of-best": np.bincount(draws.argmax(axis=1)) / len(draws),
        "safety": (draws > 0.1).mean(axis=0),
    }
    values = jax.jit(
        lambda: {n: VALUES[n].function({}, outlook) for n in [*simulated, "thompson"]}
    )()
    for name, expected in simulated.items():
        assert_allclose(values[name][:4], expected, atol=0.004)
    assert_allclose(np.exp(values["thompson"][:4]), simulated["probability-of-best"], atol=0.004)


def test_thompson_sampling_draws_whole_functions():
    mean, covariance = posterior(rbf(GRID.points, 1.3), [5, 2], [0.8, -0.3], 1e-4)
    draws = np.random.default_rng(1).multivariate_normal(mean, covariance, 200_000)
    outlook = Outlook(mean, covariance.diagonal() ** 0.5, None, None, covariance)
    chances = special.softmax(jax.jit(VALUES["thompson"].function)({}, outlook))
    assert_allclose(
        chances, np.bincount(draws.argmax(axis=1), minlength=12) / len(draws), atol=0.03
    )


def test_safeopt_picks_the_widest_maximiser_or_expander():
    prior, agreed = rbf(np.arange(30.0)[:, None], 4.0), []
    value = jax.jit(lambda outlook: VALUES["safe"].function({"beta": 1.0}, outlook))
    for seed in range(20):
        rng = np.random.default_rng(seed)
        seen, rewards = rng.choice(30, 3, replace=False), rng.uniform(0.5, 3, 3)
        mean, covariance = posterior(prior, seen, rewards, 1e-4)
        sd = np.sqrt(covariance.diagonal())
        safe = mean - sd >= 0
        wanted = mean + sd >= (mean - sd).max()
        for option in np.flatnonzero(safe):
            hoped = np.r_[rewards, mean[option] + sd[option]]
            after, spread = posterior(prior, [*seen, option], hoped, np.r_[[1e-4] * 3, 1e-12])
            wanted[option] |= (after - np.sqrt(np.abs(spread.diagonal())) >= 0)[~safe].any()
        picked = value(Outlook(mean, sd, None, 0.0, covariance)).argmax()
        assert safe[picked]
        agreed.append(sd[picked] > sd[safe & wanted].max() - 1e-9)
    # The edges of our sets are soft, so an option that only just belongs may lose.
    assert np.mean(agreed) >= 0.8


def test_a_choice_is_normalised_and_is_sampled_as_it_is_scored():
    choice = Choice(jnp.array([np.log(0.8), UNAVAILABLE, np.log(0.2)]), 0.1, 2)
    chances = np.exp([choice.log_prob(jnp.array(option)) for option in (0, 2)])
    assert_allclose(chances, [0.77, 0.23])
    counts = np.bincount(choice.sample(jax.random.key(0), (20_000,)))
    assert counts[1] == 0
    assert stats.chisquare(counts[[0, 2]], 20_000 * chances).pvalue > 1e-3
    assert_allclose(Choice(jnp.array([0.0, -5000.0]), 0.0, 2).log_prob(jnp.array(1)), -5000)
