"""Find the form of the structure behind features, similarities or a relation."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from bnp import registry
from bnp.errors import InputError, NumericalError
from bnp.grammars.forms.gaussian import Features
from bnp.grammars.forms.grammar import Form
from bnp.grammars.forms.graph import Graph
from bnp.grammars.forms.likelihood import Fit
from bnp.grammars.forms.observations import from_features, from_similarities
from bnp.grammars.forms.reading import Table, read_table
from bnp.grammars.forms.relations import Relation, is_symmetric
from bnp.grammars.forms.result import Entry, Forms, forms_of
from bnp.grammars.forms.search import LEAST_GAIN, Search, run
from bnp.runtime import one_blas_thread, seed_for
from bnp.settings import Configurable, configure, setting

# Patterns of missing cells × entities², up to which every step of a search is scored exactly.
_MOST_EXACT_CELLS, _MOST_COMPLETIONS, _FINAL_TOLERANCE = 10_000, 4, 1e-8


class FormSettings(Configurable):
    """The settings of `discover`."""

    data: Literal["auto", "features", "similarity", "relation"] = setting(
        "auto", "what the table holds"
    )
    forms: tuple[str, ...] | None = setting(None, "those to compare; by default, all registered")
    restarts: int = setting(2, "further searches for each form that could win", ge=0, le=1000)
    features: int = setting(1000, "how many features similarities count as", ge=1, le=100_000)
    standardise: bool = setting(False, "give each feature mean 0 and variance 1")


def discover(
    table: Any, *, types: Mapping[Any, str] | None = None, seed: int = 0, **settings: Any
) -> Forms:
    """The best graph S of each form F, ranked by ln P(data | S) + ln P(S | F).

    Args:
        table: A path, a DataFrame or an array: features (entity, feature), or a square matrix of
            similarities or of a relation (from, to). Cells may be empty.
        types: For some columns of features, a type as in `bnp.partitions.discover`.
        seed: Picks the order of the search's moves.
        settings: Those of `FormSettings`.
    """
    chosen = configure(registry.forms, FormSettings, settings)
    names = registry.forms.working() if chosen.forms is None else chosen.forms
    forms = {name: _form(name) for name in names}
    read = read_table(table, chosen.data, types, chosen.standardise)
    with one_blas_thread():
        entries = (_of_relation if read.kind == "relation" else _of_features)(
            read, forms, chosen, seed
        )
    if not entries:
        raise InputError(f"No form is left to compare. {' '.join(read.notes)}".strip())
    return forms_of(read, entries, chosen, seed)


def score(table: Any, form: str, graph: Graph, *, directed: bool = False, **settings: Any) -> float:
    """ln P(data | S) + ln P(S | F) for a graph of your own, which is trusted to be of that form.

    `table` and `settings` are as in `discover`. `directed` applies to a relation.
    """
    chosen, kind = configure(registry.forms, FormSettings, settings), _form(form)
    read = read_table(table, chosen.data, None, chosen.standardise)
    if len(graph.homes) != len(read.names):
        raise InputError(f"The graph has {len(graph.homes)} entities, not {len(read.names)}.")
    graph.check_connected()
    if read.kind == "relation":
        if directed not in kind.directions:
            advice = f" Say directed={not directed}." * bool(kind.directions)
            way = "a directed" if directed else "an undirected"
            raise InputError(f"The form {form!r} does not apply to {way} relation.{advice}")
        fit = Relation(read.values, kind, directed).fit(graph)
        return float(fit.log_evidence + kind.log_prior(graph, directed))
    with one_blas_thread():
        fit = _polished(_gaussian(read, chosen), graph)
    if not fit.converged:
        raise NumericalError("The edges' lengths did not converge on this graph.")
    return float(fit.log_evidence + kind.log_prior(graph))


def _form(name: str) -> Form:
    kind = registry.forms.get(name)
    if not (isinstance(kind, type) and issubclass(kind, Form)) or kind.__abstractmethods__:
        raise InputError(f"The form {name!r} must be a subclass of Form with split and log_count.")
    return kind()


def _rng(*identity: object) -> np.random.Generator:
    return np.random.default_rng(seed_for(*identity, "forms"))


def _gaussian(table: Table, settings: FormSettings) -> Features:
    if table.kind == "features":
        return from_features(table.values, table.notes)
    return from_similarities(table.values, settings.features, table.notes)


def _polished(data: Features, graph: Graph, start: np.ndarray | None = None) -> Fit:
    fit = data.fit(graph, start, tolerance=_FINAL_TOLERANCE)
    assert fit is not None  # There is no bar to fall below.
    return fit


def _of_features(
    table: Table, forms: dict[str, Form], settings: FormSettings, seed: int
) -> list[Entry]:
    data = _gaussian(table, settings)
    exact = data.complete or data.moments.size <= _MOST_EXACT_CELLS
    searched = data if exact else data.stand_in()
    searches = {name: Search(form, searched, _rng(seed, name)) for name, form in forms.items()}
    run(list(searches.values()), settings.restarts)
    entries = []
    for name, search in searches.items():
        fit = _polished(data, search.best.graph, search.best.log_weights)
        # Structural EM: search on the data as this fit completes them, and score exactly.
        for _ in range(0 if exact else _MOST_COMPLETIONS):
            again = Search(search.form, data.stand_in(fit), search.rng)
            again.start_from([fit.graph])
            better = _polished(data, again.best.graph, again.best.log_weights)
            if not better.converged or search.score(better) < search.score(fit) + LEAST_GAIN:
                break
            fit = better
        entries.append(Entry(name, search.form, fit, search.log_prior(fit.graph)))
    return entries


def _of_relation(
    table: Table, forms: dict[str, Form], settings: FormSettings, seed: int
) -> list[Entry]:
    symmetric = is_symmetric(table.values)
    searches = [
        (name, Search(form, Relation(table.values, form, directed), _rng(seed, name, directed)))
        for name, form in forms.items()
        for directed in form.directions
        if not (directed and symmetric)
    ]
    if unfit := [name for name in forms if name not in dict(searches)]:
        kind = "a symmetric relation" if symmetric else "a relation"
        table.notes.append(f"Left out, as they do not apply to {kind}: {', '.join(unfit)}.")
    run([search for _, search in searches], settings.restarts)
    best = dict(sorted(searches, key=lambda pair: pair[1].score(pair[1].best)))
    return [Entry(name, s.form, s.best, s.log_prior(s.best.graph)) for name, s in best.items()]
