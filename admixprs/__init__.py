"""Polygenic scores for admixed people."""

__version__ = "0.4.0"
