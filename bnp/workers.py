"""Spread the parts of a long job over cores or a Dask cluster, and keep those that are finished."""

import hashlib
import shutil
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, nullcontext, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4
from zipfile import BadZipFile

import jax
import numpy as np

from bnp import registry
from bnp.errors import InputError
from bnp.io.files import cache_folder, write_atomically
from bnp.runtime import double_precision, map_on_cores, one_blas_thread, with_progress

Arrays = dict[str, np.ndarray]

_ONE_AT_A_TIME = threading.Lock()


class Failure(NamedTuple):
    """What a part gave in place of its result."""

    error: Exception

    def __str__(self) -> str:
        lines = [line for line in str(self.error).splitlines() if line.strip()]
        return ": ".join([type(self.error).__name__, *lines[-1:]])[:300].rstrip(".")


class Workers(ExitStack):
    """A context in which parts are run. If it ends without an error, their records are removed.

    Args:
        scheduler: None for the local cores, `serial` for one, or a Dask address or `Client`.
        resume: Whether to record finished parts in the cache, and take up those recorded.

    Attributes:
        resumed: How many parts were taken from the records.
    """

    def __init__(self, scheduler: Any = None, resume: bool = True) -> None:
        super().__init__()
        self.serial, self.resume, self.resumed = scheduler == "serial", resume, 0
        self.client = None if self.serial or scheduler is None else self._connect(scheduler)
        self._folders: set[Path] = set()
        self.push(self._forget)

    def map(
        self,
        task: Callable[[Any], Arrays],
        items: Sequence[Any],
        description: str,
        identity: str,
        serial: bool = False,
    ) -> list[Arrays | Failure]:
        """`task` on each item, in float64.

        Args:
            identity: A digest of all that the results depend on, but for the `repr` of an item.
            serial: Whether a process must run one at a time; see `map_on_cores`.
        """
        folder = cache_folder() / "unfinished" / identity
        self._folders.add(folder)
        paths = [folder / f"{digest(description, item)}.npz" for item in items]
        results: list[Any] = [_recorded(path) if self.resume else None for path in paths]
        pending = [number for number, result in enumerate(results) if result is None]
        self.resumed += len(items) - len(pending)

        def keep(number: int, result: Arrays | Failure) -> None:
            results[number] = result
            if self.resume and not isinstance(result, Failure):
                # A cache that cannot be written costs only the chance to resume.
                with suppress(InputError, OSError), write_atomically(paths[number]) as draft:
                    np.savez(draft, **result)

        if self.client is None or not pending:
            serial = serial or self.serial
            # A few long parts, such as chains, should not wait for the first to end.
            few = len(pending) <= 8
            map_on_cores(
                lambda n: keep(n, _guarded(task, items[n])), pending, description, serial, few
            )
        else:
            arrivals = self._on_cluster(task, {n: items[n] for n in pending}, serial)
            for number, result in with_progress(arrivals, description, len(pending)):
                keep(number, result)
        return results

    def _connect(self, scheduler: Any) -> Any:
        try:
            from distributed import Client
        except ImportError:
            raise InputError(
                "A scheduler needs Dask. Install it with: pip install 'dask[distributed]'"
            ) from None
        if isinstance(scheduler, Client):
            return scheduler
        try:
            return self.enter_context(Client(scheduler, timeout=10, set_as_default=False))
        except (OSError, TypeError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {scheduler}: {error}") from None

    def _on_cluster(
        self, task: Callable[[Any], Arrays], items: dict[int, Any], serial: bool
    ) -> Iterator[tuple[int, Arrays | Failure]]:
        import cloudpickle
        from distributed import as_completed

        assert self.client is not None
        job, name = cloudpickle.dumps((task, registry.registered())), uuid4().hex
        # Dask deals a large group of tasks out evenly, but keeps a few where their input is. So a
        # few carry the job. Many share a task that gives it, which is run again if a worker dies.
        if len(items) > 2 * sum(self.client.nthreads().values()):
            job = self.client.submit(bytes, job, key=f"job-{name}")
        keys, count = [(f"part-{name}", number) for number in items], len(items)
        sent = self.client.map(
            _on_worker, [job] * count, [*items.values()], [serial] * count, key=keys
        )
        futures = dict(zip(sent, items, strict=True))
        try:
            for future in as_completed(futures, loop=self.client.loop):
                # A part that keeps killing its worker has failed. A lost cluster is an error.
                failed = future.status == "error"
                yield futures[future], Failure(future.exception()) if failed else future.result()
        finally:
            self.client.cancel(sent)

    def _forget(self, kind: Any, *_: Any) -> None:
        for folder in self._folders if kind is None else ():
            shutil.rmtree(folder, ignore_errors=True)


def digest(*parts: Any) -> str:
    """A name for arrays, text and numbers, in any nest of containers."""
    total = hashlib.blake2b(digest_size=16)
    leaves, shape = jax.tree.flatten(parts)
    for leaf in [str(shape), *leaves]:
        if isinstance(leaf, np.ndarray | jax.Array) and leaf.dtype != object:
            total.update(repr((leaf.dtype, leaf.shape)).encode() + np.asarray(leaf).tobytes())
        else:
            total.update(repr(leaf.tolist() if isinstance(leaf, np.ndarray) else leaf).encode())
    return total.hexdigest()


def _recorded(path: Path) -> Arrays | None:
    try:
        with np.load(path, allow_pickle=False) as arrays:
            return dict(arrays)
    except (OSError, ValueError, EOFError, BadZipFile):
        return None


def _guarded(task: Callable[[Any], Arrays], item: Any) -> Arrays | Failure:
    try:
        return task(item)
    except Exception as error:
        return Failure(error)


@lru_cache(maxsize=2)
def _unpacked(packed: bytes) -> Callable[[Any], Arrays]:
    import cloudpickle

    task, entries = cloudpickle.loads(packed)
    registry.adopt(entries)
    return task


def _on_worker(packed: bytes, item: Any, serial: bool) -> Arrays | Failure:
    # Unpacked inside the scope, or JAX's arrays would arrive in float32.
    with _ONE_AT_A_TIME if serial else nullcontext(), double_precision(), one_blas_thread():
        return _guarded(_unpacked(packed), item)
