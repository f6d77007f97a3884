"""Adults search graphs on which connected nodes pay alike (experiment 2)."""

from pathlib import Path

import pandas as pd

from bnp.data import Dataset

FILES = {
    "trials.csv": "68ea131a39d32341b2fd3f9db1f7b6e2464da0fca5b5971ae7f8d07228fed941",
    "edges.csv": "589661925fc79d43d19bce250c4f806f7886c9b17766d98826b919ec06bad531",
    "nodes.csv": "b9798fe0eb26defbc46a655b4f72d770a71c75de60b03f28b06eacdb536e39ac",
}


def read(folder: Path) -> dict[str, pd.DataFrame]:
    """`trials` without the tenth round, which the authors did not model; `edges`; `payoffs`."""
    trials, edges, nodes = (pd.read_csv(folder / name, dtype={"id": str}) for name in FILES)
    trials = trials[trials["round"] < 10].rename(columns={"id": "participant", "z": "reward"})
    payoffs = nodes.assign(world=nodes["graph"], payoff=nodes["reward"])
    return {
        "trials": trials.assign(world=trials["graph"]).reset_index(drop=True),
        "edges": edges,
        "payoffs": payoffs[["world", "graph", "arm", "payoff"]],
    }


DATASET = Dataset(
    description=(
        "Search: 98 adults make 25 choices in each of 9 rounds, on 40 graphs of 64 nodes. For "
        "gp-ucb and bmt-ucb."
    ),
    citation="Wu, Schulz & Gershman (2021), Computational Brain & Behavior. GPL-3.0.",
    folder="wu2021_graph",
    url=None,
    originals="https://github.com/charleywu/graphInference",
    files=FILES,
    read=read,
)
