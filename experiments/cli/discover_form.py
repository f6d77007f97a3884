"""`bnp discover form`."""

from experiments.cli.common import Json, Plugins, Seed, Settings, pairs, start_computing
from experiments.cli.finding import FoundOut, TableFile, Types, find


def form(
    file: TableFile,
    types: Types = None,
    out: FoundOut = None,
    settings: Settings = None,
    seed: Seed = 0,
    as_json: Json = False,
    plugins: Plugins = None,
) -> None:
    """Say whether features, similarities or a relation form a tree, a ring, a chain or another."""
    start_computing()
    from bnp.grammars.forms import discover

    find("form", discover, file, {"types": pairs("--type", types)}, out, settings, seed, as_json)
