"""Admixed cohorts, traits and GWAS with known truth."""
