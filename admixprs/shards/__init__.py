"""The protocol by which array tasks leave parts, and `merge` joins them."""
