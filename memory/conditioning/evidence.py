"""Each person's evidence for more than one latent cause (Gershman & Hartley 2015)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import logsumexp, softmax

from bnp import registry
from bnp.errors import InputError
from bnp.fitting.people import People, Person
from bnp.io.sheet import Source
from bnp.io.tables import read_experiment
from bnp.runtime import double_precision, map_on_cores
from bnp.settings import configure
from memory.conditioning.latent_cause import LatentCause

_FEWEST_RESPONSES = 3


@double_precision()
def concentration_posterior(
    trials: Source,
    *,
    columns: Mapping[str, str] | None = None,
    settings: Mapping[str, Any] | None = None,
    points: int = 50,
    seed: int = 0,
) -> xr.Dataset:
    """The posterior of `latent-cause`'s α, under a flat prior on even `points` from 0 to 10.

    L(α) is the likelihood with the gain and the noise at their best values, and no baseline.
    The other arguments are those of `bnp.fit`.

    Returns:
        By participant, `mean_concentration` and `log_bayes_factor`, log mean L(α) − log L(0).
        By participant and concentration, `log_likelihood`, `gain` and `noise`.
    """
    if points < 2:
        raise InputError(f"points={points} is not valid: at least 2 are needed.")
    model: LatentCause = configure(registry.models, LatentCause, settings)
    people = People(model, read_experiment(model.schema, trials, None, columns), seed)
    support = model.learning_priors()["concentration"].support
    grid = np.linspace(float(support.lower_bound), float(support.upper_bound), points)
    values = {name: np.full(points, v) for name, v in model.fixed().items()} | {
        "concentration": grid
    }

    def profile(person: Person) -> list[np.ndarray]:
        own = people.padded([person])
        responses = own["response"][own["answered"]]
        if len(responses) < _FEWEST_RESPONSES or np.ptp(responses) == 0:
            raise InputError(
                f"Participant {person.name!r} has fewer than {_FEWEST_RESPONSES} responses, "
                "or all are the same, so they say nothing of α. Leave that person out."
            )
        # Without a fit's bounds, so that the responses' units and sign change nothing.
        expected = model.at_points(values, own)[:, own["answered"]]
        gain = expected @ responses / np.sum(expected**2, axis=1)
        error = np.mean((responses - gain[:, None] * expected) ** 2, axis=1)
        error += np.finfo(float).eps * np.mean(responses**2)
        return [-len(responses) / 2 * (1 + np.log(2 * np.pi * error)), gain, np.sqrt(error)]

    scores, gain, noise = np.stack(map_on_cores(profile, people.everyone, "Fitting"), axis=1)
    both = ("participant", "concentration")
    return xr.Dataset(
        {
            "mean_concentration": ("participant", softmax(scores, axis=1) @ grid),
            "log_bayes_factor": ("participant", logsumexp(scores, 1, 1 / points) - scores[:, 0]),
            "log_likelihood": (both, scores),
            "gain": (both, gain),
            "noise": (both, noise),
        },
        {"participant": [person.name for person in people.everyone], "concentration": grid},
    )
