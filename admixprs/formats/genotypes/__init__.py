"""Genotype files, which all open through `registry`."""
