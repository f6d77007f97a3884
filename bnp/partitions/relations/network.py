"""From the relations as they were read to types of entity that they share."""

import math
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bnp.errors import InputError, unknown
from bnp.io.links import Axis, Links, id_key, read_links
from bnp.io.sheet import plain_name
from bnp.partitions.relations.cells import MOST_LISTED, Cells
from bnp.partitions.relations.relation import Relation, Shape

MOST_RELATIONS, MOST_ENTITIES = 12, 200_000
_ENDS = "from|to|source|target|src|dst|ego|alter|sender|receiver|head|tail"
_ROLE = re.compile(rf"^({_ENDS})(_|$)|_({_ENDS}|[abij])$|_?[12]$|^[abijuv]$")


class Network(NamedTuple):
    """The ids of each type's entities, the relations among them, and how they were understood."""

    ids: dict[str, np.ndarray]
    relations: dict[str, Relation]
    headers: dict[str, list[str]]
    notes: list[str]


def read_network(
    sources: Any, types: Mapping[Any, str] | None, unlisted: str, directed: bool | None
) -> Network:
    """From one relation, a mapping from names to relations, or a list of paths."""
    given = {str(key): str(kind) for key, kind in (types or {}).items()}
    named, read = _by_name(sources), {}
    for name, source in named.items():
        foreign = tuple(f"{other}." for other in named if other != name)
        own = {k.removeprefix(f"{name}."): v for k, v in given.items() if not k.startswith(foreign)}
        read[name] = read_links(source, own)
        if len(read[name].cells) > MOST_LISTED:
            raise InputError(f"{name} lists more than the limit of {MOST_LISTED:,} cells.")
    kinds, spellings = _types(read, given)
    ids = {kind: _in_order(own) for kind, own in spellings.items()}
    for kind, entities in ids.items():
        if len(entities) > MOST_ENTITIES:
            raise InputError(f"{kind} has more than the limit of {MOST_ENTITIES:,} entities.")
    relations, notes = {}, []
    for name, links in read.items():
        if not links.is_matrix:
            default = {"absent": 0.0, "unknown": np.nan}.get(unlisted, links.unlisted)
            links = links._replace(unlisted=default)
        relations[name], remarks = _relation(links, kinds[name], ids, directed)
        arguments = " × ".join(
            kind + f" ({axis.header})" * (axis.header != kind)
            for kind, axis in zip(kinds[name], links.axes, strict=True)
        )
        notes.append(f"Relation {name!r} was read as {'; '.join([arguments, *remarks])}.")
    headers = {name: [axis.header for axis in links.axes] for name, links in read.items()}
    return Network(ids, relations, headers, notes)


def positions_of(cells: Any, ids: np.ndarray) -> np.ndarray:
    """Where each cell is among `ids`, or −1."""
    codes, distinct = pd.factorize(np.asarray(cells))
    return np.append(pd.Index(map(id_key, ids)).get_indexer([*map(id_key, distinct)]), -1)[codes]


def _by_name(sources: Any) -> dict[str, Any]:
    several = sources if isinstance(sources, list | tuple) else [sources]
    if all(isinstance(source, str | os.PathLike) for source in several):
        stems = [Path(source).stem for source in several]
        names = stems if len(set(stems)) == len(stems) else map(str, several)
        sources = dict(zip(names, several, strict=True))
    elif not isinstance(sources, Mapping):
        sources = {"links": sources}
    if not 1 <= len(sources) <= MOST_RELATIONS:
        raise InputError(
            f"Give 1 to {MOST_RELATIONS} relations. For more, list them in one table, with a "
            "column that names the relation."
        )
    return {str(name): source for name, source in sources.items()}


