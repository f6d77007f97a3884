"""Each learner against a reference that is written apart from it."""

import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import gammaln, logsumexp, softmax
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as peer

import bnp
from memory.functions import extrapolate
from memory.functions.catalogue import beliefs, group_probabilities, learner_named
from memory.functions.coverage import check_coverage
from memory.functions.episodes import Belief, Episode
from memory.functions.experts import Experts
from memory.functions.learner import NOISE_LEVELS
from memory.functions.transfer import Hierarchical, wholes
from tests.sampler_checks import crp_probability, partitions

X = np.random.default_rng(0).permutation(np.linspace(0.2, 0.8, 13))
AT, SQUARE = np.array([0.0, 0.1, 0.5, 0.9, 1.0]), {"x_range": (0, 1), "y_range": (0, 1)}
NOISE_PRIOR = -0.5 * (np.log(NOISE_LEVELS / 0.05) / 0.5) ** 2


def test_a_gp_learner_is_the_average_of_scikit_learns_regressions():
    y, scores, means, squares = 0.5 + 0.3 * np.sin(7 * X), [], [], []
    for kernel in bnp.registry.function_priors.get("rbf")(256).kernels:
        shape = peer.ConstantKernel(kernel.variance / 12) * peer.RBF(kernel.lengthscale)
        for noise, log_prior in zip(NOISE_LEVELS, NOISE_PRIOR, strict=True):
            whole = shape + peer.ConstantKernel(0.1) + peer.WhiteKernel(noise**2)
            fit = GaussianProcessRegressor(whole, optimizer=None).fit(X[:, None], y - 0.5)
            mean, sd = fit.predict(AT[:, None], return_std=True)
            scores.append(log_prior + fit.log_marginal_likelihood_value_)
            means.append(mean)
            squares.append(mean**2 + sd**2)
    found, weights = extrapolate("rbf", X, y, AT, **SQUARE), softmax(scores)
    assert_allclose(found["mean"], 0.5 + weights @ means, atol=1e-5)
    assert_allclose(found["sd"] ** 2, weights @ squares - (weights @ means) ** 2, atol=1e-5)


@pytest.mark.parametrize("memory", [None, 3])
def test_a_prediction_in_a_sequence_is_that_from_the_remembered_examples_alone(memory):
    functions = 0.5 + 0.3 * np.sin(np.outer([3, 7], X))
    episodes = [Episode.one_by_one(X, y) for y in functions]
    in_turn = beliefs(learner_named("rbf", memory), episodes).mean
    for y, means in zip(functions, in_turn, strict=True):
        for trial in (1, 5, 12):
            kept = slice(max(trial - (memory or trial), 0), trial)
            alone = extrapolate("rbf", X[kept], y[kept], np.full(5, X[trial]), **SQUARE)
            assert_allclose(means[trial], alone["mean"])


@pytest.mark.parametrize(
    ("rule", "f"),
    [
        ("power", lambda x: 0.1 + 0.8 * x**2.83),
        ("exponential", lambda x: 0.9 - 0.8 * np.exp(-3.5 * x)),
        ("logarithmic", lambda x: 0.1 + 0.3 * np.log1p(10 * x)),
        ("polynomial", lambda x: 0.9 - 3 * (x - 0.5) ** 2),
    ],
)
def test_a_rule_extrapolates_its_own_family(rule, f):
    assert_allclose(extrapolate(rule, X, f(X), AT, **SQUARE)["mean"][1:], f(AT)[1:], atol=0.025)


@given(st.floats(-6, 6), st.floats(-6, 6), st.floats(-1e3, 1e3))
def test_predictions_follow_the_units_of_x_and_y(log_x, log_y, shift):
    wide, tall, y = 10**log_x, 10**log_y, np.sin(5 * X)
    plain = extrapolate("rbf", X, y, AT)
    moved = extrapolate("rbf", wide * (X + shift), tall * (y - shift), wide * (AT + shift))
    assert_allclose(moved["mean"] / tall + shift, plain["mean"], atol=1e-6)
    assert_allclose(moved["sd"] / tall, plain["sd"], atol=1e-6)


