"""Extinction is new learning, and the old comes back."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd
import xarray as xr

from bnp.io.results import from_frame, to_frame
from bnp.settings import setting
from bnp.study import Effect, Panel, Study
from bnp.style import BLUE, GREY, INK, ORANGE, new_figure
from experiments.studies import conditioning_tasks as tasks
from experiments.studies.conditioning_figures import learning_curves, legend_beside, scoreboard
from memory.conditioning import KalmanFilter, LatentCause, RescorlaWagner, TimedLatentCause

# The 24 extinction tones of Gershman et al. (2013) on which each group was shocked.
SHOCKED = {"standard": (), "gradual": (1, 3, 6, 10, 15), "reverse": (1, 6, 10, 13, 15)}
# Their rats' freezing on the final test's four tones minus on the last four of extinction.
RATS = {
    "recovery": {"standard": 0.098, "gradual": -0.050, "reverse": 0.126},
    "reinstatement": {"standard": 0.431, "gradual": 0.078, "reverse": 0.331},
}
_AFTERWARDS = {
    "recovery": "wait 1 day | 4 A- | wait 30 days",
    "reinstatement": "wait 1 day | 2 + | wait 1 day",
}
_BASELINE_FREEZING, _PERSEVERATION = 0.2, 0.7
_TIMED = "latent-cause-timed"
_RENEWAL = "20 AX+ | 20 AY- | AZ?"
_CONTRASTS = {
    "ABA-renewal": tasks.Contrast(
        "An extinguished response returns in the training context. There minus in the context "
        "of extinction.",
        f"{_RENEWAL} | AX?",
        f"{_RENEWAL} | AY?",
    ),
    "ABC-renewal": tasks.Contrast(
        "It also returns in a new context. There minus in the context of extinction.",
        _RENEWAL,
        f"{_RENEWAL} | AY?",
    ),
    "latent-inhibition": tasks.Contrast(
        "A familiar cue is conditioned more slowly. After 5 pairings, a new cue minus one shown "
        "20 times before.",
        "20 X- | 5 AX+ | AX?",
        "20 AX- | 5 AX+ | AX?",
    ),
    "latent-inhibition-needs-its-context": tasks.Contrast(
        "That slowing is weaker in another context. A cue first shown elsewhere minus one first "
        "shown in the same context.",
        "20 AY- | 5 AX+ | AX?",
        "AY? | 20 AX- | 5 AX+ | AX?",
    ),
}
_RETURNS = {
    "spontaneous-recovery": ("recovery", "standard", None),
    "gradual-extinction": ("recovery", "standard", "gradual"),
    "gradual-beats-reverse": ("recovery", "reverse", "gradual"),
    "gradual-extinction-resists-reinstatement": ("reinstatement", "standard", "gradual"),
}
_CLAIMS = {name: contrast.claim for name, contrast in _CONTRASTS.items()} | {
    "spontaneous-recovery": (
        "Fear returns with time. The rise in freezing from the end of extinction to a test a "
        "month later. The observed values here and below are rats'."
    ),
    "gradual-extinction": (
        "Withdrawing the shock gradually prevents that return. The rise after standard "
        "extinction minus after gradual."
    ),
    "gradual-beats-reverse": (
        "The same shocks in rising frequency do not prevent it. The rise after reversed "
        "extinction minus after gradual."
    ),
    "gradual-extinction-resists-reinstatement": (
        "Two lone shocks bring back less fear after gradual extinction. The rise after standard "
        "extinction minus after gradual."
    ),
}
_CRITERION = (
    f"{tasks.CRITERION} Gradual extinction counts as preventing the return of fear only if fear "
    "returns in the other group."
)
_REASONS = {
    (name, model): "Fear does not return in this model, which takes no account of time."
    for name in _RETURNS
    for model in ("rescorla-wagner", "kalman-filter", "latent-cause")
} | {
    ("gradual-beats-reverse", _TIMED): (
        "Unlike the rats, the model's reversed group does not freeze more at the test than at the "
        "end of extinction."
    ),
    ("latent-inhibition", _TIMED): (
        "A new cause already expects almost no shock, and a delta rule does not slow with "
        "experience."
    ),
    ("latent-inhibition-needs-its-context", _TIMED): "It has no latent inhibition.",
    ("latent-inhibition", "rescorla-wagner"): "With no prediction error, nothing is learned.",
    ("latent-inhibition-needs-its-context", "rescorla-wagner"): "It has no latent inhibition.",
}


class Extinction(Study):
    """Renewal, latent inhibition, spontaneous recovery and gradual extinction, in four learners."""

    particles: int = setting(2000, "particles of the two latent-cause models", ge=1, le=20_000)

    title: ClassVar[str] = "Extinction: why does fear come back?"
    question: ClassVar[str] = (
        "A tone that once predicted a shock is played alone until the fear is gone. The fear "
        "returns in another room, or after a month, but less so if the shocks were withdrawn "
        "gradually. What did extinction teach?"
    )
    account: ClassVar[str] = (
        "The learner assigns each trial to a latent cause. An abrupt change suggests a new cause, "
        "which leaves the old memory intact, to return whenever its cause seems likely again: in "
        "the old context or, if recent causes are favoured, once extinction is no longer recent. "
        "A gradual change keeps the old cause, and so rewrites its memory."
    )
    original: ClassVar[str] = (
        "The two latent-cause models with their authors' default parameters. The rats' schedule: "
        "3 pairings, 24 tones the next day with shocks on none or five, and then tests after 1 "
        "and 30 days, or after two lone shocks. The observed values are those rats' means. As in "
        "the timed model's source, freezing is 0.2 + 0.8 × the expected shock, and within a "
        "session 0.7 of it carries over from the last tone."
    )
    reconstruction: ClassVar[str] = (
        "The schedules for renewal and latent inhibition are ours, with contexts as cues X, Y and "
        "Z. We fit no parameter, but the timed model was built for these rats, so they are no "
        "independent test of it. "
        f"{_CRITERION}"
    )
    citation: ClassVar[str] = (
        "Gershman, Blei & Niv (2010); Gershman, Jones, Norman, Monfils & Niv (2013)."
    )

    def run(self, seed: int) -> xr.DataTree:
        models = {
            "rescorla-wagner": RescorlaWagner(),
            "kalman-filter": KalmanFilter(),
            "latent-cause": LatentCause(particles=self.particles),
            _TIMED: TimedLatentCause(particles=self.particles),
        }
        rows = [
            tasks.contrast_row(name, model, *(tasks.last_test(learner, s, seed) for s in schedules))
            for name, (_, *schedules) in _CONTRASTS.items()
            for model, learner in models.items()
        ]
        rises = []
        for model, learner in models.items():
            for test, afterwards in _AFTERWARDS.items():
                for group, shocked in SHOCKED.items():
                    tones = ", ".join("A+" if tone in shocked else "A-" for tone in range(1, 25))
                    schedule = f"3 A+ | wait 1 day | {tones} | {afterwards} | 4 A-"
                    rise = _rise_in_freezing(learner.expect(schedule, seed=seed))
                    rises.append({"model": model, "test": test, "group": group, "rise": rise})
        by_model = pd.DataFrame(rises).set_index(["model", "test", "group"])["rise"].sort_index()
        rows += [
            {"effect": name, "model": model} | _compared(by_model[model], *groups)
            for name, groups in _RETURNS.items()
            for model in models
        ]
        frames = {
            "contrasts": pd.DataFrame(rows),
            "rises": pd.DataFrame(rises),
            "renewal": tasks.curves(models, f"{_RENEWAL}, AX?, AY?", seed),
        }
        return xr.DataTree.from_dict({name: from_frame(f, "row") for name, f in frames.items()})

    def effects(self, results: xr.DataTree) -> list[Effect]:
        rats = {name: _compared(RATS, *groups)["value"] for name, groups in _RETURNS.items()}
        return tasks.effects_of(to_frame(results["contrasts"]), _CLAIMS, _REASONS, rats)

    def panels(self, results: xr.DataTree) -> list[Panel]:
        contrasts, renewal, rises = (
            to_frame(results[n]) for n in ("contrasts", "renewal", "rises")
        )
        return [scoreboard(contrasts, _CRITERION), _renewal(renewal), _return_of_fear(rises)]


def _rise_in_freezing(trials: pd.DataFrame) -> float:
    """The mean freezing to the last four tones, minus that to the last four of extinction."""
    urge = _BASELINE_FREEZING + (1 - _BASELINE_FREEZING) * trials["expectation"]
    freezing = urge.groupby(trials["phase"]).transform(
        lambda session: session.ewm(alpha=1 - _PERSEVERATION, adjust=False).mean()
    )
    return freezing.iloc[-4:].mean() - freezing[trials["phase"] == 2].iloc[-4:].mean()


def _compared(rises: Any, test: str, group: str, spared: str | None) -> dict[str, Any]:
    """A group's rise, less that of any `spared` one. Only fear that returns can be spared."""
    rise = rises[test][group]
    verdict = tasks.judged(rise - (rises[test][spared] if spared else 0), np.nan)
    return verdict | {"holds": verdict["holds"] and rise > tasks.LEAST_EFFECT}


