"""Does generalization follow connections as it follows distance?"""

from functools import partial
from typing import Any, ClassVar

import jax
import numpy as np
import xarray as xr

from bnp.settings import setting
from bnp.study import Effect, Panel, Study
from bnp.style import BLUE, GREY, INK, ORANGE, new_figure
from experiments.studies import search_tasks as tasks
from experiments.studies.search_tasks import contrast, earned
from memory.exploration import GPUCB, Options, play
from memory.exploration.designs import pruned_lattice

# The published medians. Their stickiness was added to the value, so here it is divided by τ.
_MODELS = {
    "diffusion GP": ("gp-ucb", {"lengthscale": 0.794, "beta": 0.220, "temperature": 0.060}, 0.167),
    "mean tracker": ("bmt-ucb", {"error_sd": 6.27, "beta": 0.083, "temperature": 0.008}, 0.0146),
}
_JUDGED_AFTER = 20


class GraphBandit(Study):
    """GP-UCB with the diffusion kernel, against a mean tracker, on pruned lattices."""

    graphs: int = setting(20, "the graphs", ge=2, le=400)
    worlds: int = setting(40, "the reward functions on each", ge=2, le=1000)
    diffusion: float = setting(2.0, "the α from which those are drawn", gt=0, le=50)

    title: ClassVar[str] = "The graph bandit: generalization along connections"
    question: ClassVar[str] = (
        "People click the nodes of a graph to earn rewards. Connected nodes pay alike, but nodes "
        "that are only drawn near one another need not. In a last round they stop to judge what "
        "unseen nodes would pay, and how sure they are."
    )
    account: ClassVar[str] = (
        "The same GP-UCB model, with the diffusion kernel: two nodes are similar if a random walk "
        "soon leads from one to the other. Its mean and its uncertainty give the judgments. The "
        "rival learns each node by itself. Both tend to repeat the last choice."
    )
    original: ClassVar[str] = "The models, their median parameters, 64 nodes and 25 choices."
    reconstruction: ClassVar[str] = (
        "The graphs are our own lattices, with 40% of the edges pruned. The judgments are of every "
        "unseen node after 20 choices. People's own judgments are not available to us, so those "
        f"effects compare directions only. {tasks.ABOUT_EFFECTS}"
    )
    citation: ClassVar[str] = "Wu, Schulz & Gershman (2021), Computational Brain & Behavior."

    def run(self, seed: int) -> xr.DataTree:
        rng, parts = np.random.default_rng(seed), []
        for _ in range(self.graphs):
            graph = Options.graph(pruned_lattice(8, 0.4, rng))
            worlds, played = graph.worlds(self.worlds, self.diffusion, rng), []
            shared: dict[str, Any] = {
                "noise": tasks.NOISE / 2,
                "settings": {"biases": ["stickiness"]},
            }
            for model, own, sticky in _MODELS.values():
                own = own | {"stickiness": sticky / own["temperature"]}
                played.append(
                    play(model, graph, worlds, own, seed=int(rng.integers(2**31)), **shared)
                )
            part = xr.concat(played, "agent").assign(payoff=(("world", "node"), worlds))
            parts.append(part.assign(_judged(graph, played[0])))
        found = xr.concat(parts[::-1], "world").assign_coords(agent=list(_MODELS))
        found["adjacency"] = (("node", "neighbour"), np.squeeze(graph.adjacency))
        if (trials := tasks.people("wu2021")) is not None:
            found["people"] = trials.groupby("trial")["reward"].mean().to_xarray() / 100
        return xr.DataTree(found)

    def effects(self, results: xr.DataTree) -> list[Effect]:
        rewards, human = results["reward"], tasks.human_gain(results.to_dataset().get("people"))
        found = [
            tasks.gain(f"learning/{name.split()[-1].lower()}", name, rewards.sel(agent=name), human)
            for name in _MODELS
        ]
        claim = "Generalizing along edges pays. The reward, less the mean tracker's."
        found.append(contrast("generalization-pays", claim, "diffusion GP", *earned(rewards)))
        error, truth = (
            abs(results["estimate"] - results["payoff"]),
            results["payoff"].where(results["sd"].notnull()),
        )
        claim = "Judgments of unseen nodes beat a guess of the middle. The error that is saved."
        found.append(contrast("judgments", claim, "diffusion GP", abs(truth - 0.5), error))
        sure = results["sd"] < results["sd"].median("node")
        claim = (
            "Confident judgments are more accurate. The error of the unsure half, less the rest."
        )
        return [
            *found,
            contrast("confidence", claim, "diffusion GP", error.where(~sure), error.where(sure)),
        ]

    def panels(self, results: xr.DataTree) -> list[Panel]:
        figure, ((graph, curves, errors),) = new_figure(1, 3, 3.2)
        y, x = np.divmod(np.arange(64), 8)
        ends = np.argwhere(np.triu(results["adjacency"].values)).T
        graph.plot(x[ends], y[ends], color=GREY, lw=1, zorder=0)
        seen = np.isin(np.arange(64), results["option"][0, 0])
        look = {
            "cmap": "YlOrBr",
            "vmin": 0,
            "vmax": 1.15,
            "edgecolors": np.where(seen, INK, "#d5d9df"),
        }
        graph.scatter(x, y, 70, results["payoff"][0], **look)
        graph.set(aspect=1, title="A graph")
        graph.set_axis_off()
        for name, colour in zip(_MODELS, (BLUE, ORANGE), strict=True):
            tasks.draw_curve(curves, results["reward"].sel(agent=name), color=colour, label=name)
        tasks.draw_people(curves, results.to_dataset().get("people"), INK)
        curves.set(title="Learning", xlabel="trial", ylabel="mean reward")
        curves.legend(frameon=False, fontsize=8)
        table = results.to_dataset()[["estimate", "sd", "payoff"]].to_dataframe().dropna()
        table["error"] = (table["estimate"] - table["payoff"]).abs()
        means = table.groupby(np.ceil(8 * table["sd"].rank(pct=True))).mean()
        errors.plot(means["sd"], means["error"], "o-", color=BLUE)
        errors.set(title="Judgments", xlabel="the model's SD", ylabel="mean absolute error")
        caption = (
            "Left: darker nodes pay more, and ringed ones were chosen by one agent. Right: unseen "
            "nodes, in eight equal groups by the model's uncertainty."
        )
        return [Panel("Search and judgment on graphs", caption, figure)]


def _judged(graph: Options, played: xr.Dataset) -> dict[str, tuple]:
    """The GP's mean and SD at each node that it has not seen."""
    nodes, rewards = played["option"].values, played["reward"].values
    mean, sd = _beliefs(jax.tree.map(lambda each: each[0], graph.space()), nodes, rewards - 0.5)
    seen = (nodes[:, : _JUDGED_AFTER + 1, None] == np.arange(graph.size)).any(axis=1)
    found = {"estimate": 0.5 + mean, "sd": sd}
    return {name: (("world", "node"), np.where(seen, np.nan, own)) for name, own in found.items()}


@jax.jit
@partial(jax.vmap, in_axes=(None, 0, 0))
def _beliefs(space: Any, nodes: Any, rewards: Any) -> tuple[Any, Any]:
    params: dict[str, Any] = GPUCB().fixed() | _MODELS["diffusion GP"][1]
    outlook = GPUCB().agent.run(params, space, {"option": nodes, "reward": rewards})[0].outlook
    return outlook.mean[_JUDGED_AFTER + 1], outlook.sd[_JUDGED_AFTER + 1]
