"""One grammar of matrix decompositions finds which model made a matrix."""

from typing import ClassVar

import numpy as np
import xarray as xr

import bnp
from bnp.errors import unknown
from bnp.grammars.matrices import Decomposition, discover
from bnp.grammars.matrices.figures import draw_matrix, orders
from bnp.runtime import seed_for
from bnp.settings import setting
from bnp.study import Effect, Panel, Study
from bnp.style import new_figure
from experiments.studies.model_grammars_stimuli import STRUCTURES, matrix

_MODEL = "greedy search of the grammar"
_PUBLISHED = {"animals50": "Animals and their features", "senate111": "Votes of the 111th Senate"}
_KINDS = ("noise", "low rank", "clusters", "binary features", "co-clusters", "dynamical system")
_HIDDEN, _ACROSS = 0.1, 6


class ModelGrammars(Study):
    """The search on matrices of known structure, and on published ones with some cells hidden."""

    kinds: tuple[str, ...] = setting(_KINDS, f"some of: {', '.join(STRUCTURES)}")
    size: int = setting(120, "rows and columns of each matrix; 200 in the paper", ge=20, le=1000)
    components: int = setting(5, "factors, clusters or features; 10 in the paper", ge=2, le=20)
    noise: float = setting(1.0, "its variance, where the signal's is 1", gt=0, le=100)
    depth: int = setting(3, "the most productions in a structure", ge=1, le=5)
    beam: int = setting(1, "the structures expanded at each level; 3 in the paper", ge=1, le=10)
    folds: int = setting(1, "of the 5, how many score a generated matrix", ge=1, le=5)
    published: bool = setting(True, "add the animals and the Senate, where they are present")

    title: ClassVar[str] = "Model grammars: which model made this matrix?"
    question: ClassVar[str] = (
        "Clustering, factor analysis, binary features and linear dynamics are usually separate "
        "models, among which a modeller chooses. Can a learner that is given only a matrix choose "
        "for itself, and put them together when one is not enough?"
    )
    account: ClassVar[str] = (
        "Each model rewrites a Gaussian matrix G as a product plus noise: GG+G is low rank, MG+G "
        "clusters, BG+G binary features and CG+G a random walk. The new G can be rewritten in "
        "turn, so clusters of the clusters' columns are M(GMᵀ+G)+G. The learner starts from G, "
        "and takes the rewriting that best predicts held-out rows and columns, for as long as "
        "that gains more than a nat for each."
    )
    original: ClassVar[str] = (
        "The grammar, the held-out score, the rule for stopping and the generators, as in the "
        "authors' code. No people were tested: the claims are about what the search recovers."
    )
    reconstruction: ClassVar[str] = (
        "The samplers and their starts, smaller matrices, a narrower search, and the tests on "
        "hidden cells and on parties. The Senate's votes are not the authors' own file."
    )
    citation: ClassVar[str] = "Grosse, Salakhutdinov, Freeman & Tenenbaum (2012)."

    def __check_init__(self) -> None:
        for kind in set(self.kinds) - set(STRUCTURES):
            raise unknown("kind of matrix", kind, list(STRUCTURES))

    def run(self, seed: int) -> xr.DataTree:
        def searched(values: np.ndarray, folds: int | None = None) -> Decomposition:
            return discover(values, seed=seed, depth=self.depth, beam=self.beam, folds=folds)

        results = xr.DataTree()
        for kind in self.kinds:
            rng = np.random.default_rng(seed_for(seed, "model-grammars", kind))
            values = matrix(kind, rng, (self.size, self.size), self.noise, self.components)
            results[f"generated/{kind}"] = searched(values, self.folds).tree
        for name in filter(bnp.data.is_present, _PUBLISHED if self.published else ()):
            tables, rng = bnp.data.get(name), np.random.default_rng(seed_for(seed, name))
            truth = tables["trials"].iloc[:, 1:].to_numpy(float, na_value=np.nan)
            hidden = rng.random(truth.shape) < _HIDDEN
            results[name] = searched(np.where(hidden, np.nan, truth)).tree
            known = xr.Dataset({"hidden": (("row", "column"), np.where(hidden, truth, np.nan))})
            if "senators" in tables:
                parties = tables["senators"].set_index("senator")["democrat"]
                known["democrat"] = "row", parties[tables["trials"]["senator"]].to_numpy()
            results[f"{name}/known"] = known
        return results

    def effects(self, results: xr.DataTree) -> list[Effect]:
        effects = [
            _recovery(kind, Decomposition(results["generated"][kind])) for kind in self.kinds
        ]
        effects += [_imputation(name, results[name]) for name in _PUBLISHED if name in results]
        return effects + ([_parties(results["senate111"])] if "senate111" in results else [])

    def panels(self, results: xr.DataTree) -> list[Panel]:
        found = {kind: Decomposition(results["generated"][kind]) for kind in self.kinds}
        deepest = max(found, key=lambda kind: len(found[kind].findings["derivation"]))
        shown = {f"The parts of one matrix: {deepest}": found[deepest]}
        shown |= {
            t: Decomposition(results[name]) for name, t in _PUBLISHED.items() if name in results
        }
        return [_gallery(found)] + [
            Panel(title, f"{own.findings['description']} {own.caption}", own.plot())
            for title, own in shown.items()
        ]


