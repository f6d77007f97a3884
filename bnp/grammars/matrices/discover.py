"""Find the decomposition that best predicts a matrix's held-out rows and columns."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

from bnp import registry
from bnp.grammars.matrices.refitting import refitted
from bnp.grammars.matrices.result import Decomposition, decomposition_of
from bnp.grammars.matrices.scaling import read_matrix
from bnp.grammars.matrices.search import MOST_SEARCHED, PARTS, folds_of, search
from bnp.runtime import double_precision, one_blas_thread, seed_for
from bnp.settings import Configurable, configure, setting

_ENOUGH_SCORED = 160


class MatrixSettings(Configurable):
    """The settings of `discover`."""

    depth: int = setting(3, "the most productions in a structure", ge=1, le=5)
    beam: int = setting(3, "the structures expanded at each level", ge=1, le=10)
    folds: Annotated[int, Meta(ge=1, le=PARTS)] | None = setting(
        None, "how many of the 5 to use; by default 2, or enough to score 160 rows and columns"
    )
    draws: int = setting(24, "Gibbs sweeps for each candidate", ge=8, le=1000)
    scale: Literal["auto", "matrix", "columns"] = setting(
        "auto", "one origin and unit, or one for each column; auto asks whether they differ"
    )


@double_precision()
def discover(
    table: Any, *, types: Mapping[Any, str] | None = None, seed: int = 0, **settings: Any
) -> Decomposition:
    """Search the grammar of Grosse et al. (2012) for a matrix's structure, and fill its gaps.

    From G, a Gaussian matrix, the productions are G → GG+G (low rank), MG+G or GMᵀ+G (clusters),
    BG+G or GBᵀ+G (binary features), CG+G or GCᵀ+G (random walks) and exp(G)∘G (sparsity), with
    M → MG+G, B → BG+G and M → B. A level is accepted if it gains more than a nat for each held-out
    row and column.

    Args:
        table: A path, a DataFrame, or an array of the shape (rows, columns). Cells may be empty.
        types: For some columns, one of `real`, `binary`, `categorical`, `name` or `ignore`.
        seed: Picks folds, starts and draws.
        settings: Those of `MatrixSettings`.
    """
    chosen = configure(registry.models, MatrixSettings, settings)
    rng = np.random.default_rng(seed_for(seed, "matrix"))
    with one_blas_thread():
        matrix = read_matrix(table, types, chosen.scale)
        values = matrix.standardised(rng)
        scored = np.minimum(values.shape, MOST_SEARCHED).sum() / PARTS
        number = chosen.folds or int(np.clip(np.ceil(_ENOUGH_SCORED / scored), 2, PARTS))
        folds = folds_of(values, number, rng, centred=bool(np.ptp(matrix.origin)))
        searched = search(folds, chosen.depth, chosen.beam, chosen.draws, seed)
        fit = refitted(values, searched.best.derivation, chosen.draws, rng)
    return decomposition_of(matrix, searched, fit, chosen, seed)
