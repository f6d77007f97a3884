import jax
import pytest


@pytest.fixture(scope="module", autouse=True)
def brief_programs(request, forget_programs):
    """Learners run briefly here, so optimising them costs more than it saves. Samplers do not."""
    jax.config.update("jax_disable_most_optimizations", "methods" not in request.path.stem)
