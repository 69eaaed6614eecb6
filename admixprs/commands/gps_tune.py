"""admixprs gps-tune"""

from admixprs.cohort.gwas_results import GwasResults
from admixprs.commands.fit_outputs import write_fit
from admixprs.commands.launch import launch
from admixprs.commands.population_inputs import Inputs, load_inputs, named_files
from admixprs.errors import UsageError
from admixprs.methods.cross_validation import Fit
from admixprs.methods.evidence import WeightSet, clumped_weights, gather_evidence
from admixprs.methods.ldpred import ldpred_weights
from admixprs.methods.score_tuning import GlobalScores, PartialScores, tune_scores
from admixprs.options.gps_tune import GpsTuneOptions

_DEFAULT_FOLDS = 5


def gps_tune(options: GpsTuneOptions) -> Fit:
    with launch("gps-tune", options) as run:
        if not (names := [name for name, *_ in named_files(options)]):
            raise UsageError("Give a GWAS with --sumstats, or ready-made weights with --weights.")
        inputs = load_inputs(options, _DEFAULT_FOLDS, needs_phase=True)
        if (ancestry := inputs.study.ancestry) and sorted(names) != ancestry.names:
            raise UsageError(
                f"The partial PRS needs one GWAS for each ancestry, named as in --lanc: {', '.join(ancestry.names)}. "
                "For the global mix, leave out --lanc."
            )
        run.output(".model")
        method = "partial-prs" if ancestry else "global-mix" if len(names) > 1 else "gps"
        fit = inputs.run(lambda own: _fit(own, options), options.outer_folds)
        return write_fit(run, inputs.study, method, fit, options.plot, inputs.trainers)


def _fit(inputs: Inputs, options: GpsTuneOptions) -> Fit:
    thresholds = sorted(set(options.p_thresholds)) * ("ct" in options.candidates)
    fractions = sorted(set(options.causal_fractions)) * ("ldpred" in options.candidates)
    labels = [f"C+T p {threshold:g}" for threshold in thresholds] + [f"LDpred {fraction:g}" for fraction in fractions]

    def candidates(gwas: GwasResults) -> WeightSet:
        parts = [clumped_weights(inputs.ld, gwas, thresholds, options)] if thresholds else []
        parts += [WeightSet(*ldpred_weights(inputs.ld, gwas, fractions, options.seed))] if fractions else []
        return WeightSet.side_by_side(parts)

    evidence = [gather_evidence(inputs.study, population, labels, candidates) for population in inputs.populations]
    scorer = PartialScores(inputs.study) if inputs.study.ancestry else GlobalScores(inputs.frequencies)
    return tune_scores(inputs.study, evidence, scorer)
