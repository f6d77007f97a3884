"""A task's tables as the arrays that an agent runs on."""

from typing import Any

import numpy as np
import pandas as pd

from bnp.errors import InputError
from bnp.fitting.model import Note, Shared, Tables
from bnp.io.tables import refuse_rows
from memory.exploration import reading, scales
from memory.exploration.agent import Agent
from memory.exploration.options import Options
from memory.exploration.space import Space

NO_DANGER = -10.0
NOISE = "reward/noise"  # No column of a user's has a slash in its role.
_MAX_WORK, _MAX_JOINT = 1e9, 400


def space_for(agent: Agent, options: Options, contextual: bool) -> Space:
    """The options as `agent` needs them, or an error that says what they lack."""
    needs = {name: bias.needs for name, bias in agent.biases}
    needs |= {} if contextual else {"learner": agent.learner.needs}
    for name, need in needs.items():
        graph_will_do = need != "features" and options.adjacency is not None
        if need != "nothing" and options.points is None and not graph_will_do:
            graph = "" if need == "features" else ", or a graph in --table edges=FILE"
            raise InputError(
                f"{'This learner' if name == 'learner' else name.capitalize()} must know where the "
                f"options are. Give x and y, or their features in --table options=FILE{graph}."
                + " For independent arms, use bmt-ucb."
                * (name == "learner" and bool(graph))
            )
    space = options.space("distance" in needs.values())
    agent.learner.check(space._replace(spectrum=None) if contextual else space)
    return space


def check_work(agent: Agent, size: int, length: int, watched: int, contextual: bool) -> None:
    """Refuse a round that would take more than about a second."""
    if agent.value.joint and size > _MAX_JOINT:
        raise InputError(f"This value takes at most {_MAX_JOINT} options, not {size:,}.")
    copies = length if contextual and agent.learner.needs != "nothing" else 1
    copies *= size if agent.value.joint else 1
    if agent.learner.work(length * (1 + watched * agent.social)) * size * copies > _MAX_WORK:
        raise InputError(
            f"A round of {length:,} trials among {size:,} options is too long for this learner. If "
            "beliefs restart, give a round column. The manual has the limits."
        )


def scaled_contexts(contexts: np.ndarray) -> np.ndarray:
    """With each dimension, the last axis, running from −1 to 1."""
    flat = contexts.reshape(-1, contexts.shape[-1])
    low, high = flat.min(axis=0), flat.max(axis=0)
    return (2 * contexts - low - high) / np.where(high > low, high - low, 1.0)


def prepare(
    agent: Agent, options: Options, scale: reading.Range, trials: pd.DataFrame, tables: Tables
) -> dict[str, Any]:
    """What `Model.prepare` gives. A design that has been set up for play has the column `NOISE`."""
    (low, high), rounds = scale, reading.round_numbers(trials)

    def scaled(rewards: Any) -> np.ndarray:
        return (np.asarray(rewards, float) - (low + high) / 2) / (high - low)

    contexts, graphs = reading.numbered(trials, "context"), reading.graph_numbers(options, trials)
    space = space_for(agent, options, bool(contexts))
    episode = (rounds - rounds.groupby(trials["participant"]).transform("min")).to_numpy()
    position, chosen = rounds.groupby(rounds).cumcount().to_numpy(), reading.locate(options, trials)
    found: dict[str, Any] = {
        "episode": episode,
        "position": position,
        "option": chosen,
        "n_options": np.atleast_2d(space.exists).sum(axis=1)[graphs],
        "rounds": Shared(np.zeros((episode.max() + 1, position.max() + 1, 0))),
        "space": Shared(space),
    }
    if options.adjacency is not None:
        changed = pd.Series(graphs, trials.index).groupby(rounds).diff().fillna(0) != 0
        refuse_rows(changed, "graph", "the graph changes within a round.")
        found["graph"] = graphs
    if contexts:
        found["contexts"] = scaled_contexts(trials[contexts].to_numpy())
    if reading.numbered(trials, "offered"):
        found["offered"] = offered = offers(options, trials)
        found["n_options"] = (np.diff(np.sort(offered), prepend=-1) > 0).sum(axis=1)
        stray = (chosen >= 0) & (offered != chosen[:, None]).all(axis=1) & reading.is_free(trials)
        refuse_rows(stray, "offered_1", "the option that was chosen is not among those offered.")
    if agent.value.risky:
        if "threshold" not in trials:
            raise InputError("Safe exploration needs a threshold column: the lowest safe reward.")
        scales.refuse_off_scale(trials["threshold"], scale)
        found["threshold"] = np.nan_to_num(scaled(trials["threshold"]), nan=NO_DANGER)
    if watches(agent):
        found["partner_options"], rewards = _partners(options, trials, tables)
        found["partner_rewards"] = scaled(rewards)
        for reward in rewards[np.abs(found["partner_rewards"]) > scales.OFF_SCALE][:1]:
            raise InputError(f"A partner's reward of {reward:g} is far from {low:g} to {high:g}.")
    watched = found["partner_options"].shape[1] if watches(agent) else 0
    check_work(agent, options.size, position.max() + 1, watched, bool(contexts))
    if NOISE in trials:
        payoffs, found["world"] = payoffs_of(options, trials, tables)
        found["payoffs"] = Shared(scaled(np.nan_to_num(payoffs)))
        return found | {"noise": trials[NOISE].to_numpy() / (high - low)}
    scales.refuse_off_scale(trials["reward"], scale)
    unscored = "Forced trials are" if "forced" in trials else "The first trial of each round is"
    note = (
        f"The task is taken to be {_described(options)}, with rewards from {low:g} to {high:g}, "
        f"{len(contexts) or 'no'} context column(s), and up to {episode.max() + 1} round(s) of up "
        f"to {position.max() + 1} trials. {unscored} learned from, but not scored."
    )
    return found | {"reward": scaled(trials["reward"]), "note": Note(note)}


