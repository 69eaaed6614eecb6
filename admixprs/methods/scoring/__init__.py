"""Weights applied to genotypes."""
