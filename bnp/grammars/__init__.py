"""Grammars over structures."""
