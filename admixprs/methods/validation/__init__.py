"""Cross-validation, and the guards that keep it honest."""