def _recovery(kind: str, found: Decomposition) -> Effect:
    scored = found.candidates
    gain = scored["gain"][scored["structure"] == found.structure].max()
    claim = (
        f"The search recovers {STRUCTURES[kind][0]} ({kind}). The gain over G of what it finds, in "
        "nats for each held-out row and column."
    )
    holds, reason = found.structure in STRUCTURES[kind], f"It finds {found.structure}."
    return Effect(kind.replace(" ", "-"), claim, _MODEL, float(gain), holds, reason=reason)


def _imputation(name: str, tree: xr.DataTree) -> Effect:
    found, truth = Decomposition(tree), tree["known/hidden"].to_numpy()
    guesses = found.cells["mean"].to_numpy(), np.nanmean(found.cells["observed"], axis=0)
    ours, usual = (((guess > 0.5) == truth)[~np.isnan(truth)] for guess in guesses)
    gains = ours.astype(float) - usual
    claim = (
        f"{_PUBLISHED[name]}: the structure fills in hidden cells better than each column's "
        "commoner value does. The share that it gets right."
    )
    holds = bool(gains.mean() > 2 * gains.std() / np.sqrt(len(gains)))
    reason = f"It finds {found.structure}. The commoner value gets {usual.mean():.3f}."
    error = ours.std() / np.sqrt(len(ours))
    return Effect(f"{name}/hidden-cells", claim, _MODEL, ours.mean(), holds, error, reason=reason)


def _parties(tree: xr.DataTree) -> Effect:
    found, democrat = Decomposition(tree), tree["known/democrat"].to_numpy()
    members = np.asarray(found.components.get("rows' clusters", np.ones((len(democrat), 1))))
    share = np.maximum(democrat @ members, (1 - democrat) @ members).sum() / len(democrat)
    claim = "Senators cluster by party. The share in their cluster's larger party, if over 0.9."
    reason = f"{found.structure} has {members.shape[1]} cluster(s) of senators."
    return Effect("senate111/parties", claim, _MODEL, share, bool(share > 0.9), reason=reason)


def _gallery(found: dict[str, Decomposition]) -> Panel:
    down = -(-len(found) // _ACROSS)
    figure, axes = new_figure(2 * down, _ACROSS, 3.6 * down)
    for ax in axes.flat:
        ax.set_axis_off()
    places = zip(axes[::2].flat, axes[1::2].flat, found.items(), strict=False)
    for above, below, (kind, own) in places:
        draw_matrix(above, own.cells["observed"], kind, 3)
        draw_matrix(below, own.cells["mean"].isel(orders(own)), own.structure, 3)
    caption = (
        "Above: each matrix as the learner gets it. Below: the structure found and its fit, with "
        "rows and columns sorted by their clusters or features."
    )
    return Panel("Matrices, and what is found in them", caption, figure)
