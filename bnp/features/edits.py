"""Edits of whole features, which lead out of optima that no change to one row can leave.

Each takes and gives only the features in use. They are proposals for a search, and do not sample.
"""

import numpy as np


def of_sums(
    rows: np.ndarray, owners: np.ndarray, loadings: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """New owners for features that add, given rows and loadings in units of the noise."""
    number, kind = owners.shape[1], rng.random()
    if number == 0 or kind < 0.25:
        return _seeded(rows, owners, 1, rng)
    # One feature, then the others, with those most like it first.
    first = rng.integers(number)
    unit = loadings / np.maximum(np.linalg.norm(loadings, axis=1, keepdims=True), 1e-12)
    order = np.argsort(
        -np.abs(unit @ unit[first]) * rng.uniform(0.3, 1, number) - (np.arange(number) == first)
    )
    owners, loadings = owners[:, order], loadings[order]
    if kind < 0.4 and number > 1:
        # If it is a sum of others, its owners take those in its place.
        shares = np.linalg.lstsq(loadings[1:].T, loadings[0])[0].round()
        return np.clip(owners[:, 1:] + np.outer(owners[:, 0], shares), 0, 1)
    if kind < 0.55:
        over = owners[:, 1] if number > 1 and rng.random() < 0.6 else 1
        return np.column_stack([np.abs(owners[:, 0] - over), owners[:, 1:]])
    dropped = min(rng.integers(1, 5), number)
    return _seeded(rows, owners[:, dropped:], int(dropped - rng.integers(2)), rng)


def _seeded(rows: np.ndarray, owners: np.ndarray, new: int, rng: np.random.Generator) -> np.ndarray:
    """With more features, each from 2-means on what the others leave unexplained."""
    for _ in range(new):
        design = np.column_stack([np.ones(len(rows)), owners])
        left = rows - design @ np.linalg.lstsq(design, rows)[0]
        along = left @ left[rng.integers(len(rows))]
        side = along > np.quantile(along, rng.uniform(0.5, 0.95))
        for _ in range(6):
            if side.any() and not side.all():
                along = left @ left[side].mean(axis=0)
                side = along > (along[side].mean() + along[~side].mean()) / 2
        owners = np.column_stack([owners, side ^ (side.mean() > 0.5)])
    return owners


def of_overlays(
    rows: np.ndarray, owners: np.ndarray, loadings: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """New owners and loadings for binary features that overlie each other."""
    number, kind = len(loadings), rng.random()
    if number > 1 and kind < 0.6:
        first = rng.integers(number)
        by_cells = kind < 0.4
        marks = (loadings if by_cells else owners.T).astype(float)
        likeness = (
            marks @ marks[first] / np.sqrt(marks.sum(axis=1) + 1) * rng.uniform(0.3, 1, number)
        )
        likeness[first] = -1
        pair = [int(first), int(np.argmax(likeness))]
        if by_cells:
            loadings, by_feature = _with_common_part(loadings, owners.T, pair)
            return by_feature.T, loadings
        by_feature, loadings = _with_common_part(owners.T, loadings, pair, kind < 0.5)
        return by_feature.T, loadings
    kept = rng.permutation(number)[rng.integers(3) :]
    owners, loadings = owners[:, kept], loadings[kept]
    for _ in range(rng.integers(len(kept) == number, 3)):
        left = (rows == 1) & ~(owners @ loadings)
        weights = left.sum(axis=1) + 1e-9
        cells = left[rng.choice(len(rows), p=weights / weights.sum())]
        if rng.random() < 0.5 and cells.any():
            # What nearly always comes with one of that row's cells.
            cells = cells & (left[left[:, rng.choice(np.flatnonzero(cells))]].mean(axis=0) > 0.7)
        has = (rows[:, cells] == 0).sum(axis=1) <= 0.2 * cells.sum()
        owners, loadings = (
            np.column_stack([owners, has & cells.any()]),
            np.vstack([loadings, cells]),
        )
    return owners, loadings


def _with_common_part(
    split: np.ndarray, joined: np.ndarray, pair: list[int], fused: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """What two features share on one side becomes a third, which on the other side has both.

    That leaves the overlay as it was. A remainder that is next to nothing is dropped.
    """
    common = split[pair].any(axis=0) if fused else split[pair].all(axis=0)
    split = split.copy()
    split[pair] &= ~common
    kept = np.ones(len(split), bool)
    kept[pair] = split[pair].sum(axis=1) > 0.1 * common.sum()
    return np.vstack([split[kept], common]), np.vstack([joined[kept], joined[pair].any(axis=0)])
