"""How entry points drive JAX: in float64, on a few padded shapes, over the local cores."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

import jax
import numpy as np
from rich.console import Console
from rich.progress import track

Item = TypeVar("Item")
Result = TypeVar("Result")

show_progress: ContextVar[bool] = ContextVar("show_progress", default=False)


@contextmanager
def double_precision() -> Iterator[None]:
    """Compute in float64 inside this block or decorated function, and nowhere else.

    The scope belongs to one thread, and JAX arrays made inside it drop to float32 when used
    outside. Convert results to NumPy before leaving.
    """
    with jax.enable_x64(True):
        yield


def padded_size(size: int, smallest: int = 16) -> int:
    """The next of smallest × (1, 1.5, 2, 3, 4, 6, ...), so that similar sizes share a program."""
    power = smallest
    while power < size:
        power *= 2
    between = power * 3 // 4
    return between if smallest < between >= size else power


def seed_for(*identity: object) -> np.ndarray:
    """Two 32-bit words that depend on `identity` alone, and not on order, batch or process."""
    digest = hashlib.blake2b(repr(identity).encode(), digest_size=8).digest()
    return np.frombuffer(digest, dtype="<u4")


def map_on_cores(
    task: Callable[[Item], Result], items: Sequence[Item], description: str
) -> list[Result]:
    """Run `task` on each item in float64. Compiled code releases the GIL, so threads suffice."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    scoped = double_precision()(task)

    def results(pool: ThreadPoolExecutor) -> Iterator[Result]:
        # The first item runs alone, so that the others find its program compiled.
        yield from map(scoped, items[:1])
        yield from pool.map(scoped, items[1:])

    pool = ThreadPoolExecutor(cores)
    try:
        if not show_progress.get():
            return list(results(pool))
        console = Console(stderr=True)
        return list(track(results(pool), description, len(items), console=console, transient=True))
    finally:
        pool.shutdown(cancel_futures=True)
