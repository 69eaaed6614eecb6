"""The kidney study's phenotype and APOL1 genotypes."""
