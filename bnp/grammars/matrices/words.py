"""An expression in plain English."""

from collections.abc import Iterator
from itertools import chain, count
from typing import NamedTuple

import numpy as np

from bnp.grammars.matrices.nodes import Discrete, Gaussian, Node, Walk, symbols

_NAMES = {
    "G": "no structure",
    "GG+G": "low rank",
    "MG+G": "clusters of rows",
    "GMᵀ+G": "clusters of columns",
    "BG+G": "binary features of rows",
    "GBᵀ+G": "binary features of columns",
    "CG+G": "a random walk down the rows",
    "GCᵀ+G": "a random walk along the columns",
    "M(GMᵀ+G)+G": "co-clusters",
    "(MG+G)Mᵀ+G": "co-clusters",
    "B(GBᵀ+G)+G": "binary matrix factorisation",
    "(BG+G)Bᵀ+G": "binary matrix factorisation",
    "(MG+G)G+G": "low rank, with clusters of rows",
    "G(GMᵀ+G)+G": "low rank, with clusters of columns",
    "(MG+G)(GMᵀ+G)+G": "low rank, with clusters of rows and of columns",
    "(exp(G)∘G)G+G": "sparse coding of rows",
    "G(exp(G)∘G)+G": "sparse coding of columns",
    "(exp(GG+G)∘G)G+G": "sparse coding with dependent scales",
    "(CG+G)G+G": "a linear dynamical system down the rows",
    "G(GCᵀ+G)+G": "a linear dynamical system along the columns",
}


def name_of(root: Gaussian) -> str:
    """What the expression is usually called."""
    for own, noun in ((root, "rows"), (root.T, "columns")):
        if isinstance(own.left, Discrete) and own.left.value.shape[1] == 1 and own.right.is_leaf:
            return f"one mean for all {noun}"
    return _NAMES.get(symbols(root), "a composite structure")


class Part(NamedTuple):
    """A matrix of an expression: what it is, and what one of its rows and of its columns is."""

    node: Node
    name: str
    row: str
    column: str

    @property
    def T(self) -> "Part":
        return Part(self.node.T, self.name, self.column, self.row)


def parts(root: Gaussian) -> Iterator[tuple[Part, str]]:
    """Each matrix from the top down, with a sentence on how it is made, or "" if it is not."""
    return _parts(Part(root, "the matrix", "row", "column"), set())


def _parts(part: Part, nouns: set[str]) -> Iterator[tuple[Part, str]]:
    names = chain([part.name], (f"{part.name} ({number})" for number in count(2)))
    node, part = part.node, part._replace(name=next(own for own in names if own not in nouns))
    nouns.add(part.name)
    if not isinstance(node, Gaussian) or node.is_leaf:
        yield part, ""
        return
    if node.scales is not None:
        sentence = "most values are near 0 and a few are large"
        beneath = [part._replace(node=node.scales, name=f"the log scales of {part.name}")]
    elif isinstance(node.right, Gaussian):
        sentence, *beneath = _product(part, nouns)
    else:
        sentence, design, values = _product(part.T, nouns)
        beneath = [values.T, design.T]
    yield part, f"In {part.name}, {sentence}."
    for own in beneath:
        yield from _parts(own, nouns)


def _product(part: Part, nouns: set[str]) -> tuple[str, Part, Part]:
    """For a product whose right factor is Gaussian. `nouns` are those that are taken."""
    node, row, column = part.node, part.row, part.column
    assert isinstance(node, Gaussian)
    left, right = node.left, node.right
    if isinstance(left, Walk):
        sentence = f"each {row} is the {row} before it plus a random step"
        return (
            sentence,
            Part(left, "time", row, row),
            Part(right, f"the steps between {row}s", row, column),
        )
    number = left.value.shape[1]
    kind = "factor" if isinstance(left, Gaussian) else {"M": "cluster", "B": "feature"}[left.letter]
    noun = kind if kind == "factor" else f"{row} {kind}"
    while noun in nouns:
        noun = f"inner {noun}"
    nouns.add(noun)
    names = (
        f"the {row}s' {kind}s",
        f"the {noun}s' {'centres' if kind == 'cluster' else 'effects'}",
    )
    if not isinstance(left, Discrete):
        sentence = f"each {row} is a weighted sum of {_counted(number, noun)}"
        names = (f"the {row}s' weights", f"the {column}s' loadings")
    elif number == 1:
        sentence = f"all {row}s share one mean"
    elif kind == "cluster":
        sentence = f"the {row}s fall into {number} clusters, {_sizes(left.value)}"
    else:
        sentence = (
            f"each {row} is a baseline plus some of {_counted(number - 1, 'binary feature')}, held "
            f"by groups {_sizes(left.value[:, 1:])}"
        )
    return sentence, Part(left, names[0], row, noun), Part(right, names[1], noun, column)


def _counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _sizes(members: np.ndarray) -> str:
    sizes = [f"{size:,.0f}" for size in members.sum(axis=0)]
    return f"of {', '.join(sizes)}" if len(sizes) <= 6 else f"of {sizes[0]} down to {sizes[-1]}"
