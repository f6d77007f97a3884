"""When does an infant allow that someone else likes other things?"""

from typing import ClassVar

import numpy as np
import xarray as xr

from bnp.settings import setting
from bnp.study import Effect, Panel, Study
from bnp.style import BLUE, GREY, ORANGE, new_figure
from perception.latent_groups import infer_groups

_MOST_DEMONSTRATIONS = 14
_SWEPT = np.geomspace(0.02, 20, 16)
# An exponential prior on α, in units of its mean, on points that are even in the logarithm.
_MULTIPLES = np.geomspace(1e-3, 30, 48)
_WEIGHTS = _MULTIPLES * np.exp(-_MULTIPLES)
_READOUTS = {
    "groups": "own taste unless the groups differ",
    "prediction": "the adult's predicted taste",
    "new-food": "the same, for a new food",
}
_TRAININGS = {"diverse": 2, "same": 1}


class SocialDevelopment(Study):
    """The latent group observer as an infant, whose age sets its prior on the concentration."""

    younger: float = setting(0.2, "the prior mean of α at 14 months", ge=0.001, le=100)
    older: float = setting(2.0, "the prior mean of α at 18 months", ge=0.001, le=100)
    demonstrations: int = setting(
        4, "the foods that two adults react to in training", ge=1, le=_MOST_DEMONSTRATIONS
    )

    title: ClassVar[str] = "Social development: do others want what I want?"
    question: ClassVar[str] = (
        "An adult relishes broccoli, recoils from crackers, and asks an infant who prefers "
        "crackers for some food. At 14 months infants hand over crackers; at 18 months, "
        "broccoli. Younger infants pass too if they have first watched two adults with different "
        "tastes, but not two with the same. What has changed?"
    )
    account: ClassVar[str] = (
        "The infant sorts people into hidden groups that share tastes. A younger one has a lower "
        "concentration α, and so expects everyone to be of one kind. Watching two adults differ "
        "is evidence both that there are several groups and that α is higher.\n\n"
        "How a belief becomes an offer matters. One readout gives the adult's food only if she is "
        "of another group, and otherwise the infant's own. The other gives the food that she is "
        "predicted to like."
    )
    original: ClassVar[str] = (
        "The model, and the proposal that α grows with age. We know the experiments from "
        "abstracts and secondary sources, so only directions are compared."
    )
    reconstruction: ClassVar[str] = (
        "All the inputs: one like or dislike for each of two foods, an exponential prior on α, "
        "its mean at each age, the length of training and the readouts. The two means are "
        "assumed, not estimated, so the difference between the ages illustrates the account and "
        "does not test it."
    )
    citation: ClassVar[str] = (
        "Gershman, Pouncy & Gweon (2017), on Repacholi & Gopnik (1997) and Doan, Denison, Lucas "
        "& Gopnik (2015)."
    )

    def run(self, seed: int) -> xr.DataTree:
        lengths = range(_MOST_DEMONSTRATIONS + 1)
        trained = [
            [_offers(self.younger, length, second) for length in lengths]
            for second in _TRAININGS.values()
        ]
        found = xr.Dataset(
            {
                "by_age": (("months", "readout"), [_offers(self.younger), _offers(self.older)]),
                "by_alpha": (("alpha", "readout"), [_offers(mean) for mean in _SWEPT]),
                "trained": (("training", "demonstrations", "readout"), trained),
            },
            {
                "months": [14, 18],
                "readout": list(_READOUTS),
                "alpha": _SWEPT,
                "training": list(_TRAININGS),
                "demonstrations": lengths,
            },
        )
        return xr.DataTree(found)

    def effects(self, results: xr.DataTree) -> list[Effect]:
        return [row for name in ("groups", "prediction") for row in self._effects(results, name)]

    def _effects(self, results: xr.DataTree, readout: str) -> list[Effect]:
        younger, older = results["by_age"].sel(readout=readout).values
        curves = results["trained"].sel(readout=readout)
        diverse, same = curves.sel(demonstrations=self.demonstrations).values
        passing = np.flatnonzero(curves.sel(training="diverse").values > 0.5)
        needed = (
            f"It passes a half from {passing[0]} demonstrations."
            if len(passing)
            else f"It stays below a half through {_MOST_DEMONSTRATIONS} demonstrations."
        )
        never = (
            "Even in one group with the infant, the adult's reaction counts as much as the "
            "infant's own, so this readout is never below a half."
        ) * (readout == "prediction")
        chance = "The probability of giving the adult's food."
        rows = [
            ("14-months", f"At 14 months infants give their own food. {chance}", younger, never),
            ("18-months", f"At 18 months they give the adult's. {chance}", older, ""),
            (
                "training-helps",
                "Watching diverse tastes helps more than watching shared ones. The difference.",
                diverse - same,
                "",
            ),
            (
                "training-suffices",
                f"After diverse tastes, younger infants pass. {chance}",
                diverse,
                "But this readout passes without training." if never else needed,
            ),
        ]
        holds = (younger < 0.5, older > 0.5, diverse > same, diverse > 0.5)
        model = f"latent groups; {_READOUTS[readout]}"
        return [
            Effect(f"{name}/{readout}", claim, model, float(value), bool(held), reason=reason)
            for (name, claim, value, reason), held in zip(rows, holds, strict=True)
        ]

    def panels(self, results: xr.DataTree) -> list[Panel]:
        figure, ((age, training),) = new_figure(1, 2, 3.4, sharey=True)
        for (readout, label), colour in zip(_READOUTS.items(), (BLUE, ORANGE, GREY), strict=True):
            curve = results["by_alpha"].sel(readout=readout)
            age.semilogx(results["alpha"], curve, color=colour, label=label)
            offers = results["by_age"].sel(readout=readout)
            age.plot([self.younger, self.older], offers, "o", color=colour)
        age.set(title="Age", xlabel="prior mean of α", ylabel="P(give the adult's food)")
        age.set_ylim(0, 1.15)
        for name, line in zip(_TRAININGS, ("-", "--"), strict=True):
            curve = results["trained"].sel(readout="groups", training=name)
            label = f"adults with {name} tastes".replace("same", "the same")
            training.plot(results["demonstrations"], curve, line, color=BLUE, label=label)
        training.set(title="Training at 14 months", xlabel="demonstrations")
        for ax in (age, training):
            ax.axhline(0.5, color=GREY, linewidth=0.6, linestyle=":")
            ax.legend(frameon=False, fontsize=8, loc="upper left")
        caption = (
            "Left: three readouts, with dots at the values assumed for 14 and 18 months. For a new "
            "food that the infant dislikes, the prediction never passes a half, since separate "
            "groups are independent and not opposed. Right: the first readout after training."
        )
        return [Panel("Sharing, by age and by training", caption, figure)]


def _offers(mean_alpha: float, demonstrations: int = 0, second_adult: int = 2) -> list[float]:
    """Each of `_READOUTS`, after two other adults react to some other foods. Option 1 is liking."""
    choices = np.full((4, 3 + demonstrations), np.nan)
    choices[0, :3], choices[1, :2] = (2, 1, 2), (1, 2)
    choices[2, 3:], choices[3, 3:] = 1, second_adult
    found = infer_groups(choices, concentration=mean_alpha * _MULTIPLES, weights=_WEIGHTS)
    likes = found["next_choice"].values[1, :, 0]
    return [1 - found["co_clustering"].values[0, 1], likes[0], likes[2]]
