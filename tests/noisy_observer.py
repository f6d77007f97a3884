"""The display observer by brute force: full covariances, fresh noise, and nothing shared."""

import numpy as np
from scipy.special import logsumexp, softmax

import bnp
from bnp.gp.stacking import gram_matrices


class BruteForce:
    """For displays whose area is the unit square."""

    def __init__(self, table, prior="compositional", bank_size=256):
        self.bank = bnp.registry.function_priors.get(prior)(bank_size)
        self.log_weights = np.log(self.bank.weights / np.sum(self.bank.weights))[:, None]
        self.grid, place = np.unique(table["x"], return_inverse=True)
        with bnp.double_precision():
            self.grams = gram_matrices(self.bank.kernels, self.grid)
        rows = table.groupby("display").indices
        self.place = {name: place[own] for name, own in rows.items()}
        self.y = {name: (table["y"].to_numpy()[own] - 0.5) * 12**0.5 for name, own in rows.items()}

    def copy(self, name, noise, rng, draws):
        """(dots, their noise SDs, noisy heights of shape (dot, draw))."""
        y = self.y[name][:, None]
        return (
            self.place[name],
            np.full(len(y), noise),
            y + noise * rng.normal(size=(len(y), draws)),
        )

    def exact(self, name, noise):
        return self.place[name], np.full(len(self.y[name]), noise), self.y[name][:, None]

    def _by_kernel(self, place, noise, y):
        covariance = self.grams[:, place[:, None], place] + np.diag(noise**2)
        solved = np.linalg.inv(covariance) @ y
        volume = np.linalg.slogdet(2 * np.pi * covariance)[1][:, None]
        return self.log_weights - 0.5 * ((solved * y).sum(axis=1) + volume), solved

    def evidence(self, *copies):
        return logsumexp(
            self._by_kernel(*map(np.concatenate, zip(*copies, strict=True)))[0], axis=0
        )

    def log_odds_same(self, first, second):
        return self.evidence(first, second) - self.evidence(first) - self.evidence(second)

    def distance(self, first, second):
        joint, solved = self._by_kernel(*first)
        means = self.grams[:, second[0][:, None], first[0]] @ solved
        return (((softmax(joint, axis=0)[:, None] * means).sum(axis=0) - second[2]) ** 2).mean(
            axis=0
        )


def share_above(statistic, criterion, lapse=0.02):
    """The response probability for a statistic of shape (trial, draw)."""
    above = statistic > statistic.mean() + criterion * statistic.std()
    return lapse / 2 + (1 - lapse) * above.mean(axis=1)


def assert_agrees(found, simulated):
    """The limits that the manual states. With 2,000 draws, the simulation's own SE is 0.011."""
    errors = np.asarray(found) - simulated
    print(f"rms {np.sqrt(np.mean(errors**2)):.4f}, max {np.abs(errors).max():.4f}")
    assert np.sqrt(np.mean(errors**2)) < 0.025
    assert np.abs(errors).max() < 0.07
    assert np.ptp(simulated) > 0.2


def mean_recovery(model, seeds, **settings):
    """Each free parameter's correlation with the truth, for 30 people of 200 trials."""
    correlations = []
    for seed in seeds:
        simulation = bnp.simulate(model, participants=30, trials=200, settings=settings, seed=seed)
        fit = bnp.fit(model, simulation.trials, tables=simulation.tables, settings=settings)
        assert fit["estimates"]["converged"].all()
        free = (
            bnp.estimates(fit)
            .query("flag != 'fixed'")
            .pivot(index="participant", columns="parameter", values="estimate")
        )
        correlations.append(free.corrwith(simulation.parameters[free.columns]))
    mean = sum(correlations) / len(correlations)
    print(mean.round(3).to_dict())
    return mean
