"""The range of a task's rewards, and values that cannot belong to it."""

import numpy as np
import pandas as pd

from bnp.errors import InputError
from bnp.fitting.model import Tables
from bnp.io.tables import refuse_rows
from memory.exploration.reading import Range

_PUBLISHED_TOPS = np.array([1.0, 50.0, 100.0])
OFF_SCALE = 3.0  # Ranges from the middle.


def reward_range(trials: pd.DataFrame, tables: Tables, given: Range, published: bool) -> Range:
    """The rewards that are scaled to −½ and ½."""
    if given:
        return given
    known = "payoffs" in tables
    rewards = tables["payoffs"]["payoff"] if known else trials["reward"].dropna()
    mend = "Say --set reward_range=LOW,HIGH."
    if rewards.nunique() < 2:
        raise InputError(f"The rewards do not vary, so their scale is unknown. {mend}")
    if not known:
        _refuse_codes(rewards, mend)
    if not published:
        return float(rewards.min()), float(rewards.max())
    tops = _PUBLISHED_TOPS[np.abs(rewards.max() / _PUBLISHED_TOPS - 1) < 0.3]
    if not len(tops):
        raise InputError(f"The published rewards run from 0 to 1, 50 or 100; these do not. {mend}")
    return 0.0, float(tops[0])


def _refuse_codes(rewards: pd.Series, mend: str) -> None:
    """One or two values beyond a gap that is twice as wide as all the others together."""
    values = np.unique(rewards)
    gap = int(np.diff(values).argmax()) + 1
    few, rest = sorted(np.split(values, [gap]), key=len)
    if len(few) <= 2 <= len(rest) and values[gap] - values[gap - 1] > 2 * np.ptp(rest) + np.ptp(
        few
    ):
        problem = f"{few[0]:g} is far from the other rewards, and would set their scale. If it is a"
        mends = f"code for none, leave the cell empty. If it is right: {mend}"
        refuse_rows(rewards == few[0], "reward", f"{problem} {mends}")


def refuse_off_scale(rewards: pd.Series, scale: Range) -> None:
    """Refuse a reward that noise could not have carried so far from its range."""
    low, high = scale
    far = (rewards - (low + high) / 2).abs() > OFF_SCALE * (high - low)
    problem = f"this is far from the range of the rewards, {low:g} to {high:g}. If it is a code for"
    refuse_rows(far, str(rewards.name), f"{problem} none, leave the cell empty.")
