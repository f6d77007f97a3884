"""A third person changes which of two equally similar people we follow."""

from typing import ClassVar

import numpy as np
import xarray as xr
from scipy.optimize import minimize_scalar
from scipy.special import log_expit, logit

from bnp.settings import setting
from bnp.study import Effect, Panel, Study
from bnp.style import BLUE, GREY, INK, ORANGE, new_figure
from perception.latent_groups import CONCENTRATIONS, Conventions, infer_groups
from perception.social import SocialGroups, follow_the_similar, sharpened

_ISSUES, _LOW, _HIGH = 8, 1, 7
_MODELS = {"groups": "latent groups", "dyadic": "dyadic similarity"}
_COLOURS = {"groups": BLUE, "dyadic": ORANGE}
_ROUNDING = 1e-9

# Lau et al. (2018), Experiments 1 to 4: mystery trials, and the share that followed B, with C low
# and with C high.
_LAU_TRIALS = ((298, 293), (312, 310), (522, 512), (610, 606))
_LAU_FOLLOWED = ((0.4497, 0.5324), (0.4327, 0.5516), (0.4387, 0.5254), (0.3435, 0.4595))


def lau_choices(c_agrees: int, last: tuple[float, float] = (1, 2)) -> np.ndarray:
    """The participant, A, B and C on 8 issues, and on a ninth where only A and B choose `last`.

    Option 1 is the participant's. A and B each agree on half, and C first agrees where B does.
    """
    issue = np.arange(_ISSUES)
    agrees = np.array([issue >= 0, issue >= _ISSUES / 2, issue < _ISSUES / 2, issue < c_agrees])
    return np.column_stack([2 - agrees, [np.nan, *last, np.nan]])


class SocialInfluence(Study):
    """Both observers on Lau's design, as C agrees with the participant on 0 to 8 issues."""

    alpha: float | None = setting(None, "the concentration; or inferred among 6 values")
    conventions: Conventions = setting("correct", "published has the authors' first prior")

    title: ClassVar[str] = "Social influence: whom do we follow?"
    question: ClassVar[str] = (
        "You state your view on eight issues, and learn those of A, B and C. A and B each agree "
        "with you on half. Then A and B choose different boxes on a mystery issue, and you must "
        "pick one unseen. Similarity gives no reason to prefer either. Yet people follow B when "
        "C, who tends to agree with B, also agrees with them, and avoid B when C does not. Why "
        "should a bystander matter?"
    )
    account: ClassVar[str] = (
        "The observer takes people to belong to hidden groups, whose members tend to choose "
        "alike. A Chinese restaurant process gives the prior over groupings, and all 15 are "
        "weighed. A C who agrees with both you and B draws the three of you into one group. Its "
        "rival weighs each person by how often they agreed with you, and so cannot see C."
    )
    original: ClassVar[str] = (
        "The latent group model, the choices with C agreeing on 1 or 7 issues, and people's means "
        "(Lau et al. 2018). The findings on unequal overlap, explicit grouping and ratings are "
        "those of Gershman et al. (2017), which we know from its abstract and from secondary "
        "sources, so only their direction is compared."
    )
    reconstruction: ClassVar[str] = (
        "The other patterns for C; the rival's weighted vote; and the readouts of overlap, "
        "grouping and ratings, which use Lau's design since the 2017 choices are not available "
        "to us. We fit the response rule's power to Experiment 1, and compare with Experiments 2 "
        "and 3. Neither model has the team colours of Experiment 4, nor time pressure, under "
        "which Lau, Gershman & Cikara (2020) found no effect of C."
    )
    citation: ClassVar[str] = SocialGroups.citation

    def _observe(self, model: str, choices: np.ndarray) -> tuple[float, np.ndarray]:
        """The participant's chance of option 2 on the last issue, and closeness to A and B."""
        if model == "dyadic":
            similarity, prediction = follow_the_similar(choices - 1, 2)
            return prediction[-1, 1], similarity[:2, -1]
        alpha = CONCENTRATIONS if self.alpha is None else self.alpha
        found = infer_groups(choices, concentration=alpha, conventions=self.conventions)
        return found["prediction"].values[0, -1, 1], found["co_clustering"].values[0, 1:3]

    def _readouts(self, model: str) -> xr.Dataset:
        agreements = range(_ISSUES + 1)
        follow = [self._observe(model, lau_choices(c))[0] for c in agreements]
        closeness = [self._observe(model, lau_choices(c)[:, :-1])[1] for c in agreements]
        liking = np.array(
            [[self._observe(model, lau_choices(_HIGH, (a, b)))[0] for b in (1, 2)] for a in (1, 2)]
        )
        unequal = lau_choices(0)
        unequal[1, 4:6], unequal[2, 4:6], unequal[3] = 2, 1, np.nan
        return xr.Dataset(
            {
                "follow_b": ("c_agrees", follow),
                "closeness": (("c_agrees", "agent"), closeness),
                "sway": ("agent", [np.diff(liking, axis=agent).mean() for agent in (0, 1)]),
                "follow_similar": self._observe(model, unequal)[0],
            },
            {"c_agrees": agreements, "agent": ["A", "B"]},
        )

    def run(self, seed: int) -> xr.DataTree:
        found = xr.concat(map(self._readouts, _MODELS), "model").assign_coords(model=list(_MODELS))
        raw = found["follow_b"]
        beta = _fitted_power(raw.sel(model="groups", c_agrees=[_LOW, _HIGH]).values)
        responses = np.asarray(sharpened(np.stack([1 - raw, raw], axis=-1), beta))[..., 1]
        by_experiment = ("experiment", "condition")
        return xr.DataTree(
            found.assign(
                beta=beta,
                response=raw.copy(data=responses),
                people=(by_experiment, np.array(_LAU_FOLLOWED)),
                trials=(by_experiment, np.array(_LAU_TRIALS)),
            ).assign_coords(experiment=[1, 2, 3, 4], condition=[_LOW, _HIGH])
        )

    def effects(self, results: xr.DataTree) -> list[Effect]:
        later = results.to_dataset().sel(experiment=[2, 3])
        trials = later["trials"].values.sum(axis=0)
        people = (later["people"] * later["trials"]).values.sum(axis=0) / trials
        errors = np.sqrt(people * (1 - people) / trials)
        return [
            effect
            for model in _MODELS
            for effect in _effects_of(model, later.sel(model=model), people, errors)
        ]

    def panels(self, results: xr.DataTree) -> list[Panel]:
        found = results.to_dataset()
        return [_mystery_panel(found), _readout_panel(found)]


