"""Real rows as sums of features, with the features' values summed out."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import cho_solve
from jaxtyping import Array, ArrayLike, Float

from bnp.features import edits
from bnp.features.buffet import FeatureChain, FeatureModel, draw_unshared, redraw_shared
from bnp.sampling import either

_WHOLE_MOVES = 9


class LinearGaussian(FeatureModel):
    """x = b + z A + noise (Griffiths & Ghahramani 2011), with a baseline b that every row has.

    Column d has the noise variance σ² ~ Inverse-Gamma(noise_shape, noise_scale), and in it
    A ~ N(0, r σ²) and b ~ N(0, r₀ σ²). The logs of r₀ and r are normal, with the means `log_ratios`
    and the SDs `log_ratio_sds`; an SD of 0 fixes one. A row costs O(K² + KD), by rank-one updates
    of A's posterior (Doshi-Velez & Ghahramani 2009).
    """

    additive: ClassVar[bool] = True

    noise_shape: Float[Any, "..."] = 1.0
    noise_scale: Float[Any, "..."] = 0.02
    log_ratios: tuple[ArrayLike, ArrayLike] = (0.0, 1.0)
    log_ratio_sds: tuple[ArrayLike, ArrayLike] = (5.0, 2.0)

    def first_parameters(self, width: int) -> dict[str, Any]:
        return {"noise_variance": np.full(width, 0.5), "ratio_scores": np.zeros(2)}

    def _ratios(self, chain: FeatureChain) -> Array:
        """The prior variance of the baseline, and then of each slot, over that of the noise."""
        logs = (
            jnp.array(self.log_ratios)
            + jnp.array(self.log_ratio_sds) * chain.parameters["ratio_scores"]
        )
        return jnp.exp(logs)[np.minimum(np.arange(chain.owners.shape[1] + 1), 1)]

    def _posterior(self, chain: FeatureChain) -> tuple[Array, Array, Array, Array]:
        """The covariance over σ² and the mean of b and A; σ²'s scale; and the log joint density."""
        design, ratios = jnp.column_stack([chain.present, chain.owners]), self._ratios(chain)
        factor = jnp.linalg.cholesky(design.T @ design + jnp.diag(1 / ratios))
        covariance = cho_solve((factor, True), jnp.eye(len(ratios)))
        means = covariance @ (design.T @ chain.rows)
        squares = chain.present @ (chain.rows - design @ means) ** 2 + (1 / ratios) @ means**2
        scale, shape = self.noise_scale + squares / 2, self.noise_shape + chain.present.sum() / 2
        volume = jnp.sum(jnp.log(factor.diagonal()) + jnp.log(ratios) / 2)
        prior = self._log_prior(chain) - jnp.sum(chain.parameters["ratio_scores"] ** 2) / 2
        return covariance, means, scale, prior - jnp.sum(volume + shape * jnp.log(scale))

    def sweep(self, rows: Array, chain: FeatureChain, key: Array, n: Any = None) -> FeatureChain:
        for_rows, for_moves, for_noise, for_concentration = jax.random.split(key, 4)
        rows, chain = jax.tree.map(jnp.asarray, (rows, chain))
        chain = self._redraw_rows(rows, chain, for_rows, len(rows) if n is None else n)
        chain, (_, means, scale, score) = self._move_whole_features(chain, for_moves)
        shape = self.noise_shape + chain.present.sum() / 2
        noise = scale / jax.random.gamma(for_noise, shape, scale.shape)
        # Without the density of the drawn cells, which would only add noise to comparisons.
        errors = (chain.rows - means[0] - chain.owners @ means[1:]) ** 2 * shape / scale
        score += jnp.sum(chain.present @ (jnp.isnan(rows) * (errors + jnp.log(scale / shape)))) / 2
        return chain._replace(
            loadings=means[1:],
            baseline=means[0],
            parameters=chain.parameters | {"noise_variance": noise},
            concentration=self._redrawn_concentration(chain, for_concentration),
            score=score,
        )

    def _redraw_rows(self, rows: Array, chain: FeatureChain, key: Array, n: Any) -> FeatureChain:
        (size, slots), ratios = chain.owners.shape, self._ratios(chain)
        noise = chain.parameters["noise_variance"]
        for_features, for_cells = jax.random.split(key)
        chances = jax.random.uniform(for_features, (size, 2 * slots + 1))
        normals = jax.random.normal(for_cells, rows.shape) * jnp.sqrt(noise)

        def updated(posterior: tuple, z: Array, x: Array, sign: int) -> tuple:
            covariance, means = posterior
            pull = covariance @ z
            gain = sign * pull / (1 + sign * z @ pull)
            return covariance - jnp.outer(gain, pull), means + jnp.outer(gain, x - z @ means)

        def visit(i: Array, state: tuple) -> tuple:
            design, filled, counts, posterior, overflow = state
            z, seen = design[i], ~jnp.isnan(rows[i])
            covariance, means = updated(posterior, z, filled[i], -1)
            others, weights, n_seen = counts - z, seen / noise, seen.sum()
            z = z.at[0].set(1)

            def flipped(view: tuple, k: Array, sign: Array) -> tuple:
                error, pull, spread = view
                spread += 2 * sign * pull[k + 1] + sign**2 * covariance[k + 1, k + 1]
                return error - sign * means[k + 1], pull + sign * covariance[k + 1], spread

            def log_likelihood(view: tuple) -> Array:
                return -(n_seen * jnp.log(view[2]) + jnp.sum(weights * view[0] ** 2) / view[2]) / 2

            pull, among = covariance @ z, others[0] + 1
            view = (filled[i] - z @ means, pull, 1 + z @ pull)
            own, (error, _, spread) = redraw_shared(
                z[1:],
                others[1:],
                among,
                chances[i, 1:].reshape(2, -1),
                view,
                flipped,
                log_likelihood,
            )
            shared = own * (others[1:] > 0)
            spread = jnp.maximum(spread - ratios[1] * jnp.sum(own - shared), 1)
            by_number = log_likelihood((error, None, spread + ratios[1] * np.arange(slots + 1)))
            new, full = draw_unshared(
                by_number, others[1:], chain.concentration / among, chances[i, 0]
            )
            z = jnp.append(1.0, shared + new)
            drawn = filled[i] - error + normals[i] * jnp.sqrt(spread + ratios[1] * new.sum())
            x = jnp.where(seen, rows[i], drawn)
            posterior = updated((covariance, means), z, x, 1)
            return design.at[i].set(z), filled.at[i].set(x), others + z, posterior, overflow | full

        design = jnp.column_stack([chain.present, chain.owners])
        start = (
            design,
            chain.rows,
            design.sum(axis=0),
            self._posterior(chain)[:2],
            chain.overflow,
        )
        design, filled, *_, overflow = jax.lax.fori_loop(0, n, visit, start)
        return chain._replace(
            present=design[:, 0], owners=design[:, 1:], rows=filled, overflow=overflow
        )

    def _move_whole_features(self, chain: FeatureChain, key: Array) -> tuple[FeatureChain, tuple]:
        """Metropolis steps on r₀ and r, and on flipping a feature for the owners of another.

        That flip, which is its own inverse, turns two features that are each other's correction
        into the two that they stand for. Taken over all rows, it gives a feature's complement.
        """
        chances = jax.random.uniform(key, (_WHOLE_MOVES, 3))
        used = jnp.cumsum(chain.owners.any(axis=0))

        def attempt(number: Array, state: tuple) -> tuple:
            (owners, scores, best), (first, second, chance) = state, chances[number]
            target, source = (jnp.argmax(used > share * used[-1]) for share in (first, second))
            over = jnp.where(source == target, chain.present, owners[:, source])
            column = jnp.abs(owners[:, target] - over)
            flips = (number > 4) & (used[-1] > 0) & column.any()
            tried = owners.at[:, target].set(jnp.where(flips, column, owners[:, target]))
            jump = (number > 0) * (number <= 4) * 2 * 0.02**first * (2 * second - 1)
            moved = scores.at[number % 2].add(jump)
            new = self._posterior(rebuilt(tried, moved))
            taken = jnp.log(chance) < new[-1] - best[-1]
            return either(taken, (tried, moved, new), state)

        def rebuilt(owners: Array, scores: Array) -> FeatureChain:
            return chain._replace(
                owners=owners, parameters=chain.parameters | {"ratio_scores": scores}
            )

        shapes = jax.eval_shape(self._posterior, chain)
        nothing = tuple(jnp.full(part.shape, -jnp.inf, part.dtype) for part in shapes)
        start = (chain.owners, chain.parameters["ratio_scores"], nothing)
        owners, scores, best = jax.lax.fori_loop(0, _WHOLE_MOVES, attempt, start)
        return rebuilt(owners, scores), best

    def rearranged(
        self, rows: np.ndarray, chain: FeatureChain, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        unit = np.sqrt(chain.parameters["noise_variance"])
        owners = edits.of_sums(chain.rows / unit, chain.owners, chain.loadings / unit, rng)
        return owners, np.zeros((owners.shape[1], len(unit)))