def _types(
    read: dict[str, Links], given: dict[str, str]
) -> tuple[dict[str, list[str]], dict[str, dict[str, str]]]:
    """Each relation's types, and for each type the first spelling of each id."""
    kinds: dict[str, list[str]] = {}
    spellings: dict[str, dict[str, str]] = {}
    unused = {plain_name(k): k for k, kind in given.items() if kind not in ("value", "ignore")}
    choices = {plain: given[key] for plain, key in unused.items()}
    for name, links in read.items():
        kinds[name] = []
        for number, axis in enumerate(links.axes, start=1):
            handles = [axis.header, str(number), *["row"] * (links.is_matrix and number == 1)]
            keys = [plain_name(prefix + own) for prefix in (f"{name}.", "") for own in handles]
            ids = [id_key(spelled) for spelled in axis.ids]
            kind = next((choices[key] for key in keys if key in choices), None)
            kind = kind or _likely_type(axis, set(ids), spellings, links.is_matrix)
            for key, spelled in zip(ids, axis.ids, strict=True):
                spellings.setdefault(kind, {}).setdefault(key, str(spelled))
            kinds[name].append(kind)
            unused = {plain: key for plain, key in unused.items() if plain not in keys}
    for key in unused.values():
        raise unknown("column", key, [axis.header for own in read.values() for axis in own.axes])
    return kinds, spellings


def _likely_type(axis: Axis, ids: set[str], known: dict[str, dict], is_matrix: bool) -> str:
    """Shared words show a shared type. Shared numbers do so only with a like header, or none."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", axis.header)  # As in FromNodeId.
    stem = _ROLE.sub("", plain_name(spaced)) or "entity"
    stem = "entity" if stem.isdecimal() else stem
    numbered = all(key.isdecimal() for key in ids)
    for kind, others in known.items():
        both = len(ids & others.keys())
        if axis.named and kind == stem:
            same = both > 0
        elif not numbered:
            same = both > min(len(ids), len(others)) / 2
        elif is_matrix:
            same = not axis.named and ids == others.keys()
        else:
            same = not axis.named and both > len(ids | others.keys()) / 2
        if same:
            return kind
    names = (stem, axis.header, *(f"{stem} {n + 2}" for n in range(len(known))))
    return next(name for name in names if name not in known and not name.isdecimal())


def _in_order(spellings: dict[str, str]) -> np.ndarray:
    keys = sorted(spellings, key=int) if all(map(str.isdecimal, spellings)) else spellings
    return np.array([spellings[key] for key in keys], object)


def _relation(
    links: Links, kinds: list[str], ids: dict[str, np.ndarray], directed: bool | None
) -> tuple[Relation, list[str]]:
    sides = [len(ids[kind]) for kind in kinds]
    if math.prod(sides) >= 2**53:
        raise InputError(f"{links.place} has too many possible cells to count.")
    places = [positions_of(axis.ids, ids[k]) for axis, k in zip(links.axes, kinds, strict=True)]
    listed = [own[entities] for own, entities in zip(places, links.cells.T, strict=True)]
    values = pd.Series(links.values, np.ravel_multi_index(listed, sides))
    cells, remarks = Cells(links.place, [ids[k] for k in kinds], values, links.unlisted).once(), []
    if not links.is_matrix:
        remarks.append(f"unlisted links are {'absent' if cells.closed else 'unknown'}")
    elif cells.closed:
        # An entity that only another relation names was not asked about here.
        for axis, own in enumerate(places):
            cells = cells.forgetting(axis, np.setdiff1d(np.arange(sides[axis]), own))

    twice = [kind for kind in kinds if kinds.count(kind) == 2]
    pair, mirrored = tuple(n for n, kind in enumerate(kinds) if kind in twice[:1]), False
    if pair:
        mirrored = (
            cells.look_undirected(pair, links.is_matrix) if directed is None else not directed
        )
        remarks.append("undirected" if mirrored else "directed")
        cells = cells.both_ways(pair) if mirrored else cells
        if mirrored or not cells.diagonal_varies(pair):
            cells = cells.without_diagonal(pair)
            remarks.append("pairs of an entity with itself are left out")
    values = cells.values[cells.values != 0] if cells.closed else cells.values.dropna()
    absent = len(values) < math.prod(sides) if cells.closed else (values == 0).any()
    if not (values == 1).any() or not absent:
        raise InputError(f"{links.place}: a relation needs both links and known absences of them.")
    shape = Shape(tuple(map(list(ids).index, kinds)), cells.closed, pair if mirrored else ())
    entities = np.array(np.unravel_index(values.index, sides), np.int32).T
    return Relation(shape, entities, values.to_numpy()), remarks
