"""What must be true of every study's result."""

from pathlib import Path
from tempfile import TemporaryDirectory

import bnp
from bnp.summary import as_data


def checked_run(study, settings=None):
    """`bnp.run`, once its result has been saved and read back."""
    result = bnp.run(study, settings=settings)
    assert len({effect.name for effect in result.effects}) == len(result.effects)
    assert all(effect.holds or effect.reason for effect in result.effects)
    assert result.panels
    with TemporaryDirectory() as folder:
        bnp.save(result.tree, Path(folder, "study.nc"))
        assert as_data(bnp.load(Path(folder, "study.nc"))) == as_data(result.tree)
    return result


def checked_effects(study, **settings):
    """Its effects, by name."""
    return {effect.name: effect for effect in checked_run(study, settings).effects}
