"""The Model contract and everything that derives from it."""
