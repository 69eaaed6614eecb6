"""Solvers, p-values and residuals: matrices, and no genetics."""
