"""Textbook versions of a searcher's beliefs, and a way to score trials at given parameters."""

import equinox as eqx
import jax
import numpy as np

import bnp
from bnp.fitting.likelihood import score
from bnp.fitting.parameters import Parameters
from bnp.fitting.people import People
from bnp.io.tables import read_experiment


def rbf(points, lengthscale):
    return np.exp(-((points[:, None] - points) ** 2).sum(axis=-1) / (2 * lengthscale**2))


def posterior(prior, seen, rewards, noise):
    """The mean and covariance of a GP, fitted afresh."""
    seen = np.asarray(seen, int)
    weights = np.linalg.solve(prior[np.ix_(seen, seen)] + noise * np.eye(len(seen)), prior[seen])
    return np.asarray(rewards) @ weights, prior - prior[seen].T @ weights


@eqx.filter_jit
def _scores(model, layout, values, trials):
    return jax.lax.map(lambda own: score(model, layout, own, trials)[0][0], values)


@bnp.double_precision()
def scores_at(model, trials, values, tables=None):
    """For each participant, the scores (set of values, row). `values(name)` gives their sets."""
    people = People(model, read_experiment(model.schema, trials, tables), 0)
    parameters, found = Parameters(model, people, {}, ()), {}
    for person in people.everyone:
        if len(own := values(person.name)):
            table = own.assign(**{k: v for k, v in model.fixed().items() if k not in own})
            sets = table[parameters.labels].to_numpy(float)
            scores = _scores(model, parameters.layout, sets, people.padded([person]))
            found[person.name] = np.asarray(scores)[:, : len(person.rows)]
    return found
