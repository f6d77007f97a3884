"""Grammars over structures."""

from bnp.grammars import programs

__all__ = ["programs"]
