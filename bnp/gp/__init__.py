"""Gaussian processes: kernels, regression, structure, and observers of dot displays.

Kernels, mean functions, `GP` and `log_bayes_factor_same` are pure JAX and follow the caller's
precision. The other functions check their input, compute in float64 and return xarray objects.
"""

from bnp.gp.algebra import Kernel, On, Product, Scales, Sum
from bnp.gp.changepoint import Changepoint
from bnp.gp.discovery.discover import discover
from bnp.gp.discovery.result import Discovery
from bnp.gp.expressions import parse, simplify, to_text
from bnp.gp.function_priors import Bank
from bnp.gp.graphs import Diffusion
from bnp.gp.kernels import (
    RBF,
    Constant,
    Cosine,
    Cycle,
    Linear,
    Matern32,
    Matern52,
    OrnsteinUhlenbeck,
    Periodic,
    RationalQuadratic,
    SpectralMixture,
    White,
)
from bnp.gp.means import ConstantMean, LinearMean
from bnp.gp.observer import code_length, log_odds_same
from bnp.gp.process import GP, log_bayes_factor_same
from bnp.gp.regression import regress
from bnp.gp.structures import StructurePosterior, posterior
from bnp.io.curves import read_curve

__all__ = [
    "GP",
    "RBF",
    "Bank",
    "Changepoint",
    "Constant",
    "ConstantMean",
    "Cosine",
    "Cycle",
    "Diffusion",
    "Discovery",
    "Kernel",
    "Linear",
    "LinearMean",
    "Matern32",
    "Matern52",
    "On",
    "OrnsteinUhlenbeck",
    "Periodic",
    "Product",
    "RationalQuadratic",
    "Scales",
    "SpectralMixture",
    "StructurePosterior",
    "Sum",
    "White",
    "code_length",
    "discover",
    "log_bayes_factor_same",
    "log_odds_same",
    "parse",
    "posterior",
    "read_curve",
    "regress",
    "simplify",
    "to_text",
]
