"""The case studies that `bnp run` offers."""
