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
