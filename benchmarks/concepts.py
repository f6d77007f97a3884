"""The speed of the adaptor grammar's learning loop. Run with `python -m benchmarks.concepts`."""

import math
import operator
import statistics
import sys
from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.measure import SEED, header, process, row, timed
from memory.concepts import CURRICULA, TESTS, AdaptorGrammar
from memory.concepts.curricula import answer_shares

ITERATIONS, IN_NUMPY, DISCOUNT = 5000, 1000, 0.2
# The authors' pandas code, on one core of a like machine: 1.0 s in phase 1, and 1.4 s in phase 2.
AUTHORS_MS = 1200.0


def plain_frames() -> list[tuple]:
    """(weight, operator, left slot, right slot). A slot is named by the inputs that reach it."""
    ways = [
        (1 / 4, 0, 1),
        (1 / 4, 0, 0),
        (1 / 8, 1, 0),
        (1 / 8, 0, 0),
        (1 / 8, 1, 1),
        (1 / 8, 0, 1),
    ]
    frames = [(1.0, None, "er", None), *3 * [(0.25, None, "s", None), (0.25, None, "d", None)]]
    for function in (operator.add, operator.sub, operator.mul):
        for egg, stick in product(ways, ways):
            slots = ("e" * egg[side] + "r" * stick[side] for side in (1, 2))
            frames.append((egg[0] * stick[0], function, *slots))
    return frames


def plain_loop(curriculum: tuple, rng: np.random.Generator) -> np.ndarray:
    """The last phase's answers in plain NumPy, with each program held as its vector of outputs."""
    examples, frames = np.concatenate(curriculum), plain_frames()
    s, d, r = np.vstack([examples[:, :3], TESTS]).T
    weights = np.array([frame[0] for frame in frames])
    # A filler is (name, outputs, composition score, adaptor term).
    slots = {"": [(n, n + 0 * r, -math.log(5), 0) for n in range(5)], None: [(0, 0, 0, 0)]}
    slots |= {"s": [("s", s, -math.log(2), 0)], "d": [("d", d, -math.log(2), 0)]}
    slots |= {"e": slots["s"] + slots["d"], "r": [("r", r, -math.log(4), -math.log(4))]}
    known, tally = {"seed": (r, -math.log(16))}, Counter()
    for seen in np.cumsum([len(phase) for phase in curriculum]):
        earlier, tally, kept = tally, Counter(), []
        names, chances = list(earlier), np.array(list(earlier.values())) / max(earlier.total(), 1)
        for _ in range(IN_NUMPY):
            drawn = rng.choice(len(names), min(3, len(names)), False, chances) if names else []
            counts = Counter(["seed", *kept, *(names[i] for i in drawn)])
            common = sum(count * known[name][1] for name, count in counts.items())
            common -= (1 - DISCOUNT) * len(counts) * (len(counts) - 1) / 2
            slots["er"] = [
                (name, *known[name], common + (c - 1) * (c / 2 - DISCOUNT))
                for name, c in counts.items()
            ]
            order, found = rng.choice(len(frames), len(frames), False, weights / 5.5), []
            for batch in np.split(order, range(20, len(frames), 20)):
                for number in batch:
                    weight, function, left, right = frames[number]
                    for a, b in product(slots[left], slots[right]):
                        outputs = function(a[1], b[1]) if function else a[1]
                        if (outputs[:seen] == examples[:seen, 3]).all():
                            name = (number, a[0], b[0]) if number else a[0]
                            score = math.log(weight / (3 if function else 1)) + a[2] + b[2]
                            known[name] = outputs, score
                            found.append((score + a[3] + b[3] + rng.gumbel(), name))
                if found:
                    break
            kept = [name for _, name in sorted(found, key=lambda pair: -pair[0])[:3]]
            tally.update(kept)
    outputs = np.array([known[name][0][len(examples) :] for name in tally])
    return answer_shares(outputs, np.array(list(tally.values())) / tally.total(), 16)


def concepts(folder: Path) -> None:
    """Both phases of each curriculum in which something fits, predictions included."""
    header(
        "Curriculum",
        "NumPy (ms an iteration)",
        "Ours (ms an iteration)",
        "NumPy's time over ours",
        "The authors' stated time over ours",
        "Largest difference in a probability",
        "The default sampler, whole (s)",
    )
    AdaptorGrammar(conventions="published", iterations=100).concepts("construct")
    for name in ("construct", "combine", "flip"):
        runs = {"published": [], "correct": []}
        for conventions, seed in product(runs, range(SEED, SEED + 3)):
            # A new seed each time, since a result is remembered.
            model = AdaptorGrammar(
                conventions=conventions, iterations=ITERATIONS, sampler_seed=seed
            )
            runs[conventions].append(
                timed(lambda m=model, n=name: m.learned(CURRICULA[n], np.array(TESTS))["shares"])
            )
        loop, sampler = (statistics.median(s for s, _ in own) for own in runs.values())
        seconds, plain = timed(lambda n=name: plain_loop(CURRICULA[n], np.random.default_rng(SEED)))
        ours, theirs = 1e3 * loop / (2 * ITERATIONS), 1e3 * seconds / (2 * IN_NUMPY)
        difference = float(np.abs(plain - runs["published"][0][1]).max())
        row(name, theirs, ours, theirs / ours, f"{AUTHORS_MS / ours:,.0f}", difference, sampler)

    script = (
        "from memory.concepts import *\n"
        "for name in CURRICULA: AdaptorGrammar(conventions='published').generalize(name)"
    )
    header("All four curricula, in a new process", "Seconds", "Peak memory (GB)")
    row(f"{ITERATIONS:,} iterations a phase", *process([sys.executable, "-c", script], folder)[:2])


SECTIONS = (concepts,)