def _fitted_power(follow_b: np.ndarray) -> float:
    """The maximum-likelihood β for Experiment 1, from the observer's P(B) with C low and high."""
    trials, followed = np.array(_LAU_TRIALS[0]), np.array(_LAU_FOLLOWED[0])

    def loss(log_beta: float) -> float:
        drive = np.exp(log_beta) * logit(follow_b)
        return -trials @ (followed * log_expit(drive) + (1 - followed) * log_expit(-drive))

    return float(np.exp(minimize_scalar(loss, bounds=(-5, 15)).x))


def _effects_of(
    model: str, own: xr.Dataset, people: np.ndarray, errors: np.ndarray
) -> list[Effect]:
    low, high = own["response"].sel(c_agrees=[_LOW, _HIGH]).values
    (near_a, near_b), (sway_a, sway_b) = own["closeness"].sel(c_agrees=_HIGH).values, own["sway"]
    blind = "A and B are equally similar to the participant, whatever C does."

    def directed(
        name: str, claim: str, value: float, human: float = np.nan, note: str = ""
    ) -> Effect:
        holds = bool(value > _ROUNDING)
        reason = note if holds or model == "groups" else blind
        value = round(float(value), 12)
        return Effect(f"{name}/{model}", claim, _MODELS[model], value, holds, np.nan, human, reason)

    def matched(name: str, which: str, value: float, column: int) -> Effect:
        gap = (value - people[column]) / errors[column]
        return Effect(
            f"{name}/{model}",
            f"How often people follow B when C {which} with them, in Experiments 2 and 3. It holds "
            "within two binomial standard errors.",
            _MODELS[model],
            float(value),
            bool(abs(gap) < 2),
            human=people[column],
            reason=f"The model is off by {gap:+.1f} standard errors.",
        )

    return [
        directed(
            "follow-the-similar",
            "People follow one who agreed on 75% of issues over one who agreed on 25%. The "
            "observer's probability, less a half.",
            own["follow_similar"].item() - 0.5,
        ),
        directed(
            "third-person",
            "People follow B more when C agrees with them on 7 issues than on 1. The difference.",
            high - low,
            people[1] - people[0],
        ),
        matched("rate-with-ally", "agrees", high, 1),
        matched("rate-with-opponent", "disagrees", low, 0),
        directed(
            "explicit-grouping",
            "With C on their side, people group themselves with B more than with A. The difference "
            "in the probability of sharing a group, or in similarity.",
            near_b - near_a,
        ),
        directed(
            "ratings",
            "With C on their side, people's ratings move with B's endorsement more than with A's. "
            "The difference in how far each moves the probability of liking an item.",
            sway_b - sway_a,
            note=f"But A still moves it by {sway_a.item():.3f}, and people reportedly ignore A.",
        ),
    ]


