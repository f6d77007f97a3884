"""The form of a domain's structure can be learned from data, and need not be given."""

from typing import ClassVar

import numpy as np
import pandas as pd
import xarray as xr

import bnp
from bnp.errors import unknown
from bnp.grammars import forms
from bnp.grammars.forms import Forms, Graph
from bnp.grammars.forms.figures import draw_graph, graph_height
from bnp.grammars.forms.result import CLOSE
from bnp.settings import setting
from bnp.study import Effect, Panel, Study
from bnp.style import INK, new_figure

EIGHT = ("partition", "chain", "order", "ring", "hierarchy", "tree", "grid", "cylinder")
GENERATORS = {
    "partition": Graph.of([], np.arange(12) // 3),
    "chain": Graph.of([(k, k + 1) for k in range(5)], np.arange(12) // 2),
    "ring": Graph.of([(k, (k + 1) % 6) for k in range(6)], np.arange(12) // 2),
    "tree": Graph.of(
        [*((k, 6 + k // 2) for k in range(6)), (6, 9), (7, 9), (8, 9)], np.arange(12) // 2
    ),
    "grid": Graph.of(
        [*((k, k + 3) for k in range(9)), *((k, k + 1) for k in range(12) if k % 3 < 2)], range(12)
    ),
}
# Each published table, the form expected of it, and what it holds.
DOMAINS = {
    "animals": ("tree", "Animals, by their features"),
    "judges": ("chain", "Supreme Court judges, by their votes"),
    "colors": ("ring", "Colours (in nm), by judged similarity"),
    "cities": ("cylinder", "Cities, by their nearness"),
    "mangabeys": ("order", "Mangabeys, by who dominates whom"),
    "kularing": ("ring", "Communities of the Kula ring, by their exchanges"),
}
_MODEL = "graph grammars"
_FEW = 5


class StructuralForms(Study):
    """Eight forms compete for generated features, and for published tables if they are present."""

    features: int = setting(1000, "drawn over each generated graph", ge=10, le=20_000)
    restarts: int = setting(2, "further searches of each published table", ge=0, le=1000)
    generated: tuple[str, ...] = setting(tuple(GENERATORS), "the forms to draw features over")
    published: tuple[str, ...] = setting(tuple(DOMAINS), "the tables of kemp2008 to add")

    title: ClassVar[str] = "Structural forms: a tree, a ring or a chain?"
    question: ClassVar[str] = (
        "Species are arranged in a tree, colours in a circle and political views along a line. "
        "Most learning algorithms are told which of these to look for. Can a learner discover "
        "the form itself?"
    )
    account: ClassVar[str] = (
        "Each form is a rule that splits one node of a graph in two, and so grows a family of "
        "graphs. Features are expected to vary smoothly over the graph, and a relation to follow "
        "its edges. The learner searches every family for its most probable graph, and compares "
        "them. Each node has a cost, so with few data a simple partition wins."
    )
    original: ClassVar[str] = (
        "The forms, the prior and the likelihoods, as in the authors' released code; and the "
        "published tables. The forms expected of those are recalled, not checked in the paper."
    )
    reconstruction: ClassVar[str] = (
        "The generated graphs, of 12 entities where the authors' have 40; the comparison of few "
        "features with many; and the search, which finds better graphs than a third party's run "
        "of the authors' code did. On the animals, that lets a chain overtake the tree."
    )
    citation: ClassVar[str] = "Kemp & Tenenbaum (2008)."

    def __check_init__(self) -> None:
        for kind, chosen, known in (
            ("generated form", self.generated, GENERATORS),
            ("published table", self.published, DOMAINS),
        ):
            for name in set(chosen) - {*known, ""}:
                raise unknown(kind, name, known)

    def run(self, seed: int) -> xr.DataTree:
        def found(table: np.ndarray | pd.DataFrame, restarts: int = 0) -> xr.DataTree:
            return forms.discover(table, forms=EIGHT, restarts=restarts, seed=seed).tree

        results = xr.DataTree()
        for name in filter(None, self.generated):
            drawn = forms.simulate(GENERATORS[name], self.features, seed=seed)
            results[f"generated/{name}"] = found(drawn)
        results["few"] = found(forms.simulate(GENERATORS["tree"], _FEW, seed=seed))
        if any(self.published) and bnp.data.is_present("kemp2008"):
            tables = bnp.data.get("kemp2008")
            for name in filter(None, self.published):
                table = tables.get(name, tables["trials"])
                results[f"published/{name}"] = found(table, self.restarts)
        return results

    def effects(self, results: xr.DataTree) -> list[Effect]:
        lead = " Its lead in nats over the best other form."
        rows = [
            _effect(f"generated/{name}", f"The generating form is recovered.{lead}", name, found)
            for name, found in _found(results, "generated").items()
        ]
        few = Forms(results["few"]).ranking
        clusters = few["clusters"].iloc[0]
        claim = f"From {_FEW} features of a tree with 6 clusters, fewer are posited. How many."
        note = f"The best form is a {few.index[0]}."
        rows.append(Effect("few", claim, _MODEL, float(clusters), bool(clusters < 6), reason=note))
        for name, found in _found(results, "published").items():
            form, content = DOMAINS[name]
            rows.append(_effect(name, f"{content}: the {form} wins.{lead}", form, found))
        return rows

    def panels(self, results: xr.DataTree) -> list[Panel]:
        everything = _found(results, "generated") | {
            f"tree, {_FEW} features": Forms(results["few"])
        }
        panels = [_scores_panel(everything | _found(results, "published"))]
        for name, found in _found(results, "published").items():
            form, content = DOMAINS[name]
            graph, names = found.structure(form), found.tree["rows"]["names"].values
            figure, axes = new_figure(1, 1, graph_height(graph, names))
            draw_graph(axes[0, 0], graph, names)
            caption = f"The best {form}. Of all forms: {found.findings['headline']}."
            panels.append(Panel(content, caption, figure))
        return panels


def _found(results: xr.DataTree, group: str) -> dict[str, Forms]:
    children = results[group].children if group in results else {}
    return {name: Forms(tree) for name, tree in children.items()}


def _effect(name: str, claim: str, form: str, found: Forms) -> Effect:
    scores = found.ranking["score"]
    rivals = scores.drop(form)
    lead, rival = scores[form] - rivals.max(), rivals.idxmax()
    note = f"The {form} scores {scores[form]:,.2f}, and the {rival} {rivals.max():,.2f}"
    if {form, rival} <= {found.form, *found.findings["same_graph"]}:
        note += ", with the same graph"
    elif abs(lead) < CLOSE:
        note += ", which is too close to call"
    model = f"{_MODEL}, {form}" if "/" in name else _MODEL
    return Effect(name, claim, model, float(lead), found.form == form, reason=f"{note}.")


def _scores_panel(everything: dict[str, Forms]) -> Panel:
    behind = np.array([found.ranking["behind"].reindex(EIGHT) for found in everything.values()])
    figure, axes = new_figure(1, 1, 1 + 0.3 * len(behind))
    ax = axes[0, 0]
    ax.imshow(np.log1p(behind), "Blues_r", vmin=0, vmax=7, aspect="auto")
    for (row, column), value in np.ndenumerate(behind):
        text = "" if np.isnan(value) else f"{value:,.1f}" if value else "best"
        ax.text(column, row, text, ha="center", va="center", color="white" if value < 20 else INK)
    ax.set_xticks(range(len(EIGHT)), EIGHT)
    ax.set_yticks(range(len(behind)), everything)
    ax.set(xlabel="Form fitted", ylabel="Data")
    caption = (
        "Nats behind the best form. A chain is also an order, a hierarchy and a narrow grid, so "
        "those trail it by their priors alone. A tree cannot be fitted to a relation."
    )
    return Panel("Which form fits which data", caption, figure)
