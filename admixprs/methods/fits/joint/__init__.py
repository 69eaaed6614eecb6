"""The joint model of a cohort and outside GWAS. docs/joint-model.md writes it down."""