def test_the_default_ranges_leave_a_line_room_to_go_on():
    x, at = 30 + (X - 0.2) * 40 / 0.6, 100 * AT
    assert_allclose(extrapolate("wholes", x, 2.2 * x + 30, at)["mean"], 2.2 * at + 30, atol=3)


def test_examples_finer_than_the_grid_bring_a_warning():
    with pytest.warns(UserWarning, match="fill only 6.0%"):
        extrapolate("wholes", X, X, 10 * AT)
    x = np.linspace(0, 0.5, 32)
    with pytest.warns(UserWarning, match="about 14 times .* up to 6 cycles"):
        check_coverage(Hierarchical(), [Episode.asking(x, x + 0.2 * np.sin(28 * np.pi * x), AT)])
    covered = [0.2 * np.sin(11 * np.pi * x), x, *np.random.default_rng(0).uniform(size=(100, 32))]
    with warnings.catch_warnings(action="error"):
        check_coverage(Hierarchical(), [Episode.asking(x, y, AT) for y in covered])


def test_alm_and_exam_follow_their_equations():
    y, inputs, outputs = 0.9 * X**2, np.linspace(0, 1, 101), np.linspace(-0.25, 1.25, 31)
    weights, width, rate = np.zeros((31, 101)), 0.06, 0.4

    def active(x):
        raw = np.exp(-((x - inputs) ** 2) / (2 * width**2))
        return raw / np.sqrt(raw @ raw)

    def m(x):
        return outputs @ weights @ active(x) / np.sum(weights @ active(x))

    for x, z in zip(X, y, strict=True):
        target = np.exp(-((z - outputs) ** 2) / (2 * 0.05**2))
        weights = np.maximum(weights + rate * np.outer(target - weights @ active(x), active(x)), 0)
    trained = np.sort(X)
    heights = np.array([m(x) for x in trained])
    retrieval = softmax(-((AT[:, None] - trained) ** 2) / (2 * width**2), axis=1)
    exam = (retrieval * (heights + (AT[:, None] - trained) * np.gradient(heights, trained))).sum(1)
    for name, expected in (("alm", list(map(m, AT))), ("exam", exam)):
        found = extrapolate(name, X, y, AT, width=width, rate=rate, **SQUARE)
        assert_allclose(found["mean"], expected, atol=1e-9)


@pytest.mark.filterwarnings("ignore:The examples of a function")
def test_a_narrow_alm_stays_level_however_far_it_is_asked():
    found = extrapolate("alm", X / 10, X, AT, width=0.01, rate=1, **SQUARE)["mean"]
    assert_allclose(found[2:], found[2].item())
    assert found[2] > 0.7


def test_pole_answers_with_either_line_between_two_that_it_has_learned():
    x = np.tile([0.1, 0.7, 0.2, 0.8, 0.3, 0.9], 10)
    belief = beliefs("pole", [Episode.asking(x, x + np.where(x < 0.5, 0.3, -0.3), np.array([0.5]))])
    weights, answers = np.exp(belief.log_weights).ravel(), belief.means.ravel()
    low, middle, high = (weights[np.abs(answers - y) < 0.11].sum() for y in (0.2, 0.5, 0.8))
    assert min(low, high) > 2 * middle


def test_the_network_learns_a_curve():
    x = np.tile(X, 10)
    found = extrapolate("network", x, 0.8 - 4 * (x - 0.5) ** 2, X, **SQUARE)
    assert_allclose(found["mean"], 0.8 - 4 * (X - 0.5) ** 2, atol=0.04)


def expert_evidence(x, y, contexts, noise):
    """p(x, context, y) for one expert, in function space."""
    n, line, ones = len(x), np.outer(x, x), np.ones((len(x), len(x)))
    kinds = [
        (8, x, ones / 4 + (0.01 + 1 / 6) * line),
        (1, 1 - x, ones / 4 + (0.01 + 1 / 6) * line),
        (0.1, 0.5 + 0 * x, ones + (1 + 1 / 6) * line + 4 * line**2),
        (0.01, 0.5 + 0 * x, ones + np.exp(-8 * (x[:, None] - x) ** 2) / 6),
    ]
    heights = sum(
        w * stats.multivariate_normal(m, k + noise**2 * np.eye(n)).pdf(y) for w, m, k in kinds
    )
    places = stats.multivariate_t(np.full(n, 0.5), 0.03 * (np.eye(n) + 2 * ones), df=4).pdf(x)
    cues = gammaln(np.bincount(contexts, minlength=3) + 1 / 6) - gammaln(1 / 6)
    return heights / 9.11 * places * np.exp(cues.sum() + gammaln(0.5) - gammaln(n + 0.5))


