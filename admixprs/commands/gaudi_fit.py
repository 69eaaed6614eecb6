"""admixprs gaudi-fit"""

import numpy as np
import pandas as pd

from admixprs.arrays import Array
from admixprs.cohort.gwas_results import GwasResults
from admixprs.cohort.study import Study, load_study
from admixprs.commands.fit_outputs import write_fit
from admixprs.commands.inputs import open_cohort, screening_gwas
from admixprs.commands.lanc_design import DEFAULT_FOLDS
from admixprs.commands.launch import launch
from admixprs.errors import InputError
from admixprs.formats.chromosomes import chromosome_names
from admixprs.methods.cross_validation import Fit, nested_r2
from admixprs.methods.gaudi import Grid, fit_gaudi
from admixprs.methods.gaudi_candidates import choose_candidates
from admixprs.methods.screening import including_cohort, least_honest_logp, screen_by_fold, screen_by_gwas
from admixprs.options.gaudi_fit import GaudiFitOptions
from admixprs.runtime.journal import journal, log

_DIFFERENCES_SHOWN = 5


def gaudi_fit(options: GaudiFitOptions) -> Fit:
    with launch("gaudi-fit", options) as run:
        genotypes, ancestry, selection = open_cohort(options)
        study, has_own_folds = selection.restore_folds(load_study(options, genotypes, ancestry, DEFAULT_FOLDS), options)
        gwas = screening_gwas(options, study.genotypes) or selection.gwas
        run.output(".model")
        overlapping_z = None
        if gwas and including_cohort(study, gwas):
            journal.warn(f"{gwas.source} includes these people, so variants are screened inside each fold instead.")
            overlapping_z, gwas = gwas.z, None
        least = 0.0 if has_own_folds and not gwas else least_honest_logp(study, overlapping_z)
        thresholds, is_honest = _thresholds(options, selection.p_max, least)
        # Strict thresholds escape a choice made on these people only if the folds apply them.
        gwas = None if least else gwas

        def fit(people: Study) -> Fit:
            return _fit(people, gwas, thresholds, options)

        result = fit(study)
        if options.outer_folds:
            outer = study if has_own_folds else study.with_folds(options.outer_folds)
            result.facts["nested_r2"] = nested_r2(outer, study.fold_count, lambda people: fit(people).model)
        if not is_honest:
            result.withdraw_accuracy()
        result.tables[".differences.tsv"] = _differences(result)
        return write_fit(run, study, "gaudi", result, options.plot)


def _fit(study: Study, gwas: GwasResults | None, thresholds: Array, options: GaudiFitOptions) -> Fit:
    loosest = float(thresholds.min())
    screen = screen_by_gwas(study, gwas, loosest) if gwas else screen_by_fold(study, loosest)
    grid = Grid.of(study, thresholds, options.gamma, options.lambda_)
    return fit_gaudi(study, choose_candidates(study, screen, loosest, options), grid, options.max_iterations)


def _thresholds(options: GaudiFitOptions, p_max: float, least_honest: float) -> tuple[Array, bool]:
    """As -log10 p, and whether cross-validation at them can be believed."""
    if not options.p_thresholds or not options.gamma:
        raise InputError("--p-thresholds and --gamma each need a value.")
    if max(options.p_thresholds) > p_max:
        journal.note("Thresholds", f"the design holds only p up to {p_max:g}, so none is looser")
    thresholds = np.abs(np.log10(np.minimum(options.p_thresholds, p_max)))
    if not least_honest:
        return thresholds, True
    honest = thresholds[thresholds >= least_honest]
    outcome = f"only thresholds under {10**-least_honest:.1g} are used" if len(honest) else "cv_r2 is NA"
    journal.warn(
        f"The variants seem to have been chosen on these people (hardly any looks null), so {outcome}. To use every "
        "threshold, fit from all the genotypes, or make the design with lanc-design --pheno."
    )
    return (honest, True) if len(honest) else (thresholds, False)


def _differences(result: Fit) -> pd.DataFrame:
    """Variants whose weights differ by ancestry, the largest difference first."""
    variants, terms = result.model.variants, result.model.ancestry
    assert terms is not None and terms.weights is not None
    table = pd.DataFrame(
        {"#CHROM": chromosome_names(variants.chrom.to_numpy()), "POS": variants.pos, "ID": variants["id"]}
    )
    table = table.assign(A1=variants.effect, A2=variants.other, DIFFERENCE=np.ptp(terms.weights, axis=1))
    for prefix, values in (
        ("WEIGHT", terms.weights),
        ("A1_FREQ", terms.frequencies),
    ):
        table[[f"{prefix}_{name}" for name in terms.names]] = values
    table = table[table.DIFFERENCE > 0].sort_values("DIFFERENCE", ascending=False, kind="stable")
    for _, row in table.head(_DIFFERENCES_SHOWN).iterrows():
        weights = ", ".join(f"{name} {row[f'WEIGHT_{name}']:.3g}" for name in terms.names)
        log.info(f"Differs by ancestry: {row['ID']} ({row['#CHROM']}:{row['POS']} {row['A1']}): {weights}")
    return table
