"""Structure learning for curves: a grammar of kernels, scored by one compiled program."""
