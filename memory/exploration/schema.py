"""The tables of a bandit task."""

from dataclasses import replace

from bnp.io.schema import PARTICIPANT, Column, Table

ORDER = ("session", "block", "round", "trial")


def _optional(name: str, about: str, kind: str = "number", **more: bool) -> Column:
    return Column(name, about, kind, required=False, may_be_empty=True, **more)  # type: ignore[arg-type]


def _filled(column: Column) -> Column:
    return replace(column, may_be_empty=False)


NAMING = (
    _optional("x", "the chosen option's place on a line or a grid"),
    _optional("y", "its place on a grid's other axis"),
    _optional("arm", "or its name: a node, or a row of the options table", "label"),
)
REWARD = Column("reward", "what it paid, on any scale", may_be_empty=True)
GRAPH = _optional("graph", "which graph, if the edges table has several", "label")
PLACE = tuple(_optional(name, "as in the trials", "label") for name in ORDER)

COLUMNS = (
    *NAMING,
    REWARD,
    Column.binary(
        "forced",
        "1 where the option was shown and not chosen; by default each round's first row",
        ("free",),
        ("forced",),
        required=False,
    ),
    GRAPH,
    _filled(_optional("context", "what the rewards may depend on", numbered=True)),
    _optional("offered", "the arms that could be chosen, if not all", "label", numbered=True),
    _optional("threshold", "a reward below this ends the round; empty where none does"),
    _optional("group", "people who saw one another's choices and rewards", "label"),
    _optional("world", "for simulation: which rows of the payoffs table apply", "label"),
)
TABLES = (
    Table(
        "options",
        (
            *map(_filled, NAMING),
            _filled(_optional("feature", "the option's features", numbered=True)),
        ),
        required=False,
    ),
    Table(
        "edges",
        (
            Column("a", "a node", "label"),
            Column("b", "a node joined to it", "label"),
            _filled(GRAPH),
            _filled(_optional("weight", "1 by default", positive=True)),
        ),
        required=False,
    ),
    Table(
        "payoffs",
        (
            Column("world", "one environment", "label"),
            *map(_filled, (*NAMING, GRAPH)),
            Column("payoff", "the option's mean reward there"),
        ),
        required=False,
    ),
    Table("partners", (PARTICIPANT, *PLACE, *NAMING, REWARD), required=False),
)
