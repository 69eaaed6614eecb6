"""Dosages by local ancestry, principal components, and the adjustment of scores for them."""
