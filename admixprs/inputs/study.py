"""The study that a fit learns from, from its options."""

import numpy as np

from admixprs.cohort.ancestry import LocalAncestry
from admixprs.cohort.folds import families
from admixprs.cohort.genotypes import Genotypes
from admixprs.cohort.phenotypes import complete_people, covariate_basis, require_variation
from admixprs.cohort.study import Study
from admixprs.inputs.phenotypes import load_covariates, load_trait
from admixprs.options.shared import StudyOptions
from admixprs.runtime.journal import journal

DEFAULT_FOLDS = 5


def psam_path(genotypes: Genotypes) -> str | None:
    return getattr(genotypes.sources[0].file, "people_path", None)


def load_study(options: StudyOptions, genotypes: Genotypes, ancestry: LocalAncestry | None, folds: int) -> Study:
    trait = load_trait(options, genotypes.people, psam_path(genotypes))
    covariates = load_covariates(options, genotypes.people)
    family = families(genotypes.people, options.king, options.king_cutoff)
    study = Study(genotypes, ancestry, trait, covariates, family, np.zeros(len(family), np.int8), options.seed)
    study = study.take_people(complete_people(trait, covariates))
    require_variation(study.trait, covariate_basis(study.covariates))
    if study.ancestry and not options.no_ancestry_covar:
        for name, fraction in zip(study.ancestry.names[1:], study.ancestry.global_fractions().T[1:], strict=True):
            study.covariates[f"fraction of {name}"] = fraction
    study = study.with_folds(options.folds or folds)
    columns, groups = study.basis.shape[1] - 1, study.family.nunique()
    names = ", ".join(
        name if column.dtype.kind == "f" else f"{name} ({column.nunique()} categories)"
        for name, column in study.covariates.items()
    )
    journal.note("Covariates", f"{names or 'none'}, in {columns} columns")
    journal.note("Folds", f"{study.fold_count}, of {groups:,} unrelated people or families")
    return study
