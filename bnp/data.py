"""Published data sets: checksummed files from the authors' repositories, read into tables."""

import builtins
import hashlib
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from bnp import registry
from bnp.errors import InputError
from bnp.io.files import cache_folder


@dataclass(frozen=True)
class Dataset:
    """Where a data set's files are published, and how to read them.

    Attributes:
        description: The task, the sample and the models that it suits.
        citation: Whom to credit, and the licence.
        folder: The name of its folder under `BNP_DATA` and in the download cache.
        url: The address that a file's name is appended to, or None for files that were derived
            from the authors' and are not published. Those are read only from `BNP_DATA`.
        files: The SHA-256 of each file, by name.
        published_as: The name at `url` of each file whose own name differs.
        read: From the folder to its tables: `trials`, and any side tables.
        originals: Where the authors' own files are, for a data set with no `url`.
    """

    description: str
    citation: str
    folder: str
    url: str | None
    files: Mapping[str, str]
    read: Callable[[Path], dict[str, pd.DataFrame]]
    published_as: Mapping[str, str] = field(default_factory=dict)
    originals: str = ""

    def address(self, file: str) -> str:
        """Where a file is published."""
        return f"{self.url}{self.published_as.get(file, file)}"


def list() -> builtins.list[dict[str, object]]:
    """Each data set's name, description and citation, and whether it is on this machine."""
    return [
        {
            "name": name,
            "present": is_present(name),
            "description": registry.datasets.get(name).description,
            "citation": registry.datasets.get(name).citation,
        }
        for name in registry.datasets.names()
    ]


def is_present(name: str) -> bool:
    """Whether `get` would work without a download."""
    dataset = registry.datasets.get(name)
    return all((_folder(dataset) / file).is_file() for file in dataset.files)


def get(name: str) -> dict[str, pd.DataFrame]:
    """A data set's tables, from the folder in `BNP_DATA` if it is there, or downloaded once."""
    dataset: Dataset = registry.datasets.get(name)
    folder = _folder(dataset)
    for file, checksum in dataset.files.items():
        path = folder / file
        if path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == checksum:
            continue
        if dataset.url is None:
            problem = f"{path} has been altered" if path.is_file() else f"{file} was not found"
            raise InputError(
                f"{problem}, and {name} cannot be downloaded: its files are derived from "
                f"{dataset.originals}. Put {' and '.join(dataset.files)} in DIR/{dataset.folder} "
                "and set BNP_DATA=DIR."
            )
        if folder != _cache(dataset):
            raise InputError(
                f"{path} is missing or differs from the published file. Restore it from "
                f"{dataset.address(file)}, or unset BNP_DATA to download the data set."
            )
        _download(dataset, file)
    return dataset.read(folder)


def export(name: str, out: str | os.PathLike[str]) -> builtins.list[Path]:
    """Write a data set's trials to `out` as CSV, with its side tables beside it."""
    from bnp.io.tables import write_tables

    return write_tables(get(name), out)


def _cache(dataset: Dataset) -> Path:
    return cache_folder() / "data" / dataset.folder


def _folder(dataset: Dataset) -> Path:
    root = os.environ.get("BNP_DATA")
    if root and (Path(root).expanduser() / dataset.folder).is_dir():
        return Path(root).expanduser() / dataset.folder
    return _cache(dataset)


def _download(dataset: Dataset, file: str) -> None:
    import pooch

    try:
        _cache(dataset).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"{_cache(dataset)} could not be made ({error.strerror}). Set BNP_CACHE to a folder "
            "that you can write to."
        ) from None
    address = dataset.address(file)
    try:
        pooch.retrieve(address, f"sha256:{dataset.files[file]}", file, _cache(dataset))
    except ValueError:
        raise InputError(
            f"{address} does not have the published checksum; it was not kept."
        ) from None
    except OSError as error:
        raise InputError(
            f"{address} could not be downloaded ({type(error).__name__}). Without a connection, "
            f"put the files in DIR/{dataset.folder} and set BNP_DATA=DIR."
        ) from None