def watches(agent: Agent) -> bool:
    """Whether it takes any notice of partners."""
    return agent.social or "imitation" in dict(agent.biases)


def offers(options: Options, trials: pd.DataFrame) -> np.ndarray:
    """(trial, place): the options on offer, padded with −1."""
    columns = reading.numbered(trials, "offered")
    offered = np.column_stack([reading.locate(options, trials, column=name) for name in columns])
    refuse_rows(
        pd.Series((offered < 0).all(axis=1), trials.index), columns[0], "nothing is offered."
    )
    return offered


def payoffs_of(options: Options, trials: pd.DataFrame, tables: Tables) -> tuple[np.ndarray, ...]:
    """Mean rewards (world, option), and the number of each trial's world."""
    table = tables["payoffs"]
    worlds, names = pd.factorize(reading.labels(table["world"]))
    payoffs = np.full((len(names), options.size), np.nan)
    payoffs[worlds, reading.locate(options, table, "payoffs")] = table["payoff"]
    own = names.get_indexer(reading.labels(trials["world"]))
    refuse_rows(pd.Series(own < 0, trials.index), "world", "this is not in the payoffs table.")
    sizes = np.bincount(options.numbers[0])[reading.graph_numbers(options, trials)]
    for world in own[np.isfinite(payoffs).sum(axis=1)[own] < sizes][:1]:
        raise InputError(f"The payoffs table lacks some options of the world {names[world]!r}.")
    if np.isfinite(payoffs).sum() < len(table):
        raise InputError("The payoffs table has an option twice in one world.")
    return payoffs, own


def _partners(options: Options, trials: pd.DataFrame, tables: Tables) -> tuple[np.ndarray, ...]:
    seen = reading.partners_of(trials, tables)
    place = seen["at"].to_numpy(), seen.groupby("at").cumcount().to_numpy()
    chosen, rewards = np.full((2, len(trials), place[1].max() + 1), [[[-1]], [[np.nan]]])
    chosen[place], rewards[place] = reading.locate(options, seen, "partners"), seen["reward"]
    return chosen.astype(int), rewards


def _described(options: Options) -> str:
    if options.adjacency is not None:
        return f"a choice among up to {options.size} nodes of a graph"
    places = [name for name in ("x", "y") if name in options.table]
    spans = [f"{n} from {options.table[n].min():g} to {options.table[n].max():g}" for n in places]
    if not spans and options.points is not None:
        spans = [f"{options.points.shape[1]} feature(s)"]
    return f"a choice among {options.size} options" + f" ({', '.join(spans)})" * bool(spans)
