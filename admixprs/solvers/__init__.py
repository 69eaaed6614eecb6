"""Optimisers that know matrices, not genetics."""
