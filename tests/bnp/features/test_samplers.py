import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import bnp
from bnp.features import LinearGaussian, NoisyOr
from tests import sampler_checks as checks

pytestmark = pytest.mark.usefixtures("float64")

KEYS = jax.random.split(jax.random.key(0), 5000)
SLOTS = 16


def run(model, rows, chain, key, sweeps):
    def step(chain, own_key):
        return model.sweep(rows, chain, own_key), None

    return jax.lax.scan(step, jax.tree.map(jnp.asarray, chain), jax.random.split(key, sweeps))[0]


def gaussian_likelihood(owners, rows):
    """Each column is a Student t, once its loadings and noise are summed out."""
    covariance, total = np.eye(3) + 0.5 + 2 * owners @ owners.T, 1.0
    for column in rows.T:
        seen = ~np.isnan(column)
        own = covariance[np.ix_(seen, seen)]
        distance = column[seen] @ np.linalg.solve(own, column[seen])
        total *= np.linalg.det(own) ** -0.5 * (0.5 + distance / 2) ** -(3 + seen.sum() / 2)
    return total


def noisy_or_likelihood(owners, rows):
    masks = np.array(list(itertools.product((0, 1), repeat=owners.shape[1])))
    off = 0.9 * 0.2 ** (masks @ owners.T)[:, :, None]
    cells = np.where(rows == 1, 1 - off, np.where(rows == 0, off, 1))
    return np.prod(np.where(masks, 0.3, 0.7).prod(axis=1) @ cells.prod(axis=1))


@pytest.mark.parametrize(
    ("model", "rows", "likelihood"),
    [
        (
            LinearGaussian(0.6, 3.0, 0.5, tuple(np.log([0.5, 2.0])), (0.0, 0.0)),
            np.array([[1.5, -1.0], [1.3, np.nan], [0.0, 0.4]]),
            gaussian_likelihood,
        ),
        (
            NoisyOr(0.6, leak=0.1, efficacy=0.8, density=0.3),
            np.array([[1, 1, 0], [1, np.nan, 0], [0, 0, 1]]),
            noisy_or_likelihood,
        ),
    ],
)
def test_samplers_match_enumeration(model, rows, likelihood):
    exact = {
        columns: prior * likelihood(np.reshape(columns, (-1, 3)).T, rows)
        for columns, prior in checks.feature_classes(3, 7, 0.6)
    }
    ends = jax.lax.map(lambda key: run(model, rows, model.start(rows, SLOTS), key, 20), KEYS)
    assert not ends.overflow.any()
    checks.assert_frequencies(list(map(checks.histories, np.asarray(ends.owners))), exact)


@pytest.mark.parametrize("additive", [True, False])
def test_samplers_keep_the_joint_distribution(additive):
    rng, count, n, width = np.random.default_rng(0), len(KEYS), 4, 3
    alphas = rng.gamma(1.0, size=count)
    owners = np.asarray(bnp.IBP(alphas, n, 40).sample(KEYS[0]), float)
    if additive:
        model = LinearGaussian(None, 3.0, 0.5, (0.0, 1.0), (1.0, 0.5))
        scores, noise = rng.normal(size=(count, 2)), 0.5 / rng.gamma(3.0, size=(count, 1, width))
        sds = np.sqrt(np.exp([0, 1] + scores * [1, 0.5]).T[..., None, None] * noise)
        loadings = sds[1] * rng.normal(size=(count, 40, width))
        rows = owners @ loadings + sds[0] * rng.normal(size=(count, 1, width))
        rows += np.sqrt(noise) * rng.normal(size=rows.shape)
        parameters = {"noise_variance": noise[:, 0], "ratio_scores": scores}
    else:
        model = NoisyOr()
        leak, efficacy, density = rng.beta([1, 9, 1], [9, 1, 1], (count, 1, 1, 3)).T.swapaxes(1, 3)
        loadings = 1.0 * (rng.random((count, 40, width)) < density) * owners.any(axis=1)[..., None]
        rows = 1.0 * (
            rng.random((count, n, width)) > (1 - leak) * (1 - efficacy) ** (owners @ loadings)
        )
        parameters = {"leak": leak, "efficacy": efficacy, "density": density}
        parameters = {name: value.ravel() for name, value in parameters.items()}
    hidden = np.ones((n, width))
    hidden[0, 0] = np.nan

    def measure(chain, rows):
        shared, products = chain.owners @ chain.owners.T, jnp.tanh(rows @ rows.T)
        own = jnp.concatenate([jnp.ravel(value) for value in chain.parameters.values()])
        extra = (
            jnp.tanh(chain.rows[0, 0] * rows[1, 0])
            if additive
            else (chain.loadings @ rows[1]).sum()
        )
        number = chain.owners.any(axis=0).sum()
        about = [number, number * chain.concentration, shared[0, 0], shared[1, 2] * products[1, 2]]
        return jnp.r_[
            jnp.stack(about), chain.concentration, extra, jnp.tanh(own), jnp.tanh(own) ** 2
        ]

    def one(world):
        start = model.start(np.zeros((n, width)), 40)._replace(**world[0])
        end = run(model, start.rows * hidden, start, world[1], 4)
        return measure(start, start.rows), measure(end, start.rows)

    worlds = {"owners": owners, "loadings": loadings, "rows": rows, "parameters": parameters}
    checks.assert_same_joint(*jax.lax.map(one, (worlds | {"concentration": alphas}, KEYS)))
