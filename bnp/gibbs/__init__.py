"""Gibbs sampling of CRP and IBP sites in any NumPyro model."""
