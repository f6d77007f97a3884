"""Generalization in search: learners, values and choice rules that combine into bandit agents."""

from memory.exploration.agent import Agent
from memory.exploration.biases import Bias
from memory.exploration.generalizers import replayed_weights
from memory.exploration.judgments import judgments
from memory.exploration.learners import RewardLearner
from memory.exploration.model import BMTUCB, GPUCB
from memory.exploration.options import Options
from memory.exploration.playing import play
from memory.exploration.space import Belief
from memory.exploration.values import Value

__all__ = [
    "BMTUCB",
    "GPUCB",
    "Agent",
    "Belief",
    "Bias",
    "Options",
    "RewardLearner",
    "Value",
    "judgments",
    "play",
    "replayed_weights",
]
