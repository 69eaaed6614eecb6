"""GWAS results and published scoring files."""