def test_the_experts_filter_matches_the_sum_over_all_partitions(float64):
    x, y = np.array([0.1, 0.8, 0.3, 0.6, 0.45]), np.array([0.2, 0.25, 0.4, 0.45, 0.9])
    contexts, evidence = np.array([0, 1, 0, 1, 0]), []
    for n in (3, 4, 5):
        evidence.append(0.0)
        for labels in map(np.array, partitions(n)):
            members = [np.flatnonzero(labels == label) for label in set(labels)]
            each = [expert_evidence(x[own], y[own], contexts[own], 0.09) for own in members]
            evidence[-1] += crp_probability(labels, 1.5) * np.prod(each)
    episode = Episode(x, y, contexts, x[:3], contexts[:3], np.array([3, 4, 5]), 5)
    found = Experts(particles=1000).filtered(episode, 1.5, 0.09)
    assert_allclose(found[0, :, 0], np.log(evidence), atol=0.03)


def test_experts_keep_one_function_for_each_context():
    x, context = np.repeat(X[:8], 2), np.tile([0, 1], 8)
    asked = np.array([0.9, 0.9]), np.array([0, 1]), np.array([16]), 16
    found = beliefs("experts", [Episode(x, np.where(context, 1 - x, x), context, *asked)])
    assert_allclose(found.mean[0], [0.9, 0.1], atol=0.06)


@pytest.mark.parametrize("reuse", ["wholes", "parts"])
def test_the_next_task_is_expected_as_the_restaurants_say(reuse, float64):
    table, learner, alpha = wholes(), Hierarchical(reuse=reuse), 0.7
    met = table.query("Lin == 0.5 and Cos == 3 and OU == 0").index[0]
    counts = np.eye(len(table))[met]
    expected = np.exp(np.asarray(learner.expectation({"concentration": alpha}, counts)))
    again, other = 1 / (1 + alpha), alpha / (1 + alpha)
    if reuse == "wholes":
        same = again + other * (again + other / 8) / 44
    else:
        same = (again + other / 2) ** 3 * (again + other / 4) * (again + other / 11)
    assert_allclose([expected.sum(), expected[met]], [1, same])


def test_a_task_teaches_the_next_by_its_posterior():
    learner, x = Hierarchical(), np.linspace(0, 1, 16)
    first = Episode.asking(x, 0.5 + 0.3 * np.sin(6 * np.pi * x), x[:1])
    found = beliefs(learner, [first, Episode.asking(x[:0], x[:0], x[:1])], concentration=1e-2)
    posterior, next_prior = group_probabilities(learner, Belief(*found))[:, 0]
    assert learner.groups[posterior.argmax()] == "Cos(3)"
    assert_allclose(next_prior, posterior, atol=0.011)
    assert_allclose(logsumexp(found.log_weights, axis=-1), 0, atol=1e-9)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"learner": "exan"}, "Did you mean 'exam'"),
        ({"learner": "alm", "memory": 5}, "no memory to limit"),
        ({"y": np.ones(13)}, "y does not vary"),
        ({"y": X[:4]}, "13 points"),
        ({"x_range": (0, 0.5)}, "outside x_range"),
        ({"assumed_noise": 9}, "from 0.005 to 0.5"),
        ({"width": 0.1}, "Unknown parameter"),
        ({"earlier": [(X, X)]}, "earlier tasks"),
        ({"x": np.arange(600), "y": np.arange(600)}, "Set memory"),
    ],
)
def test_mistakes_are_named(change, message):
    with pytest.raises(bnp.InputError, match=message):
        extrapolate(**{"learner": "rbf", "x": X, "y": X, "at": AT} | change)
