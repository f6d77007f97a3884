"""The probability of rows that a fitted expression has not seen.

A new row needs a new row of each left factor, down to a G, M, B, C or sparse matrix. So it is
Gaussian but for at most one source, which is summed out last.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import logsumexp

from bnp.grammars.matrices.nodes import Discrete, Gaussian, Walk, pooled
from bnp.grammars.matrices.sites import Sites, log_expectation
from bnp.grammars.matrices.spectra import regression

_PARTICLES, _FEWEST_PARTICLES, _SITES_AT_MOST_PARTICLES = 64, 8, 16
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(11)


class NewRows(NamedTuple):
    """row = mean + s effects + ε loadings + N(0, noise), with ε standard normal.

    s is a new row of the `source`, or nothing. `mean` has a row for each time that was asked for.
    """

    mean: np.ndarray
    source: Discrete | Gaussian | None
    effects: np.ndarray
    loadings: np.ndarray
    noise: np.ndarray

    @classmethod
    def of(cls, node: Gaussian | Discrete, times: np.ndarray) -> "NewRows":
        """Those of a node, at some positions among its own rows."""
        width = node.value.shape[1]
        zeros, nothing = np.zeros((len(times), width)), np.zeros((0, width))
        if isinstance(node, Discrete) or node.scales is not None:
            return cls(zeros, node, np.eye(width), nothing, np.zeros(width))
        noise = node.variance.mean(axis=0) * np.ones(width)
        if node.left is None:
            return cls(zeros, None, nothing, nothing, noise)
        if isinstance(node.left, Walk):
            mean, loadings = _between_steps(node, noise, times)
            return cls(mean, None, nothing, loadings, noise)
        if isinstance(node.right, Walk):
            right = node.right.summed(np.eye(width))
        else:
            right = node.right.value
            if getattr(node.right, "error", None) is not None:
                # The right factor is an estimate, whose error is noise to a new row.
                errors = (node.left.value @ node.right.error) ** 2
                noise = noise + pooled(errors, node.variance).mean(axis=0)
        own = cls.of(node.left, times)
        if getattr(node.left, "is_leaf", False) and not isinstance(node.right, Walk):
            own = _about_its_mean(own, node.left, isinstance(node.right, Discrete))
        loadings = np.vstack(
            [own.loadings @ right, (np.sqrt(own.noise)[:, None] * right)[own.noise > 0]]
        )
        return cls(own.mean @ right, own.source, own.effects @ right, loadings, noise)

    def centres(self, number: int, rng: np.random.Generator) -> np.ndarray:
        """Draws without the noise, of the shape (times, number, columns)."""
        shape = (len(self.mean), number)
        drawn = (
            self.mean[:, None] + rng.standard_normal((*shape, len(self.loadings))) @ self.loadings
        )
        if self.source is None:
            return drawn
        return drawn + rng.choice(self.source.value, shape) @ self.effects


def _about_its_mean(rows: NewRows, factor: Gaussian, fixed_basis: bool) -> NewRows:
    """A factor's new rows with the mean of its old ones, where that is most of their size.

    Otherwise a walk that stands still, or a single cluster, would gain by supplying that mean.
    """
    drawn = factor.value if factor.error is None else factor.value + factor.error
    (n, k), mean = drawn.shape, drawn.mean(axis=0)
    if fixed_basis:
        shares = mean**2 / np.mean(drawn**2, axis=0)
        matters = shares > 4 / n
        noise = rows.noise * (1 - matters * shares * (1 - 1 / n**2))
        return rows._replace(mean=rows.mean + matters * mean, noise=noise)
    # Beside another Gaussian factor, the constant may lie along any direction.
    spread = np.sqrt(rows.noise)
    along = regression(drawn / spread, np.ones(n))
    if np.mean(drawn / spread @ along) < (1 + k / n) / 2:
        return rows
    along /= np.linalg.norm(along)
    squeeze = np.eye(k) - (1 - np.std(drawn / spread @ along)) * np.outer(along, along)
    return rows._replace(mean=rows.mean + mean, loadings=squeeze * spread, noise=0 * spread)


def _between_steps(node: Gaussian, noise: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, ...]:
    """The smoothed state of a walk at new times, and loadings for its mean covariance there.

    Steps are taken as Gaussian with their second moments. Along the principal directions of those,
    in units of the noise, the walks are independent Gaussian processes.
    """
    walk, steps, unit = node.left, node.right, np.sqrt(noise)
    means = np.broadcast_to(steps.mean(), steps.value.shape) / unit
    moments = means.T @ means / len(means) + np.diag(steps.variances().mean(axis=0) / noise)
    ratios, directions = np.linalg.eigh(moments)
    known, new = walk.times - walk.origin, np.maximum(times - walk.origin, 0)
    sizes, waves = np.linalg.eigh(np.minimum.outer(known, known))
    shared, gains = np.minimum.outer(new, known) @ waves, ratios / (1 + np.outer(sizes, ratios))
    mean = shared @ (gains * (waves.T @ (node.value / unit) @ directions))
    variances = ratios * np.maximum(new.mean() - np.mean(shared**2, axis=0) @ gains, 0)
    back = directions.T * unit
    return mean @ back, np.sqrt(variances)[:, None] * back


def log_predictive(
    root: Gaussian,
    rows: np.ndarray,
    times: np.ndarray,
    rng: np.random.Generator,
    level_sd: float = 0.0,
) -> np.ndarray:
    """log p(each row's observed cells), with the right-hand factors held fixed.

    `rows` has the shape (times, columns), and NaN where a cell is missing. The result is exact if
    the source is Gaussian or M. For B and sparse sources it is the log of an unbiased estimate.
    Each row may also be shifted as a whole, by N(0, `level_sd`²).
    """
    new = NewRows.of(root, times)
    new = new._replace(loadings=np.vstack([new.loadings, np.full(rows.shape[1], level_sd)]))
    seen, offsets = ~np.isnan(rows), np.nan_to_num(rows - new.mean)
    groups = [np.arange(len(rows))] if seen.all() else np.arange(len(rows))[:, None]
    parts = [_given_source(new, offsets[group], seen[group[0]]) for group in groups]
    gaussian, pulls, precisions = (np.concatenate(part) for part in zip(*parts, strict=True))
    source = new.source
    if source is None:
        return gaussian
    if isinstance(source, Discrete) and source.letter == "M":
        weights = 1 + source.value.sum(axis=0)
        fits = pulls - np.diagonal(precisions, axis1=1, axis2=2) / 2
        return gaussian + logsumexp(fits + np.log(weights / weights.sum()), axis=1)
    return gaussian + log_expectation(_sites(source, times, rng), pulls, precisions, rng)


def _given_source(new: NewRows, offsets: np.ndarray, seen: np.ndarray) -> tuple[np.ndarray, ...]:
    """c, h and J in log p(row | s) = c + s·h − s J sᵀ / 2, for rows with the same cells `seen`."""
    unit, n = np.sqrt(new.noise[seen]), len(offsets)
    loadings, both = new.loadings[:, seen] / unit, np.vstack([offsets, new.effects])[:, seen] / unit
    root = np.linalg.cholesky(np.eye(len(loadings)) + loadings @ loadings.T)
    explained = solve_triangular(root, loadings @ both.T, lower=True, check_finite=False)
    products = both @ both.T - explained.T @ explained
    volume = np.log(root.diagonal()).sum() + np.log(np.sqrt(2 * np.pi) * unit).sum()
    return -products.diagonal()[:n] / 2 - volume, products[:n, n:], products[None, n:, n:]


def _sites(source: Discrete | Gaussian, times: np.ndarray, rng: np.random.Generator) -> Sites:
    n, width = source.value.shape
    particles = max(_PARTICLES * _SITES_AT_MOST_PARTICLES // max(width, 16), _FEWEST_PARTICLES)
    stretches = np.ones((len(times), particles, width))
    if isinstance(source, Discrete):
        rates = (1 + source.value.sum(axis=0)) / (2 + n)
        levels = np.tile([0.0, 1.0], (width, 1))
        return Sites(np.column_stack([1 - rates, rates]), levels, 0 * levels, stretches)
    scales = NewRows.of(source.scales, times)
    variances = source.variance.mean(axis=0)[:, None] * np.exp(
        np.outer(np.sqrt(scales.noise), _NODES)
    )
    if not source.scales.is_leaf:
        stretches = np.exp(scales.centres(particles, rng))
    weights = np.tile(_WEIGHTS / _WEIGHTS.sum(), (width, 1))
    return Sites(weights, 0 * weights, variances, stretches)
