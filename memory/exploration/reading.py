"""From a user's tables to the options, and to who chose which of them when."""

import re

import numpy as np
import pandas as pd

from bnp.errors import InputError
from bnp.fitting.model import Tables
from bnp.io.cells import MISSING, as_text, without_decimals
from bnp.io.tables import CellError
from memory.exploration.options import MAX_OPTIONS, Options, natural_order
from memory.exploration.schema import ORDER

Range = tuple[float, ...]

_COVERED = 4


def options_of(trials: pd.DataFrame, tables: Tables, ranges: dict[str, Range]) -> Options:
    """From the edges table, the options table, the trials' x and y, or their arms."""
    if "edges" in tables:
        return _graphs(trials, tables["edges"])
    if "options" in tables:
        return _listed(tables["options"].reset_index(drop=True))
    if "x" in trials or ranges["x"]:
        names = ["x", "y"] if "y" in trials or ranges["y"] else ["x"]
        options = Options.lattice({name: _axis(trials, name, ranges[name]) for name in names})
        _refuse_doubtful_edges(trials, options, [name for name in names if not ranges[name]])
        return options
    if "arm" in trials and "y" not in trials:
        names = pd.concat([labels(trials[c]) for c in ["arm", *numbered(trials, "offered")]])
        return Options.arms(names[names != ""].drop_duplicates().sort_values(key=natural_order))
    raise InputError(
        "No column says which option was chosen. Give x and y for a grid, x for a line, or arm. If "
        "they have other names, say --column x=NAME (in Python, columns={'x': NAME})."
    )


def numbered(table: pd.DataFrame, stem: str) -> list[str]:
    """The columns `stem_1`, `stem_2` and so on."""
    return [name for name in table if re.fullmatch(rf"{stem}_\d+", name)]


def labels(column: pd.Series) -> pd.Series:
    """Text in which 3.0 is 3, and NA is empty."""
    texts = {cell: without_decimals(as_text(cell)) for cell in column.unique()}
    return column.map({k: "" if v.casefold() in MISSING else v for k, v in texts.items()})


def with_numbered_order(table: pd.DataFrame) -> pd.DataFrame:
    """With rounds, trials and the like as numbers, unless they are names."""
    numbers = table.filter(ORDER).apply(pd.to_numeric, errors="coerce")
    return table.assign(**numbers.dropna(axis=1))


def _graphs(trials: pd.DataFrame, edges: pd.DataFrame) -> Options:
    edges = edges.assign(**{end: labels(edges[end]) for end in "ab"})
    for row in edges.index[(edges[["a", "b"]] == "").any(axis=1)][:1]:
        raise InputError(f"The edges table, row {row}: an edge needs a node at both ends.")
    if "graph" not in edges and "graph" in trials and trials["graph"].nunique() > 1:
        raise InputError(
            "The trials name several graphs, so the edges table needs a graph column too."
        )
    options = Options.graph(edges)
    if len(options.graphs) > 1 and "graph" not in trials:
        raise InputError("The edges table has several graphs, so trials need a graph column.")
    return options


def _listed(table: pd.DataFrame) -> Options:
    names = [name for name in ("x", "y", "arm") if name in table]
    if not {"x", "arm"} & set(names):
        raise InputError("The options table needs an arm column, or x and y.")
    naming = table[names].assign(**{n: labels(table[n]) for n in names if n == "arm"})
    if (twice := naming.duplicated("arm" if "arm" in names else None)).any():
        raise InputError(f"The options table has {_spelled(naming[twice].iloc[0])} twice.")
    features = numbered(table, "feature") or [name for name in names if name != "arm"]
    return Options.features(table[features], naming) if features else Options(naming)


def steps_over(ends: Range) -> np.ndarray:
    """Whole coordinates from one end to the other, or enough of them to be refused."""
    return np.arange(ends[0], min(ends[1], ends[0] + MAX_OPTIONS) + 1)


def _mend(name: str, step: float = 1.0) -> str:
    setting = f"say --set {name}_range=FIRST,LAST, or " * bool(step == 1)
    return f"{setting}list the options in --table options=FILE."


def _axis(trials: pd.DataFrame, name: str, given: Range) -> np.ndarray:
    if given:
        return steps_over(given)
    used = np.unique(trials[name].dropna().round(9)) if name in trials else np.empty(0)
    if len(used) < 2:
        raise InputError(f"The trials do not show how far {name} runs. So {_mend(name)}")
    gaps = np.diff(used)
    if gaps.max() > 1.02 * gaps.min():
        below, above = used[gaps.argmax() : gaps.argmax() + 2]
        odd = min(below, above, key=lambda value: (trials[name].round(9) == value).sum())
        problem = f"no {name} lies between {below:g} and {above:g}, so the options are unclear."
        row = (trials[name].round(9) == odd).idxmax()
        raise CellError(row, name, f"{problem} If this value is right, {_mend(name, gaps.min())}")
    return used


def _refuse_doubtful_edges(trials: pd.DataFrame, options: Options, inferred: list[str]) -> None:
    """A lattice may be larger than its visits. It is trusted if its edges were visited often, or
    if it is a square that starts at 0 or 1."""
    axes = list(options.table)
    visits, ends = trials[axes].dropna(), options.table.agg(["min", "max"])
    visits = visits[(visits.diff() != 0).any(axis=1)]
    usual = len(axes) == 2 and (ends["x"] == ends["y"]).all() and ends.at["min", "x"] in (0, 1)
    for name in inferred:
        for end in ends[name]:
            edge = visits[visits[name].round(9) == end]
            across = (visits[axes[-1]] == end).sum()
            alone = (edge[axes] == end).all(axis=None) and across == len(edge)
            if len(axes) == 2 and alone and len(visits) > options.size:
                problem = f"only ({end:g}, {end:g}) was chosen on these edges. If that is a code"
                raise CellError(
                    edge.index[0], name, f"{problem} for no choice, empty it. If not, {_mend(name)}"
                )
            if len(edge) < _COVERED and not usual:
                step = np.diff(np.unique(options.table[name])).min()
                raise InputError(
                    f"Too few trials show whether {name} ends at {end:g}. So {_mend(name, step)}"
                )


