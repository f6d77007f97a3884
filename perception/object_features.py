"""An observer who learns which features its objects are made of (Austerweil & Griffiths 2011)."""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp
from scipy.stats import poisson

from bnp.errors import InputError, NumericalError
from bnp.features import NoisyOr
from bnp.features.sampler import FeatureDraw
from bnp.features.summaries import infer_features
from bnp.runtime import double_precision, seed_for

MOST_SUMMED = 16
_CHAINS, _DRAWS, _THINNING = 4, 40, 5
_NEGLIGIBLE = -25.0


@dataclass(frozen=True)
class LearnedFeatures:
    """The posterior after some images.

    Attributes:
        images: For each feature that most draws have, the probability that it covers each pixel.
        owners: By training image and feature, the probability that the image has it.
        draws: The states that predictions average over.
    """

    images: np.ndarray
    owners: np.ndarray
    draws: list[FeatureDraw]

    def log_probability(self, images: np.ndarray) -> np.ndarray:
        """log p(image | the training images), for each of some new ones of the same shape."""
        rows = _rows(images)
        if np.shape(images)[1:] != self.images.shape[1:]:
            raise InputError(f"Each image must have the shape {self.images.shape[1:]}.")
        each = [log_predictive(draw, rows) for draw in self.draws]
        return logsumexp(each, axis=0) - np.log(len(each))


@double_precision()
def learn_features(
    images: np.ndarray,
    *,
    concentration: float = 0.8,
    leak: float = 0.05,
    efficacy: float = 0.99,
    density: float = 0.4,
    seed: int = 0,
) -> LearnedFeatures:
    """Infer features from binary images (image, ...), under an IBP and a noisy-OR.

    A feature covers each pixel with probability `density`, and a pixel that m of an image's
    features cover is on with probability 1 − (1 − leak)(1 − efficacy)^m. The defaults are the
    starting values of Austerweil & Griffiths (2010).
    """
    rows = _rows(images)
    if not (0 < concentration <= 20 and all(0 < p < 1 for p in (leak, efficacy, density))):
        raise InputError("concentration must be in (0, 20]; leak, efficacy and density in (0, 1).")
    model = NoisyOr(concentration, leak, efficacy, density)
    rng = np.random.default_rng(seed_for(seed, "object features"))
    summary = infer_features(model, rows, _CHAINS, _DRAWS, rng)
    if not summary.doubts:
        return LearnedFeatures(
            summary.loadings.reshape(-1, *np.shape(images)[1:]),
            summary.probabilities,
            [draw for chain in summary.draws for draw in chain[::_THINNING]],
        )
    raise NumericalError(
        f"The features did not settle: {summary.doubts[0]}. With these parameters the images may "
        "have two rival descriptions; try another density."
    )


def log_predictive(draw: FeatureDraw, rows: np.ndarray) -> np.ndarray:
    """log p(row | one state), summed over which features the row has.

    After N rows, it takes a feature that m have with probability m / (N + 1), and
    Poisson(α / (N + 1)) new ones. Each of those multiplies P(pixel off) by 1 − efficacy · density.
    """
    seen, number = draw.owners.shape
    if number > MOST_SUMMED:
        raise InputError(f"Predictions sum over at most {MOST_SUMMED} features, not {number}.")
    leak, efficacy, density = (draw.parameters[name] for name in ("leak", "efficacy", "density"))
    owned = np.arange(2**number)[:, None] >> np.arange(number) & 1
    popularity, rate = draw.owners.sum(axis=0) / (seen + 1), draw.concentration / (seen + 1)
    log_prior = np.log(np.where(owned, popularity, 1 - popularity)).sum(axis=1)
    known = np.log1p(-leak) + owned @ draw.loadings * np.log1p(-efficacy)
    total, log_poisson = np.full(len(rows), -np.inf), -rate
    for new in itertools.count():
        off = known + new * np.log1p(-efficacy * density)
        log_likelihood = rows @ np.log(-np.expm1(off)).T + (1 - rows) @ off.T
        total = np.logaddexp(total, log_poisson + logsumexp(log_likelihood + log_prior, axis=1))
        # With more new features, no row is likelier than its pixels that are off are now.
        bound = (1 - rows).sum(axis=1) * new * np.log1p(-efficacy * density)
        if (poisson.logsf(new, rate) + bound < total + _NEGLIGIBLE).all():
            break
        log_poisson += np.log(rate / (new + 1))
    return total


def _rows(images: np.ndarray) -> np.ndarray:
    images = np.asarray(images)
    if images.ndim < 2 or not images.size or not np.isin(images, (0, 1)).all():
        raise InputError("Images must hold 0 and 1, with one image along the first axis.")
    return images.reshape(len(images), -1).astype(float)
