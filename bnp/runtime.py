"""How entry points drive JAX: in float64, on a few padded shapes, over the local cores."""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache

import jax
import numpy as np
from rich.console import Console
from rich.progress import track
from threadpoolctl import ThreadpoolController

show_progress: ContextVar[bool] = ContextVar("show_progress", default=False)

_LAPACK = re.compile(r"= (cholesky|eigh?|geqrf|geqp3|lu|qr|schur|svd|tri\w+)\b")


@contextmanager
def double_precision() -> Iterator[None]:
    """Compute in float64 inside this block or decorated function, and nowhere else.

    The scope belongs to one thread, and JAX arrays made inside it drop to float32 when used
    outside. Convert results to NumPy before leaving.
    """
    with jax.enable_x64(True):
        yield


def padded_size(size: int, smallest: int = 16) -> int:
    """`size` rounded up by at most a quarter, so that similar sizes share a program."""
    step = 2 ** max(int(size).bit_length() - 3, 0)
    return max(smallest, -(-size // step) * step)


def seed_for(*identity: object) -> np.ndarray:
    """Two 32-bit words that depend on `identity` alone, and not on order, batch or process."""
    digest = hashlib.blake2b(repr(identity).encode(), digest_size=8).digest()
    return np.frombuffer(digest, dtype="<u4")


@cache
def quickly_compiled[Result](function: Callable[..., Result]) -> Callable[..., Result]:
    """`jax.jit`, with a static first argument, for a program whose time goes to LAPACK.

    On a CPU this option shortens compilation and costs such a program nothing.
    """
    options: dict[str, object] = {}
    if jax.default_backend() == "cpu":
        options = {"xla_backend_optimization_level": 1}
    return jax.jit(function, static_argnums=0, compiler_options=options)


def calls_lapack(program: object) -> bool:
    """Whether a jaxpr factorises or solves, and so may not be safe in `map_on_cores`."""
    return bool(_LAPACK.search(str(program)))


def map_on_cores[Item, Result](
    task: Callable[[Item], Result],
    items: Sequence[Item],
    description: str,
    serial: bool = False,
    warm: bool = False,
) -> list[Result]:
    """Run `task` on each item in float64. Compiled code releases the GIL, so threads suffice.

    A task must not factorise a *batch* of matrices, unless `serial` is set. On a CPU, jaxlib
    spreads such a batch over its thread pool and waits for it from inside that pool, so as many
    batches at once as there are cores wait for ever. `lax.map` over single matrices is safe.
    """
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    scoped = double_precision()(task)

    def results() -> Iterator[Result]:
        # Unless all is `warm`, the first item runs alone, and the others find its program compiled.
        alone = 0 if warm else 1
        yield from map(scoped, items[:alone])
        yield from (map if serial else pool.map)(scoped, items[alone:])

    pool = ThreadPoolExecutor(cores)
    try:
        with one_blas_thread():
            return list(with_progress(results(), description, len(items)))
    finally:
        pool.shutdown(cancel_futures=True)


def with_progress[Result](
    results: Iterable[Result], description: str, total: int
) -> Iterable[Result]:
    """The same results, with a bar on standard error if the command shows progress."""
    if not show_progress.get():
        return results
    console = Console(stderr=True)
    hidden = not console.is_terminal
    return track(results, description, total, console=console, transient=True, disable=hidden)


def one_blas_thread() -> AbstractContextManager:
    """BLAS's own threads only spin and slow small matrices down when cores are busy."""
    return _blas().limit(limits=1)


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401 (JAX calls SciPy's copy of BLAS, so that must be loaded.)

    return ThreadpoolController()
