"""The Indian buffet process, and latent feature models built on it."""

from bnp.features.buffet import FeatureChain, FeatureModel
from bnp.features.discover import discover
from bnp.features.distributions import IBP, IBPSticks, left_order
from bnp.features.linear_gaussian import LinearGaussian
from bnp.features.noisy_or import NoisyOr
from bnp.features.result import Features

__all__ = [
    "IBP",
    "FeatureChain",
    "FeatureModel",
    "Features",
    "IBPSticks",
    "LinearGaussian",
    "NoisyOr",
    "discover",
    "left_order",
]
