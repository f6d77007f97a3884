"""`bnp discover matrix`."""

from experiments.cli.common import Json, Plugins, Seed, Settings, pairs, start_computing
from experiments.cli.finding import FoundOut, TableFile, Types, find


def matrix(
    file: TableFile,
    types: Types = None,
    out: FoundOut = None,
    settings: Settings = None,
    seed: Seed = 0,
    as_json: Json = False,
    plugins: Plugins = None,
) -> None:
    """Find how a matrix decomposes into factors, clusters, features and walks; fill its gaps."""
    start_computing()
    from bnp.grammars.matrices import discover

    given = {"types": pairs("--type", types)}
    find("matrix", discover, file, given, out, settings, seed, as_json)