def _renewal(curves: pd.DataFrame) -> Panel:
    caption = "The tone A is trained in context X, extinguished in Y, and tested in X, Y and Z."
    return Panel("Renewal", caption, learning_curves(curves, "expected shock"))


def _return_of_fear(rises: pd.DataFrame) -> Panel:
    figure, (axes,) = new_figure(1, 2, 3.0, sharey=True)
    titles = ("A month later", "After two lone shocks")
    for ax, (test, rats), title in zip(axes, RATS.items(), titles, strict=True):
        for shift, model, colour in ((-0.2, "latent-cause", ORANGE), (0.2, _TIMED, BLUE)):
            own = rises[(rises["model"] == model) & (rises["test"] == test)]
            ax.bar(np.arange(len(own)) + shift, own["rise"], 0.4, color=colour, label=model)
        ax.plot(list(rats.values()), "D", color=INK, mfc="white", label="rats")
        ax.axhline(0, color=GREY, lw=0.5)
        ax.set_xticks(range(len(rats)), list(rats))
        ax.set(title=title, xlabel="extinction")
    axes[0].set_ylabel("rise in freezing")
    legend_beside(figure)
    caption = (
        "The mean of four test tones minus that of the last four in extinction. The rats are "
        "those of Gershman et al. (2013), 8 to 16 in a group."
    )
    return Panel("Model against rats: the return of fear", caption, figure)
