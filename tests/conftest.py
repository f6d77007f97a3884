import os
from pathlib import Path

import jax
import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

import bnp

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keep downloads and compiled programs out of the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BNP_CACHE", str(tmp_path_factory.mktemp("cache")))
        if "BNP_DATA" in os.environ:
            patch.setenv("BNP_DATA", str(Path(os.environ["BNP_DATA"]).resolve()))
        yield


@pytest.fixture(scope="session", autouse=True)
def one_blas_thread():
    """Test workers already fill the cores, and BLAS's spinning threads would slow them."""
    with threadpool_limits(1):
        yield


@pytest.fixture
def float64():
    with jax.enable_x64(True):
        yield


@pytest.fixture(scope="session")
def published():
    """`published(name)` gives a data set's tables, or skips the test where it is absent."""

    def get(name):
        if not bnp.data.is_present(name):
            pytest.skip(f"{name} is not in the folder that BNP_DATA names")
        return bnp.data.get(name)

    return get