def _mystery_panel(found: xr.Dataset) -> Panel:
    figure, ((design, curve),) = new_figure(1, 2, 3.4, width_ratios=(2, 3))
    shown = np.vstack([lau_choices(_HIGH), lau_choices(_LOW)[3:]])
    design.pcolormesh(shown, cmap="Blues_r", vmin=0.7, vmax=2.3, edgecolor="white")
    design.set_yticks(np.arange(5) + 0.5, ["you", "A", "B", "C, high", "C, low"])
    design.set_xticks(np.arange(9) + 0.5, [*"12345678?"])
    design.set(title="Choices", xlabel="issue", ylim=(5, 0), aspect=1)
    for model, label in _MODELS.items():
        response = found["response"].sel(model=model)
        curve.plot(found["c_agrees"], response, color=_COLOURS[model], label=label)
    errors = np.sqrt(found["people"] * (1 - found["people"]) / found["trials"])
    for number, marker in enumerate("os^x"):
        curve.errorbar(
            found["condition"] + 0.14 * (number - 1.5),
            found["people"][number],
            errors[number],
            fmt=marker,
            color=GREY if marker == "x" else INK,
            markersize=4,
            linewidth=0.8,
            label=f"people, Exp. {number + 1}",
        )
    curve.set(xlabel="issues on which C agrees with you", ylabel="P(follow B)")
    curve.legend(frameon=False, fontsize=8, loc="center left", bbox_to_anchor=(1, 0.5))
    caption = (
        "Left: dark and light are the two options. Right: both models, with the power "
        f"{found['beta'].item():.1f} that fits the group model to Experiment 1, and people's means "
        "with binomial standard errors. In Experiment 4, B wore the rival team's colour. A C who "
        "always or never agrees is as close to A as to B, so the curve returns to a half."
    )
    return Panel("Model against people: the mystery choice", caption, figure)


def _readout_panel(found: xr.Dataset) -> Panel:
    figure, ((grouping, rating),) = new_figure(1, 2, 3.0)
    for agent, line in (("A", "--"), ("B", "-")):
        closeness = found["closeness"].sel(model="groups", agent=agent)
        grouping.plot(found["c_agrees"], closeness, line, color=BLUE, label=f"with {agent}")
    grouping.set(title="Explicit grouping", xlabel="issues on which C agrees with you")
    grouping.set(ylabel="P(you share a group)", ylim=(0, None))
    grouping.legend(frameon=False)
    for offset, (model, label) in zip((-0.2, 0.2), _MODELS.items(), strict=True):
        sway = found["sway"].sel(model=model)
        rating.bar(np.arange(2) + offset, sway, 0.38, color=_COLOURS[model], label=label)
    rating.set_xticks(range(2), ["A endorses", "B endorses"])
    rating.set(title="Ratings, with C high", ylabel="rise in P(you like it)")
    rating.margins(y=0.35)
    rating.legend(frameon=False, ncols=2, fontsize=8, loc="upper center")
    caption = (
        "Left: the group model's posterior after the eight issues; similarity is a half for both "
        "A and B throughout. Right: how far an endorsement, against a rejection, moves each "
        "observer. People are reported to move with B and not with A; in the model A's sway is "
        "smaller, but above zero."
    )
    return Panel("Other readouts: grouping and ratings", caption, figure)
