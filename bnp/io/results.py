"""Save and load results as netCDF. A file holds only arrays and text, so it opens anywhere."""

import io
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

import bnp
from bnp.errors import InputError
from bnp.io.files import write_atomically

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT_VERSION = 1


def new_result(kind: str, groups: dict[str, xr.Dataset], **attrs: str | float) -> xr.DataTree:
    """A result that `save` accepts, stamped with its kind and the format's version."""
    stamp = {"bnp_format": FORMAT_VERSION, "bnp_version": bnp.__version__, "kind": kind}
    return xr.DataTree.from_dict({"/": xr.Dataset(attrs=stamp | attrs), **groups})


def from_frame(frame: pd.DataFrame, dimension: str) -> xr.Dataset:
    """A table as a group of a result."""
    return xr.Dataset({name: (dimension, column.to_numpy()) for name, column in frame.items()})


def to_frame(group: xr.DataTree) -> pd.DataFrame:
    """The inverse of `from_frame`."""
    return pd.DataFrame({name: column.to_numpy() for name, column in group.data_vars.items()})


def as_png(figure: "Figure") -> bytes:
    """A figure in the form that results and reports hold."""
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=150)
    return image.getvalue()


def figure_group(title: str, caption: str, figure: "Figure") -> xr.Dataset:
    """A figure as a group of a result, to stand under `figures/NUMBER`."""
    png = {"png": ("byte", np.frombuffer(as_png(figure), np.uint8))}
    return xr.Dataset(png, attrs={"title": title, "caption": caption})


def save(result: Any, path: str | os.PathLike[str]) -> None:
    """Write a result. If that fails, a file already at `path` is left as it was."""
    result = result.to_tree() if hasattr(type(result), "to_tree") else result
    if not isinstance(result, xr.DataTree) or "bnp_format" not in result.attrs:
        raise InputError("Only a result that bnp has made can be saved.")
    with write_atomically(path) as draft:
        try:
            result.to_netcdf(draft, engine="h5netcdf", encoding=_packed(result))
        except (TypeError, ValueError) as error:
            raise InputError(f"{path} was not written: {error}") from error


def _packed(result: xr.DataTree) -> dict[str, dict[str, dict]]:
    """Long columns are compressed, which shrinks a table of stimuli about tenfold."""

    def packing(variable: xr.DataArray) -> dict[str, Any]:
        text = {"dtype": "S1"} if variable.dtype.kind in "OU" else {}
        return {"zlib": True, "complevel": 1, **text}

    return {
        group.path: {
            str(name): packing(variable)
            for name, variable in group.data_vars.items()
            if variable.ndim == 1 and variable.size > 100_000
        }
        for group in result.subtree
    }


def load(path: str | os.PathLike[str]) -> xr.DataTree:
    """Read a saved result into memory. The model or study that made it need not be installed."""
    if len(inside := list(Path(path).glob("*.nc"))) == 1:
        path = inside[0]
    if Path(path).is_dir():
        raise InputError(f"{path} is a folder with {len(inside)} results. Name one .nc file.")
    if not Path(path).is_file():
        raise InputError(f"{path}: no such file.")
    try:
        result = xr.load_datatree(path, engine="h5netcdf")
    except (OSError, ValueError):
        raise InputError(f"{path} is not a netCDF result, or it is damaged.") from None
    version = result.attrs.get("bnp_format")
    if version is None:
        raise InputError(f"{path} is a netCDF file, but bnp did not write it.")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade bnp to open it."
        )
    return result
