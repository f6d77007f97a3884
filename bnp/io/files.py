"""Write a file so that a failure leaves the old one whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from platformdirs import user_cache_path

from bnp.errors import InputError


def cache_folder() -> Path:
    """Where downloads and compiled programs are kept: `BNP_CACHE`, or the user's cache."""
    return Path(os.environ.get("BNP_CACHE") or user_cache_path("bnp")).expanduser()


def check_writable(path: str | os.PathLike[str]) -> Path:
    """Make the folder of `path`, and refuse now what could not be written after a long job."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None
    return path


@contextmanager
def write_atomically(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a draft path, which takes the place of `path` once the block succeeds."""
    path = check_writable(path)
    with TemporaryDirectory(dir=path.parent, prefix=".bnp-") as folder:
        draft = Path(folder) / path.name
        yield draft
        draft.replace(path)
