"""Posteriors of any model: by NUTS, by Metropolis where there is no gradient, or variational."""