def _spelled(option: pd.Series) -> str:
    return ", ".join(f"{name} {as_text(value)}" for name, value in option.items() if value != "")


def graph_numbers(options: Options, rows: pd.DataFrame) -> np.ndarray:
    """The number of each row's graph; 0 if graphs have no names, and −1 if it is unknown."""
    if options.graphs[0] == "" or "graph" not in rows:
        return np.zeros(len(rows), int)
    return labels(options.graphs.to_series()).pipe(pd.Index).get_indexer(labels(rows["graph"]))


def locate(
    options: Options, rows: pd.DataFrame, table: str = "", column: str = "arm"
) -> np.ndarray:
    """The number of the option that each row names, or −1 where it names none.

    Args:
        table: The side table that the rows are from, if they are not the trials.
        column: Where an arm's name is.
    """
    places = [name for name in ("x", "y") if name in options.table]
    if "arm" in options.table and column in rows:
        own = pd.DataFrame({"arm": labels(rows[column])})
        empty = own == ""
    elif places and set(places) <= set(rows) and column == "arm":
        own = rows[places].astype(float).round(9)
        empty = own.isna()
    else:
        wanted = " and ".join(places if column == "arm" and places else ["arm"])
        raise InputError(f"The {table or 'trials'} table must name its options by {wanted}.")
    if len(options.graphs) > 1 and "graph" not in rows:
        raise InputError(f"There are several graphs, so the {table} table needs a graph column.")
    known = options.table[list(own)].astype(object if "arm" in own else float).round(9)
    if (twice := known.assign(graph=options.numbers[0]).duplicated()).any():
        raise InputError(f"Two options have {_spelled(known[twice].iloc[0])}. Name them by arm.")
    graphs = graph_numbers(options, rows)
    index = pd.MultiIndex.from_frame(known.assign(graph=options.numbers[0]))
    found = index.get_indexer(pd.MultiIndex.from_frame(own.assign(graph=graphs)))
    for row in rows.index[((found < 0) & ~empty.all(axis=1)) | (graphs < 0)][:1]:
        problem, at = f"{_spelled(own.loc[row])} is not one of the options.", column
        if graphs[rows.index.get_loc(row)] < 0:
            problem, at = f"{rows.at[row, 'graph']!r} is not in the edges table.", "graph"
        elif "arm" not in own:
            at = next((name for name in own if own.at[row, name] not in set(known[name])), "x")
        raise (
            InputError(f"The {table} table, row {row}: {problem}")
            if table
            else CellError(row, at, problem)
        )
    return np.where(found < 0, -1, options.numbers[1][found])


def named(options: Options, graphs: np.ndarray, numbers: np.ndarray) -> dict[str, np.ndarray]:
    """The inverse of `locate`: the columns that name these options, empty for −1."""
    rows = np.full((len(options.graphs), options.size + 1), -1)
    rows[options.numbers] = np.arange(len(options.table))
    table = options.table.drop(columns="graph", errors="ignore").reindex(rows[graphs, numbers])
    table = table.fillna({"arm": ""})
    whole = [name for name in table if name != "arm" and (table[name] % 1 == 0).all()]
    return {name: own.to_numpy() for name, own in table.astype(dict.fromkeys(whole, int)).items()}


def round_numbers(trials: pd.DataFrame) -> pd.Series:
    """A number for each round of each participant. Any new session or block starts a round."""
    keys = ["participant", *(name for name in ORDER[:-1] if name in trials)]
    return trials.groupby(keys, sort=False).ngroup()


def is_free(trials: pd.DataFrame) -> pd.Series:
    """Which rows were the participant's own choice."""
    return trials["forced"] == 0 if "forced" in trials else round_numbers(trials).duplicated()


def partners_of(trials: pd.DataFrame, tables: Tables) -> pd.DataFrame:
    """A row for each partner that was seen on each trial, whose position is in `at`."""
    order = [name for name in ORDER if name in trials]
    own = trials.assign(at=np.arange(len(trials)), **{n: labels(trials[n]) for n in order})
    if "partners" in tables:
        seen, keys = tables["partners"], ["participant", *order]
        if missing := [name for name in order if name not in seen]:
            raise InputError(f"The partners table needs the trials' column {missing[0]!r}.")
        seen = seen.assign(**{name: labels(seen[name]) for name in order})
        found = seen.reset_index().merge(own[[*keys, "at", *own.filter(["graph"])]], on=keys)
        found = found.set_index("index")
    elif "group" in trials:
        if "trial" not in order:
            own, order = (
                own.assign(trial=own.groupby(round_numbers(own)).cumcount()),
                [*order, "trial"],
            )
        own = own[labels(own["group"]) != ""]
        if own.groupby("group")["participant"].nunique().max() > 16:
            raise InputError("A group can have at most 16 people, who all see one another.")
        pairs = own[["group", *order, "participant", "at"]].merge(
            own.drop(columns="at"), on=["group", *order], suffixes=("", "_seen")
        )
        found = pairs[pairs["participant"] != pairs["participant_seen"]]
    else:
        raise InputError("To learn from others, give a group column or --table partners=FILE.")
    if found.empty:
        raise InputError("Nobody has a partner on any trial. Check the groups, rounds and trials.")
    return found
