"""Local ancestry calls and genetic maps."""
