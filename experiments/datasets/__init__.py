"""Loaders that turn published files into tables that the models read."""
