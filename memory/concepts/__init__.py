"""Conceptual bootstrapping: an adaptor grammar, its rivals, and curricula to teach them."""

from memory.concepts.adaptor import AdaptorGrammar
from memory.concepts.curricula import ARITHMETIC, CURRICULA, TESTS, read_curricula
from memory.concepts.regression import Regression
from memory.concepts.rivals import RandomAnswers, RationalRules, Similarity
from memory.concepts.search import AdaptorSearch

__all__ = [
    "ARITHMETIC",
    "CURRICULA",
    "TESTS",
    "AdaptorGrammar",
    "AdaptorSearch",
    "RandomAnswers",
    "RationalRules",
    "Regression",
    "Similarity",
    "read_curricula",
]
