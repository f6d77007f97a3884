"""Tables, relations and trees with a known structure, for studies, tests and benchmarks."""

from collections.abc import Sequence

import numpy as np
import pandas as pd


def crossed_table(
    n: int, widths: Sequence[int], clusters: Sequence[int], rng: np.random.Generator
) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """Real, binary, categorical and count columns in turn; their views; each view's labels."""
    labels = np.array([rng.integers(k, size=n) for k in clusters])
    views, table = np.repeat(np.arange(len(widths)), widths), {}
    for j, view in enumerate(views):
        k, own = clusters[view], labels[view]
        # Evenly spaced, so that every column tells its view's clusters apart.
        places = rng.permutation(k) / max(k - 1, 1)
        kind = ("real", "binary", "category", "count")[j % 4]
        if kind == "real":
            values = rng.normal(2 * k * places[own], 1)
        elif kind == "binary":
            values = 1.0 * (rng.random(n) < 0.1 + 0.8 * places[own])
        elif kind == "category":
            usual = rng.permutation(max(k, 4))[own] % 4
            values = np.array([*"abcd"])[
                np.where(rng.random(n) < 0.8, usual, rng.integers(4, size=n))
            ]
        else:
            values = rng.poisson(0.5 + 12 * places[own])
        table[f"{kind}_{j}"] = values
    return pd.DataFrame(table), views, labels


def block_chances(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Chances of a link of 0.1 or 0.8, such that no two clusters on an axis have the same."""
    while True:
        strong = rng.random(shape) < 0.4
        if all(
            len(np.unique(strong, axis=axis).swapaxes(0, axis)) == k for axis, k in enumerate(shape)
        ):
            return np.where(strong, 0.8, 0.1)


def sparse_communities(
    n: int, clusters: int, degree: int, rng: np.random.Generator
) -> tuple[pd.DataFrame, np.ndarray]:
    """A list of directed links, of which four in five stay in a cluster; and the clusters."""
    sources, targets = rng.integers(n, size=(2, n * degree))
    inside = (targets - targets % clusters + sources % clusters) % (n - n % clusters)
    targets = np.where(rng.random(len(sources)) < 0.8, inside, targets)
    links = pd.DataFrame({"source": sources, "target": targets})
    return links[sources != targets], np.arange(n) % clusters


def taxonomy(
    kind: str, branches: int, each: int, width: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A table of `binary` or `real` features or of `words`, and each row's branch and leaf.

    The root has `branches` children, as has each of those, and a leaf has `each` rows.
    """
    leaves = rng.permutation(np.arange(branches**2).repeat(each))
    labels, counts = np.array([leaves // branches, leaves]), (branches, branches**2)
    if kind == "words":
        topics = [rng.dirichlet(np.full(width, 0.05), k) for k in (1, *counts)]
        paths = zip(topics, [0 * leaves, *labels], strict=True)
        on_path = np.stack([own[nodes] for own, nodes in paths], axis=1)
        chances = np.einsum("nl,nlw->nw", rng.dirichlet([10, 10, 10], len(leaves)), on_path)
        return rng.multinomial(100, chances), labels
    if kind == "real":
        steps = [rng.normal(0, sd, (k, width)) for sd, k in zip((1, 0.6), counts, strict=True)]
        noise = rng.normal(0, 0.5, (len(leaves), width))
        return steps[0][labels[0]] + steps[1][leaves] + noise, labels
    flips = [rng.random((k, width)) < p for p, k in zip((0.4, 0.12), counts, strict=True)]
    noise = rng.random((len(leaves), width)) < 0.05
    return 1 * (flips[0][labels[0]] ^ flips[1][leaves] ^ noise), labels
