"""One Bayesian model of the cohort and any external GWAS."""
