"""Random kernel expressions, each with its covariance by plain matrix arithmetic."""

import numpy as np
from scipy.special import expit, i0

from bnp import gp


def random_leaf(rng, x):
    column = int(rng.integers(x.shape[1]))
    t = x[:, column]
    lag = np.abs(t[:, None] - t)
    v, scale, period = rng.uniform(0.3, 2, 3)
    wave, k = np.cos(2 * np.pi * lag / period), scale**-2
    options = [
        (gp.Constant(v), np.ones_like(lag)),
        (gp.White(v), np.eye(len(t))),
        (gp.Linear(v, scale), np.outer(t - scale, t - scale)),
        (gp.RBF(v, scale), np.exp(-0.5 * (lag / scale) ** 2)),
        (gp.OrnsteinUhlenbeck(v, scale), np.exp(-lag / scale)),
        (gp.Periodic(v, period, scale), np.exp(k * (wave - 1))),
        (gp.Cycle(v, period, scale), (np.exp(k * wave) - i0(k)) / (np.exp(k) - i0(k))),
    ]
    kernel, matrix = options[rng.integers(len(options))]
    return (gp.On(kernel, column) if x.shape[1] > 1 else kernel), v * matrix


def random_expression(rng, x, leaves):
    if leaves == 1:
        return random_leaf(rng, x)
    split = rng.integers(1, leaves)
    (a, first), (b, second) = (random_expression(rng, x, m) for m in (split, leaves - split))
    operator = rng.integers(5)
    if operator < 2:
        return a + b, first + second
    if operator < 4:
        return a * b, first * second
    column, location, width = int(rng.integers(x.shape[1])), rng.uniform(1, 3), rng.uniform(0.1, 1)
    late = expit((x[:, column] - location) / width)
    matrix = first * np.outer(1 - late, 1 - late) + second * np.outer(late, late)
    return gp.Changepoint(a, b, location, width, column), matrix
