"""Helpers for the mmmlab notebooks on Bayesian marketing mix modelling."""
