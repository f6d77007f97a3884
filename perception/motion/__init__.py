"""Bayesian vector analysis: moving dots as a tree of flow fields."""
