"""Held-out log score against CPU time for pylace and hirm.

pylace needs an older pandas than bnp does, so this file runs in an environment of its own, and
imports nothing of ours: `python peers.py lace|hirm FOLDER SWEEPS...`.
"""

import json
import random
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd


def lace(folder: Path, job: dict, marks: list[int]) -> list[tuple[float, float]]:
    """The mean log density of whole held-out rows, with Lace's default transitions."""
    from lace import Codebook, Engine

    train, test = (pd.read_csv(folder / f"{name}.csv") for name in ("train", "test"))
    for table in (train, test):
        for name, kind in job["types"].items():
            table[name] = table[name].astype(
                {"real": "float", "count": "Int64"}.get(kind, "object")
            )
            if kind == "binary":  # Lace would take 0.0 and 1.0 for real numbers.
                table[name] = table[name].map({0: "no", 1: "yes"})
    train.index.name = "ID"
    codebook = Codebook.from_df("table", train, cat_cutoff=2)
    start = time.process_time()
    engine = Engine.from_df(train, codebook, n_states=job["chains"], rng_seed=job["seed"])
    spent, curve = time.process_time() - start, []
    rows = [row.dropna().to_frame().T.infer_objects() for _, row in test.astype(object).iterrows()]
    for sweeps in np.diff([0, *marks]):
        start = time.process_time()
        engine.update(int(sweeps), quiet=True)
        spent += time.process_time() - start
        scores = (
            [engine.logp(row) for row in rows] if test.isna().any().any() else engine.logp(test)
        )
        curve.append((spent, float(np.mean(np.asarray(scores)))))
    return curve


def hirm(folder: Path, job: dict, marks: list[int]) -> list[tuple[float, float]]:
    """The mean log probability of held-out cells, averaged over the later half of the sweeps."""
    from hirm import IRM

    train, test = (np.load(folder / f"{name}.npy").tolist() for name in ("train", "test"))
    model = IRM({"R": tuple(job["domains"])}, prng=random.Random(job["seed"]))
    start = time.process_time()
    for *cell, value in train:
        model.incorporate("R", tuple(cell), value)
    spent, curve, chances = time.process_time() - start, [], []
    for sweep in range(1, marks[-1] + 1):
        start = time.process_time()
        model.transition_cluster_assignments()
        model.transition_crp_alphas()
        spent += time.process_time() - start
        chances.append(np.exp([model.relations["R"].logp(tuple(c), v) for *c, v in test]))
        if sweep in marks:
            curve.append((spent, float(np.log(np.mean(chances[sweep // 2 :], axis=0)).mean())))
    return curve


if __name__ == "__main__":
    peer, place = {"lace": lace, "hirm": hirm}[sys.argv[1]], Path(sys.argv[2])
    given = json.loads((place / "job.json").read_text())
    print(json.dumps(peer(place, given, list(map(int, sys.argv[3:])))))
