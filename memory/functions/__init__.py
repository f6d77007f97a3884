"""Human function learning: learners, the tasks that they answer in, and methods of study."""

from bnp.gp.learning_curves import learning_curve
from memory.functions.analyses import choice_rate, choice_shares, error_decay
from memory.functions.catalogue import extrapolate, learner_names
from memory.functions.chain_analysis import modes, summarise
from memory.functions.chains import ChoiceChains, Continuous, Discrete
from memory.functions.classification import classify
from memory.functions.drawings import FunctionDrawing
from memory.functions.iterated import iterate
from memory.functions.judgements import FunctionChoice, FunctionRating
from memory.functions.noise import Hand
from memory.functions.predictions import FunctionPrediction

__all__ = [
    "ChoiceChains",
    "Continuous",
    "Discrete",
    "FunctionChoice",
    "FunctionDrawing",
    "FunctionPrediction",
    "FunctionRating",
    "Hand",
    "choice_rate",
    "choice_shares",
    "classify",
    "error_decay",
    "extrapolate",
    "iterate",
    "learner_names",
    "learning_curve",
    "modes",
    "summarise",
]
