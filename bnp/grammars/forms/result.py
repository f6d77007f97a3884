"""What `discover` found: each form's best graph, and their ranking."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from bnp.errors import unknown
from bnp.found import Found
from bnp.grammars.forms.grammar import Form
from bnp.grammars.forms.graph import Graph
from bnp.grammars.forms.likelihood import Fit
from bnp.grammars.forms.reading import Table
from bnp.settings import Configurable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CLOSE = 3.0  # Nats, or odds of 20 to 1.


class Entry(NamedTuple):
    """One form's best fit."""

    name: str
    form: Form
    fit: Fit
    log_prior: float

    @property
    def score(self) -> float:
        """ln P(data, graph | form)."""
        return float(self.fit.log_evidence + self.log_prior)


class Forms(Found):
    """The best graph of each form."""

    kind = "form"
    remedy = "Such a form is ranked last, and its score is not to be trusted."
    caption = (
        "Above: the best graph, with the entities of each cluster. Edges are not drawn to scale, "
        "but for features and similarities a thicker one is shorter. Below: how far each form's "
        f"best graph falls behind. Within the shaded {CLOSE:g} nats, forms are too close to call."
    )

    @property
    def form(self) -> str:
        """The name of the best form."""
        return self.findings["form"]

    @property
    def too_close(self) -> list[str]:
        """The other forms that come within 3 nats of it with a different graph."""
        return self.findings["too_close"]

    @property
    def ranking(self) -> pd.DataFrame:
        """By form, best first: `score`, `behind`, `log_prior`, `clusters` and `version`."""
        return pd.DataFrame(self.findings["ranking"]).set_index("form")

    @property
    def labels(self) -> np.ndarray:
        """Each entity's node in the best graph."""
        return self.tree["rows"]["labels"].to_numpy()

    def structure(self, form: str | None = None) -> xr.Dataset:
        """A form's best graph: each entity's `home`, each edge's `ends`, and each node's `place`.

        Unless the data are a relation, it also has `entity_length`, `length` and `sigma`.
        """
        names = list(self.ranking.index)
        if form is not None and form not in names:
            raise unknown("form", form, names)
        return self.tree[f"graphs/{names.index(form or self.form)}"].to_dataset()

    def graph(self, form: str | None = None) -> Graph:
        """The same graph, for `score` and `simulate`."""
        found = self.structure(form)
        return Graph.of(found["ends"].to_numpy(), found["home"].to_numpy())

    def table(self) -> pd.DataFrame:
        names, (a, b) = self.tree["rows"]["names"].to_numpy(), self.structure()["ends"].values.T
        joined = [" ".join(map(str, sorted([*a[b == k], *b[a == k]]))) for k in self.labels]
        return pd.DataFrame({"row": names, "node": self.labels, "neighbours": joined})

    def plot(self, form: str | None = None) -> "Figure":
        """The best graph, or that of `form`, above the ranking."""
        from bnp.grammars.forms.figures import forms_figure

        return forms_figure(self, form or self.form)


