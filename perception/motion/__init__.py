"""Bayesian vector analysis: moving dots as a tree of flow fields."""

from perception.motion.analysis import VectorAnalysis
from perception.motion.discover import analyse, discover
from perception.motion.result import Motion

__all__ = ["Motion", "VectorAnalysis", "analyse", "discover"]
