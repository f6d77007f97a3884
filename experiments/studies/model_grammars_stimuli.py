"""The ten kinds of matrix on which Grosse et al. (2012) tested their search, and pure noise."""

import numpy as np
from scipy.signal import lfilter

# Where the matrix is M G Mᵀ or B G Bᵀ plus noise, the grammar can reach it from either side.
STRUCTURES = {
    "noise": ("G",),
    "low rank": ("GG+G",),
    "clusters": ("MG+G",),
    "binary features": ("BG+G",),
    "co-clusters": ("M(GMᵀ+G)+G", "(MG+G)Mᵀ+G"),
    "binary factorisation": ("(BG+G)Bᵀ+G", "B(GBᵀ+G)+G"),
    "clustered factors": ("(MG+G)(GMᵀ+G)+G",),
    "sparse coding": ("(exp(G)∘G)G+G",),
    "dependent scales": ("(exp(GG+G)∘G)G+G",),
    "random walk": ("CG+G",),
    "dynamical system": ("(CG+G)G+G",),
}
_FEATURE_RATE, _PERSISTENCE = 0.2, 0.9


def matrix(
    kind: str,
    rng: np.random.Generator,
    shape: tuple[int, int] = (200, 200),
    noise: float = 1.0,
    components: int = 10,
) -> np.ndarray:
    """A signal of one of the `STRUCTURES` with unit variance, plus noise of the given variance."""
    (n, d), k = shape, components

    def g(rows: int, columns: int) -> np.ndarray:
        return rng.standard_normal((rows, columns))

    def m(rows: int) -> np.ndarray:
        return np.eye(k)[rng.integers(k, size=rows)]

    def b(rows: int) -> np.ndarray:
        return (rng.random((rows, k)) < _FEATURE_RATE).astype(float)

    def drifting(columns: int) -> np.ndarray:
        steps = g(n, columns)
        steps[1:] *= np.sqrt(1 - _PERSISTENCE**2)
        return lfilter([1], [1, -_PERSISTENCE], steps, axis=0)

    def clustered(rows: int) -> np.ndarray:
        return m(rows) @ g(k, d) + g(rows, d)

    if kind == "noise":
        return np.sqrt(noise) * g(n, d)
    signal = {
        "low rank": lambda: g(n, k) @ g(k, d),
        "clusters": lambda: m(n) @ g(k, d),
        "binary features": lambda: b(n) @ g(k, d),
        "co-clusters": lambda: m(n) @ g(k, k) @ m(d).T,
        "binary factorisation": lambda: b(n) @ g(k, k) @ b(d).T,
        "clustered factors": lambda: clustered(n) @ clustered(d).T,
        "sparse coding": lambda: (np.exp(g(n, k)) * g(n, k)) @ g(k, d),
        "dependent scales": lambda: (np.exp(g(n, 1) @ g(1, k) + g(n, k)) * g(n, k)) @ g(k, d),
        "random walk": lambda: drifting(d),
        "dynamical system": lambda: drifting(k) @ g(k, d),
    }[kind]()
    return signal / signal.std() + np.sqrt(noise) * g(n, d)