def forms_of(table: Table, entries: list[Entry], settings: Configurable, seed: int) -> Forms:
    """Rank the forms, and put the best into words."""
    entries = sorted(entries, key=lambda entry: (not entry.fit.converged, -entry.score))
    graphs = [_as_dataset(entry) for entry in entries]
    best, graph = entries[0], graphs[0]
    ranking = [
        {
            "form": entry.name,
            "score": entry.score,
            "behind": best.score - entry.score,
            "log_prior": entry.log_prior,
            "clusters": len(entry.fit.graph.occupied()),
            "version": entry.fit.version,
        }
        for entry in entries
    ]
    same = [entry.name for entry in entries[1:] if _is_same(entry.fit, best.fit)]
    rivals = [entry for entry in entries[1:] if entry.fit.converged and entry.name not in same]
    close = [entry.name for entry in rivals if best.score - entry.score < CLOSE]
    n, k = len(table.names), len(best.fit.graph.occupied())
    headline = f"{best.name.capitalize()}: {k} clusters of {n} entities"
    if k == 1:
        headline = f"No structure: one cluster of {n} entities"
    headline += f"; too close to call against {', '.join(close)}" * bool(close)
    sentences = [_ranked(entry, best, same) for entry in entries]
    notes = [f"The table was read as {_basis(table)}.", *table.notes]
    if table.kind != "relation" and not best.fit.graph.edges and k > n / 2:
        notes.append("Many entities are alone and no cluster is linked, as with pure noise.")
    sentences += ["", *_clusters(graph, table.names)]
    groups = {
        "rows": xr.Dataset({"names": ("row", table.names), "labels": ("row", graph["home"].values)})
    }
    return Forms.of(
        groups | {f"graphs/{rank}": own for rank, own in enumerate(graphs)},
        settings,
        seed,
        [f"the edges' lengths in the {e.name}" for e in entries if not e.fit.converged],
        notes,
        headline=headline,
        sentences=sentences,
        form=best.name,
        too_close=close,
        same_graph=same,
        ranking=ranking,
        edges=graph["ends"].values.tolist(),
        data=table.kind,
    )


def _is_same(fit: Fit, other: Fit) -> bool:
    alike = fit.graph.signature(False) == other.graph.signature(False)
    return alike and abs(fit.log_evidence - other.log_evidence) < 0.01


def _as_dataset(entry: Entry) -> xr.Dataset:
    """With nodes numbered in the order in which the figure is read."""
    graph, lengths, n = entry.fit.graph, np.exp(-entry.fit.log_weights), len(entry.fit.graph.homes)
    places, labels = np.asarray(entry.form.layout(graph), float), entry.form.labels
    if entry.fit.against and not np.ptp(places[:, 0]):
        places = -places  # So that an order has its first at the top.
    keys = (np.arctan2(*places.T) % (2 * np.pi),) if labels == "around" else (places * [1, -1]).T
    order = np.lexsort(keys)
    number, directed = np.argsort(order), entry.fit.version.startswith("directed")
    ends = number[np.array(graph.edges if directed else graph.links(), int).reshape(-1, 2)]
    found = {
        "home": ("row", number[graph.homes]),
        "ends": (("edge", "end"), ends[:, ::-1] if entry.fit.against else ends),
        "place": (("node", "axis"), places[order]),
    }
    if len(lengths):
        found |= {
            "entity_length": ("row", lengths[1 : n + 1]),
            "length": ("edge", lengths[n + 1 :]),
        }
        found |= {"sigma": ((), 1 / lengths[0])}
    return xr.Dataset(
        found, attrs={"form": entry.name, "labels": labels, "directed": int(directed)}
    )


def _ranked(entry: Entry, best: Entry, same: list[str]) -> str:
    remarks = [f"{best.score - entry.score:,.1f} behind"] * (entry is not best)
    remarks += ["the same graph under another prior"] * (entry.name in same)
    remarks += filter(None, [entry.fit.version])
    return f"{entry.name:10} {entry.score:11,.2f}  {'; '.join(remarks)}".rstrip()


def _clusters(graph: xr.Dataset, names: np.ndarray) -> list[str]:
    homes, (a, b), lines = graph["home"].values, graph["ends"].values.T, []
    for node in range(graph.sizes["node"]):
        others = [*b[a == node], *([] if graph.attrs["directed"] else a[b == node])]
        edges = f" (to {', '.join(map(str, sorted(others)))})" * bool(others)
        lines.append(f"Node {node}{edges}: {', '.join(map(str, names[homes == node])) or 'empty'}")
    return lines


def _basis(table: Table) -> str:
    if table.kind == "features":
        count, gaps = table.values.shape[1], np.isnan(table.values).mean()
        return f"{count:,} feature{'s' * (count > 1)}" + f", {gaps:.1%} empty" * bool(gaps)
    if table.kind == "similarity":
        return "similarities"
    binary = np.nanmax(table.values[~np.eye(len(table.names), dtype=bool)]) <= 1
    return f"a relation of {'links' if binary else 'counts'}, from each row to each column"
