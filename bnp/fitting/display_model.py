"""What the models that look at dot displays have in common."""

from bnp import registry
from bnp.fitting.model import Model, Tables
from bnp.gp.displays import Area, Displays
from bnp.gp.features import MAX_BANK_SIZE
from bnp.gp.observer import BANK_SIZE, Observer
from bnp.settings import setting

SCHULZ_2017 = (
    "Schulz, Tenenbaum, Duvenaud, Speekenbrink & Gershman (2017). Compositional inductive biases "
    "in function learning. Cognitive Psychology 99, 44-79."
)


class DisplayModel(Model):
    """A model whose observer takes a display for noisy samples of a function."""

    prior: str = setting(
        "compositional", "the function prior: compositional, rbf or spectral-mixture"
    )
    area: Area | None = setting(None, "x min, x max, y min, y max; by default the dots' extent")
    bank_size: int = setting(BANK_SIZE, "kernels that stand for the prior", ge=16, le=MAX_BANK_SIZE)

    def __check_init__(self) -> None:
        registry.function_priors.get(self.prior)

    def viewer(self, tables: Tables) -> Observer:
        """The observer of `tables["displays"]`."""
        return Observer(
            Displays.from_table(tables["displays"], self.area), self.prior, self.bank_size
        )
