"""Training schedules as psychologists write them, such as "10 A+, 10 B+ | 10 AB+ | B?"."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from bnp.errors import InputError

MOST_TRIALS = 100_000
HOURS_A_TRIAL = 0.05
_ORDER = ("participant", "session", "block", "phase", "trial", "time")
RESERVED = (*_ORDER, "type", "outcome", "response", "expectation", "standard_error")

_CUE = r"(?>CS|[A-Za-z])[a-z0-9_]*+"
_TRIALS = re.compile(rf"(?:(\d+)\s*(?:[×*]|x(?=\s*[A-Za-z]))?)?\s*((?:{_CUE}\s*)*+)([-+?])")
_WAIT = re.compile(r"wait\s*(\d+\.?\d*)\s*(min|minutes?|h|hours?|d|days?)")
_HOURS = {"m": 1 / 60, "h": 1.0, "d": 24.0}
_OUTCOMES = {"+": 1.0, "-": 0.0, "?": np.nan}


def parse_schedule(text: str) -> pd.DataFrame:
    """One row a trial: `trial`, `phase`, `time` in hours, `type`, each cue, and `outcome`.

    `|` separates phases. Within one, the trial types between commas are interleaved evenly. A
    type is a count (1 if left out), its cues, and `+` (the outcome follows), `-` (it does not)
    or `?` (a test, from which nothing is learned; its outcome is NaN). A cue's name ends at a
    capital or a space, so `AB`, `ToneLight` and `tone light` are each two cues, but `CS1` is
    one. Trials are three minutes apart, and a phase such as `wait 30 days` adds to that.
    """
    rows: list[dict[str, object]] = []
    waited, phase = 0.0, 0
    for part in re.sub("[−–]", "-", text).split("|"):
        if wait := _WAIT.fullmatch(part.strip()):
            waited += float(wait[1]) * _HOURS[wait[2][0]]
            continue
        phase += 1
        counts, kinds = zip(*(_trial_type(item, text) for item in part.split(",")), strict=True)
        if len(rows) + sum(counts) > MOST_TRIALS:
            raise InputError(f"The schedule {text!r} has more than {MOST_TRIALS:,} trials.")
        places = np.concatenate([(np.arange(count) + 0.5) / count for count in counts])
        for kind in np.repeat(range(len(kinds)), counts)[np.argsort(places, kind="stable")]:
            time = round(waited + HOURS_A_TRIAL * len(rows), 9)
            rows.append({"trial": len(rows) + 1, "phase": phase, "time": time} | kinds[kind])
    trials = pd.DataFrame(rows)
    cues = cues_of(trials)
    if not cues:
        raise InputError(f"The schedule {text!r} names no cue. Write one such as '10 A+ | A?'.")
    check_cue_names(cues, f"The schedule {text!r}")
    trials[cues] = trials[cues].fillna(0).astype(int)
    return trials[["trial", "phase", "time", "type", *cues, "outcome"]]


def cues_of(trials: pd.DataFrame) -> list[str]:
    """The cue columns of a parsed schedule, in order of first appearance."""
    return [name for name in trials.columns if name not in RESERVED]


def check_cue_names(cues: Iterable[str], where: str) -> None:
    """Refuse a name that is empty, repeated or another column's."""
    seen = set()
    for cue in cues:
        if cue.casefold() in seen:
            raise InputError(f"{where} names the cue {cue!r} twice, letter case aside.")
        if not cue or cue in RESERVED:
            raise InputError(f"{where}: {cue!r} cannot name a cue. Give it another name.")
        seen.add(cue.casefold())


def _trial_type(item: str, text: str) -> tuple[int, dict[str, object]]:
    item = item.strip()
    where, found = f"{item!r} in the schedule {text!r}", _TRIALS.fullmatch(item)
    if not item:
        raise InputError(f"The schedule {text!r} has nothing on one side of a comma or a bar.")
    if item.startswith("wait"):
        raise InputError(
            f"{where}: a wait is a phase of its own, in min, h or days, as in '| wait 24 h |'."
        )
    if not found:
        raise InputError(
            f"{where} is not a trial type. Write a count, the cues and one of + - ?, as in "
            "'10 AB+', with a comma or a bar before the next."
        )
    count, cues = int(found[1] or 1), re.findall(_CUE, found[2])
    if count == 0:
        raise InputError(f"{where}: the count must be at least 1.")
    check_cue_names(cues, where)
    label = " ".join(found[2].split()) + found[3]
    return count, {"type": label, "outcome": _OUTCOMES[found[3]]} | dict.fromkeys(cues, 1)
