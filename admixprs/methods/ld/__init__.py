"""Linkage disequilibrium: correlations and clumping."""
