import os
from pathlib import Path

import jax
import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

import bnp

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

# These run small programs briefly, so optimising them costs more than it saves.
BRIEF = {
    "test_gibbs",
    "test_compare",
    "test_options",
    "test_distributions",
    "test_components",
    "test_trees",
    "test_expressions",
    "test_parts",
    "test_contract_suite",
    "test_descriptions",
    "test_evidence",
    "test_kernels",
    "test_process",
    "test_response_rules",
    "test_results",
}


@pytest.fixture(scope="module", autouse=True)
def forget_programs(request):
    """They would add up to several gigabytes in each worker."""
    jax.config.update("jax_disable_most_optimizations", request.path.stem in BRIEF)
    yield
    jax.clear_caches()


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keep out of the user's own cache. Workers and commands share their compiled programs."""
    own = tmp_path_factory.getbasetemp()
    shared = str((own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "compiled")
    jax.config.update("jax_compilation_cache_dir", shared)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BNP_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("JAX_COMPILATION_CACHE_DIR", shared)
        patch.setenv("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.1")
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
