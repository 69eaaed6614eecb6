"""People, variants, and the stream of genotype blocks that every method reads."""
