"""Reference outputs and data for conditioning, which are not registered data sets."""

import os
from pathlib import Path

import pandas as pd
import pytest


def reference(name):
    path = Path(os.environ.get("BNP_DATA", "")) / name
    if not path.is_file():
        pytest.skip(f"{name} is not in the folder that BNP_DATA names")
    return pd.read_csv(path)
